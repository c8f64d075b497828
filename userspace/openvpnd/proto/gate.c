// SPDX-License-Identifier: MIT
#include "proto/gate.h"

#include <netinet/in.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "proto/bytes.h"
#include "proto/reliable.h"

#define COOKIE_SLOTS	3	/* the current one and those before it */
#define REPLY_LIMIT	100
#define REPLY_PERIOD_MS	10000

struct proto_gate {
	const struct proto_wrap *wrap;
	uint64_t slot_ms;
	uint8_t secret[32];

	/* Replies go to unproven addresses, so they must not become a flood. */
	uint64_t period_end;
	unsigned int replies;
};

struct proto_gate *proto_gate_new(const struct proto_wrap *wrap,
				  unsigned int hand_window)
{
	struct proto_gate *gate = OPENSSL_zalloc(sizeof(*gate));

	if (!gate || RAND_priv_bytes(gate->secret, sizeof(gate->secret)) != 1) {
		proto_gate_free(gate);
		return NULL;
	}
	gate->wrap = wrap;
	gate->slot_ms = (hand_window ? hand_window : 1) * 1000ULL / 2;
	return gate;
}

void proto_gate_free(struct proto_gate *gate)
{
	OPENSSL_clear_free(gate, sizeof(*gate));
}

/* 0, which is no session id, if OpenSSL failed. */
static uint64_t make_cookie(const struct proto_gate *gate, uint64_t slot,
			    const struct sockaddr *from, uint64_t client_id)
{
	uint8_t input[64], mac[EVP_MAX_MD_SIZE];
	struct writer w = { .data = input, .size = sizeof(input) };
	struct reader r = { .at = mac, .left = sizeof(mac) };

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

static enum proto_gate_verdict answer_reset(struct proto_gate *gate,
					    uint64_t client_id,
					    const struct sockaddr *from,
					    uint64_t now, time_t wall_clock,
					    struct proto_gate_result *result)
{
	const struct replay_id id = { .counter = 1, .time = wall_clock };
	struct control_packet reply = {
		.opcode = OPCODE_SERVER_RESET,
		.receiver = client_id,
		.ack_count = 1,
	};

	if (now >= gate->period_end) {
		gate->period_end = now + REPLY_PERIOD_MS;
		gate->replies = 0;
	}
	if (gate->replies == REPLY_LIMIT)
		return PROTO_GATE_IGNORE;
	gate->replies++;

	reply.sender = make_cookie(gate, now / gate->slot_ms, from, client_id);
	result->reply_len = wrap_seal(gate->wrap, &reply, id, result->reply);
	return reply.sender && result->reply_len ? PROTO_GATE_REPLY :
						   PROTO_GATE_IGNORE;
}

/*
 * We have sent only message 0. A packet that acks more is left over from a
 * session that has ended, and must not open another with its old cookie.
 */
static bool follows_reset(const struct control_packet *packet)
{
	if (packet->opcode != OPCODE_ACK && packet->opcode != OPCODE_CONTROL)
		return false;
	for (size_t i = 0; i < packet->ack_count; i++)
		if (packet->acks[i])
			return false;
	return packet->receiver && !packet->key_id &&
	       packet->message_id < RELIABLE_RECEIVE_WINDOW;
}

static bool has_cookie(const struct proto_gate *gate,
		       const struct control_packet *packet,
		       const struct sockaddr *from, uint64_t now)
{
	for (uint64_t age = 0; age < COOKIE_SLOTS; age++)
		if (packet->receiver == make_cookie(gate,
						    now / gate->slot_ms - age,
						    from, packet->sender))
			return true;
	return false;
}

enum proto_gate_verdict proto_gate_receive(struct proto_gate *gate,
					   const uint8_t *packet, size_t len,
					   const struct sockaddr *from,
					   uint64_t now, time_t wall_clock,
					   struct proto_gate_result *result)
{
	struct opened_packet opened;
	uint64_t client_id;

	switch (proto_packet_peek(packet, len, &client_id)) {
	case PROTO_PACKET_CLIENT_RESET:
		if (wrap_open(gate->wrap, packet, len, &opened, &result->cause))
			return PROTO_GATE_REFUSE;
		return answer_reset(gate, client_id, from, now, wall_clock,
				    result);
	case PROTO_PACKET_CONTROL:
		break;
	default:
		return PROTO_GATE_IGNORE;
	}

	if (wrap_open(gate->wrap, packet, len, &opened, &result->cause) ||
	    !follows_reset(&opened.packet) ||
	    !has_cookie(gate, &opened.packet, from, now))
		return PROTO_GATE_IGNORE;

	if (gate->replies)
		gate->replies--;
	result->admission.client_session_id = client_id;
	result->admission.server_session_id = opened.packet.receiver;
	return PROTO_GATE_ADMIT;
}
