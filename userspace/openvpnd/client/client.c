// SPDX-License-Identifier: MIT
/* Starts, restarts, reloads and stops the client role. */
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#include "client/client.h"
#include "client/reconnect.h"
#include "client/socket.h"
#include "common/text.h"

struct host_name client_server_name(const struct client *client)
{
	const char *host = client->target.host;
	struct host_name name;

	if (client_config(client)->remote_random_hostname && resolve_is_name(host))
		snprintf(name.s, sizeof(name.s), "%08" PRIx32 "%04" PRIx32 ".%s", arc4random(),
			 arc4random() >> 16, host);
	else
		snprintf(name.s, sizeof(name.s), "%s", host);
	return name;
}

void client_stop_if_done(struct client *client)
{
	if (client->stopping && !client->attempts)
		uv_stop(client->daemon->loop);
}

static void disconnect_all(struct client *client, const char *reason)
{
	struct attempt *attempt, *next;

	DL_FOREACH_SAFE(client->attempts, attempt, next)
		attempt_disconnect(attempt, reason);
}

void client_exit(struct client *client, bool failed)
{
	client->daemon->failed |= failed;
	client->stopping = true;
	reconnect_cancel(client);
	disconnect_all(client, "the client is exiting");
	client_stop_if_done(client);
}

static void client_stop(void *state)
{
	client_exit(state, false);
}

static void client_restart(void *state)
{
	struct client *client = state;
	bool idle = !client->current;

	if (client->stopping)
		return;
	client->remotes.failures = 0;
	reconnect_cancel(client);
	disconnect_all(client, "the client is restarting");
	if (idle)
		reconnect_end(client, NULL);
}

/* Keeps the listening socket if possible: without root, a low port cannot be bound again. */
static bool client_reload(void *state, const struct config *fresh)
{
	struct client *client = state;
	const struct config *running = client->daemon->config;

	if (fresh->is_p2p != running->is_p2p || fresh->tls_server != running->tls_server) {
		log_error("the role cannot change in a reload; restart the daemon instead");
		return false;
	}
	if (fresh->lport != running->lport || !text_equal(fresh->local, running->local) ||
	    !text_equal(fresh->bind_dev, running->bind_dev) || fresh->mark != running->mark ||
	    fresh->protocol.family != running->protocol.family ||
	    fresh->protocol.tcp_role != running->protocol.tcp_role) {
		client_socket_put(client->listener);
		client->listener = NULL;
	}
	return true;
}

static bool renew_cookie_ctx(struct client *client)
{
	const struct daemon *daemon = client->daemon;
	struct proto_cookie_ctx *cookie_ctx;

	if (!daemon->config->tls_server)
		return true;
	cookie_ctx = proto_cookie_new(daemon->credentials.wrap, daemon->config->hand_window);
	if (!cookie_ctx)
		return false;
	if (client->cookie_ctx)
		proto_cookie_free(client->cookie_ctx);
	client->cookie_ctx = cookie_ctx;
	return true;
}

static void client_reloaded(void *state)
{
	struct client *client = state;

	client->daemon->stop_reason = STOP_SIGHUP;
	client->full_restart = true;
	remotes_init(&client->remotes, client->daemon->config);
	client->addresses.count = 0;
	client->unresolved_count = 0;
	client_auth_configure(&client->auth);
	if (renew_cookie_ctx(client)) {
		client_restart(client);
	} else {
		log_error("out of memory");
		client_exit(client, true);
	}
}

static void client_forget_login(void *state)
{
	client_auth_forget(&((struct client *)state)->auth);
	proxy_login_forget(&((struct client *)state)->proxy_login);
}

static struct target *client_target(void *state)
{
	return &((struct client *)state)->target;
}

static struct connection *client_connection(void *state)
{
	return ((struct client *)state)->connection;
}

static void client_destroy(void *state)
{
	struct client *client = state;

	client_auth_free(&client->auth);
	proxy_login_cancel(&client->proxy_login);
	proxy_login_forget(&client->proxy_login);
	client_socket_put(client->listener);
	if (client->cookie_ctx)
		proto_cookie_free(client->cookie_ctx);
	timer_free(client->wake.timer);
	timer_free(client->resolve_timer);
	timer_free(client->connect_timer);
	timer_free(client->retry_timer);
	free(client);
}

static void *client_start(struct daemon *daemon)
{
	const struct config *config = daemon->config;
	struct client *client = calloc(1, sizeof(*client));

	if (!client) {
		log_error("out of memory");
		return NULL;
	}
	client->daemon = daemon;
	remotes_init(&client->remotes, config);
	client->target = (struct target){ daemon, .remotes = &client->remotes };
	client->proxy_login.daemon = daemon;
	client->auth.daemon = daemon;
	client_auth_configure(&client->auth);
	client->retry_timer = timer_new(daemon->loop, reconnect_begin, client);
	client->connect_timer = timer_new(daemon->loop, reconnect_on_timeout, client);
	client->resolve_timer = timer_new(daemon->loop, reconnect_resolve_again, client);
	client->wake.timer = timer_new(daemon->loop, wake_check, client);

	if (!client->retry_timer || !client->connect_timer || !client->resolve_timer ||
	    !client->wake.timer || !renew_cookie_ctx(client)) {
		log_error("out of memory");
		client_destroy(client);
		return NULL;
	}
	tunnel_inherit_blocks(&daemon->tunnel);
	wake_start(client);
	timer_start(client->retry_timer, 0);
	return client;
}

const struct role client_role = {
	.start = client_start,
	.stop = client_stop,
	.restart = client_restart,
	.reload = client_reload,
	.reloaded = client_reloaded,
	.forget_login = client_forget_login,
	.connection = client_connection,
	.target = client_target,
	.destroy = client_destroy,
};
