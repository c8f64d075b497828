// SPDX-License-Identifier: MIT
/* Starts, stops and restarts the server role. */
#include <stdlib.h>
#include <utlist.h>

#include "credentials/crl.h"
#include "server/address.h"
#include "server/auth.h"
#include "server/instance.h"
#include "server/pool_file.h"
#include "server/reload.h"
#include "server/server.h"

void server_recheck(void *state)
{
	struct server *server = state;
	struct instance *instance, *next;

	DL_FOREACH_SAFE(server->waiting, instance, next)
		if (!instance_is_down(instance))
			connection_recheck(instance->connection);
	DL_FOREACH_SAFE(server->admitted, instance, next)
		connection_recheck(instance->connection);
}

static void server_destroy(void *state)
{
	struct server *server = state;

	listeners_close(server);
	if (server->cookie_ctx)
		proto_cookie_free(server->cookie_ctx);
	crl_watch_free(server->crl_watch);
	pool_file_close(server->pool_file);
	pool_free(server->pool);
	free(server);
}

static bool set_up(struct server *server)
{
	struct daemon *daemon = server->daemon;
	const struct config *config = daemon->config;

	server->pool = pool_new(config);
	server->cookie_ctx = proto_cookie_new(daemon->credentials.wrap, config->hand_window);
	server->crl_watch = crl_watch_new(daemon->loop, &daemon->credentials, server_recheck,
					  server);
	if (!server->pool || !server->cookie_ctx || !server->crl_watch) {
		log_error("out of memory");
		return false;
	}

	pool_avoid(server->pool, address_is_reserved, server);
	log_detail("the pool has addresses for %u clients", pool_size(server->pool));
	/* A second server, started by mistake, fails here and leaves the pool's file alone. */
	if (!listeners_open(server))
		return false;
	if (config->pool_persist)
		server->pool_file = pool_file_open(daemon->loop, config, server->pool);
	return server->pool_file || !config->pool_persist;
}

static void *server_start(struct daemon *daemon)
{
	struct server *server = calloc(1, sizeof(*server));

	if (!server) {
		log_error("out of memory");
		return NULL;
	}
	server->daemon = daemon;
	if (!auth_config_is_safe(daemon->config) || !set_up(server)) {
		server_destroy(server);
		return NULL;
	}
	return server;
}

static void disconnect_all(struct server *server, const char *reason)
{
	const struct config *config = server->daemon->config;
	const char *final_msg = config->exit_notify == 2 ? "RESTART,[N]" : "RESTART";
	struct instance *instance;

	DL_FOREACH(server->waiting, instance)
		connection_abort(instance->connection, reason);

	/* Closing takes each off this list. A TCP client needs no RESTART: its stream ends. */
	while ((instance = server->admitted)) {
		if (config->exit_notify && !instance->stream)
			connection_close(instance->connection, reason, final_msg,
					 LINGER_EXIT_MS);
		else
			connection_abort(instance->connection, reason);
	}
}

void server_stop_if_done(struct server *server)
{
	if (server->stopping && !server->waiting && !server->released)
		uv_stop(server->daemon->loop);
}

static void server_stop(void *state)
{
	struct server *server = state;

	if (server->stopping)
		return;
	server->stopping = true;
	disconnect_all(server, "the server is exiting");
	server_stop_if_done(server);
}

static void server_restart(void *state)
{
	disconnect_all(state, "the server is restarting");
}

static struct client_list *server_client_list(void *state)
{
	return &((struct server *)state)->client_list;
}

const struct role server_role = {
	.start = server_start,
	.stop = server_stop,
	.restart = server_restart,
	.reload = server_reload,
	.reloaded = server_reloaded,
	.client_list = server_client_list,
	.destroy = server_destroy,
};
