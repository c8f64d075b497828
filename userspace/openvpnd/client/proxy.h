/* SPDX-License-Identifier: MIT */
/* Takes an attempt from a TCP connection with its proxy to a connection with the server. */
#ifndef OPENVPND_CLIENT_PROXY_H
#define OPENVPND_CLIENT_PROXY_H

#include "client/attempt.h"

/* Each may free @attempt. */
void attempt_proxy_start(struct attempt *attempt);
void attempt_proxy_done(struct attempt *attempt, const struct proxy_handshake *handshake);

#endif
