// SPDX-License-Identifier: MIT
/* Encodes and decodes control packets, without tls-auth or tls-crypt. */
#include "proto/packet.h"

#include "common/bytes.h"

enum proto_packet_kind proto_packet_peek(const uint8_t *packet, size_t len,
					 uint64_t *session_id)
{
	struct reader r = { .at = packet, .left = len };
	enum proto_packet_kind kind;

	switch (read_number(&r, 1) >> OPCODE_SHIFT) {
	case OPCODE_DATA_V1:
	case OPCODE_DATA_V2:
		return PROTO_PACKET_DATA;
	case OPCODE_CLIENT_RESET:
	case OPCODE_CLIENT_RESET_V3:
		kind = PROTO_PACKET_CLIENT_RESET;
		break;
	case OPCODE_SOFT_RESET:
	case OPCODE_CONTROL:
	case OPCODE_CONTROL_WITH_KEY:
	case OPCODE_ACK:
	case OPCODE_SERVER_RESET:
		kind = PROTO_PACKET_CONTROL;
		break;
	default:
		return PROTO_PACKET_INVALID;
	}

	*session_id = read_number(&r, 8);
	if (!*session_id || len > PROTO_MAX_PACKET)
		return PROTO_PACKET_INVALID;
	return kind;
}

size_t control_encode(const struct control_packet *packet,
		      uint8_t plain[PROTO_MAX_SENT_PACKET])
{
	struct writer w = { .data = plain, .size = PROTO_MAX_SENT_PACKET };

	write_number(&w, packet->opcode << OPCODE_SHIFT | packet->key_id, 1);
	write_number(&w, packet->sender, 8);
	write_number(&w, packet->ack_count, 1);
	for (size_t i = 0; i < packet->ack_count; i++)
		write_number(&w, packet->acks[i], 4);
	if (packet->ack_count)
		write_number(&w, packet->receiver, 8);
	if (packet->opcode != OPCODE_ACK) {
		write_number(&w, packet->message_id, 4);
		write_bytes(&w, packet->payload, packet->payload_len);
	}
	return w.len;
}

bool control_decode(struct control_packet *packet, const uint8_t *plain,
		    size_t len)
{
	struct reader r = { .at = plain, .left = len };

	if (len < CONTROL_HEADER_LEN)
		return false;

	*packet = (struct control_packet){ .key_id = control_key_id(plain) };
	packet->opcode = read_number(&r, 1) >> OPCODE_SHIFT;
	packet->sender = read_number(&r, 8);
	packet->ack_count = read_number(&r, 1);
	if (packet->ack_count > CONTROL_MAX_ACKS)
		return false;
	for (size_t i = 0; i < packet->ack_count; i++)
		packet->acks[i] = read_number(&r, 4);
	if (packet->ack_count)
		packet->receiver = read_number(&r, 8);
	if (packet->opcode != OPCODE_ACK)
		packet->message_id = read_number(&r, 4);
	packet->payload = r.at;
	packet->payload_len = r.left;
	if (r.overrun)
		return false;

	/*
	 * A reset is message 0 of its key. OpenVPN 3 answers a soft reset with
	 * no reset of its own, so its TLS data starts at message 0.
	 */
	switch (packet->opcode) {
	case OPCODE_ACK:
		return true;
	case OPCODE_CONTROL:
		return packet->message_id || packet->key_id;
	case OPCODE_CONTROL_WITH_KEY:
		return packet->message_id && !packet->key_id;
	case OPCODE_SOFT_RESET:
		return !packet->message_id && packet->key_id;
	case OPCODE_CLIENT_RESET:
	case OPCODE_CLIENT_RESET_V3:
	case OPCODE_SERVER_RESET:
		return !packet->message_id && !packet->key_id;
	default:
		return false;
	}
}
