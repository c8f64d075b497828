/* SPDX-License-Identifier: MIT */
/* The tunnel's addresses and routes on this host. */
#ifndef OPENVPND_HOST_NETWORK_H
#define OPENVPND_HOST_NETWORK_H

#include "config/config.h"

struct network;

/* Logs why it fails. */
struct network *network_new(uint32_t ifindex);
/* Reverts first. Accepts NULL. */
void network_free(struct network *network);

/*
 * Replaces what an earlier call set up, unless it is the same. A route that
 * cannot be added is a warning, as in OpenVPN; an address is a logged failure.
 */
bool network_apply(struct network *network, const struct config *config);
void network_revert(struct network *network);

#endif
