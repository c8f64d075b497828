/* SPDX-License-Identifier: MIT */
/* The layout of control packets, without the length prefix that TCP adds. */
#ifndef OPENVPND_PROTO_PACKET_H
#define OPENVPND_PROTO_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROTO_MAX_PACKET	4096	/* bytes in a control packet that we accept */
#define PROTO_MAX_SENT_PACKET	1202	/* 1250 with IPv6 and UDP headers */

enum proto_packet_kind {
	PROTO_PACKET_INVALID,
	PROTO_PACKET_DATA,
	PROTO_PACKET_CLIENT_RESET,	/* opens a session */
	PROTO_PACKET_CONTROL,		/* any other control packet */
};

/*
 * For demultiplexing; authenticates nothing. For PROTO_PACKET_CLIENT_RESET and
 * PROTO_PACKET_CONTROL, sets @session_id to the sender's.
 */
enum proto_packet_kind proto_packet_peek(const uint8_t *packet, size_t len,
					 uint64_t *session_id);

/* Internal to proto/. */
#define OPCODE_SHIFT		3
#define CONTROL_HEADER_LEN	9	/* opcode, key id and session id */
#define CONTROL_MAX_ACKS	8
#define CONTROL_MESSAGE_ACKS	4	/* acks that we add to a packet with a payload */
/* The header, the acks with their count and session id, and the message id */
#define CONTROL_OVERHEAD	(CONTROL_HEADER_LEN + 1 + 4 * CONTROL_MESSAGE_ACKS + 8 + 4)
#define CONTROL_MAX_PAYLOAD	1092	/* leaves room for tls-auth with SHA-512 */

enum control_opcode {
	OPCODE_SOFT_RESET = 3,		/* P_CONTROL_SOFT_RESET_V1 */
	OPCODE_CONTROL = 4,		/* P_CONTROL_V1 */
	OPCODE_ACK = 5,			/* P_ACK_V1 */
	OPCODE_DATA_V1 = 6,		/* P_DATA_V1 */
	OPCODE_CLIENT_RESET = 7,	/* P_CONTROL_HARD_RESET_CLIENT_V2 */
	OPCODE_SERVER_RESET = 8,	/* P_CONTROL_HARD_RESET_SERVER_V2 */
	OPCODE_DATA_V2 = 9,		/* P_DATA_V2 */
	OPCODE_CLIENT_RESET_V3 = 10,	/* P_CONTROL_HARD_RESET_CLIENT_V3 */
	OPCODE_CONTROL_WITH_KEY = 11,	/* P_CONTROL_WKC_V1 */
};

struct control_packet {
	enum control_opcode opcode;
	uint8_t key_id;
	uint64_t sender;	/* session id */
	uint64_t receiver;	/* session id; on the wire only if there are acks */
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

/* @plain is a packet without tls-auth or tls-crypt. A decoded payload points into it. */
size_t control_encode(const struct control_packet *packet,
		      uint8_t plain[PROTO_MAX_SENT_PACKET]);
bool control_decode(struct control_packet *packet, const uint8_t *plain,
		    size_t len);

#endif
