// SPDX-License-Identifier: MIT
/* How an attempt begins, hears from its peer, and ends. */
#include <stdlib.h>
#include <utlist.h>

#include "client/client.h"
#include "hooks/hook.h"

struct attempt *attempt_new(struct line *line, const struct path *path)
{
	struct attempt *attempt = calloc(1, sizeof(*attempt));

	if (attempt)
		attempt->config = config_derive(client_config(line->client));
	if (!attempt || !attempt->config) {
		free(attempt);
		return NULL;
	}
	/* As in OpenVPN, whoever may call from anywhere may also move. */
	attempt->config->may_float |= !attempt->config->remotes;
	attempt->client = line->client;
	attempt->line = line;
	attempt->path = *path;
	line->users++;
	DL_APPEND(line->client->attempts, attempt);
	return attempt;
}

static void on_released(void *owner)
{
	struct attempt *attempt = owner;
	struct client *client = attempt->client;

	DL_DELETE(client->attempts, attempt);
	client_socket_put(attempt->line);
	if (attempt == client->current) {
		client->current = NULL;
		reconnect_end(client, attempt);
	}
	proto_pull_clear(&attempt->pull);
	free(attempt->tunnel_options);
	config_free(attempt->config);
	free(attempt);
	client_stop_if_done(client);
}

/* Names the end in OpenVPN's words, and exits where the options ask for that. */
static void heed_end(struct attempt *attempt)
{
	const struct config *config = attempt->config;
	struct client *client = attempt->client;
	enum stop_reason *why = &client->daemon->stop_reason;

	switch (attempt->connection->end) {
	case CONNECTION_END_TLS:
	case CONNECTION_END_CERTIFICATE:
		*why = STOP_TLS_ERROR;
		if (config->tls_exit)
			client_exit(client, true);
		break;
	case CONNECTION_END_ABANDONED:
		*why = STOP_TLS_ERROR;
		attempt->abandoned = true;
		break;
	case CONNECTION_END_EXPIRED:
		*why = config->ping_exit ? STOP_PING_EXIT : STOP_PING_RESTART;
		if (config->ping_exit)
			client_exit(client, false);
		break;
	case CONNECTION_END_INACTIVE:
		*why = STOP_INACTIVE;
		client_exit(client, false);
		break;
	case CONNECTION_END_EXIT:
		*why = STOP_REMOTE_EXIT;
		break;
	case CONNECTION_END_TRANSPORT:
		*why = STOP_CONNECTION_RESET;
		break;
	default:
		break;
	}
}

static void on_down(void *owner, const char *reason)
{
	struct attempt *attempt = owner;
	const struct connection *connection = attempt->connection;
	bool has_clue = !attempt->heard && *attempt->last_drop.text;
	struct client *client = attempt->client;
	struct daemon *daemon = client->daemon;
	bool is_current = attempt == client->current;

	hook_cancel(attempt->ipchange);
	attempt->ipchange = NULL;
	if (client->connection == connection)
		client->connection = NULL;

	if (is_current || log_limit_allows(&client->pre_auth_limit, uv_now(daemon->loop)))
		log_line(daemon->failed ? LOG_LEVEL_ERROR : LOG_LEVEL_EVENT,
			 "%s: %s: %s%s%s", connection->label,
			 attempt->established ? "disconnected" : "failed", reason,
			 has_clue ? "; its answer was dropped: " : "",
			 has_clue ? attempt->last_drop.text : "");

	if (is_current)
		reconnect_cancel(client);
	if (!client->stopping && (is_current || (!client->current && attempt->config->tls_exit)))
		heed_end(attempt);
}

static void on_login(void *arg, bool ok)
{
	struct attempt *attempt = arg;

	if (ok)
		login_send(&attempt->client->login, attempt->connection);
	else
		client_exit(attempt->client, true);
}

static void need_login(void *owner, bool rekey __always_unused)
{
	struct attempt *attempt = owner;

	if (attempt->config->is_client)
		login_gather(&attempt->client->login, on_login, attempt);
	else
		connection_send_login(attempt->connection, NULL, NULL);
}

static const struct connection_events connection_events = {
	.need_login = need_login,
	.authenticated = attempt_authenticated,
	.message = attempt_message,
	.floated = attempt_floated,
	.down = on_down,
	.released = on_released,
};

bool attempt_connect(struct attempt *attempt, bool dial,
		     const struct proto_session_ids *session_ids)
{
	struct transport *transport = attempt->line->transport;
	struct client *client = attempt->client;
	struct daemon *daemon = client->daemon;

	if (dial)
		attempt->connection = connection_dial(&daemon->connections, client_config(client), transport,
						      &attempt->path, &connection_events,
						      attempt);
	else
		attempt->connection = connection_new(&daemon->connections, transport, &attempt->path,
						     session_ids, &connection_events, attempt);
	if (!attempt->connection) {
		attempt_fail(attempt, "out of memory", STOP_INIT_INSTANCE);
		return false;
	}
	if (attempt == client->current) {
		client->connection = attempt->connection;
		daemon_set_state(daemon, &(struct state_change){ .name = "WAIT" });
	}
	return true;
}

bool attempt_receive(struct attempt *attempt, const uint8_t *packet, size_t len,
		     const struct path *path, uint64_t session_id)
{
	struct connection *connection = attempt->connection;
	struct client *client = attempt->client;

	/* With float, the first answer may come from another of its addresses. */
	if (endpoint_compare(&path->remote, &connection->path.remote) &&
	    (attempt->heard || !attempt->config->may_float))
		return !errmsg_set(&attempt->last_drop, "it came from %s; see 'float'",
				   endpoint_text(&path->remote).s);
	if (!connection_receive(connection, packet, len, &attempt->last_drop))
		return false;
	if (attempt->heard)
		return true;

	attempt->heard = true;
	attempt->session_id = session_id;
	if (attempt == client->current) {
		timer_stop(client->connect_timer);
		attempt->path.remote = path->remote;
		connection_set_path(connection, &attempt->path);
		daemon_set_state(client->daemon, &(struct state_change){ .name = "AUTH" });
	}
	return true;
}

void attempt_fail(struct attempt *attempt, const char *cause, enum stop_reason why)
{
	struct connection *connection = attempt->connection;
	struct client *client = attempt->client;

	if (why && attempt == client->current && !client->stopping &&
	    (!connection || connection->state == CONNECTION_OPEN))
		client->daemon->stop_reason = why;
	if (connection) {
		connection_abort(connection, cause);
		return;
	}
	log_event("%s: failed: %s", endpoint_text(&attempt->path.remote).s, cause);
	on_released(attempt);
}

void attempt_say_goodbye(struct attempt *attempt, const char *reason)
{
	struct connection *connection = attempt->connection;

	if (connection && connection->state != CONNECTION_OPEN)
		return;
	if (!connection || !attempt->data_channel_up || attempt->line->transport->tcp ||
	    !attempt->config->exit_notify)
		attempt_fail(attempt, reason, STOP_NONE);
	else
		connection_send_exit(connection, CONNECTION_END_CLOSED, reason,
				     attempt->config->exit_notify);
}
