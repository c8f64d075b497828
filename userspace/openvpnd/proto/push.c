// SPDX-License-Identifier: MIT
/* Sends PUSH_REPLY and PUSH_UPDATE on a server, and collects their options on a client. */
#include "proto/push.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/bytes.h"

#define CONTINUATION	"push-continuation "
#define MORE_FOLLOWS	"," CONTINUATION "2"
#define LAST_PART	"," CONTINUATION "1"

const char *proto_push_check(const char *option)
{
	size_t len = strlen(option);

	if (len > PROTO_MAX_PUSH_OPTION)
		return "it is longer than 255 characters";
	if (strchr(option, ','))
		return "the protocol cannot carry a comma";
	if (has_control_char(option, len))
		return "it has a control character, such as a tab";
	return NULL;
}

static int send_parts(struct proto_session *session, const char *name,
		      const char *const *options, size_t count, uint64_t now,
		      struct errmsg *cause)
{
	const size_t max_len = PROTO_MAX_MESSAGE - strlen(MORE_FOLLOWS);
	const char *ending = "";
	size_t next = 0;

	if (count > PROTO_MAX_PUSH_OPTIONS)
		return errmsg_set(cause, "cannot push more than %d options",
				  PROTO_MAX_PUSH_OPTIONS);
	for (size_t i = 0; i < count; i++) {
		const char *error = proto_push_check(options[i]);

		if (error)
			return errmsg_set(cause, "cannot push '%.64s': %s",
					  options[i], error);
	}

	do {
		char message[PROTO_MAX_MESSAGE + 1];
		size_t len = snprintf(message, sizeof(message), "%s", name);

		while (next < count && len + 1 + strlen(options[next]) <= max_len)
			len += snprintf(message + len, sizeof(message) - len,
					",%s", options[next++]);
		snprintf(message + len, sizeof(message) - len, "%s",
			 next < count ? MORE_FOLLOWS : ending);
		ending = LAST_PART;

		if (proto_session_send(session, message, now))
			return errmsg_set(cause, "cannot queue the pushed options");
	} while (next < count);
	return 0;
}

int proto_push_send(struct proto_session *session, const char *const *options,
		    size_t count, uint64_t now, struct errmsg *cause)
{
	return send_parts(session, "PUSH_REPLY", options, count, now, cause);
}

int proto_push_send_update(struct proto_session *session, const char *const *options,
			   size_t count, uint64_t now, struct errmsg *cause)
{
	return send_parts(session, "PUSH_UPDATE", options, count, now, cause);
}

int proto_pull_append(struct proto_pull *pull, const char *option, size_t len,
		      struct errmsg *cause)
{
	char **options;

	if (pull->count == PROTO_MAX_PUSH_OPTIONS)
		return errmsg_set(cause, "the server pushed more than %d options",
				  PROTO_MAX_PUSH_OPTIONS);
	if (pull->bytes + len > PROTO_MAX_PUSH_BYTES)
		return errmsg_set(cause, "the server pushed more than %d MiB of options",
				  PROTO_MAX_PUSH_BYTES >> 20);

	options = reallocarray(pull->options, pull->count + 1, sizeof(char *));
	if (!options)
		return errmsg_set(cause, "out of memory");
	pull->options = options;
	options[pull->count] = strndup(option, len);
	if (!options[pull->count])
		return errmsg_set(cause, "out of memory");
	pull->count++;
	pull->bytes += len;
	return 0;
}

int proto_pull_add(struct proto_pull *pull, const char *message,
		   struct errmsg *cause)
{
	const char *at = message + strcspn(message, ",");
	bool complete = true;

	while (*at++ == ',') {
		size_t len = strcspn(at, ",");

		if (!strncmp(at, CONTINUATION, strlen(CONTINUATION)))
			complete = at[strlen(CONTINUATION)] != '2';
		else if (len && proto_pull_append(pull, at, len, cause))
			return -1;
		at += len;
	}
	return complete;
}

void proto_pull_clear(struct proto_pull *pull)
{
	for (size_t i = 0; i < pull->count; i++) {
		/* An option may hold an auth-token. */
		explicit_bzero(pull->options[i], strlen(pull->options[i]));
		free(pull->options[i]);
	}
	free((void *)pull->options);
	*pull = (struct proto_pull){};
}
