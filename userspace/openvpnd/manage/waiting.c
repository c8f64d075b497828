// SPDX-License-Identifier: MIT
/* The daemon waits for a management client: to release it, or for a password. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "manage/mgmt.h"

void waiting_remind(struct session *session)
{
	const struct console *console = session->console;
	const struct question *question = console->question;

	if (console->held)
		stream_line(session->stream, ">HOLD:Waiting for hold release:%u",
			    console->hold_seconds);
	else if (question && question->challenge && !question->dynamic)
		stream_line(session->stream, ">PASSWORD:Need '%s' username/password SC:%d,%s",
			    question->realm, question->echo, question->challenge);
	else if (question)
		stream_line(session->stream, ">PASSWORD:Need '%s' %spassword", question->realm,
			    strcmp(question->realm, "Auth") != 0 ? "" : "username/");
}

static void remind_all(struct console *console)
{
	struct session *session;

	DL_FOREACH(console->sessions, session)
		waiting_remind(session);
}

bool waiting_hold(struct console *console, unsigned int seconds)
{
	console->held = console->holds;
	console->hold_seconds = seconds;
	if (console->held)
		remind_all(console);
	return console->held;
}

void command_hold(struct session *session, char *const *args)
{
	struct console *console = session->console;

	if (!args[1]) {
		reply_success(session, "hold=%d", console->holds);
	} else if (!strcmp(args[1], "on") || !strcmp(args[1], "off")) {
		console->holds = !strcmp(args[1], "on");
		reply_success(session, "hold flag set to %s", console->holds ? "ON" : "OFF");
	} else if (!strcmp(args[1], "release")) {
		reply_success(session, "hold release succeeded");
		console->held = false;
		daemon_release(console->daemon);
	} else {
		reply_error(session, "bad hold command parameter");
	}
}

void waiting_ask(struct console *console, const struct question *question)
{
	free(console->username);
	console->username = NULL;
	console->question = question;
	if (question)
		remind_all(console);
}

void waiting_forget_passwords(struct console *console)
{
	const struct daemon *daemon = console->daemon;

	if (daemon->role_state && daemon->role->forget_login)
		daemon->role->forget_login(daemon->role_state);
}

/* Replies whether this username or password is one that is asked for. */
static bool is_needed(struct session *session, char *const *args)
{
	const struct question *question = session->console->question;

	if (!question) {
		reply_error(session, "no %s is currently needed at this time", args[0]);
		return false;
	}
	if (strcmp(args[1], question->realm) != 0) {
		reply_error(session, "%s of type '%s' entered, but we need one of type '%s'",
			    args[0], args[1], question->realm);
		return false;
	}
	reply_success(session, "'%s' %s entered, but not yet verified", args[1], args[0]);
	return true;
}

void command_username(struct session *session, char *const *args)
{
	struct console *console = session->console;

	if (!is_needed(session, args))
		return;
	free(console->username);
	console->username = strdup(args[2]);
}

void command_password(struct session *session, char *const *args)
{
	struct console *console = session->console;
	char *username = console->username;

	if (!is_needed(session, args))
		return;
	/* The answer may bring the next question at once. */
	console->username = NULL;
	console->question = NULL;
	question_answer(console->daemon, username, args[2]);
	free(username);
}
