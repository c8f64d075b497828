/* SPDX-License-Identifier: MIT */
/* Ordered, acknowledged messages for one key id. Starts as all zeroes. */
#ifndef OPENVPND_PROTO_RELIABLE_H
#define OPENVPND_PROTO_RELIABLE_H

#include "proto/packet.h"

/* No OpenVPN has a receive window under 8. */
#define RELIABLE_SEND_WINDOW	6
#define RELIABLE_RECEIVE_WINDOW	12

/* The longest retransmission timeout, unless tls-timeout is longer. */
#define RELIABLE_MAX_TIMEOUT_MS	8000

struct reliable_message {
	uint32_t id;
	uint64_t due;			/* when to send it, or send it again */
	unsigned int timeout_ms;	/* the last timeout; 0 resets the backoff */
	unsigned int later_acks;	/* acks of later messages, for fast retransmit */
	size_t len;
	uint8_t data[];
};

struct reliable {
	/* Both rings are indexed by message id. */
	struct reliable_message *unacked[RELIABLE_SEND_WINDOW];
	struct reliable_message *received[RELIABLE_RECEIVE_WINDOW];
	unsigned int first_timeout_ms;	/* 0 is a second */
	uint32_t next_send_id;
	uint32_t next_receive_id;

	/* Newest first. Every packet repeats these, as acks get lost too. */
	uint32_t acks[CONTROL_MAX_ACKS];
	size_t ack_count;
	bool ack_pending;
};

void reliable_destroy(struct reliable *rel);

/* Gives up the messages that have not been acked. */
void reliable_stop_sending(struct reliable *rel);

/* Resumes after resets that were exchanged without keeping state. */
void reliable_skip_resets(struct reliable *rel);

bool reliable_has_room(const struct reliable *rel);
bool reliable_all_acked(const struct reliable *rel);

/* Requires reliable_has_room(). Returns false if there is no memory. */
bool reliable_queue(struct reliable *rel, const uint8_t *data, size_t len);

/* The oldest message to put on the wire now, which is then rescheduled. */
const struct reliable_message *reliable_next_due(struct reliable *rel,
						 uint64_t now);
uint64_t reliable_deadline(const struct reliable *rel);
void reliable_add_acks(struct reliable *rel, struct control_packet *packet,
		       size_t limit);

/* Takes in the acks and the message of an authentic packet. A reset counts as empty. */
void reliable_receive(struct reliable *rel, const struct control_packet *packet);

/* The next message in order, or NULL. The caller frees it. */
struct reliable_message *reliable_take(struct reliable *rel);

#endif
