// SPDX-License-Identifier: MIT
/* Wraps and unwraps the control packets of one session. */
#include "proto/tls_wrap_state.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "proto/keys.h"

void tls_wrap_init(struct tls_wrap_state *tls_wrap, const struct proto_wrap *wrap,
		   bool server, time_t wall_clock)
{
	*tls_wrap = (struct tls_wrap_state){
		.server = server,
		.initial.wrap = proto_wrap_hold(wrap),
		.initial.last_sent.time = wall_clock,
	};
	if (wrap_is_v2_client(wrap))
		tls_wrap->initial.last_sent.counter = EARLY_NEGOTIATION_COUNTER;
}

void tls_wrap_destroy(struct tls_wrap_state *tls_wrap)
{
	proto_wrap_put(tls_wrap->dynamic.wrap);
	proto_wrap_put(tls_wrap->initial.wrap);
}

bool tls_wrap_generate_local_id(struct tls_wrap_state *tls_wrap)
{
	while (!tls_wrap->local_id)
		if (RAND_bytes((uint8_t *)&tls_wrap->local_id, sizeof(tls_wrap->local_id)) != 1)
			return false;
	return true;
}

bool tls_wrap_enable_dynamic(struct tls_wrap_state *tls_wrap, SSL *ssl)
{
	uint8_t block[PROTO_KEY_BLOCK_LEN];

	if (!key_block_export(block, ssl, "EXPORTER-OpenVPN-dynamic-tls-crypt"))
		return false;
	tls_wrap->dynamic.wrap = wrap_new_dynamic(tls_wrap->initial.wrap,
						  tls_wrap->server, block);
	OPENSSL_cleanse(block, sizeof(block));

	tls_wrap->dynamic.last_sent.time = tls_wrap->initial.last_sent.time;
	return tls_wrap->dynamic.wrap;
}

static struct tls_wrap_ctx *ctx_for_key(struct tls_wrap_state *tls_wrap, uint8_t key_id)
{
	if (tls_wrap->dynamic.wrap && (key_id || tls_wrap->dynamic_for_all))
		return &tls_wrap->dynamic;
	return &tls_wrap->initial;
}

size_t tls_wrap_overhead(struct tls_wrap_state *tls_wrap, uint8_t key_id)
{
	return wrap_overhead(ctx_for_key(tls_wrap, key_id)->wrap);
}

size_t tls_wrap_packet(struct tls_wrap_state *tls_wrap, struct control_packet *packet,
		       uint8_t wire[PROTO_MAX_SENT_PACKET])
{
	struct tls_wrap_ctx *ctx = ctx_for_key(tls_wrap, packet->key_id);

	/* A later time resets the receiver's replay window. */
	if (!++ctx->last_sent.counter) {
		ctx->last_sent.counter = 1;
		ctx->last_sent.time++;
	}
	packet->sender = tls_wrap->local_id;
	packet->receiver = tls_wrap->remote_id;
	return wrap_packet(ctx->wrap, packet, ctx->last_sent, wire);
}

static bool belongs_to_session(const struct tls_wrap_state *tls_wrap,
			       const struct control_packet *packet)
{
	bool hard_reset = packet->opcode != OPCODE_ACK && !packet->message_id &&
			  !packet->key_id;

	if (hard_reset && tls_wrap->server == (packet->opcode == OPCODE_SERVER_RESET))
		return false;
	if (packet->ack_count && packet->receiver != tls_wrap->local_id)
		return false;
	return tls_wrap->remote_id ? packet->sender == tls_wrap->remote_id :
				     hard_reset;
}

static int unwrap_with(struct tls_wrap_state *tls_wrap, struct tls_wrap_ctx *ctx,
		       const uint8_t *wire, size_t len,
		       struct unwrapped_packet *unwrapped, struct errmsg *cause)
{
	if (unwrap_packet(ctx->wrap, wire, len, unwrapped, cause))
		return -1;

	/* Check the session ids first, or another session's packet could move the window. */
	if (!belongs_to_session(tls_wrap, &unwrapped->packet))
		return errmsg_set(cause, "control packet of another session");
	if (ctx->wrap->mode != PROTO_WRAP_NONE &&
	    !replay_window_accept(&ctx->window, unwrapped->id))
		return errmsg_set(cause, "replayed control packet");

	tls_wrap->remote_id = unwrapped->packet.sender;
	tls_wrap->packet_seen = true;
	return 0;
}

int tls_unwrap_packet(struct tls_wrap_state *tls_wrap, const uint8_t *wire, size_t len,
		      struct unwrapped_packet *unwrapped, struct proto_metadata *metadata,
		      struct errmsg *cause)
{
	struct tls_wrap_ctx candidate = tls_wrap->initial;
	enum proto_packet_kind kind;
	uint64_t sender;

	kind = proto_packet_peek(wire, len, &sender);
	if (kind == PROTO_PACKET_INVALID || kind == PROTO_PACKET_DATA)
		return errmsg_set(cause, "not an OpenVPN control packet");

	if (tls_wrap->dynamic.wrap && !control_key_id(wire) && !tls_wrap->dynamic_for_all &&
	    !unwrap_with(tls_wrap, &tls_wrap->dynamic, wire, len, unwrapped, cause)) {
		tls_wrap->dynamic_for_all = true;
		return 0;
	}

	/* Only the first packet sets the tls-crypt-v2 key; later wrapped keys are ignored. */
	if (tls_wrap->packet_seen || !candidate.wrap->v2_server || !control_has_wrapped_key(wire))
		return unwrap_with(tls_wrap, ctx_for_key(tls_wrap, control_key_id(wire)),
				   wire, len, unwrapped, cause);

	candidate.wrap = wrap_new_for_client(candidate.wrap, wire, len, candidate.last_sent.time,
					     metadata, cause);
	if (!candidate.wrap || unwrap_with(tls_wrap, &candidate, wire, len, unwrapped, cause)) {
		proto_wrap_put(candidate.wrap);
		return -1;
	}
	proto_wrap_put(tls_wrap->initial.wrap);
	tls_wrap->initial = candidate;
	return 1;
}
