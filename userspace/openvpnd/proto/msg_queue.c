// SPDX-License-Identifier: MIT
/* Queues control messages, and writes them to the TLS connection of the newest key. */
#include "proto/msg_queue.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "proto/session.h"

/* Enough for the largest PUSH_REPLY. */
#define MAX_MESSAGES 8192

struct queued_msg {
	struct queued_msg *prev, *next;
	char text[];
};

static void free_until(struct msg_queue *msg_queue, struct queued_msg *stop)
{
	struct queued_msg *first;

	while ((first = msg_queue->messages) && first != stop) {
		DL_DELETE(msg_queue->messages, first);
		msg_queue->count--;
		free(first);
	}
}

void msg_queue_destroy(struct msg_queue *msg_queue)
{
	free_until(msg_queue, NULL);
}

int msg_queue_add(struct msg_queue *msg_queue, const char *text)
{
	size_t len = strlen(text);
	struct queued_msg *message;

	if (len > PROTO_MAX_MESSAGE || msg_queue->count == MAX_MESSAGES)
		return -1;
	message = malloc(sizeof(*message) + len + 1);
	if (!message)
		return -1;

	memcpy(message->text, text, len + 1);
	DL_APPEND(msg_queue->messages, message);
	msg_queue->count++;
	if (!msg_queue->unwritten)
		msg_queue->unwritten = message;
	return 0;
}

int msg_queue_write(struct msg_queue *msg_queue, struct key_state *key_state,
		    struct errmsg *cause)
{
	if (key_state_is_idle(key_state))
		free_until(msg_queue, msg_queue->unwritten);

	/* OpenVPN 2 needs each message in a record of its own. */
	while (msg_queue->unwritten && key_state_is_flushed(key_state)) {
		const char *text = msg_queue->unwritten->text;

		if (key_state_write(key_state, text, strlen(text) + 1, cause) ||
		    key_state_flush(key_state, cause))
			return -1;
		msg_queue->unwritten = msg_queue->unwritten->next;
	}
	return 0;
}

void msg_queue_rewind(struct msg_queue *msg_queue)
{
	msg_queue->unwritten = msg_queue->messages;
}
