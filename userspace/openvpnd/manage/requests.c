// SPDX-License-Identifier: MIT
/* The requests ">HOLD:", ">PASSWORD:" and ">NEED-", and the commands that answer them. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "manage/mgmt.h"

void mgmt_send_request(struct mgmt_client *client)
{
	const struct mgmt *mgmt = client->mgmt;
	const struct auth_query *query = mgmt->query;

	if (mgmt->held)
		stream_line(client->stream, ">HOLD:Waiting for hold release:%u",
			    mgmt->hold_seconds);
	else if (query && query->kind == QUERY_CONFIRMATION)
		stream_line(client->stream, ">NEED-OK:Need '%s' confirmation MSG:%s", query->realm,
			    query->message);
	else if (query && query->kind == QUERY_STRING)
		stream_line(client->stream, ">NEED-STR:Need '%s' string MSG:%s", query->realm,
			    query->message);
	else if (query && query->challenge && !query->dynamic)
		stream_line(client->stream, ">PASSWORD:Need '%s' username/password SC:%d,%s",
			    query->realm, query->echo, query->challenge);
	else if (query)
		stream_line(client->stream, ">PASSWORD:Need '%s' %spassword", query->realm,
			    query->wants_username || !strcmp(query->realm, "Auth") ?
			    "username/" : "");
	else
		mgmt_send_target_request(client);
}

static void broadcast_request(struct mgmt *mgmt)
{
	struct mgmt_client *client;

	DL_FOREACH(mgmt->clients, client)
		mgmt_send_request(client);
}

bool mgmt_request_hold(struct mgmt *mgmt, unsigned int seconds)
{
	mgmt->held = mgmt->hold_flag;
	mgmt->hold_seconds = seconds;
	if (mgmt->held)
		broadcast_request(mgmt);
	return mgmt->held;
}

void command_hold(struct mgmt_client *client, char *const *args)
{
	struct mgmt *mgmt = client->mgmt;

	if (!args[1]) {
		reply_success(client, "hold=%d", mgmt->hold_flag);
	} else if (!strcmp(args[1], "on") || !strcmp(args[1], "off")) {
		mgmt->hold_flag = !strcmp(args[1], "on");
		reply_success(client, "hold flag set to %s", mgmt->hold_flag ? "ON" : "OFF");
	} else if (!strcmp(args[1], "release")) {
		reply_success(client, "hold release succeeded");
		mgmt->held = false;
		daemon_release(mgmt->daemon);
	} else {
		reply_error(client, "bad hold command parameter");
	}
}

void mgmt_request_password(struct mgmt *mgmt, const struct auth_query *query)
{
	free(mgmt->username);
	mgmt->username = NULL;
	mgmt->query = query;
	if (query)
		broadcast_request(mgmt);
}

void mgmt_forget_passwords(struct mgmt *mgmt)
{
	const struct daemon *daemon = mgmt->daemon;

	if (daemon->role_state && daemon->role->forget_login)
		daemon->role->forget_login(daemon->role_state);
}

/* Replies to a command that gives @what, and returns whether it answers the pending query. */
static bool check_query(struct mgmt_client *client, char *const *args, enum query_kind kind,
			const char *what)
{
	const struct auth_query *query = client->mgmt->query;

	if (!query || query->kind != kind) {
		reply_error(client, "no %s is currently needed at this time", what);
		return false;
	}
	if (strcmp(args[1], query->realm) != 0) {
		reply_error(client, "%s of type '%s' entered, but we need one of type '%s'",
			    what, args[1], query->realm);
		return false;
	}
	reply_success(client, "'%s' %s entered, but not yet verified", args[1], what);
	return true;
}

void command_username(struct mgmt_client *client, char *const *args)
{
	struct mgmt *mgmt = client->mgmt;

	if (!check_query(client, args, QUERY_PASSWORD, args[0]))
		return;
	free(mgmt->username);
	mgmt->username = strdup(args[2]);
}

void command_password(struct mgmt_client *client, char *const *args)
{
	struct mgmt *mgmt = client->mgmt;
	char *username = mgmt->username;

	if (!check_query(client, args, QUERY_PASSWORD, args[0]))
		return;
	/* Clear the query first, since auth_query_answer() may start another. */
	mgmt->username = NULL;
	mgmt->query = NULL;
	auth_query_answer(mgmt->daemon, username, args[2]);
	free(username);
}

/* "needok" and "needstr" */
void command_need(struct mgmt_client *client, char *const *args)
{
	bool ok = !strcmp(args[0], "needok");

	if (!check_query(client, args, ok ? QUERY_CONFIRMATION : QUERY_STRING,
			 ok ? "needok-confirmation" : "needstr-string"))
		return;
	client->mgmt->query = NULL;
	auth_query_answer(client->mgmt->daemon, NULL, args[2]);
}

void command_auth_retry(struct mgmt_client *client, char *const *args)
{
	static const char *const names[] = {
		[AUTH_RETRY_NONE] = "none",
		[AUTH_RETRY_NOINTERACT] = "nointeract",
		[AUTH_RETRY_INTERACT] = "interact",
	};
	struct daemon *daemon = client->mgmt->daemon;

	if (!args[1]) {
		reply_success(client, "auth-retry=%s", names[daemon->auth_retry]);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(args[1], names[i]) != 0)
			continue;
		daemon->auth_retry = i;
		reply_success(client, "auth-retry parameter changed");
		return;
	}
	reply_error(client, "bad auth-retry parameter");
}
