// SPDX-License-Identifier: MIT
/* A session's packets on their way out. */
#include "proto/bytes.h"
#include "proto/session_private.h"

static void send_packet(struct proto_session *s, struct control_packet *packet,
			size_t ack_limit)
{
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	size_t len;

	packet->key_id = s->channel->key_id;
	reliable_add_acks(&s->channel->reliable, packet, ack_limit);
	len = envelope_seal(&s->envelope, packet, wire);
	if (len)
		s->ops->send(s->owner, wire, len);
}

void session_send_acks(struct proto_session *s)
{
	struct control_packet packet = { .opcode = OPCODE_ACK };
	/* SoftEther servers, which have no wrapping, take no more than four. */
	bool sparing = !s->envelope.server &&
		       s->envelope.first.wrap->mode == PROTO_WRAP_NONE;

	send_packet(s, &packet,
		    sparing ? CONTROL_MESSAGE_ACKS : CONTROL_MAX_ACKS);
}

static enum control_opcode opcode_of(const struct proto_session *s, uint32_t id)
{
	if (id == 1 && s->channel->wrapped_key_len)
		return OPCODE_CONTROL_WITH_KEY;
	if (id)
		return OPCODE_CONTROL;
	if (s->channel->key_id)
		return OPCODE_SOFT_RESET;
	if (s->envelope.server)
		return OPCODE_SERVER_RESET;
	return wrap_is_v2_client(s->envelope.first.wrap) ? OPCODE_CLIENT_RESET_V3 :
							   OPCODE_CLIENT_RESET;
}

void session_transmit(struct proto_session *s, uint64_t now)
{
	struct reliable *reliable = &s->channel->reliable;
	const struct reliable_message *message;

	while ((message = reliable_next_due(reliable, now))) {
		struct control_packet packet = {
			.opcode = opcode_of(s, message->id),
			.message_id = message->id,
			.payload = message->data,
			.payload_len = message->len,
		};

		send_packet(s, &packet, CONTROL_MESSAGE_ACKS);
	}
	if (reliable->ack_owed)
		session_send_acks(s);
}

int session_queue_empty(struct proto_session *s, struct proto_cause *cause)
{
	if (!reliable_queue(&s->channel->reliable, NULL, 0))
		return proto_fail(cause, "out of memory");
	return 0;
}

void session_negotiate_early(struct proto_session *s,
			     const struct control_packet *packet)
{
	struct reader r = { .at = packet->payload, .left = packet->payload_len };

	if (packet->opcode != OPCODE_SERVER_RESET ||
	    s->channel->reliable.next_send_id != 1 ||
	    !wrap_is_v2_client(s->envelope.first.wrap))
		return;
	while (r.left && !r.overrun) {
		unsigned int type = read_number(&r, 2);
		size_t len = read_number(&r, 2);
		const uint8_t *value = read_bytes(&r, len);

		if (value && type == EARLY_TYPE_FLAGS && len == 2 &&
		    value[1] & EARLY_FLAG_RESEND_KEY)
			s->channel->wrapped_key_len = s->envelope.first.wrap->v2_len;
	}
}
