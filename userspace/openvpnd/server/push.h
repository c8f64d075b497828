/* SPDX-License-Identifier: MIT */
/* Sends a client its PUSH_REPLY, and later PUSH_UPDATE. */
#ifndef OPENVPND_SERVER_PUSH_H
#define OPENVPND_SERVER_PUSH_H

#include <stddef.h>

#include "util/sequence.h"

struct instance;

/* Sends PUSH_REPLY once, when the client is established and has asked for it. */
void push_if_due(struct instance *instance);
bool push_can_update(const struct instance *instance);
/* A step of a reload: sends the routes and DNS settings that have changed in its config. */
enum step_result push_changes(void *owner);
/* Sends @options, apart from routes to the client's own subnets. It may disconnect it. */
void push_send_update(struct instance *instance, const char *const *options, size_t count);

#endif
