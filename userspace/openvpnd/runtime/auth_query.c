// SPDX-License-Identifier: MIT
#include <string.h>

#include "common/textfile.h"
#include "runtime/daemon.h"
#include "runtime/prompt.h"
#include "runtime/service.h"
#include "util/log.h"

static void forget(struct inquiry *inquiry)
{
	prompt_cancel(inquiry->prompt);
	for (size_t i = 0; i < ANSWER_PARTS; i++)
		textfile_free(inquiry->parts[i]);
	*inquiry = (struct inquiry){};
}

/* The one who asked may ask again at once. */
static void conclude(struct daemon *daemon, bool answered)
{
	struct inquiry over = daemon->inquiry;

	daemon->inquiry = (struct inquiry){};
	over.question.answered(over.question.arg,
			       answered ? (const char *const *)over.parts : NULL);
	forget(&over);
}

static void give_up(struct daemon *daemon, const char *why)
{
	log_error("cannot ask for the %s password: %s; name a file in '%s', or use 'management-query-passwords'",
		  daemon->inquiry.question.realm, why,
		  strcmp(daemon->inquiry.question.realm, "Auth") != 0 ? "askpass" :
									"auth-user-pass");
	conclude(daemon, false);
}

static void prompt_for_next(struct daemon *daemon);

static void on_line(void *arg, const char *line)
{
	struct daemon *daemon = arg;
	struct inquiry *inquiry = &daemon->inquiry;
	char *copy = line ? strdup(line) : NULL;

	inquiry->prompt = NULL;
	inquiry->parts[inquiry->next++] = copy;
	if (copy)
		prompt_for_next(daemon);
	else
		give_up(daemon, "no answer came");
}

static void prompt_for_next(struct daemon *daemon)
{
	struct inquiry *inquiry = &daemon->inquiry;
	const struct question *question = &inquiry->question;
	const bool wanted[] = { question->wants_username && !question->dynamic,
				question->wants_password && !question->dynamic,
				question->challenge };
	const bool echo[] = { true, false, question->echo };
	char text[512];

	while (inquiry->next < ANSWER_PARTS && !wanted[inquiry->next])
		inquiry->next++;
	if (inquiry->next == ANSWER_PARTS) {
		conclude(daemon, true);
		return;
	}

	if (inquiry->next == ANSWER_RESPONSE)
		snprintf(text, sizeof(text), "CHALLENGE: %s", question->challenge);
	else
		snprintf(text, sizeof(text), "Enter %s %s:", question->realm,
			 inquiry->next == ANSWER_USERNAME ? "Username" : "Password");
	inquiry->prompt = prompt_start(daemon->loop, text, echo[inquiry->next], on_line,
				       daemon);
	if (!inquiry->prompt)
		give_up(daemon, "there is no terminal");
}

static bool supervisor_is_asked(const struct daemon *daemon)
{
	return daemon->supervisor && daemon->config->management_query_passwords;
}

void question_ask(struct daemon *daemon, const struct question *question)
{
	question_withdraw(daemon);
	daemon->inquiry.question = *question;
	if (supervisor_is_asked(daemon)) {
		/* Whoever will answer may be waiting for us to have started. */
		service_ready();
		daemon->supervisor->ask(daemon->supervisor, &daemon->inquiry.question);
	} else {
		prompt_for_next(daemon);
	}
}

void question_withdraw(struct daemon *daemon)
{
	/* It may have been asked under a config that a reload has replaced. */
	if (daemon->inquiry.question.answered && daemon->supervisor)
		daemon->supervisor->ask(daemon->supervisor, NULL);
	forget(&daemon->inquiry);
}

void question_answer(struct daemon *daemon, const char *username,
		     const char *password)
{
	char **parts = daemon->inquiry.parts;

	if (!daemon->inquiry.question.answered)
		return;
	parts[ANSWER_USERNAME] = username ? strdup(username) : NULL;
	parts[ANSWER_PASSWORD] = password ? strdup(password) : NULL;
	conclude(daemon, true);
}
