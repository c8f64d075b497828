// SPDX-License-Identifier: MIT
#include <string.h>

#include "common/textfile.h"
#include "runtime/daemon.h"
#include "runtime/prompt.h"
#include "runtime/service.h"
#include "util/log.h"

static void forget(struct auth_query_state *auth_query_state)
{
	prompt_cancel(auth_query_state->prompt);
	for (size_t i = 0; i < ANSWER_PARTS; i++)
		textfile_free(auth_query_state->parts[i]);
	*auth_query_state = (struct auth_query_state){};
}

/* The one who asked may ask again at once. */
static void conclude(struct daemon *daemon, bool answered)
{
	struct auth_query_state over = daemon->auth_query_state;

	daemon->auth_query_state = (struct auth_query_state){};
	over.auth_query.answered(over.auth_query.arg,
				 answered ? (const char *const *)over.parts : NULL);
	forget(&over);
}

static void give_up(struct daemon *daemon, const char *why)
{
	log_error("cannot ask for the %s password: %s; name a file in '%s', or use 'management-query-passwords'",
		  daemon->auth_query_state.auth_query.realm, why,
		  strcmp(daemon->auth_query_state.auth_query.realm, "Auth") != 0 ? "askpass" :
										   "auth-user-pass");
	conclude(daemon, false);
}

static void prompt_for_next(struct daemon *daemon);

static void on_line(void *arg, const char *line)
{
	struct daemon *daemon = arg;
	struct auth_query_state *auth_query_state = &daemon->auth_query_state;
	char *copy = line ? strdup(line) : NULL;

	auth_query_state->prompt = NULL;
	auth_query_state->parts[auth_query_state->next++] = copy;
	if (copy)
		prompt_for_next(daemon);
	else
		give_up(daemon, "no answer came");
}

static void prompt_for_next(struct daemon *daemon)
{
	struct auth_query_state *auth_query_state = &daemon->auth_query_state;
	const struct auth_query *auth_query = &auth_query_state->auth_query;
	const bool wanted[] = { auth_query->wants_username && !auth_query->dynamic,
				auth_query->wants_password && !auth_query->dynamic,
				auth_query->challenge };
	const bool echo[] = { true, false, auth_query->echo };
	char text[512];

	while (auth_query_state->next < ANSWER_PARTS && !wanted[auth_query_state->next])
		auth_query_state->next++;
	if (auth_query_state->next == ANSWER_PARTS) {
		conclude(daemon, true);
		return;
	}

	if (auth_query_state->next == ANSWER_RESPONSE)
		snprintf(text, sizeof(text), "CHALLENGE: %s", auth_query->challenge);
	else
		snprintf(text, sizeof(text), "Enter %s %s:", auth_query->realm,
			 auth_query_state->next == ANSWER_USERNAME ? "Username" : "Password");
	auth_query_state->prompt = prompt_start(daemon->loop, text, echo[auth_query_state->next], on_line,
						daemon);
	if (!auth_query_state->prompt)
		give_up(daemon, "there is no terminal");
}

static bool mgmt_is_queried(const struct daemon *daemon)
{
	return daemon->mgmt_ops && daemon->config->management_query_passwords;
}

void auth_query_start(struct daemon *daemon, const struct auth_query *auth_query)
{
	auth_query_cancel(daemon);
	daemon->auth_query_state.auth_query = *auth_query;
	if (mgmt_is_queried(daemon)) {
		/* Whoever will answer may be waiting for us to have started. */
		service_ready();
		daemon->mgmt_ops->ask(daemon->mgmt_ops, &daemon->auth_query_state.auth_query);
	} else {
		prompt_for_next(daemon);
	}
}

void auth_query_cancel(struct daemon *daemon)
{
	/* It may have been asked under a config that a reload has replaced. */
	if (daemon->auth_query_state.auth_query.answered && daemon->mgmt_ops)
		daemon->mgmt_ops->ask(daemon->mgmt_ops, NULL);
	forget(&daemon->auth_query_state);
}

void auth_query_answer(struct daemon *daemon, const char *username,
		       const char *password)
{
	char **parts = daemon->auth_query_state.parts;

	if (!daemon->auth_query_state.auth_query.answered)
		return;
	parts[ANSWER_USERNAME] = username ? strdup(username) : NULL;
	parts[ANSWER_PASSWORD] = password ? strdup(password) : NULL;
	conclude(daemon, true);
}
