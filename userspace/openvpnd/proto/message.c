// SPDX-License-Identifier: MIT
/* Parses control messages such as AUTH_FAILED and RESTART. */
#include "proto/message.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"
#include "common/text.h"

/* The first match counts. The text is what follows the name and a comma. */
static const struct {
	const char *name;
	enum proto_message_kind kind;
} names[] = {
	{ "PUSH_REQUEST", PROTO_MESSAGE_PUSH_REQUEST },
	{ "PUSH_REPLY", PROTO_MESSAGE_PUSH_REPLY },
	{ "PUSH_UPDATE", PROTO_MESSAGE_PUSH_UPDATE },
	{ "AUTH_FAILED,TEMP", PROTO_MESSAGE_AUTH_TEMPORARY },
	{ "AUTH_FAILED", PROTO_MESSAGE_AUTH_FAILED },
	{ "AUTH_PENDING", PROTO_MESSAGE_AUTH_PENDING },
	{ "INFO_PRE", PROTO_MESSAGE_INFO_PRE },
	{ "INFO", PROTO_MESSAGE_INFO },
	{ "CR_RESPONSE", PROTO_MESSAGE_CR_RESPONSE },
	{ "RESTART", PROTO_MESSAGE_RESTART },
	{ "HALT", PROTO_MESSAGE_HALT },
	{ "EXIT", PROTO_MESSAGE_EXIT },
};

/* What follows @word among the first @len characters of @text, or NULL. */
static const char *find_word(const char *text, size_t len, const char *word)
{
	const char *found = memmem(text, len, word, strlen(word));

	return found ? found + strlen(word) : NULL;
}

static unsigned int find_number(const char *text, size_t len, const char *word,
				unsigned int limit)
{
	const char *digits = find_word(text, len, word);
	unsigned long number;

	if (!digits || *digits < '0' || *digits > '9')
		return 0;
	number = strtoul(digits, NULL, 10);
	return MIN(number, limit);
}

/* Moves the text past the flags in brackets at its start; returns their length. */
static size_t skip_flags(struct proto_message *message)
{
	const char *end = *message->text == '[' ? strchr(message->text, ']') : NULL;
	size_t len = end ? end + 1 - message->text : 0;

	message->text += len;
	return len;
}

static void parse_temporary(struct proto_message *message)
{
	const char *flags = message->text;
	size_t len = skip_flags(message);

	message->text += *message->text == ':';
	message->backoff = find_number(flags, len, "backoff ", PROTO_MAX_BACKOFF);
	if (find_word(flags, len, "advance remote"))
		message->advance = PROTO_ADVANCE_REMOTE;
	else if (!find_word(flags, len, "advance no"))
		message->advance = PROTO_ADVANCE_ADDRESS;
}

static void parse_restart(struct proto_message *message)
{
	const char *flags = message->text;
	size_t len = skip_flags(message);

	/* The next server may be another address of the same name. */
	if (find_word(flags, len, "N"))
		message->advance = PROTO_ADVANCE_ADDRESS;
}

struct proto_message proto_message_parse(const char *text)
{
	struct proto_message message = { .text = "" };

	for (size_t i = 0; i < ARRAY_SIZE(names) && !message.kind; i++) {
		const char *rest = text_after(text, names[i].name);

		if (rest) {
			message.kind = names[i].kind;
			message.text = rest + (*rest == ',');
		}
	}

	switch (message.kind) {
	case PROTO_MESSAGE_AUTH_TEMPORARY:
		parse_temporary(&message);
		break;
	case PROTO_MESSAGE_AUTH_PENDING:
		message.timeout = find_number(message.text, strlen(message.text),
					      "timeout ", UINT_MAX);
		break;
	case PROTO_MESSAGE_RESTART:
		parse_restart(&message);
		break;
	default:
		break;
	}
	return message;
}
