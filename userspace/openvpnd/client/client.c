// SPDX-License-Identifier: MIT
/*
 * The round of a client: resolve a remote, try its addresses, pause, go on.
 * At any time it waits for one of the retry timer, a look-up, or an attempt.
 */
#include <stdlib.h>

#include "client/client.h"
#include "host/log.h"

static uint64_t now(const struct client *client)
{
	return uv_now(client->daemon->loop);
}

static void give_up(struct client *client, const char *option)
{
	log_error("giving up, as '%s' says", option);
	client->daemon->failed = true;
	client->stopping = true;
}

/* A remote that worked is tried again first, but looked up anew. */
static void choose_next(struct client *client, const struct attempt *last)
{
	struct remotes *remotes = &client->remotes;

	if (last->established || last->wants_next_remote)
		client->next_address = client->addresses.count;
	if (client->next_address < client->addresses.count)
		return;

	remotes->failures = last->established ? 0 : remotes->failures + 1;
	if (!last->established || last->wants_next_remote)
		remotes_advance(remotes);
	if (remotes_exhausted(remotes))
		give_up(client, "connect-retry-max");
}

static void end_attempt(void *owner)
{
	struct client *client = owner;
	struct attempt last = client->attempt;
	unsigned int pause;

	client->attempt = (struct attempt){};
	timer_stop(client->patience);
	transport_close(last.transport);
	proto_pull_clear(&last.pull);
	config_free(last.config);

	tunnel_close(client->daemon, client->daemon->config->persist_tun && !client->stopping,
		     NULL, NULL);
	if (!client->stopping)
		choose_next(client, &last);
	if (client->stopping) {
		uv_stop(client->daemon->loop);
		return;
	}

	pause = MAX(remotes_pause(&client->remotes), last.backoff);
	log_event("reconnecting in %u s", pause);
	timer_start(client->retry, pause * MSEC_PER_SEC);
}

static void fail_attempt(void *owner, const char *cause)
{
	struct client *client = owner;
	const struct remote *remote = remotes_current(&client->remotes);

	if (client->attempt.connection) {
		connection_abort(client->attempt.connection, cause);
		return;
	}
	log_event("%s port %u: failed: %s", remote->host, remote->port, cause);
	end_attempt(client);
}

static void on_down(void *owner, const char *reason)
{
	struct client *client = owner;
	const struct attempt *attempt = &client->attempt;
	bool has_clue = !attempt->heard && *attempt->last_drop.text;

	log_line(client->daemon->failed ? LOG_LEVEL_ERROR : LOG_LEVEL_EVENT,
		 "%s: %s: %s%s%s", attempt->connection->label,
		 attempt->established ? "disconnected" : "failed", reason,
		 has_clue ? "; its answer was dropped: " : "",
		 has_clue ? attempt->last_drop.text : "");
}

static const struct connection_events connection_events = {
	.authenticated = client_authenticated,
	.message = client_message,
	.down = on_down,
	.released = end_attempt,
};

static void on_packet(void *owner, const uint8_t *packet, size_t len,
		      const struct path *path)
{
	struct client *client = owner;
	struct attempt *attempt = &client->attempt;
	struct connection *connection = attempt->connection;
	uint64_t session_id;

	if (proto_packet_peek(packet, len, &session_id) != PROTO_PACKET_CONTROL)
		return;

	/* With float, the first answer may come from another of its addresses. */
	if (endpoint_compare(&path->remote, &connection->path.remote) &&
	    (attempt->heard || !client->daemon->config->may_float)) {
		proto_fail(&attempt->last_drop, "it came from %s; see 'float'",
			   endpoint_text(&path->remote).s);
		return;
	}
	if (attempt->heard) {
		connection_receive(connection, packet, len, &attempt->last_drop);
		return;
	}

	if (!connection_receive(connection, packet, len, &attempt->last_drop))
		return;
	attempt->heard = true;
	timer_stop(client->patience);
	connection_set_path(connection, &(struct path){ .remote = path->remote });
}

static void start_handshake(void *owner)
{
	struct client *client = owner;
	struct attempt *attempt = &client->attempt;
	struct path path = {
		.remote = client->addresses.endpoints[client->next_address - 1],
	};

	attempt->connection = connection_new(client->daemon, attempt->transport,
					     &path, NULL, &connection_events,
					     client);
	if (!attempt->connection)
		fail_attempt(client, "out of memory");
}

static const struct transport_events transport_events = {
	.packet = on_packet,
	.connected = start_handshake,
	.failed = fail_attempt,
};

static void try_next_address(struct client *client)
{
	const struct config *config = client->daemon->config;
	struct transport_spec spec = {
		.loop = client->daemon->loop,
		.config = config,
		.tcp = remotes_current(&client->remotes)->protocol.tcp,
		.local = client->local,
		.remote = client->addresses.endpoints[client->next_address++],
		.events = &transport_events,
		.owner = client,
	};
	struct proto_cause cause;

	if (!spec.local.sa.sa_family)
		spec.local.sa.sa_family = spec.remote.sa.sa_family;
	endpoint_set_port(&spec.local, config->bind ? config->lport : 0);

	log_event("connecting to %s over %s", endpoint_text(&spec.remote).s,
		  spec.tcp ? "TCP" : "UDP");
	timer_start(client->patience, config->connect_timeout * MSEC_PER_SEC);
	client->attempt.transport = transport_open(&spec, &cause);
	if (!client->attempt.transport)
		fail_attempt(client, cause.text);
	else if (!spec.tcp)
		start_handshake(client);
}

static void on_unresolved(struct client *client, const char *problem)
{
	const struct config *config = client->daemon->config;

	log_event("cannot resolve %s: %s", remotes_current(&client->remotes)->host,
		  problem);
	if (!client->unresolved_count++)
		client->unresolved_since = now(client);
	if (config->resolv_retry != CONFIG_UNSET &&
	    client->unresolved_count >= config->remote_count &&
	    now(client) - client->unresolved_since >= config->resolv_retry * MSEC_PER_SEC)
		give_up(client, "resolv-retry");
	end_attempt(client);
}

static void on_resolved(void *owner, const struct resolved *result,
			const char *problem)
{
	struct client *client = owner;

	client->lookup = NULL;
	client->addresses = *result;
	client->next_address = 0;
	if (problem) {
		on_unresolved(client, problem);
		return;
	}
	client->unresolved_count = 0;
	try_next_address(client);
}

static void on_retry(void *owner)
{
	struct client *client = owner;
	const struct remote *remote = remotes_current(&client->remotes);
	int family = remote->protocol.family ?: client->local.sa.sa_family;

	if (client->next_address < client->addresses.count) {
		try_next_address(client);
		return;
	}
	client->lookup = resolve_start(client->daemon->loop, remote->host,
				       remote->port, family, on_resolved, client);
	if (!client->lookup)
		on_unresolved(client, "the look-up cannot be started");
}

static void on_patience_over(void *owner)
{
	fail_attempt(owner, "the server does not answer (server-poll-timeout)");
}

static void say_goodbye(struct attempt *attempt, const char *reason)
{
	struct connection *connection = attempt->connection;

	if (connection->state != CONNECTION_OPEN)
		return;
	if (!attempt->established || attempt->transport->tcp ||
	    !attempt->config->exit_notify) {
		connection_abort(connection, reason);
	} else if (attempt->terms.cc_exit) {
		connection_close(connection, reason, "EXIT", LINGER_EXIT_MS);
	} else {
		for (unsigned int i = 0; i < attempt->config->exit_notify; i++)
			connection_send_exit(connection);
		/* The socket must stay until they have left. */
		connection_close(connection, reason, NULL, LINGER_BRIEF_MS);
	}
}

static void interrupt(struct client *client, const char *reason)
{
	timer_stop(client->retry);
	resolve_cancel(client->lookup);
	client->lookup = NULL;

	if (client->attempt.connection)
		say_goodbye(&client->attempt, reason);
	else
		end_attempt(client);
}

static void client_stop(void *state)
{
	struct client *client = state;

	client->stopping = true;
	interrupt(client, "the client is exiting");
}

static void client_restart(void *state)
{
	struct client *client = state;

	client->remotes.failures = 0;
	interrupt(client, "the client is restarting");
}

static void client_destroy(void *state)
{
	struct client *client = state;

	timer_free(client->patience);
	timer_free(client->retry);
	free(client);
}

static void *client_start(struct daemon *daemon)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client) {
		log_error("out of memory");
		return NULL;
	}
	client->daemon = daemon;
	remotes_init(&client->remotes, daemon->config);
	client->retry = timer_new(daemon->loop, on_retry, client);
	client->patience = timer_new(daemon->loop, on_patience_over, client);

	if (!client->retry || !client->patience) {
		log_error("out of memory");
	} else if (resolve_local(daemon->config, &client->local)) {
		timer_start(client->retry, 0);
		return client;
	}
	client_destroy(client);
	return NULL;
}

const struct role client_role = {
	.start = client_start,
	.stop = client_stop,
	.restart = client_restart,
	.destroy = client_destroy,
};
