// SPDX-License-Identifier: MIT
#include "proto/cookie.h"

#include <netinet/in.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "common/bytes.h"
#include "proto/reliable.h"

#define COOKIE_SLOTS	3	/* the current one and those before it */
#define REPLY_LIMIT	100
#define REPLY_PERIOD_MS	10000
/* Forged resets must use up every share to keep all networks out. */
#define SHARE_BITS	16
/* Far fewer for the resets that open a session, since each may displace another. */
#define SESSION_SHARE_BITS 8

struct proto_gate {
	struct proto_wrap *wrap;
	uint64_t slot_ms;
	uint64_t former_slot_ms;	/* from before hand-window changed, or 0 */
	uint8_t secret[32];

	/*
	 * Replies go to unproven addresses, so they must not become a flood.
	 * Networks are counted apart, so that one's flood keeps no other out.
	 */
	uint64_t period_end;
	uint64_t share_key;
	uint8_t replies[1 << SHARE_BITS];
	uint8_t sessions[1 << SESSION_SHARE_BITS];
};

/* A packet at the gate. */
struct knock {
	const struct sockaddr *from;
	uint64_t now;
	time_t wall_clock;
	struct proto_wrap *wrap;	/* the gate's, or this client's own */
	struct opened_packet opened;
};

struct proto_gate *proto_gate_new(const struct proto_wrap *wrap,
				  unsigned int hand_window)
{
	struct proto_gate *gate = OPENSSL_zalloc(sizeof(*gate));

	if (!gate || RAND_priv_bytes(gate->secret, sizeof(gate->secret)) != 1 ||
	    RAND_priv_bytes((uint8_t *)&gate->share_key, sizeof(gate->share_key)) != 1) {
		proto_gate_free(gate);
		return NULL;
	}
	proto_gate_configure(gate, wrap, hand_window);
	return gate;
}

void proto_gate_configure(struct proto_gate *gate, const struct proto_wrap *wrap,
			  unsigned int hand_window)
{
	uint64_t slot_ms = (hand_window ? hand_window : 1) * 1000ULL / 2;
	struct proto_wrap *former_wrap = gate->wrap;

	gate->wrap = proto_wrap_hold(wrap);
	proto_wrap_free(former_wrap);
	if (slot_ms != gate->slot_ms)
		gate->former_slot_ms = gate->slot_ms;
	gate->slot_ms = slot_ms;
}

void proto_gate_free(struct proto_gate *gate)
{
	if (gate)
		proto_wrap_free(gate->wrap);
	OPENSSL_clear_free(gate, sizeof(*gate));
}

/* 0, which is no session id, if OpenSSL failed. */
static uint64_t make_cookie(const struct proto_gate *gate, uint64_t slot_ms, uint64_t slot,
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
	if (!HMAC(EVP_sha256(), gate->secret, sizeof(gate->secret), input,
		  w.len, mac, NULL))
		return 0;
	return read_number(&r, 8);
}

/* The share of its /24 or /48, among 2^@bits, by multiply-shift hashing. */
static size_t share_of(const struct proto_gate *gate, const struct sockaddr *from,
		       unsigned int bits)
{
	uint64_t network = 0;

	if (from->sa_family == AF_INET6)
		memcpy(&network, &((const struct sockaddr_in6 *)from)->sin6_addr, 6);
	else
		memcpy(&network, &((const struct sockaddr_in *)from)->sin_addr, 3);
	return network * (gate->share_key | 1) >> (64 - bits);
}

static bool may_reply(struct proto_gate *gate, const struct knock *knock, bool opens_session)
{
	uint8_t *replies = opens_session ?
			   &gate->sessions[share_of(gate, knock->from, SESSION_SHARE_BITS)] :
			   &gate->replies[share_of(gate, knock->from, SHARE_BITS)];

	if (knock->now >= gate->period_end) {
		gate->period_end = knock->now + REPLY_PERIOD_MS;
		memset(gate->replies, 0, sizeof(gate->replies));
		memset(gate->sessions, 0, sizeof(gate->sessions));
	}
	if (*replies == REPLY_LIMIT)
		return false;
	++*replies;
	return true;
}

static enum proto_gate_verdict answer_reset(struct proto_gate *gate,
					    const struct knock *knock,
					    struct proto_gate_result *result)
{
	static const uint8_t resend_key[] = {
		0, EARLY_TYPE_FLAGS, 0, 2, 0, EARLY_FLAG_RESEND_KEY,
	};
	const struct replay_id id = { .counter = 1, .time = knock->wall_clock };
	bool v2 = knock->wrap->of_v2_client;
	bool unproven = v2 && (knock->opened.id.counter & EARLY_NEGOTIATION_MASK) !=
			      EARLY_NEGOTIATION_COUNTER;
	struct control_packet reply = {
		.opcode = OPCODE_SERVER_RESET,
		.receiver = knock->opened.packet.sender,
		.ack_count = 1,
		.payload = resend_key,
		.payload_len = v2 ? sizeof(resend_key) : 0,
	};

	if (unproven && gate->wrap->force_cookie) {
		proto_fail(&result->cause, "tls-crypt-v2: the client is older than OpenVPN 2.6, which force-cookie does not allow");
		return PROTO_GATE_REFUSE;
	}
	if (!may_reply(gate, knock, unproven))
		return PROTO_GATE_IGNORE;
	reply.sender = make_cookie(gate, gate->slot_ms, knock->now / gate->slot_ms,
				   knock->from, reply.receiver);
	if (!reply.sender)
		return PROTO_GATE_IGNORE;

	if (unproven) {
		result->admission = (struct proto_admission){
			.client_session_id = reply.receiver,
			.server_session_id = reply.sender,
			.unproven = true,
		};
		return PROTO_GATE_ADMIT;
	}
	result->reply_len = wrap_seal(knock->wrap, &reply, id, result->reply);
	return result->reply_len ? PROTO_GATE_REPLY : PROTO_GATE_IGNORE;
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

static bool has_cookie(const struct proto_gate *gate, uint64_t slot_ms,
		       const struct knock *knock)
{
	const struct control_packet *packet = &knock->opened.packet;

	for (uint64_t age = 0; slot_ms && age < COOKIE_SLOTS; age++)
		if (packet->receiver == make_cookie(gate, slot_ms, knock->now / slot_ms - age,
						    knock->from, packet->sender))
			return true;
	return false;
}

static enum proto_gate_verdict check_cookie(struct proto_gate *gate,
					    const struct knock *knock,
					    struct proto_gate_result *result)
{
	const struct control_packet *packet = &knock->opened.packet;
	uint8_t *replies = &gate->replies[share_of(gate, knock->from, SHARE_BITS)];

	if (!follows_reset(packet) ||
	    !(has_cookie(gate, gate->slot_ms, knock) ||
	      has_cookie(gate, gate->former_slot_ms, knock)))
		return PROTO_GATE_IGNORE;
	if (*replies)
		--*replies;
	result->admission = (struct proto_admission){
		.client_session_id = packet->sender,
		.server_session_id = packet->receiver,
	};
	return PROTO_GATE_ADMIT;
}

enum proto_gate_verdict proto_gate_receive(struct proto_gate *gate,
					   const uint8_t *packet, size_t len,
					   const struct sockaddr *from,
					   uint64_t now, time_t wall_clock,
					   struct proto_gate_result *result)
{
	struct knock knock = { .from = from, .now = now, .wall_clock = wall_clock };
	uint64_t client_id;
	enum proto_packet_kind kind = proto_packet_peek(packet, len, &client_id);
	bool reset = kind == PROTO_PACKET_CLIENT_RESET;
	struct proto_metadata metadata;
	enum proto_gate_verdict verdict;

	if (!reset && kind != PROTO_PACKET_CONTROL)
		return PROTO_GATE_IGNORE;

	if (gate->wrap->v2_server && control_has_wrapped_key(packet))
		knock.wrap = wrap_new_for_client(gate->wrap, packet, len, wall_clock,
						 &metadata, &result->cause);
	else
		knock.wrap = proto_wrap_hold(gate->wrap);

	if (!knock.wrap || wrap_open(knock.wrap, packet, len, &knock.opened, &result->cause))
		verdict = reset ? PROTO_GATE_REFUSE : PROTO_GATE_IGNORE;
	else if (reset)
		verdict = answer_reset(gate, &knock, result);
	else
		verdict = check_cookie(gate, &knock, result);
	proto_wrap_free(knock.wrap);
	return verdict;
}
