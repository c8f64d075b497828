// SPDX-License-Identifier: MIT
/* Runs the reconnect loop: chooses each remote and address, and the pause before it. */
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "client/reconnect.h"
#include "client/socket.h"
#include "runtime/service.h"

/* Seconds between look-ups of a remote that does not answer */
#define RESOLVE_INTERVAL	10
/* The default limit of the pause, in seconds, while the host's traffic waits for the tunnel */
#define MAX_PAUSE_WHILE_BLOCKED	30

static void give_up(struct client *client, const char *option)
{
	log_error("giving up, as '%s' says", option);
	client_exit(client, true);
}

static bool only_listens(const struct client *client)
{
	return !client->daemon->config->remotes ||
	       client_protocol(client)->tcp_role == TCP_ROLE_SERVER;
}

static union ovpn_endpoint *last_good_address(struct client *client)
{
	return &client->remotes.last_good[client->remotes.position];
}

/* That address is of the config's server or proxy, and not of one that has replaced it. */
static bool has_last_good_address(struct client *client)
{
	return !client->target.overridden && last_good_address(client)->sa.sa_family;
}

/* The host that we resolve and connect to. A proxy resolves the server's name itself. */
static const char *first_hop(const struct client *client)
{
	return client->target.proxy.host ?: client->target.host;
}

static const union ovpn_endpoint *first_hop_address(const struct attempt *attempt)
{
	return attempt->proxy.sa.sa_family ? &attempt->proxy : &attempt->path.remote;
}

static void start_connect_timer(struct client *client, bool listening)
{
	const struct config *config = client_config(client);
	unsigned int seconds = listening ? UINT_MAX : config->connect_timeout;
	bool ping_applies = listening ? config->ping_exit && !config->ping_timer_rem : true;

	if (ping_applies && config->ping_restart)
		seconds = MIN(seconds, config->ping_restart);
	if (seconds != UINT_MAX)
		timer_start(client->connect_timer, seconds * MSEC_PER_SEC);
}

void reconnect_on_timeout(void *arg)
{
	struct client *client = arg;
	const struct config *config = client_config(client);
	bool by_ping = config->ping_restart &&
		       (!client->current || config->ping_restart <= config->connect_timeout);

	if (by_ping && config->ping_exit) {
		log_event("nobody answers; exiting, as 'ping-exit' says");
		client->daemon->stop_reason = STOP_PING_EXIT;
		client_exit(client, false);
	} else if (client->current && client->target.proxy.type && !client->current->connection) {
		attempt_fail(client->current, "the proxy does not answer",
			     by_ping ? STOP_PING_RESTART : STOP_SERVER_POLL);
	} else if (client->current && by_ping) {
		attempt_fail(client->current, "the server does not answer (ping-restart)",
			     STOP_PING_RESTART);
	} else if (client->current) {
		attempt_fail(client->current,
			     "the server does not answer (server-poll-timeout)",
			     STOP_SERVER_POLL);
	}
}

static void listen_for_peer(struct client *client)
{
	struct errmsg cause;

	if (!client->listener) {
		client->listener = client_socket_open(client, NULL, &cause);
		if (!client->listener) {
			log_error("%s", cause.text);
			client_exit(client, true);
			return;
		}
		log_event("waiting for the peer on %s port %u",
			  client_protocol(client)->tcp ? "TCP" : "UDP",
			  client_config(client)->lport);
	}
	start_connect_timer(client, true);
	daemon_set_state(client->daemon, &(struct state_change){ .name = "WAIT" });
}

/* A bound point-to-point UDP socket stays open between attempts, as the peer may connect too. */
static struct client_socket *get_socket(struct client *client, const union ovpn_endpoint *remote,
					struct errmsg *cause)
{
	const struct config *config = client_config(client);
	bool listens = config->is_p2p && config->bind && !client_protocol(client)->tcp &&
		       !client->target.proxy.type;
	struct client_socket *sock = client->listener;

	if (!sock || !listens || config != client->daemon->config ||
	    sock->transport->family != remote->sa.sa_family) {
		client_socket_put(sock);
		client->listener = NULL;
		sock = client_socket_open(client, remote, cause);
		if (!sock || !listens)
			return sock;
		client->listener = sock;
	}
	sock->refs++;
	return sock;
}

static void start_attempt(struct client *client)
{
	const struct path path = { client->addresses.endpoints[client->next_address++], {} };
	const struct target *target = &client->target;
	struct errmsg cause = { "out of memory" };
	bool tcp = client_protocol(client)->tcp;
	struct client_socket *sock;

	if (target->proxy.type)
		log_event("connecting to %s port %u over %s, through the %s proxy at %s",
			  target->host, target->port, tcp ? "TCP" : "UDP",
			  target->proxy.type == PROXY_HTTP ? "HTTP" : "SOCKS",
			  endpoint_text(&path.remote).s);
	else
		log_event("connecting to %s over %s", endpoint_text(&path.remote).s,
			  tcp ? "TCP" : "UDP");
	tunnel_set_proxy(&client->daemon->tunnel, target->proxy.type ? &path.remote : NULL);
	tunnel_set_remote(&client->daemon->tunnel, &path.remote);
	sock = get_socket(client, &path.remote, &cause);
	client->current = sock ? attempt_new(sock, &path) : NULL;
	client_socket_put(sock);
	if (!client->current) {
		log_event("%s: failed: %s", endpoint_text(&path.remote).s, cause.text);
		client->daemon->stop_reason = STOP_INIT_INSTANCE;
		reconnect_end(client, NULL);
		return;
	}

	if (target->proxy.type)
		client->current->proxy = path.remote;
	start_connect_timer(client, false);
	timer_start(client->resolve_timer, RESOLVE_INTERVAL * MSEC_PER_SEC);
	if (tcp || target->proxy.type)
		daemon_set_state(client->daemon, &(struct state_change){ .name = "TCP_CONNECT" });
	else
		attempt_connect(client->current, true, NULL);
}

/* Point-to-point mode opens the tunnel and drops privileges before it has a peer. */
static void on_p2p_tunnel(void *arg, enum tunnel_result result)
{
	struct client *client = arg;

	if (result != TUNNEL_DONE) {
		client_exit(client, true);
		return;
	}

	if (only_listens(client))
		listen_for_peer(client);
	else
		start_attempt(client);
	if (!client->stopping && !daemon_drop_privileges(client->daemon))
		client_exit(client, true);
	if (!client->stopping)
		service_ready();
}

static void try_next_address(struct client *client)
{
	struct tunnel_spec spec = { client_config(client), .same = true };

	if (!spec.config->is_p2p) {
		start_attempt(client);
		return;
	}
	if (client->next_address < client->addresses.count)
		spec.remote = &client->addresses.endpoints[client->next_address];
	tunnel_open(&client->daemon->tunnel, &spec, on_p2p_tunnel, client);
}

static void try_last_good_address(struct client *client)
{
	client->addresses = (struct resolved){ 1, { *last_good_address(client) } };
	try_next_address(client);
}

static void on_unresolved(struct client *client, const char *host, const char *problem)
{
	const struct config *config = client->daemon->config;
	uint64_t now = uv_now(client->daemon->loop);

	log_event("cannot resolve %s: %s", host, problem);
	client->daemon->stop_reason = STOP_INIT_INSTANCE;
	if (!client->unresolved_count++)
		client->unresolved_since = now;
	if (config->resolv_retry != CONFIG_UNSET &&
	    client->unresolved_count >= config->remote_count &&
	    now - client->unresolved_since >= config->resolv_retry * MSEC_PER_SEC)
		give_up(client, "resolv-retry");
	else if (has_last_good_address(client))
		try_last_good_address(client);
	else
		reconnect_end(client, NULL);
}

static void on_resolved(void *arg, const struct resolved *result, const char *problem)
{
	struct client *client = arg;

	client->lookup = NULL;
	client->addresses = *result;
	if (problem) {
		on_unresolved(client, first_hop(client), problem);
		return;
	}
	client->unresolved_count = 0;
	try_next_address(client);
}

static void look_up(struct client *client, const char *host, uint16_t port, resolve_fn fn)
{
	int family = client_protocol(client)->family ?: client->local.sa.sa_family;

	client->lookup = tunnel_resolve(&client->daemon->tunnel, host, port, family, fn, client);
	if (!client->lookup)
		fn(client, &(struct resolved){}, "the look-up cannot be started");
}

static bool persists_remote_ip(struct client *client)
{
	return client_config(client)->persist_remote_ip && has_last_good_address(client);
}

static void look_up_host(struct client *client, resolve_fn fn)
{
	const struct target *target = &client->target;

	if (target->proxy.type)
		look_up(client, target->proxy.host, target->proxy.port, fn);
	else
		look_up(client, client_server_name(client).s, target->port, fn);
}

static void look_up_remote(struct client *client)
{
	const struct remote *remote = remotes_current(&client->remotes);

	if (!remote) {
		try_next_address(client);
		return;
	}
	if (persists_remote_ip(client)) {
		try_last_good_address(client);
		return;
	}

	if (resolve_is_name(first_hop(client)))
		daemon_set_state(client->daemon, &(struct state_change){ .name = "RESOLVE" });
	look_up_host(client, on_resolved);
}

static bool is_unanswered(const struct attempt *attempt)
{
	return attempt && !attempt->peer_seen &&
	       (!attempt->connection || attempt->connection->state == CONNECTION_OPEN);
}

/* Ends an unanswered attempt so that the next starts at once, and counts no failure. */
static void supersede(struct attempt *attempt, const char *reason)
{
	attempt->superseded = true;
	attempt_fail(attempt, reason, STOP_SERVER_POLL);
}

static void on_resolved_again(void *arg, const struct resolved *result, const char *problem)
{
	struct client *client = arg;
	struct attempt *attempt = client->current;
	bool moved = !problem;

	client->lookup = NULL;
	if (!is_unanswered(attempt))
		return;
	for (size_t i = 0; i < result->count; i++)
		if (!endpoint_compare_hosts(&result->endpoints[i], first_hop_address(attempt)))
			moved = false;
	if (!moved) {
		timer_start(client->resolve_timer, RESOLVE_INTERVAL * MSEC_PER_SEC);
		return;
	}
	client->addresses = *result;
	client->next_address = 0;
	client->unresolved_count = 0;
	client->address_changed = true;
	supersede(attempt, "its name now has another address");
}

/*
 * Only one change of address is followed for each remote. Otherwise a name that resolves
 * differently every time would keep the client from trying the next remote.
 */
void reconnect_resolve_again(void *arg)
{
	struct client *client = arg;

	if (is_unanswered(client->current) && !client->address_changed &&
	    !persists_remote_ip(client) && resolve_is_name(first_hop(client)))
		look_up_host(client, on_resolved_again);
}

void reconnect_now(struct client *client, const char *reason)
{
	if (only_listens(client))
		return;
	if (!client->remotes.config->connect_retry_max)
		client->remotes.failures = 0;
	if (is_unanswered(client->current)) {
		client->next_address = client->addresses.count;
		supersede(client->current, reason);
	} else if (client->may_skip_pause) {
		log_event("reconnecting now: %s", reason);
		timer_start(client->retry_timer, 0);
	}
}

static void on_local_resolved(void *arg, const struct resolved *result,
			      const char *problem)
{
	struct client *client = arg;

	client->lookup = NULL;
	client->local = result->endpoints[0];
	if (!problem) {
		look_up_remote(client);
		return;
	}
	log_error("cannot resolve 'local %s': %s", client_config(client)->local, problem);
	if (client->daemon->config->remotes)
		reconnect_end(client, NULL);
	else
		client_exit(client, true);
}

/* Whether the target that has been chosen and resolved has an address left to try. */
static bool has_next_address(const struct client *client)
{
	return client->next_address < client->addresses.count && !only_listens(client);
}

static void on_proxy_login_prepared(void *arg, bool ok)
{
	struct client *client = arg;
	const struct config *config = client_config(client);

	if (!ok) {
		client_exit(client, true);
		return;
	}
	if (config->remotes && !only_listens(client))
		service_ready();

	if (has_next_address(client)) {
		try_next_address(client);
		return;
	}
	client->addresses.count = 0;
	client->next_address = 0;
	client->address_changed = false;
	client->local = (union ovpn_endpoint){ .v6 = {} };
	if (config->local)
		look_up(client, config->local, 0, on_local_resolved);
	else
		look_up_remote(client);
}

static void on_target_chosen(void *arg)
{
	struct client *client = arg;

	proxy_login_prepare(&client->proxy_login, &client->target.proxy, on_proxy_login_prepared,
			    client);
}

static void on_auth_prepared(void *arg, bool ok)
{
	struct client *client = arg;

	if (!ok)
		client_exit(client, true);
	else if (has_next_address(client))
		on_target_chosen(client);
	else
		target_choose(&client->target, on_target_chosen, client);
}

void reconnect_begin(void *arg)
{
	struct client *client = arg;

	client->may_skip_pause = false;
	client_auth_prepare(&client->auth, on_auth_prepared, client);
}

/* After an established connection the same remote is tried first, with a new look-up. */
static void choose_next(struct client *client, const struct attempt *last)
{
	enum proto_advance advance = last->advance_decided ? last->advance :
		last->established ? PROTO_ADVANCE_NO : PROTO_ADVANCE_ADDRESS;
	struct remotes *remotes = &client->remotes;

	if (last->superseded)
		return;
	if (last->established) {
		if (!client->target.overridden)
			*last_good_address(client) = *first_hop_address(last);
		remotes->failures = 0;
	}
	if (advance == PROTO_ADVANCE_ADDRESS && client->next_address < client->addresses.count)
		return;

	remotes->failures += !last->established;
	if (advance == PROTO_ADVANCE_NO && !last->established && client->next_address)
		client->next_address--;
	else
		client->next_address = client->addresses.count;
	if (advance != PROTO_ADVANCE_NO)
		remotes_advance(remotes);
}

static void on_tunnel_closed(void *arg, enum tunnel_result result)
{
	struct client *client = arg;

	if (result == TUNNEL_FATAL)
		client_exit(client, true);
	if (!client->stopping && client_is_leaving_module(client)) {
		tunnel_replace_device(&client->daemon->tunnel, !client->daemon->privileges.dropped,
				      on_tunnel_closed, client);
		return;
	}
	if (client->stopping ||
	    daemon_hold(client->daemon, client->pause, reconnect_begin, client))
		return;
	if (!only_listens(client))
		log_event("reconnecting in %u s", client->pause);
	client->may_skip_pause = client->last_unanswered;
	timer_start(client->retry_timer, client->pause * MSEC_PER_SEC);
}

static unsigned int choose_pause(const struct client *client, const struct attempt *last)
{
	const struct config *config = client_config(client);
	unsigned int pause = remotes_pause(&client->remotes);

	if (last->superseded || last->rekey_abandoned)
		return 0;
	if (!last->peer_seen && !config->has_connect_retry_cap &&
	    tunnel_captures_traffic(&client->daemon->tunnel))
		pause = MIN(pause, MAX(config->connect_retry, MAX_PAUSE_WHILE_BLOCKED));
	return MAX(pause, last->backoff);
}

/* persist-tun may be in our own config, or among the options that the server pushed. */
static bool tunnel_persists(const struct daemon *daemon)
{
	const struct config *pushed = daemon->tunnel.params.config;

	if (daemon->config->remap_usr1 == USR1_AS_SIGHUP)
		return false;
	return daemon->config->persist_tun || (pushed && pushed->persist_tun);
}

void reconnect_end(struct client *client, const struct attempt *last)
{
	static const struct attempt none;
	struct daemon *daemon = client->daemon;
	bool full_restart = client->full_restart;

	last = last ?: &none;
	reconnect_cancel(client);
	if (client->stopping)
		return;
	if (daemon->config->remap_usr1 == USR1_AS_SIGTERM && !full_restart && !last->superseded) {
		log_event("exiting instead of reconnecting, as 'remap-usr1' says");
		client_exit(client, false);
		return;
	}

	client->pause = 0;
	client->full_restart = false;
	client->last_unanswered = !last->peer_seen;
	if (!full_restart && !only_listens(client)) {
		choose_next(client, last);
		if (remotes_exhausted(&client->remotes)) {
			give_up(client, "connect-retry-max");
			return;
		}
		client->pause = choose_pause(client, last);
	} else if (client->unresolved_count) {
		client->pause = MAX(daemon->config->connect_retry, 1);
	}

	daemon_set_state(daemon, &(struct state_change){
		.name = "RECONNECTING",
		.detail = stop_reason_name(daemon->stop_reason),
	});
	if (full_restart)
		tunnel_close(&daemon->tunnel, false, daemon->stop_reason, on_tunnel_closed, client);
	else if (client_is_leaving_module(client))
		tunnel_close(&daemon->tunnel, true, daemon->stop_reason, on_tunnel_closed, client);
	else if (daemon->config->is_p2p && !last->established)
		on_tunnel_closed(client, TUNNEL_DONE);
	else
		tunnel_close(&daemon->tunnel, last->rekey_abandoned || tunnel_persists(daemon),
			     daemon->stop_reason, on_tunnel_closed, client);
}

void reconnect_cancel(struct client *client)
{
	timer_stop(client->retry_timer);
	timer_stop(client->connect_timer);
	timer_stop(client->resolve_timer);
	client->may_skip_pause = false;
	resolve_cancel(client->lookup);
	client->lookup = NULL;
	client_auth_cancel(&client->auth);
	target_cancel(&client->target);
	proxy_login_cancel(&client->proxy_login);
	client->daemon->resume = NULL;
	tunnel_cancel_callback(&client->daemon->tunnel);
}
