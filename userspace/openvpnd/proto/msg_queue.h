/* SPDX-License-Identifier: MIT */
/*
 * Control messages on their way out. Each is kept until it has been acked,
 * because a rekey abandons the connection that it was written to.
 */
#ifndef OPENVPND_PROTO_MSG_QUEUE_H
#define OPENVPND_PROTO_MSG_QUEUE_H

#include <sys/queue.h>

#include "proto/key_state.h"

struct outbox_message;

struct outbox {
	STAILQ_HEAD(, outbox_message) messages;
	struct outbox_message *unwritten;	/* the first such, or NULL */
	size_t count;
};

void outbox_init(struct outbox *outbox);
void outbox_destroy(struct outbox *outbox);
int outbox_add(struct outbox *outbox, const char *text);

/* Forgets what has been acked, and writes what fits into the send window. */
int outbox_write(struct outbox *outbox, struct channel *channel,
		 struct proto_cause *cause);

/* Starts again, for a new channel. */
void outbox_rewind(struct outbox *outbox);

#endif
