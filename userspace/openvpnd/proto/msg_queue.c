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

void msg_queue_destroy(struct msg_queue *msg_queue)
{
	struct queued_msg *message, *next;

	DL_FOREACH_SAFE(msg_queue->messages, message, next)
		free(message);
	*msg_queue = (struct msg_queue){};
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
	/*
	 * No message is freed while others wait. After a rekey, a client would otherwise get
	 * the last parts of a PUSH_UPDATE again without the first, and take them for the whole.
	 */
	if (key_state_is_idle(key_state) && !msg_queue->unwritten)
		msg_queue_destroy(msg_queue);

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
