/* SPDX-License-Identifier: MIT */
/*
 * "auth" and the compression framing are not negotiated, and what a peer says of its own
 * cannot be relied on. If the ends differ in them, the connection is up and carries nothing.
 * So the peer's counters are polled until its first packet has been read.
 */
#ifndef OPENVPND_CONNECTION_FORMAT_CHECK_H
#define OPENVPND_CONNECTION_FORMAT_CHECK_H

#include "connection/connection.h"

/* Warns at most once. Does nothing if neither end has such a format. False without memory. */
bool format_check_start(struct connection *connection);
void format_check_stop(struct connection *connection);

#endif
