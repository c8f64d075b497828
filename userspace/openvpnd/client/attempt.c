// SPDX-License-Identifier: MIT
/* Creates an attempt, feeds packets to its connection, and cleans up when that ends. */
#include <stdlib.h>
#include <utlist.h>

#include "client/client.h"
#include "client/establish.h"
#include "client/messages.h"
#include "client/reconnect.h"
#include "client/socket.h"
#include "hooks/hook.h"
#include "transport/proxy.h"

struct attempt *attempt_new(struct client_socket *sock, const struct path *path)
{
	struct attempt *attempt = calloc(1, sizeof(*attempt));

	if (attempt)
		attempt->config = config_derive(client_config(sock->client));
	if (!attempt || !attempt->config) {
		free(attempt);
		return NULL;
	}
	/* As in OpenVPN, a config without "remote" implies "float". */
	attempt->config->may_float |= !attempt->config->remotes;
	attempt->client = sock->client;
	attempt->sock = sock;
	attempt->path = *path;
	sock->refs++;
	DL_APPEND(sock->client->attempts, attempt);
	return attempt;
}

static void on_released(void *owner)
{
	struct attempt *attempt = owner;
	struct client *client = attempt->client;

	DL_DELETE(client->attempts, attempt);
	client_socket_put(attempt->sock);
	if (attempt == client->current) {
		client->current = NULL;
		reconnect_end(client, attempt);
	}
	proto_pull_clear(&attempt->pull);
	proto_pull_clear(&attempt->update);
	proto_pull_clear(&attempt->options);
	config_free(attempt->config);
	free(attempt);
	client_stop_if_done(client);
}

/* Records why the connection ended, and exits for the options that say so. */
static void set_stop_reason(struct attempt *attempt)
{
	const struct config *config = attempt->config;
	struct client *client = attempt->client;
	enum stop_reason *stop_reason = &client->daemon->stop_reason;

	switch (attempt->connection->end) {
	case CONNECTION_END_TLS:
	case CONNECTION_END_CERTIFICATE:
		*stop_reason = STOP_TLS_ERROR;
		if (config->tls_exit)
			client_exit(client, true);
		break;
	case CONNECTION_END_ABANDONED:
		*stop_reason = STOP_TLS_ERROR;
		attempt->rekey_abandoned = true;
		break;
	case CONNECTION_END_EXPIRED:
		*stop_reason = config->ping_exit ? STOP_PING_EXIT : STOP_PING_RESTART;
		if (config->ping_exit)
			client_exit(client, false);
		break;
	case CONNECTION_END_INACTIVE:
		*stop_reason = STOP_INACTIVE;
		client_exit(client, false);
		break;
	case CONNECTION_END_SESSION_TIMEOUT:
		*stop_reason = STOP_SESSION_TIMEOUT;
		client_exit(client, false);
		break;
	case CONNECTION_END_EXIT:
		*stop_reason = STOP_REMOTE_EXIT;
		break;
	case CONNECTION_END_TRANSPORT:
		*stop_reason = STOP_CONNECTION_RESET;
		break;
	case CONNECTION_END_NEEDS_TUN:
		*stop_reason = STOP_NEEDS_TUN;
		attempt_repeat_on_tun(attempt);
		break;
	default:
		break;
	}
}

static void on_down(void *owner, const char *reason)
{
	struct attempt *attempt = owner;
	const struct connection *connection = attempt->connection;
	bool answer_dropped = !attempt->peer_seen && *attempt->last_drop.text;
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
			 answer_dropped ? "; its answer was dropped: " : "",
			 answer_dropped ? attempt->last_drop.text : "");

	if (is_current)
		reconnect_cancel(client);
	if (!client->stopping && (is_current || (!client->current && attempt->config->tls_exit)))
		set_stop_reason(attempt);
}

static void on_auth_prepared(void *arg, bool ok)
{
	struct attempt *attempt = arg;

	if (ok)
		client_auth_send(&attempt->client->auth, attempt->connection);
	else
		client_exit(attempt->client, true);
}

static void need_login(void *owner, bool rekey __always_unused)
{
	struct attempt *attempt = owner;

	if (attempt->config->is_client)
		client_auth_prepare(&attempt->client->auth, on_auth_prepared, attempt);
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

bool attempt_connect(struct attempt *attempt, bool outgoing,
		     const struct proto_session_ids *session_ids)
{
	struct transport *transport = attempt->sock->transport;
	struct client *client = attempt->client;
	struct daemon *daemon = client->daemon;
	struct connection_ctx *ctx = &daemon->connections;

	if (outgoing)
		attempt->connection = connection_initiate(ctx, client_config(client), transport,
							  &attempt->path, &connection_events,
							  attempt);
	else
		attempt->connection = connection_new(ctx, transport, &attempt->path, session_ids,
						     &connection_events, attempt);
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

	/* With "float", the first answer may come from another address of the peer. */
	if (endpoint_compare(&path->remote, &connection->path.remote) &&
	    (attempt->peer_seen || !attempt->config->may_float))
		return !errmsg_set(&attempt->last_drop, "it came from %s; see 'float'",
				   endpoint_text(&path->remote).s);
	if (!connection_receive(connection, packet, len, &attempt->last_drop))
		return false;
	if (attempt->peer_seen)
		return true;

	attempt->peer_seen = true;
	attempt->session_id = session_id;
	if (attempt == client->current) {
		timer_stop(client->connect_timer);
		transport_pin_relay(connection->transport);
		attempt->path.remote = path->remote;
		connection_set_path(connection, &attempt->path);
		daemon_set_state(client->daemon, &(struct state_change){ .name = "AUTH" });
	}
	return true;
}

void attempt_repeat_on_tun(struct attempt *attempt)
{
	struct client *client = attempt->client;

	client->needs_tun = true;
	attempt->superseded = true;
	client->next_address -= client->next_address > 0;
}

void attempt_fail(struct attempt *attempt, const char *cause, enum stop_reason stop_reason)
{
	struct connection *connection = attempt->connection;
	struct client *client = attempt->client;

	if (stop_reason && attempt == client->current && !client->stopping &&
	    (!connection || connection->state == CONNECTION_OPEN))
		client->daemon->stop_reason = stop_reason;
	if (connection) {
		connection_abort(connection, cause);
		return;
	}
	log_event("%s: failed: %s", endpoint_text(&attempt->path.remote).s, cause);
	on_released(attempt);
}

void attempt_disconnect(struct attempt *attempt, const char *reason)
{
	struct connection *connection = attempt->connection;

	if (connection && connection->state != CONNECTION_OPEN)
		return;
	if (!connection || !attempt->data_channel_up || attempt->sock->transport->tcp ||
	    !attempt->config->exit_notify)
		attempt_fail(attempt, reason, STOP_NONE);
	else
		connection_send_exit(connection, CONNECTION_END_CLOSED, reason,
				     attempt->config->exit_notify);
}
