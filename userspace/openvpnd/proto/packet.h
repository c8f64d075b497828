/* SPDX-License-Identifier: MIT */
/* The layout of control packets. None here has the TCP length prefix. */
#ifndef OPENVPND_PROTO_PACKET_H
#define OPENVPND_PROTO_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROTO_MAX_PACKET	4096	/* that we accept */
#define PROTO_MAX_SENT_PACKET	1202	/* 1250 with IPv6 and UDP headers */

enum proto_packet_kind {
	PROTO_PACKET_INVALID,
	PROTO_PACKET_DATA,
	PROTO_PACKET_CLIENT_RESET,	/* opens a session */
	PROTO_PACKET_CONTROL,		/* any other control packet */
};

/*
 * For demultiplexing; authenticates nothing. For the last two kinds,
 * @session_id becomes the sender's.
 */
enum proto_packet_kind proto_packet_peek(const uint8_t *packet, size_t len,
					 uint64_t *session_id);

#endif
