// SPDX-License-Identifier: MIT
/* The server's start and end. */
#include <stdlib.h>
#include <utlist.h>

#include "credentials/crl.h"
#include "server/server.h"

void server_recheck(void *state)
{
	struct server *server = state;
	struct visitor *visitor, *next;

	DL_FOREACH_SAFE(server->waiting, visitor, next)
		if (!visitor->gone)
			connection_recheck(visitor->connection);
	DL_FOREACH_SAFE(server->admitted, visitor, next)
		connection_recheck(visitor->connection);
}

static void server_destroy(void *state)
{
	struct server *server = state;

	server->daemon->roster = NULL;
	listeners_close(server);
	if (server->gate)
		proto_gate_free(server->gate);
	crl_watch_free(server->crl_watch);
	pool_file_close(server->pool_file);
	pool_free(server->pool);
	timer_free(server->sweeper);
	free(server);
}

static bool set_up(struct server *server)
{
	struct daemon *daemon = server->daemon;
	const struct config *config = daemon->config;

	server->pool = pool_new(config);
	server->gate = proto_gate_new(daemon->credentials.wrap, config->hand_window);
	server->sweeper = timer_new(daemon->loop, visitors_sweep, server);
	server->crl_watch = crl_watch_new(daemon, server_recheck, server);
	if (!server->pool || !server->gate || !server->sweeper || !server->crl_watch) {
		log_error("out of memory");
		return false;
	}

	pool_avoid(server->pool, address_is_claimed, server);
	log_detail("the pool has addresses for %u clients", pool_size(server->pool));
	/* First, so that a second server by mistake leaves the file alone. */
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
	if (!set_up(server)) {
		server_destroy(server);
		return NULL;
	}
	daemon->roster = &server->roster;
	return server;
}

static void dismiss_all(struct server *server, const char *reason)
{
	const struct config *config = server->daemon->config;
	const char *words = config->exit_notify == 2 ? "RESTART,[N]" : "RESTART";
	struct visitor *visitor;

	DL_FOREACH(server->waiting, visitor)
		connection_abort(visitor->connection, reason);

	/* Each moves to the other list. Over TCP, closing is notice enough. */
	while ((visitor = server->admitted)) {
		if (config->exit_notify && !visitor->stream)
			connection_close(visitor->connection, reason, words,
					 LINGER_EXIT_MS);
		else
			connection_abort(visitor->connection, reason);
	}
}

void server_stop_if_done(struct server *server)
{
	if (server->stopping && !server->waiting && !server->leaving)
		uv_stop(server->daemon->loop);
}

static void server_stop(void *state)
{
	struct server *server = state;

	if (server->stopping)
		return;
	server->stopping = true;
	dismiss_all(server, "the server is exiting");
	server_stop_if_done(server);
}

static void server_restart(void *state)
{
	dismiss_all(state, "the server is restarting");
}

const struct role server_role = {
	.start = server_start,
	.stop = server_stop,
	.restart = server_restart,
	.reload = server_reload,
	.reloaded = server_reloaded,
	.destroy = server_destroy,
};
