// SPDX-License-Identifier: MIT
/* Passes a password query to the management interface, or prompts for each part in turn. */
#include <string.h>

#include "common/textfile.h"
#include "runtime/daemon.h"
#include "runtime/prompt.h"
#include "runtime/service.h"
#include "util/log.h"

static void clear_state(struct auth_query_state *state)
{
	prompt_cancel(state->prompt);
	for (size_t i = 0; i < ANSWER_PARTS; i++)
		textfile_free(state->parts[i]);
	*state = (struct auth_query_state){};
}

/* The state is cleared first, since ->answered() may start another query. */
static void finish(struct daemon *daemon, bool answered)
{
	struct auth_query_state done = daemon->pending_query;

	daemon->pending_query = (struct auth_query_state){};
	done.query.answered(done.query.arg, answered ? (const char *const *)done.parts : NULL);
	clear_state(&done);
}

static void fail(struct daemon *daemon, const char *why)
{
	const char *realm = daemon->pending_query.query.realm;
	const char *option = daemon->pending_query.query.option;

	log_error("cannot ask for the %s password: %s; name a file in '%s', or use 'management-query-passwords'",
		  realm, why, option ?: strcmp(realm, "Auth") != 0 ? "askpass" : "auth-user-pass");
	finish(daemon, false);
}

static void fail_question(struct daemon *daemon, const char *why)
{
	const struct auth_query *query = &daemon->pending_query.query;

	if (query->kind == QUERY_PASSWORD) {
		fail(daemon, why);
		return;
	}
	log_error("cannot ask '%s': %s; use 'management-query-passwords'", query->message, why);
	finish(daemon, false);
}

static void prompt_for_next(struct daemon *daemon);

static void on_line(void *arg, const char *line)
{
	struct daemon *daemon = arg;
	struct auth_query_state *state = &daemon->pending_query;
	char *copy = line ? strdup(line) : NULL;

	state->prompt = NULL;
	state->parts[state->next++] = copy;
	if (copy)
		prompt_for_next(daemon);
	else
		fail_question(daemon, "no answer came");
}

static void prompt_for_next(struct daemon *daemon)
{
	struct auth_query_state *state = &daemon->pending_query;
	const struct auth_query *query = &state->query;
	const bool wanted[] = { query->wants_username && !query->dynamic,
				query->wants_password && !query->dynamic,
				query->challenge };
	const bool echo[] = { true, query->kind != QUERY_PASSWORD, query->echo };
	char text[512];

	while (state->next < ANSWER_PARTS && !wanted[state->next])
		state->next++;
	if (state->next == ANSWER_PARTS) {
		finish(daemon, true);
		return;
	}

	if (query->kind != QUERY_PASSWORD)
		snprintf(text, sizeof(text), "%s%s:", query->message,
			 query->kind == QUERY_STRING ? "" : " and press Enter, or type 'cancel'");
	else if (state->next == ANSWER_RESPONSE)
		snprintf(text, sizeof(text), "CHALLENGE: %s", query->challenge);
	else
		snprintf(text, sizeof(text), "Enter %s %s:", query->realm,
			 state->next == ANSWER_USERNAME ? "Username" : "Password");
	state->prompt = prompt_start(daemon->loop, text, echo[state->next], on_line, daemon);
	if (!state->prompt)
		fail_question(daemon, "there is no terminal");
}

static bool mgmt_is_queried(const struct daemon *daemon)
{
	return daemon->mgmt_ops && daemon->config->management_query_passwords;
}

void auth_query_start(struct daemon *daemon, const struct auth_query *query)
{
	auth_query_cancel(daemon);
	daemon->pending_query.query = *query;
	if (mgmt_is_queried(daemon)) {
		/* A management client may wait for our start-up to end before it connects. */
		service_ready();
		daemon->mgmt_ops->query_password(daemon->mgmt_ops, &daemon->pending_query.query);
	} else {
		prompt_for_next(daemon);
	}
}

void auth_query_cancel(struct daemon *daemon)
{
	/* Not mgmt_is_queried(): a reload may have changed management-query-passwords. */
	if (daemon->pending_query.query.answered && daemon->mgmt_ops)
		daemon->mgmt_ops->query_password(daemon->mgmt_ops, NULL);
	clear_state(&daemon->pending_query);
}

void auth_query_answer(struct daemon *daemon, const char *username, const char *password)
{
	char **parts = daemon->pending_query.parts;
	bool copied;

	if (!daemon->pending_query.query.answered)
		return;
	parts[ANSWER_USERNAME] = username ? strdup(username) : NULL;
	parts[ANSWER_PASSWORD] = password ? strdup(password) : NULL;
	copied = (!username || parts[ANSWER_USERNAME]) && (!password || parts[ANSWER_PASSWORD]);
	if (!copied)
		log_error("cannot take the management client's answer: out of memory");
	finish(daemon, copied);
}
