// SPDX-License-Identifier: MIT
/*
 * Answers hard resets with an HMAC cookie, and checks the cookie in the client's next
 * packet.
 */
#include "proto/cookie.h"

#include <netinet/in.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "common/bytes.h"
#include "proto/reliable.h"

#define COOKIE_SLOTS	3	/* time slots, of half a hand-window, for which a cookie is valid */
#define REPLY_LIMIT	100
#define REPLY_PERIOD_MS	10000
/*
 * Replies are counted in hash buckets. Forged resets must fill them all to block every
 * network.
 */
#define BUCKET_BITS	16
/* Far fewer buckets for resets that open a session, since each may evict a pending client. */
#define SESSION_BUCKET_BITS 8

struct proto_cookie_ctx {
	struct proto_wrap *wrap;
	uint64_t slot_ms;
	uint64_t old_slot_ms;		/* from before hand-window changed, or 0 */
	uint8_t secret[32];

	/*
	 * Replies go to addresses that may be forged, so their rate is limited. Each
	 * network is counted separately, so that a flood from one does not block the
	 * others.
	 */
	uint64_t period_end;
	uint64_t hash_key;
	uint8_t replies[1 << BUCKET_BITS];
	uint8_t sessions[1 << SESSION_BUCKET_BITS];
};

/* A control packet that belongs to no session. */
struct initial_packet {
	const struct sockaddr *from;
	uint64_t now;
	time_t wall_clock;
	struct proto_wrap *wrap;	/* the server's, or a tls-crypt-v2 client's own */
	struct unwrapped_packet unwrapped;
};

struct proto_cookie_ctx *proto_cookie_new(const struct proto_wrap *wrap,
					  unsigned int hand_window)
{
	struct proto_cookie_ctx *ctx = OPENSSL_zalloc(sizeof(*ctx));

	if (!ctx || RAND_priv_bytes(ctx->secret, sizeof(ctx->secret)) != 1 ||
	    RAND_priv_bytes((uint8_t *)&ctx->hash_key, sizeof(ctx->hash_key)) != 1) {
		proto_cookie_free(ctx);
		return NULL;
	}
	proto_cookie_configure(ctx, wrap, hand_window);
	return ctx;
}

void proto_cookie_configure(struct proto_cookie_ctx *ctx, const struct proto_wrap *wrap,
			    unsigned int hand_window)
{
	uint64_t slot_ms = (hand_window ? hand_window : 1) * 1000ULL / 2;
	struct proto_wrap *old_wrap = ctx->wrap;

	ctx->wrap = proto_wrap_hold(wrap);
	proto_wrap_put(old_wrap);
	if (slot_ms != ctx->slot_ms)
		ctx->old_slot_ms = ctx->slot_ms;
	ctx->slot_ms = slot_ms;
}

void proto_cookie_free(struct proto_cookie_ctx *ctx)
{
	if (ctx)
		proto_wrap_put(ctx->wrap);
	OPENSSL_clear_free(ctx, sizeof(*ctx));
}

/* Returns 0, which is not a valid session id, if OpenSSL failed. */
static uint64_t make_cookie(const struct proto_cookie_ctx *ctx, uint64_t slot_ms, uint64_t slot,
			    const struct sockaddr *from, uint64_t client_id)
{
	uint8_t input[64], mac[EVP_MAX_MD_SIZE];
	struct writer w = { .data = input, .size = sizeof(input) };
	struct reader r = { .at = mac, .left = sizeof(mac) };

	write_number(&w, slot_ms, 8);
	write_number(&w, slot, 8);
	write_number(&w, client_id, 8);
	if (from->sa_family == AF_INET6) {
		const struct sockaddr_in6 *in6 = (const void *)from;

		write_number(&w, in6->sin6_port, 2);
		write_bytes(&w, &in6->sin6_addr, sizeof(in6->sin6_addr));
	} else {
		const struct sockaddr_in *in = (const void *)from;

		write_number(&w, in->sin_port, 2);
		write_bytes(&w, &in->sin_addr, sizeof(in->sin_addr));
	}
	if (!HMAC(EVP_sha256(), ctx->secret, sizeof(ctx->secret), input,
		  w.len, mac, NULL))
		return 0;
	return read_number(&r, 8);
}

/* The bucket of the /24 or /48 of @from, among 2^@bits, by multiply-shift hashing. */
static size_t bucket_of(const struct proto_cookie_ctx *ctx, const struct sockaddr *from,
			unsigned int bits)
{
	uint64_t network = 0;

	if (from->sa_family == AF_INET6)
		memcpy(&network, &((const struct sockaddr_in6 *)from)->sin6_addr, 6);
	else
		memcpy(&network, &((const struct sockaddr_in *)from)->sin_addr, 3);
	return network * (ctx->hash_key | 1) >> (64 - bits);
}

static bool may_reply(struct proto_cookie_ctx *ctx, const struct initial_packet *initial,
		      bool opens_session)
{
	uint8_t *replies = opens_session ?
			   &ctx->sessions[bucket_of(ctx, initial->from, SESSION_BUCKET_BITS)] :
			   &ctx->replies[bucket_of(ctx, initial->from, BUCKET_BITS)];

	if (initial->now >= ctx->period_end) {
		ctx->period_end = initial->now + REPLY_PERIOD_MS;
		memset(ctx->replies, 0, sizeof(ctx->replies));
		memset(ctx->sessions, 0, sizeof(ctx->sessions));
	}
	if (*replies == REPLY_LIMIT)
		return false;
	++*replies;
	return true;
}

static enum proto_cookie_verdict answer_reset(struct proto_cookie_ctx *ctx,
					      const struct initial_packet *initial,
					      struct proto_cookie_result *result)
{
	static const uint8_t resend_key[] = {
		0, EARLY_TYPE_FLAGS, 0, 2, 0, EARLY_FLAG_RESEND_KEY,
	};
	const struct replay_id id = { .counter = 1, .time = initial->wall_clock };
	bool v2 = initial->wrap->of_v2_client;
	bool without_cookie = v2 && (initial->unwrapped.id.counter & EARLY_NEGOTIATION_MASK) !=
				    EARLY_NEGOTIATION_COUNTER;
	struct control_packet reply = {
		.opcode = OPCODE_SERVER_RESET,
		.receiver = initial->unwrapped.packet.sender,
		.ack_count = 1,
		.payload = resend_key,
		.payload_len = v2 ? sizeof(resend_key) : 0,
	};

	if (without_cookie && ctx->wrap->force_cookie) {
		errmsg_set(&result->cause, "tls-crypt-v2: the client is older than OpenVPN 2.6, which force-cookie does not allow");
		return PROTO_COOKIE_REFUSE;
	}
	if (!may_reply(ctx, initial, without_cookie))
		return PROTO_COOKIE_IGNORE;
	reply.sender = make_cookie(ctx, ctx->slot_ms, initial->now / ctx->slot_ms,
				   initial->from, reply.receiver);
	if (!reply.sender)
		return PROTO_COOKIE_IGNORE;

	if (without_cookie) {
		result->session_ids = (struct proto_session_ids){
			.client_session_id = reply.receiver,
			.server_session_id = reply.sender,
			.without_cookie = true,
		};
		return PROTO_COOKIE_ACCEPT;
	}
	result->reply_len = wrap_packet(initial->wrap, &reply, id, result->reply);
	return result->reply_len ? PROTO_COOKIE_REPLY : PROTO_COOKIE_IGNORE;
}

/*
 * We have sent only message 0. A packet that acks more is left over from a
 * session that has ended, and must not open another with its old cookie.
 */
static bool follows_reset(const struct control_packet *packet)
{
	if (packet->opcode != OPCODE_ACK && packet->opcode != OPCODE_CONTROL &&
	    packet->opcode != OPCODE_CONTROL_WITH_KEY)
		return false;
	for (size_t i = 0; i < packet->ack_count; i++)
		if (packet->acks[i])
			return false;
	return packet->receiver && !packet->key_id &&
	       packet->message_id < RELIABLE_RECEIVE_WINDOW;
}

static bool has_cookie(const struct proto_cookie_ctx *ctx, uint64_t slot_ms,
		       const struct initial_packet *initial)
{
	const struct control_packet *packet = &initial->unwrapped.packet;

	for (uint64_t age = 0; slot_ms && age < COOKIE_SLOTS; age++)
		if (packet->receiver == make_cookie(ctx, slot_ms, initial->now / slot_ms - age,
						    initial->from, packet->sender))
			return true;
	return false;
}

static enum proto_cookie_verdict check_cookie(struct proto_cookie_ctx *ctx,
					      const struct initial_packet *initial,
					      struct proto_cookie_result *result)
{
	const struct control_packet *packet = &initial->unwrapped.packet;
	uint8_t *replies = &ctx->replies[bucket_of(ctx, initial->from, BUCKET_BITS)];

	if (!follows_reset(packet) ||
	    !(has_cookie(ctx, ctx->slot_ms, initial) ||
	      has_cookie(ctx, ctx->old_slot_ms, initial)))
		return PROTO_COOKIE_IGNORE;
	if (*replies)
		--*replies;
	result->session_ids = (struct proto_session_ids){
		.client_session_id = packet->sender,
		.server_session_id = packet->receiver,
	};
	return PROTO_COOKIE_ACCEPT;
}

enum proto_cookie_verdict proto_cookie_receive(struct proto_cookie_ctx *ctx,
					       const uint8_t *packet, size_t len,
					       const struct sockaddr *from,
					       uint64_t now, time_t wall_clock,
					       struct proto_cookie_result *result)
{
	struct initial_packet initial = { .from = from, .now = now, .wall_clock = wall_clock };
	uint64_t client_id;
	enum proto_packet_kind kind = proto_packet_peek(packet, len, &client_id);
	bool reset = kind == PROTO_PACKET_CLIENT_RESET;
	struct proto_metadata metadata;
	enum proto_cookie_verdict verdict;

	if (!reset && kind != PROTO_PACKET_CONTROL)
		return PROTO_COOKIE_IGNORE;

	if (ctx->wrap->v2_server && control_has_wrapped_key(packet))
		initial.wrap = wrap_new_for_client(ctx->wrap, packet, len, wall_clock,
						   &metadata, &result->cause);
	else
		initial.wrap = proto_wrap_hold(ctx->wrap);

	if (!initial.wrap ||
	    unwrap_packet(initial.wrap, packet, len, &initial.unwrapped, &result->cause))
		verdict = reset ? PROTO_COOKIE_REFUSE : PROTO_COOKIE_IGNORE;
	else if (reset)
		verdict = answer_reset(ctx, &initial, result);
	else
		verdict = check_cookie(ctx, &initial, result);
	proto_wrap_put(initial.wrap);
	return verdict;
}
