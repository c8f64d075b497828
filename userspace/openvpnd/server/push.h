/* SPDX-License-Identifier: MIT */
/* Sends a client its PUSH_REPLY. */
#ifndef OPENVPND_SERVER_PUSH_H
#define OPENVPND_SERVER_PUSH_H

struct instance;

/* Sends it once, when the client is established and has asked for it. */
void push_if_due(struct instance *instance);

#endif
