// SPDX-License-Identifier: MIT
#include "proto/envelope.h"

#include <openssl/crypto.h>

#include "proto/keys.h"

void envelope_destroy(struct envelope *envelope)
{
	proto_wrap_free(envelope->dynamic_wrap);
}

bool envelope_go_dynamic(struct envelope *envelope, SSL *ssl)
{
	uint8_t block[PROTO_KEY_BLOCK_LEN];

	if (!key_block_export(block, ssl, "EXPORTER-OpenVPN-dynamic-tls-crypt"))
		return false;
	envelope->dynamic_wrap = wrap_new_dynamic(envelope->first.wrap,
						  envelope->server, block);
	OPENSSL_cleanse(block, sizeof(block));

	envelope->dynamic.wrap = envelope->dynamic_wrap;
	envelope->dynamic.last_sent.time = envelope->first.last_sent.time;
	return envelope->dynamic_wrap;
}

static struct envelope_lane *lane_of(struct envelope *envelope, uint8_t key_id)
{
	return key_id && envelope->dynamic.wrap ? &envelope->dynamic :
						  &envelope->first;
}

size_t envelope_seal(struct envelope *envelope, struct control_packet *packet,
		     uint8_t wire[PROTO_MAX_SENT_PACKET])
{
	struct envelope_lane *lane = lane_of(envelope, packet->key_id);

	/* A later time starts the receiver's window afresh. */
	if (!++lane->last_sent.counter) {
		lane->last_sent.counter = 1;
		lane->last_sent.time++;
	}
	packet->sender = envelope->local_id;
	packet->receiver = envelope->remote_id;
	return wrap_seal(lane->wrap, packet, lane->last_sent, wire);
}

static bool belongs(const struct envelope *envelope,
		    const struct control_packet *packet)
{
	enum control_opcode theirs = envelope->server ? OPCODE_CLIENT_RESET :
							OPCODE_SERVER_RESET;
	enum control_opcode ours = envelope->server ? OPCODE_SERVER_RESET :
						      OPCODE_CLIENT_RESET;

	if (packet->opcode == ours ||
	    (packet->ack_count && packet->receiver != envelope->local_id))
		return false;
	if (envelope->remote_id)
		return packet->sender == envelope->remote_id;
	return packet->opcode == theirs;
}

int envelope_open(struct envelope *envelope, const uint8_t *wire, size_t len,
		  struct opened_packet *opened, struct proto_cause *cause)
{
	struct envelope_lane *lane;
	enum proto_packet_kind kind;
	uint64_t sender;

	kind = proto_packet_peek(wire, len, &sender);
	if (kind == PROTO_PACKET_INVALID || kind == PROTO_PACKET_DATA)
		return proto_fail(cause, "not an OpenVPN control packet");

	lane = lane_of(envelope, control_key_id(wire));
	if (wrap_open(lane->wrap, wire, len, opened, cause))
		return -1;

	/* First, or another session's packet could move our replay window. */
	if (!belongs(envelope, &opened->packet))
		return proto_fail(cause, "control packet of another session");
	if (lane->wrap->mode != PROTO_WRAP_NONE &&
	    !replay_window_accept(&lane->window, opened->id))
		return proto_fail(cause, "replayed control packet");

	envelope->remote_id = sender;
	return 0;
}
