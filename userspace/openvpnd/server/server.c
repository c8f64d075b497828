// SPDX-License-Identifier: MIT
/* Starts, stops and restarts the server role. */
#include <stdlib.h>
#include <utlist.h>

#include "credentials/crl.h"
#include "server/address.h"
#include "server/auth.h"
#include "server/instance.h"
#include "server/pool_file.h"
#include "server/publish.h"
#include "server/reload.h"
#include "server/server.h"
#include "util/cpu_pool.h"

static void on_crl_changed(void *state)
{
	recheck_start(state, RECHECK_CRL);
}

static void server_destroy(void *state)
{
	struct server *server = state;

	listeners_close(server);
	updates_destroy(server);
	drain_cancel(&server->client_list);
	publish_stop(server);
	cpu_pool_free(server->daemon->connections.tls_pool);
	server->daemon->connections.tls_pool = NULL;
	admission_destroy(server);
	if (server->cookie_ctx)
		proto_cookie_free(server->cookie_ctx);
	crl_watch_free(server->crl_watch);
	recheck_stop(server);
	disconnects_destroy(server);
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
	server->crl_watch = crl_watch_new(daemon->loop, &daemon->credentials, on_crl_changed,
					  server);
	/* Its first thread starts from the loop, which runs only once privileges are dropped. */
	daemon->connections.tls_pool = cpu_pool_new(daemon->loop, "ovpn-tls",
						    uv_available_parallelism());
	if (!disconnects_init(server) || !updates_init(server) || !admission_init(server) ||
	    !server->pool || !server->cookie_ctx || !server->crl_watch ||
	    !daemon->connections.tls_pool) {
		log_error("out of memory");
		return false;
	}

	pool_avoid(server->pool, address_is_reserved, server);
	log_detail("the pool has addresses for %u clients", pool_size(server->pool));
	/* A second server, started by mistake, fails here and leaves the pool's file alone. */
	if (!listeners_open(server) || !publish_start(server))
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

static void disconnect_all(struct server *server, enum disconnect_cause cause)
{
	struct instance *instance;

	DL_FOREACH(server->waiting, instance)
		disconnect_mark(instance, cause);
	DL_FOREACH(server->admitted, instance)
		disconnect_mark(instance, cause);
	disconnect_marked(server);
}

void server_stop_if_done(struct server *server)
{
	if (server->stopping && !server->instance_count)
		uv_stop(server->daemon->loop);
}

static void server_stop(void *state)
{
	struct server *server = state;

	if (server->stopping)
		return;
	server->stopping = true;
	disconnect_all(server, DISCONNECT_EXIT);
	server_stop_if_done(server);
}

static void server_restart(void *state)
{
	disconnect_all(state, DISCONNECT_RESTART);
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
