// SPDX-License-Identifier: MIT
/* The requests ">HOLD:" and ">PASSWORD:", and the management commands that answer them. */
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

/* Replies to "username" or "password", and returns whether it answers the pending query. */
static bool check_query(struct mgmt_client *client, char *const *args)
{
	const struct auth_query *query = client->mgmt->query;

	if (!query) {
		reply_error(client, "no %s is currently needed at this time", args[0]);
		return false;
	}
	if (strcmp(args[1], query->realm) != 0) {
		reply_error(client, "%s of type '%s' entered, but we need one of type '%s'",
			    args[0], args[1], query->realm);
		return false;
	}
	reply_success(client, "'%s' %s entered, but not yet verified", args[1], args[0]);
	return true;
}

void command_username(struct mgmt_client *client, char *const *args)
{
	struct mgmt *mgmt = client->mgmt;

	if (!check_query(client, args))
		return;
	free(mgmt->username);
	mgmt->username = strdup(args[2]);
}

void command_password(struct mgmt_client *client, char *const *args)
{
	struct mgmt *mgmt = client->mgmt;
	char *username = mgmt->username;

	if (!check_query(client, args))
		return;
	/* Clear the query first, since auth_query_answer() may start another. */
	mgmt->username = NULL;
	mgmt->query = NULL;
	auth_query_answer(mgmt->daemon, username, args[2]);
	free(username);
}
