// SPDX-License-Identifier: MIT
/* Queues control messages, and writes them to the TLS connection of the newest key. */
#include "proto/msg_queue.h"

#include <stdlib.h>
#include <string.h>

#include "proto/session.h"

/* Enough for the largest PUSH_REPLY. */
#define MAX_MESSAGES 8192

struct queued_msg {
	STAILQ_ENTRY(queued_msg) link;
	char text[];
};

void msg_queue_init(struct msg_queue *msg_queue)
{
	*msg_queue = (struct msg_queue){};
	STAILQ_INIT(&msg_queue->messages);
}

static void free_until(struct msg_queue *msg_queue, struct queued_msg *stop)
{
	struct queued_msg *first;

	while ((first = STAILQ_FIRST(&msg_queue->messages)) && first != stop) {
		STAILQ_REMOVE_HEAD(&msg_queue->messages, link);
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
	STAILQ_INSERT_TAIL(&msg_queue->messages, message, link);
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
		msg_queue->unwritten = STAILQ_NEXT(msg_queue->unwritten, link);
	}
	return 0;
}

void msg_queue_rewind(struct msg_queue *msg_queue)
{
	msg_queue->unwritten = STAILQ_FIRST(&msg_queue->messages);
}
