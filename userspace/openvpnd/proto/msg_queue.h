/* SPDX-License-Identifier: MIT */
/*
 * Outgoing control messages. Each is kept until it has been acked, because a rekey
 * abandons the TLS connection that it was written to.
 */
#ifndef OPENVPND_PROTO_MSG_QUEUE_H
#define OPENVPND_PROTO_MSG_QUEUE_H

#include "proto/key_state.h"

struct queued_msg;

/* All zeroes is an empty queue. */
struct msg_queue {
	struct queued_msg *messages;		/* oldest first */
	struct queued_msg *unwritten;		/* the first not yet written to TLS, or NULL */
	size_t count;
};

void msg_queue_destroy(struct msg_queue *msg_queue);
int msg_queue_add(struct msg_queue *msg_queue, const char *text);

/* Frees the messages once all have been acked, and writes what fits into the send window. */
int msg_queue_write(struct msg_queue *msg_queue, struct key_state *key_state,
		    struct errmsg *cause);

/* Marks every queued message as unwritten, to send it again under a new key id. */
void msg_queue_rewind(struct msg_queue *msg_queue);

#endif
