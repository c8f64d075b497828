// SPDX-License-Identifier: MIT
/* The reliability layer of the control channel: acks, retransmission and ordering. */
#include "proto/reliable.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_TIMEOUT_MS	1000
#define FAST_RESEND_ACKS	3

static struct reliable_message *message_new(uint32_t id, const uint8_t *data,
					    size_t len)
{
	struct reliable_message *message = calloc(1, sizeof(*message) + len);

	if (!message)
		return NULL;
	message->id = id;
	message->len = len;
	if (len)
		memcpy(message->data, data, len);
	return message;
}

void reliable_stop_sending(struct reliable *rel)
{
	for (size_t i = 0; i < RELIABLE_SEND_WINDOW; i++) {
		free(rel->unacked[i]);
		rel->unacked[i] = NULL;
	}
}

void reliable_destroy(struct reliable *rel)
{
	reliable_stop_sending(rel);
	for (size_t i = 0; i < RELIABLE_RECEIVE_WINDOW; i++)
		free(rel->received[i]);
}

void reliable_skip_resets(struct reliable *rel)
{
	rel->next_send_id = 1;
	rel->next_receive_id = 1;
	rel->ack_count = 1;
}

bool reliable_has_room(const struct reliable *rel)
{
	return !rel->unacked[rel->next_send_id % RELIABLE_SEND_WINDOW];
}

bool reliable_all_acked(const struct reliable *rel)
{
	return reliable_deadline(rel) == UINT64_MAX;
}

bool reliable_queue(struct reliable *rel, const uint8_t *data, size_t len)
{
	struct reliable_message *message;

	message = message_new(rel->next_send_id, data, len);
	if (!message)
		return false;
	rel->unacked[rel->next_send_id++ % RELIABLE_SEND_WINDOW] = message;
	return true;
}

const struct reliable_message *reliable_next_due(struct reliable *rel,
						 uint64_t now)
{
	for (size_t i = 0; i < RELIABLE_SEND_WINDOW; i++) {
		size_t slot = (rel->next_send_id + i) % RELIABLE_SEND_WINDOW;
		struct reliable_message *message = rel->unacked[slot];

		if (!message || message->due > now)
			continue;
		message->timeout_ms = MAX(MIN(message->timeout_ms * 2, RELIABLE_MAX_TIMEOUT_MS),
					  rel->first_timeout_ms ?: FIRST_TIMEOUT_MS);
		message->due = now + message->timeout_ms;
		message->later_acks = 0;
		return message;
	}
	return NULL;
}

uint64_t reliable_deadline(const struct reliable *rel)
{
	uint64_t deadline = UINT64_MAX;

	for (size_t i = 0; i < RELIABLE_SEND_WINDOW; i++)
		if (rel->unacked[i])
			deadline = MIN(deadline, rel->unacked[i]->due);
	return deadline;
}

void reliable_add_acks(struct reliable *rel, struct control_packet *packet,
		       size_t limit)
{
	packet->ack_count = MIN(rel->ack_count, limit);
	memcpy(packet->acks, rel->acks, sizeof(packet->acks));
	rel->ack_pending = false;
}

static void handle_ack(struct reliable *rel, uint32_t id)
{
	struct reliable_message **slot = &rel->unacked[id % RELIABLE_SEND_WINDOW];

	if (!*slot || (*slot)->id != id)
		return;
	free(*slot);
	*slot = NULL;

	for (size_t i = 0; i < RELIABLE_SEND_WINDOW; i++) {
		struct reliable_message *earlier = rel->unacked[i];

		if (!earlier || earlier->id >= id)
			continue;
		/* The peer is reachable, so reset the backoff. */
		earlier->timeout_ms = 0;
		if (++earlier->later_acks == FAST_RESEND_ACKS)
			earlier->due = 0;
	}
}

static void queue_ack(struct reliable *rel, uint32_t id)
{
	size_t pos = 0;

	while (pos < rel->ack_count && rel->acks[pos] != id)
		pos++;
	if (pos == CONTROL_MAX_ACKS)
		pos--;
	else if (pos == rel->ack_count)
		rel->ack_count++;

	memmove(rel->acks + 1, rel->acks, pos * sizeof(rel->acks[0]));
	rel->acks[0] = id;
	rel->ack_pending = true;
}

void reliable_receive(struct reliable *rel, const struct control_packet *packet)
{
	uint32_t id = packet->message_id;
	struct reliable_message **slot;

	for (size_t i = 0; i < packet->ack_count; i++)
		handle_ack(rel, packet->acks[i]);
	if (packet->opcode == OPCODE_ACK)
		return;

	/* If the peer's reset has not acked our reset, retransmit ours at once. */
	if (!id && rel->unacked[0] && !rel->unacked[0]->id) {
		rel->unacked[0]->due = 0;
		rel->unacked[0]->timeout_ms = 0;
	}

	/* A message that we cannot store is not acked, so that the peer retransmits it. */
	if (id >= rel->next_receive_id) {
		if (id - rel->next_receive_id >= RELIABLE_RECEIVE_WINDOW)
			return;
		slot = &rel->received[id % RELIABLE_RECEIVE_WINDOW];
		if (!*slot)
			*slot = message_new(id, packet->payload,
					    control_carries_tls(packet) ? packet->payload_len : 0);
		if (!*slot)
			return;
	}
	queue_ack(rel, id);
}

struct reliable_message *reliable_take(struct reliable *rel)
{
	size_t slot = rel->next_receive_id % RELIABLE_RECEIVE_WINDOW;
	struct reliable_message *message = rel->received[slot];

	if (message) {
		rel->received[slot] = NULL;
		rel->next_receive_id++;
	}
	return message;
}
