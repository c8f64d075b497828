// SPDX-License-Identifier: MIT
/* The daemon waits for a management client: to release it, or for a password. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "manage/mgmt.h"

void waiting_remind(struct session *session)
{
	const struct mgmt *mgmt = session->mgmt;
	const struct auth_query *auth_query = mgmt->auth_query;

	if (mgmt->held)
		stream_line(session->stream, ">HOLD:Waiting for hold release:%u",
			    mgmt->hold_seconds);
	else if (auth_query && auth_query->challenge && !auth_query->dynamic)
		stream_line(session->stream, ">PASSWORD:Need '%s' username/password SC:%d,%s",
			    auth_query->realm, auth_query->echo, auth_query->challenge);
	else if (auth_query)
		stream_line(session->stream, ">PASSWORD:Need '%s' %spassword", auth_query->realm,
			    strcmp(auth_query->realm, "Auth") != 0 ? "" : "username/");
}

static void remind_all(struct mgmt *mgmt)
{
	struct session *session;

	DL_FOREACH(mgmt->sessions, session)
		waiting_remind(session);
}

bool waiting_hold(struct mgmt *mgmt, unsigned int seconds)
{
	mgmt->held = mgmt->holds;
	mgmt->hold_seconds = seconds;
	if (mgmt->held)
		remind_all(mgmt);
	return mgmt->held;
}

void command_hold(struct session *session, char *const *args)
{
	struct mgmt *mgmt = session->mgmt;

	if (!args[1]) {
		reply_success(session, "hold=%d", mgmt->holds);
	} else if (!strcmp(args[1], "on") || !strcmp(args[1], "off")) {
		mgmt->holds = !strcmp(args[1], "on");
		reply_success(session, "hold flag set to %s", mgmt->holds ? "ON" : "OFF");
	} else if (!strcmp(args[1], "release")) {
		reply_success(session, "hold release succeeded");
		mgmt->held = false;
		daemon_release(mgmt->daemon);
	} else {
		reply_error(session, "bad hold command parameter");
	}
}

void waiting_ask(struct mgmt *mgmt, const struct auth_query *auth_query)
{
	free(mgmt->username);
	mgmt->username = NULL;
	mgmt->auth_query = auth_query;
	if (auth_query)
		remind_all(mgmt);
}

void waiting_forget_passwords(struct mgmt *mgmt)
{
	const struct daemon *daemon = mgmt->daemon;

	if (daemon->role_state && daemon->role->forget_login)
		daemon->role->forget_login(daemon->role_state);
}

/* Replies whether this username or password is one that is asked for. */
static bool is_needed(struct session *session, char *const *args)
{
	const struct auth_query *auth_query = session->mgmt->auth_query;

	if (!auth_query) {
		reply_error(session, "no %s is currently needed at this time", args[0]);
		return false;
	}
	if (strcmp(args[1], auth_query->realm) != 0) {
		reply_error(session, "%s of type '%s' entered, but we need one of type '%s'",
			    args[0], args[1], auth_query->realm);
		return false;
	}
	reply_success(session, "'%s' %s entered, but not yet verified", args[1], args[0]);
	return true;
}

void command_username(struct session *session, char *const *args)
{
	struct mgmt *mgmt = session->mgmt;

	if (!is_needed(session, args))
		return;
	free(mgmt->username);
	mgmt->username = strdup(args[2]);
}

void command_password(struct session *session, char *const *args)
{
	struct mgmt *mgmt = session->mgmt;
	char *username = mgmt->username;

	if (!is_needed(session, args))
		return;
	/* The answer may bring the next question at once. */
	mgmt->username = NULL;
	mgmt->auth_query = NULL;
	auth_query_answer(mgmt->daemon, username, args[2]);
	free(username);
}
