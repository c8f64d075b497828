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

/* The rest serves the other files of this directory. */
#define OPCODE_SHIFT		3
#define CONTROL_HEADER_LEN	9	/* opcode, key id and session id */
#define CONTROL_MAX_ACKS	8
#define CONTROL_MESSAGE_ACKS	4	/* that we send beside a message id */
/* The header, the acks with their count and session id, and the message id */
#define CONTROL_OVERHEAD	(CONTROL_HEADER_LEN + 1 + 4 * CONTROL_MESSAGE_ACKS + 8 + 4)
#define CONTROL_MAX_PAYLOAD	1092	/* leaves room for tls-auth with SHA-512 */

enum control_opcode {
	OPCODE_SOFT_RESET = 3,
	OPCODE_CONTROL = 4,
	OPCODE_ACK = 5,
	OPCODE_DATA_V1 = 6,
	OPCODE_CLIENT_RESET = 7,
	OPCODE_SERVER_RESET = 8,
	OPCODE_DATA_V2 = 9,
	OPCODE_CLIENT_RESET_V3 = 10,	/* these two have a wrapped key */
	OPCODE_CONTROL_WITH_KEY = 11,
};

struct control_packet {
	enum control_opcode opcode;
	uint8_t key_id;
	uint64_t sender;	/* session ids */
	uint64_t receiver;	/* on the wire only beside acks */
	size_t ack_count;
	uint32_t acks[CONTROL_MAX_ACKS];
	uint32_t message_id;	/* not with OPCODE_ACK */
	const uint8_t *payload;
	size_t payload_len;
};

static inline uint8_t control_key_id(const uint8_t *packet)
{
	return packet[0] & 7;
}

static inline bool control_carries_tls(const struct control_packet *packet)
{
	return packet->opcode == OPCODE_CONTROL || packet->opcode == OPCODE_CONTROL_WITH_KEY;
}

static inline bool control_has_wrapped_key(const uint8_t *packet)
{
	return packet[0] >> OPCODE_SHIFT == OPCODE_CLIENT_RESET_V3 ||
	       packet[0] >> OPCODE_SHIFT == OPCODE_CONTROL_WITH_KEY;
}

/* Both deal in packets without their wrapping. The payload is not copied. */
size_t control_encode(const struct control_packet *packet,
		      uint8_t plain[PROTO_MAX_SENT_PACKET]);
bool control_decode(struct control_packet *packet, const uint8_t *plain,
		    size_t len);

#endif
