// SPDX-License-Identifier: MIT
#include "proto/msg_queue.h"

#include <stdlib.h>
#include <string.h>

#include "proto/session.h"

/* Enough for the largest PUSH_REPLY. */
#define MAX_MESSAGES 8192

struct outbox_message {
	STAILQ_ENTRY(outbox_message) link;
	char text[];
};

void outbox_init(struct outbox *outbox)
{
	*outbox = (struct outbox){};
	STAILQ_INIT(&outbox->messages);
}

static void forget_until(struct outbox *outbox, struct outbox_message *kept)
{
	struct outbox_message *first;

	while ((first = STAILQ_FIRST(&outbox->messages)) && first != kept) {
		STAILQ_REMOVE_HEAD(&outbox->messages, link);
		outbox->count--;
		free(first);
	}
}

void outbox_destroy(struct outbox *outbox)
{
	forget_until(outbox, NULL);
}

int outbox_add(struct outbox *outbox, const char *text)
{
	size_t len = strlen(text);
	struct outbox_message *message;

	if (len > PROTO_MAX_MESSAGE || outbox->count == MAX_MESSAGES)
		return -1;
	message = malloc(sizeof(*message) + len + 1);
	if (!message)
		return -1;

	memcpy(message->text, text, len + 1);
	STAILQ_INSERT_TAIL(&outbox->messages, message, link);
	outbox->count++;
	if (!outbox->unwritten)
		outbox->unwritten = message;
	return 0;
}

int outbox_write(struct outbox *outbox, struct channel *channel,
		 struct proto_cause *cause)
{
	if (channel_is_idle(channel))
		forget_until(outbox, outbox->unwritten);

	/* OpenVPN 2 needs each message in a record of its own. */
	while (outbox->unwritten && channel_is_flushed(channel)) {
		const char *text = outbox->unwritten->text;

		if (channel_write(channel, text, strlen(text) + 1, cause) ||
		    channel_flush(channel, cause))
			return -1;
		outbox->unwritten = STAILQ_NEXT(outbox->unwritten, link);
	}
	return 0;
}

void outbox_rewind(struct outbox *outbox)
{
	outbox->unwritten = STAILQ_FIRST(&outbox->messages);
}
