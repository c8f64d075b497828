// SPDX-License-Identifier: MIT
/* What a client does with the messages of a server that it trusts. */
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "host/log.h"
#include "util/text.h"

#define MAX_BACKOFF 3600

static int take_option(struct attempt *attempt, const char *option,
		       struct proto_cause *cause)
{
	enum pull_action action = config_filter_pushed(attempt->config, option);
	/* A token is as good as a password. */
	const char *shown = strstr(option, "auth-token") ? "auth-token" : option;
	int taken;

	if (action == PULL_REJECT)
		return proto_fail(cause, "pull-filter rejects the pushed option '%s'",
				  shown);
	log_detail("pushed%s: %s", action == PULL_IGNORE ? " and filtered out" : "",
		   shown);
	if (action == PULL_IGNORE)
		return 0;

	taken = proto_terms_pull(&attempt->terms, &attempt->connection->offer,
				 option, cause);
	if (!taken && !config_apply_pushed(attempt->config, option, log_report))
		return proto_fail(cause, "cannot honour the pushed option '%s'", shown);
	return taken < 0 ? -1 : 0;
}

static int take_options(struct client *client, struct proto_cause *cause)
{
	struct attempt *attempt = &client->attempt;

	attempt->config = config_derive(client->daemon->config);
	if (!attempt->config)
		return proto_fail(cause, "out of memory");
	for (size_t i = 0; i < attempt->pull.count; i++)
		if (take_option(attempt, attempt->pull.options[i], cause))
			return -1;
	return 0;
}

static void on_tunnel_open(void *arg, enum tunnel_result result)
{
	struct client *client = arg;
	struct attempt *attempt = &client->attempt;
	struct connection *connection = attempt->connection;

	if (result == TUNNEL_DONE) {
		log_event("%s: connected: IPv4 %s, IPv6 %s, %s", connection->label,
			  ip_text(&attempt->config->ifconfig_local).s,
			  ip_text(&attempt->config->ifconfig_ipv6.ip).s,
			  attempt->terms.cipher->name);
		if (daemon_completed(client->daemon, attempt->config,
				     attempt->transport, &connection->path))
			return;
	}
	client->daemon->failed |= result == TUNNEL_FATAL;
	client->stopping |= client->daemon->failed;
	connection_abort(connection, "cannot set up the device");
}

static void establish(struct client *client)
{
	struct attempt *attempt = &client->attempt;
	struct connection *connection = attempt->connection;
	const struct ovpn_ip none = {};

	transport_size_buffers(attempt->transport, attempt->config);
	if (!connection_start_data(connection, attempt->config, &attempt->terms,
				   &none, &none))
		return;
	attempt->established = true;
	tunnel_open(client->daemon, &(struct tunnel_spec){
		.config = attempt->config,
		.remote = &connection->path.remote,
		.same = true,
	}, on_tunnel_open, client);
}

static void on_push_reply(struct client *client, const char *text)
{
	struct attempt *attempt = &client->attempt;
	struct proto_cause cause;
	int whole;

	/* A later reply repeats the first, or renews a token. */
	if (attempt->established)
		return;

	whole = proto_pull_add(&attempt->pull, text, &cause);
	if (!whole)
		return;
	if (whole < 0 || take_options(client, &cause))
		connection_close(attempt->connection, cause.text, NULL,
				 LINGER_BRIEF_MS);
	else
		establish(client);
	proto_pull_clear(&attempt->pull);
}

/* Where @word is among the flags in the brackets at the start of @text. */
static const char *find_flag(const char *text, const char *word)
{
	if (!text || *text != '[')
		return NULL;
	return memmem(text, strcspn(text, "]"), word, strlen(word));
}

static void on_temporary_failure(struct attempt *attempt, const char *flags)
{
	static const char keyword[] = "backoff ";
	const char *backoff = find_flag(flags, keyword);

	if (backoff)
		attempt->backoff = MIN(strtoul(backoff + strlen(keyword), NULL, 10),
				       MAX_BACKOFF);
	attempt->wants_next_remote = find_flag(flags, "advance remote");
}

void client_message(void *owner, const char *text)
{
	const char *temporary = text_after(text, "AUTH_FAILED,TEMP");
	struct client *client = owner;
	struct attempt *attempt = &client->attempt;
	char reason[300];

	if (text_after(text, "PUSH_REPLY")) {
		on_push_reply(client, text);
		return;
	}

	if (temporary) {
		on_temporary_failure(attempt, temporary);
	} else if (text_after(text, "AUTH_FAILED") || text_after(text, "HALT")) {
		client->stopping = true;
		client->daemon->failed = true;
	} else if (text_after(text, "RESTART")) {
		attempt->wants_next_remote = find_flag(text_after(text, "RESTART,"), "N");
	} else if (!text_after(text, "EXIT")) {
		log_detail("%s: ignored the message %.*s", attempt->connection->label,
			   (int)strcspn(text, ","), text);
		return;
	}
	snprintf(reason, sizeof(reason), "the server sent %.256s", text);
	connection_close(attempt->connection, reason, NULL, LINGER_BRIEF_MS);
}

void client_authenticated(void *owner, const struct proto_hello *hello)
{
	struct attempt *attempt = &((struct client *)owner)->attempt;

	proto_terms_init(&attempt->terms, &attempt->connection->offer, hello);
}
