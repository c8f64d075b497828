// SPDX-License-Identifier: MIT
#include "proto/tls_wrap_state.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "proto/keys.h"

void envelope_init(struct envelope *envelope, const struct proto_wrap *wrap,
		   bool server, time_t wall_clock)
{
	*envelope = (struct envelope){
		.server = server,
		.first.wrap = proto_wrap_hold(wrap),
		.first.last_sent.time = wall_clock,
	};
	if (wrap_is_v2_client(wrap))
		envelope->first.last_sent.counter = EARLY_NEGOTIATION_COUNTER;
}

void envelope_destroy(struct envelope *envelope)
{
	proto_wrap_free(envelope->dynamic.wrap);
	proto_wrap_free(envelope->first.wrap);
}

bool envelope_draw_local_id(struct envelope *envelope)
{
	while (!envelope->local_id)
		if (RAND_bytes((uint8_t *)&envelope->local_id, sizeof(envelope->local_id)) != 1)
			return false;
	return true;
}

bool envelope_go_dynamic(struct envelope *envelope, SSL *ssl)
{
	uint8_t block[PROTO_KEY_BLOCK_LEN];

	if (!key_block_export(block, ssl, "EXPORTER-OpenVPN-dynamic-tls-crypt"))
		return false;
	envelope->dynamic.wrap = wrap_new_dynamic(envelope->first.wrap,
						  envelope->server, block);
	OPENSSL_cleanse(block, sizeof(block));

	envelope->dynamic.last_sent.time = envelope->first.last_sent.time;
	return envelope->dynamic.wrap;
}

static struct envelope_lane *lane_of(struct envelope *envelope, uint8_t key_id)
{
	if (envelope->dynamic.wrap && (key_id || envelope->dynamic_for_all))
		return &envelope->dynamic;
	return &envelope->first;
}

size_t envelope_overhead(struct envelope *envelope, uint8_t key_id)
{
	return wrap_overhead(lane_of(envelope, key_id)->wrap);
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
	bool hard_reset = packet->opcode != OPCODE_ACK && !packet->message_id &&
			  !packet->key_id;

	if (hard_reset && envelope->server == (packet->opcode == OPCODE_SERVER_RESET))
		return false;
	if (packet->ack_count && packet->receiver != envelope->local_id)
		return false;
	return envelope->remote_id ? packet->sender == envelope->remote_id :
				     hard_reset;
}

static int open_in_lane(struct envelope *envelope, struct envelope_lane *lane,
			const uint8_t *wire, size_t len,
			struct opened_packet *opened, struct proto_cause *cause)
{
	if (wrap_open(lane->wrap, wire, len, opened, cause))
		return -1;

	/* First, or another session's packet could move our replay window. */
	if (!belongs(envelope, &opened->packet))
		return proto_fail(cause, "control packet of another session");
	if (lane->wrap->mode != PROTO_WRAP_NONE &&
	    !replay_window_accept(&lane->window, opened->id))
		return proto_fail(cause, "replayed control packet");

	envelope->remote_id = opened->packet.sender;
	envelope->heard = true;
	return 0;
}

int envelope_open(struct envelope *envelope, const uint8_t *wire, size_t len,
		  struct opened_packet *opened, struct proto_metadata *metadata,
		  struct proto_cause *cause)
{
	struct envelope_lane trial = envelope->first;
	enum proto_packet_kind kind;
	uint64_t sender;

	kind = proto_packet_peek(wire, len, &sender);
	if (kind == PROTO_PACKET_INVALID || kind == PROTO_PACKET_DATA)
		return proto_fail(cause, "not an OpenVPN control packet");

	if (envelope->dynamic.wrap && !control_key_id(wire) && !envelope->dynamic_for_all &&
	    !open_in_lane(envelope, &envelope->dynamic, wire, len, opened, cause)) {
		envelope->dynamic_for_all = true;
		return 0;
	}

	/* Only the first packet chooses the key; a later wrapped one is skipped. */
	if (envelope->heard || !trial.wrap->v2_server || !control_has_wrapped_key(wire))
		return open_in_lane(envelope, lane_of(envelope, control_key_id(wire)),
				    wire, len, opened, cause);

	trial.wrap = wrap_new_for_client(trial.wrap, wire, len, trial.last_sent.time,
					 metadata, cause);
	if (!trial.wrap || open_in_lane(envelope, &trial, wire, len, opened, cause)) {
		proto_wrap_free(trial.wrap);
		return -1;
	}
	proto_wrap_free(envelope->first.wrap);
	envelope->first = trial;
	return 1;
}
