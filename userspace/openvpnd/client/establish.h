/* SPDX-License-Identifier: MIT */
/* Takes an attempt from an authenticated peer to an open data channel and tunnel. */
#ifndef OPENVPND_CLIENT_ESTABLISH_H
#define OPENVPND_CLIENT_ESTABLISH_H

#include "client/attempt.h"

/* The ->authenticated() and ->floated() events of a connection. @owner is the attempt. */
void attempt_authenticated(void *owner, const struct key_method_msg *key_msg);
void attempt_floated(void *owner);

/* Opens the data channel and then the tunnel, once the cipher and the options are known. */
void attempt_establish(struct attempt *attempt);
/* Brings the tunnel into line with changed options: now, or as soon as it is no longer busy. */
void attempt_update_tunnel(struct attempt *attempt);
/* Sends PUSH_REPLY, at most once, from a point-to-point tls-server to a peer that pulls. */
void attempt_push(struct attempt *attempt);

#endif
