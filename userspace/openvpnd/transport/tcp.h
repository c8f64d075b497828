/* SPDX-License-Identifier: MIT */
/* The TCP side of a transport, for the other files of transport/. */
#ifndef OPENVPND_TRANSPORT_TCP_H
#define OPENVPND_TRANSPORT_TCP_H

#include "transport/transport.h"

void tcp_listener_ready(void *arg);
void tcp_stream_ready(void *arg);
/* Stops reading @stream, and tells its owner, who may close it. */
void tcp_fail(struct transport *stream, const char *cause);
int tcp_send(struct transport *stream, const uint8_t *packet, size_t len);

#endif
