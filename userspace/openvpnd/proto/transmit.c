// SPDX-License-Identifier: MIT
/* A session's packets on their way out. */
#include "common/bytes.h"
#include "proto/session_private.h"

/* With less, a handshake would take hundreds of round trips. */
#define MIN_PAYLOAD 32

static void send_packet(struct proto_session *s, struct key_state *key_state,
			struct control_packet *packet, size_t ack_limit)
{
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	size_t len;

	packet->key_id = key_state->key_id;
	reliable_add_acks(&key_state->reliable, packet, ack_limit);
	len = tls_wrap_packet(&s->tls_wrap, packet, wire);
	if (len)
		s->ops->send(s->owner, wire, len);
}

void session_send_acks(struct proto_session *s, struct key_state *key_state)
{
	struct control_packet packet = { .opcode = OPCODE_ACK };
	/* SoftEther servers, which have no wrapping, take no more than four. */
	bool limit_acks = !s->tls_wrap.server &&
			  s->tls_wrap.initial.wrap->mode == PROTO_WRAP_NONE;

	send_packet(s, key_state, &packet, limit_acks ? CONTROL_MESSAGE_ACKS : CONTROL_MAX_ACKS);
}

enum control_opcode session_hard_reset_opcode(const struct proto_session *s)
{
	if (s->tls_wrap.server)
		return OPCODE_SERVER_RESET;
	return wrap_is_v2_client(s->tls_wrap.initial.wrap) ? OPCODE_CLIENT_RESET_V3 :
							   OPCODE_CLIENT_RESET;
}

static enum control_opcode opcode_of(const struct proto_session *s,
				     const struct key_state *key_state, uint32_t id)
{
	if (id == 1 && key_state->wrapped_key_len)
		return OPCODE_CONTROL_WITH_KEY;
	if (id)
		return OPCODE_CONTROL;
	return key_state->key_id ? OPCODE_SOFT_RESET : session_hard_reset_opcode(s);
}

static void transmit_key_state(struct proto_session *s, struct key_state *key_state, uint64_t now)
{
	const struct reliable_message *message;

	while ((message = reliable_next_due(&key_state->reliable, now))) {
		struct control_packet packet = {
			.opcode = opcode_of(s, key_state, message->id),
			.message_id = message->id,
			.payload = message->data,
			.payload_len = message->len,
		};

		send_packet(s, key_state, &packet, CONTROL_MESSAGE_ACKS);
	}
	if (key_state->reliable.ack_pending)
		session_send_acks(s, key_state);
}

void session_transmit(struct proto_session *s, uint64_t now)
{
	transmit_key_state(s, s->key_state, now);
	if (s->previous)
		transmit_key_state(s, s->previous, now);
}

int session_flush(struct proto_session *s, struct errmsg *cause)
{
	size_t overhead = CONTROL_OVERHEAD + tls_wrap_overhead(&s->tls_wrap, s->key_state->key_id);
	size_t limit = s->config.max_packet_size;

	/* Not known earlier: a tls-crypt-v2 client's first packet chooses the wrapping. */
	if (limit)
		s->key_state->max_payload = MIN(MAX(limit, overhead + MIN_PAYLOAD) - overhead,
						CONTROL_MAX_PAYLOAD);
	if (s->previous && key_state_flush(s->previous, cause))
		return -1;
	return key_state_flush(s->key_state, cause);
}

int session_queue_reset(struct proto_session *s, struct errmsg *cause)
{
	if (!reliable_queue(&s->key_state->reliable, NULL, 0))
		return errmsg_set(cause, "out of memory");
	return 0;
}

/* A server's reset may ask a tls-crypt-v2 client to send its wrapped key again. */
void session_negotiate_early(struct proto_session *s,
			     const struct control_packet *packet)
{
	struct reader r = { .at = packet->payload, .left = packet->payload_len };

	if (packet->opcode != OPCODE_SERVER_RESET ||
	    s->key_state->reliable.next_send_id != 1 ||
	    !wrap_is_v2_client(s->tls_wrap.initial.wrap))
		return;
	while (r.left && !r.overrun) {
		unsigned int type = read_number(&r, 2);
		size_t len = read_number(&r, 2);
		const uint8_t *value = read_bytes(&r, len);

		if (value && type == EARLY_TYPE_FLAGS && len == 2 &&
		    value[1] & EARLY_FLAG_RESEND_KEY)
			s->key_state->wrapped_key_len = s->tls_wrap.initial.wrap->v2_len;
	}
}
