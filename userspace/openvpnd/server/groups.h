/* SPDX-License-Identifier: MIT */
/* The steps that put a client in the nftables sets of its groups, and take it out. */
#ifndef OPENVPND_SERVER_GROUPS_H
#define OPENVPND_SERVER_GROUPS_H

#include "util/sequence.h"

struct instance;

/* Makes the sets match the client's config and addresses, or else disconnects it. */
enum step_result groups_join(void *owner);
/* The same, with the addresses that it is about to get as well: see readdress.h. */
enum step_result groups_join_with_spare(void *owner);
/* Begins to take it out, ahead of any client that joins later. Its data channel must be closed. */
void groups_leave(struct instance *instance);
/* Waits until it is out. */
enum step_result groups_await_leave(void *owner);

#endif
