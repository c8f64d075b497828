// SPDX-License-Identifier: MIT
/* The requests ">REMOTE:" and ">PROXY:", their answers, and the commands that list remotes. */
#include <string.h>
#include <utlist.h>

#include "client/target.h"
#include "common/text.h"
#include "manage/mgmt.h"

/* NULL unless a client is running. */
static struct target *target_of(const struct mgmt_client *client)
{
	const struct daemon *daemon = client->mgmt->daemon;

	return daemon->role_state && daemon->role->target ?
	       daemon->role->target(daemon->role_state) : NULL;
}

void mgmt_send_target_request(struct mgmt_client *client)
{
	const struct target *target = target_of(client);
	struct target_request request;

	if (!target || !target->query)
		return;
	request = target_request(target);
	text_sanitize(request.text);
	stream_line(client->stream, ">%s:%s", request.type, request.text);
}

/* Returns the target if it waits for the answer to @query, and otherwise replies. */
static struct target *expect_query(struct mgmt_client *client, const char *command,
				   enum target_query query)
{
	struct target *target = target_of(client);

	if (target && target->query == query)
		return target;
	reply_error(client, "no %s is currently needed at this time", command);
	return NULL;
}

/* Returns the port that follows the valid host in @args, or 0. */
static unsigned int host_and_port(char *const *args)
{
	uint64_t port;

	if (!args[0] || !args[1] || !proxy_is_valid_host(args[0]) || !text_to_u64(args[1], &port))
		return 0;
	return port <= UINT16_MAX ? port : 0;
}

/* Replies before the answer takes effect, since that may send the next request. */
static bool reply(struct mgmt_client *client, const char *command, bool ok)
{
	if (ok)
		reply_success(client, "%s command succeeded", command);
	else
		reply_error(client, "%s command failed", command);
	return ok;
}

void command_remote(struct mgmt_client *client, char *const *args)
{
	struct target *target = expect_query(client, args[0], TARGET_QUERY_REMOTE);
	unsigned int port = strcmp(args[1], "MOD") ? 0 : host_and_port(args + 2);
	bool skip = !strcmp(args[1], "SKIP");

	if (!target || !reply(client, args[0], skip || port || !strcmp(args[1], "ACCEPT")))
		return;
	if (skip)
		target_skip_remotes(target, args[2] ? MAX(number_or_zero(args[2]), 1) : 1);
	else
		target_accept_remote(target, port ? args[2] : NULL, port);
}

void command_proxy(struct mgmt_client *client, char *const *args)
{
	struct target *target = expect_query(client, args[0], TARGET_QUERY_PROXY);
	/* In the order of enum proxy_type. */
	int type = text_index("NONE HTTP SOCKS", ' ', args[1]);
	unsigned int port = host_and_port(args + 2);

	if (!target)
		return;
	if (type == PROXY_HTTP && !remotes_current(target->remotes)->protocol.tcp)
		reply_error(client, "proxy command failed: an HTTP proxy cannot carry UDP");
	else if (reply(client, args[0], type == PROXY_NONE || (type > 0 && port)))
		target_accept_proxy(target, type, args[2], port,
				    port && type == PROXY_HTTP && text_equal(args[4], "nct"));
}

void command_remote_entry_count(struct mgmt_client *client, char *const *args __always_unused)
{
	stream_line(client->stream, "%u", client->mgmt->daemon->config->remote_count);
	stream_line(client->stream, "END");
}

/* Once the client runs, the order is the one that "remote-random" has chosen. */
void command_remote_entry_get(struct mgmt_client *client, char *const *args)
{
	const struct target *target = target_of(client);
	unsigned int first = number_or_zero(args[1]), index = 0;
	unsigned int end = args[2] ? number_or_zero(args[2]) : first + 1;
	const struct remote *listed;

	if (!strcmp(args[1], "all"))
		end = CONFIG_MAX_REMOTES;
	DL_FOREACH(client->mgmt->daemon->config->remotes, listed) {
		const struct remote *remote = target ? target->remotes->order[index] : listed;

		if (index >= first && index < end)
			stream_line(client->stream, "%u,%s,%u,%s,enabled", index, remote->host,
				    remote->port, target_protocol_name(&remote->protocol));
		index++;
	}
	stream_line(client->stream, "END");
}
