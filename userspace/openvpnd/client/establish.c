// SPDX-License-Identifier: MIT
/* Opens the data channel and the tunnel for an authenticated peer, and runs ipchange. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "client/client.h"
#include "client/establish.h"
#include "client/reconnect.h"
#include "client/socket.h"
#include "hooks/hook.h"

static struct env *peer_env(const struct attempt *attempt)
{
	struct env *env = daemon_env(attempt->client->daemon, attempt->config);

	connection_fill_env(attempt->connection, env);
	env_set_endpoint(env, "trusted", &attempt->connection->path.remote);
	return env;
}

static bool check_result(struct attempt *attempt, enum tunnel_result result)
{
	if (result == TUNNEL_FAILED)
		attempt_fail(attempt, "cannot set up the tunnel", STOP_INIT_INSTANCE);
	else if (result == TUNNEL_FATAL)
		client_exit(attempt->client, true);
	return result == TUNNEL_DONE;
}

/* Notes that the tunnel is to get the options of @attempt. Returns whether they are new to it. */
static bool hand_options_over(struct attempt *attempt)
{
	struct push_digest *last = &attempt->client->tunnel_options;
	const struct push_digest old = *last;

	*last = push_digest_of(proto_pull_options(&attempt->options), attempt->options.count);
	return push_digest_compare(&old, last);
}

static void on_tunnel_updated(void *arg, enum tunnel_result result)
{
	struct attempt *attempt = arg;
	const struct connection *connection = attempt->connection;

	attempt->updating = false;
	if (!check_result(attempt, result))
		return;
	log_event("%s: the server's new options are in force", connection->label);
	daemon_set_connected(attempt->client->daemon, attempt->config, connection->transport,
			     &connection->path);
	attempt_update_tunnel(attempt);
}

void attempt_update_tunnel(struct attempt *attempt)
{
	struct daemon *daemon = attempt->client->daemon;
	struct tunnel_spec spec = { attempt->config, .remote = &attempt->connection->path.remote };
	struct env *env;

	if (!attempt->established || attempt->updating ||
	    attempt->connection->state != CONNECTION_OPEN || !hand_options_over(attempt))
		return;
	attempt->updating = true;
	env = peer_env(attempt);
	spec.env = env;
	/* With up-restart, the scripts are written to run again without privileges. */
	tunnel_update(&daemon->tunnel, &spec,
		      !daemon->privileges.dropped || attempt->config->up_restart,
		      on_tunnel_updated, attempt);
	env_free(env);
}

static void on_tunnel_open(void *arg, enum tunnel_result result)
{
	struct attempt *attempt = arg;
	const struct connection *connection = attempt->connection;
	struct client *client = attempt->client;

	if (!check_result(attempt, result))
		return;

	attempt->established = true;
	log_event("%s: connected: IPv4 %s, IPv6 %s, %s", connection->label,
		  ip_text(&attempt->config->ifconfig_local).s,
		  ip_text(&attempt->config->ifconfig_ipv6.ip).s,
		  attempt->ncp.cipher->name);
	if (daemon_init_completed(client->daemon, attempt->config, connection->transport,
				  &connection->path))
		attempt_update_tunnel(attempt);
	else
		client_exit(client, true);
}

static void open_tunnel(struct attempt *attempt)
{
	struct client *client = attempt->client;
	struct env *env = peer_env(attempt);
	const struct tunnel_spec spec = {
		.config = attempt->config,
		.remote = &attempt->connection->path.remote,
		.env = env,
		.same = !hand_options_over(attempt) && !client->full_restart,
	};

	client->full_restart = false;
	tunnel_open(&client->daemon->tunnel, &spec, on_tunnel_open, attempt);
	env_free(env);
}

static void on_ipchange_done(void *arg, int status, const char *outcome)
{
	struct attempt *attempt = arg;

	attempt->ipchange = NULL;
	if (status)
		log_warn("%s", outcome);
	if (attempt->data_channel_up)
		open_tunnel(attempt);
}

static struct hook *run_ipchange(struct attempt *attempt, hook_fn done)
{
	const struct hook_address where = hook_address(&attempt->connection->path.remote);
	struct hook *hook;
	struct env *env;

	if (!hook_is_set(HOOK_IPCHANGE, attempt->config))
		return NULL;

	env = peer_env(attempt);
	hook = hook_run(&(struct hook_spec){
		.type = HOOK_IPCHANGE,
		.config = attempt->config,
		.args = { where.s },
		.env = env,
		.done = done,
		.arg = attempt,
	});
	env_free(env);
	return hook;
}

void attempt_floated(void *owner)
{
	struct attempt *attempt = owner;
	const struct path *path = &attempt->connection->path;

	if (!endpoint_compare(&path->remote, &attempt->path.remote))
		return;
	attempt->path = *path;
	tunnel_set_remote(&attempt->client->daemon->tunnel, &path->remote);
	run_ipchange(attempt, NULL);
}

void attempt_establish(struct attempt *attempt)
{
	const struct ovpn_ip none = {};

	transport_size_buffers(attempt->sock->transport, attempt->config);
	attempt->data_channel_up = connection_start_data(attempt->connection, attempt->config,
							 &attempt->ncp, &none, &none);
	if (attempt->data_channel_up && !attempt->ipchange)
		open_tunnel(attempt);
}

void attempt_push(struct attempt *attempt)
{
	const struct text_item *item;
	const char **options;
	size_t count;

	if (attempt->pushed || !attempt->data_channel_up)
		return;
	DL_COUNT(attempt->config->push, item, count);
	options = calloc(count + attempt->ncp_push.count + 1, sizeof(*options));
	if (!options) {
		attempt_fail(attempt, "out of memory", STOP_INIT_INSTANCE);
		return;
	}

	count = 0;
	DL_FOREACH(attempt->config->push, item)
		options[count++] = item->text;
	for (size_t i = 0; i < attempt->ncp_push.count; i++)
		options[count++] = attempt->ncp_push.options[i];
	attempt->pushed = true;
	connection_push(attempt->connection, options, count);
	free(options);
}

/* Chooses the cipher in point-to-point mode. On failure the connection has been closed. */
static bool negotiate_with_peer(struct attempt *attempt, const struct key_method_msg *key_msg)
{
	struct connection *connection = attempt->connection;
	bool pulls = proto_peer_info_number(key_msg->peer_info, "IV_PROTO") &
		     IV_PROTO_REQUEST_PUSH;
	struct errmsg cause;

	if (!pulls || !attempt->config->tls_server)
		return connection_negotiate_p2p(connection, &attempt->ncp);
	if (!ncp_choose(&attempt->ncp, &attempt->ncp_push, &connection->offer, key_msg, 0, &cause))
		return true;
	connection_close(connection, cause.text, PROTO_NO_SHARED_CIPHER, LINGER_FULL_MS);
	return false;
}

/* An incoming point-to-point attempt replaces the current one once it has authenticated. */
static void make_current(struct attempt *attempt)
{
	struct client *client = attempt->client;
	struct attempt *old = client->current;

	if (old == attempt)
		return;
	client->current = attempt;
	client->connection = attempt->connection;
	reconnect_cancel(client);
	if (old)
		attempt_fail(old, "replaced by a new connection from the peer", STOP_NONE);
}

static bool must_keep_current(const struct attempt *attempt)
{
	const struct attempt *current = attempt->client->current;

	return attempt->config->single_session && current && current != attempt &&
	       current->data_channel_up && current->connection->state == CONNECTION_OPEN;
}

void attempt_authenticated(void *owner, const struct key_method_msg *key_msg)
{
	struct attempt *attempt = owner;
	struct connection *connection = attempt->connection;
	bool is_p2p = attempt->config->is_p2p;

	if (must_keep_current(attempt)) {
		attempt_fail(attempt, "there is a connection already (single-session)", STOP_NONE);
		return;
	}
	/* An incoming peer must not be added to a device that is about to be deleted. */
	if (client_is_leaving_module(attempt->client)) {
		attempt_fail(attempt, "the device is being replaced", STOP_NONE);
		return;
	}
	if (is_p2p && !negotiate_with_peer(attempt, key_msg))
		return;
	make_current(attempt);
	attempt->ipchange = run_ipchange(attempt, on_ipchange_done);

	if (is_p2p) {
		attempt_establish(attempt);
		if (attempt->ncp.early_push)
			attempt_push(attempt);
	} else {
		ncp_result_init(&attempt->ncp, &connection->offer, key_msg);
		daemon_set_state(attempt->client->daemon,
				 &(struct state_change){ .name = "GET_CONFIG" });
	}
}
