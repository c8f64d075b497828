// SPDX-License-Identifier: MIT
/* Works through the admitted clients, and disconnects those that are marked. */
#include "server/disconnect.h"

#include "server/instance.h"
#include "server/server.h"
#include "util/slice.h"

static const char *const reasons[] = {
	[DISCONNECT_LOGIN_REQUIRED] = "the server now requires a login",
	[DISCONNECT_KILL] = KILL_REASON,
	[DISCONNECT_RESTART] = "the server is restarting",
	[DISCONNECT_EXIT] = "the server is exiting",
};

/* OpenVPN 3 drops its token after a plain RESTART, but with a shared secret that stays valid. */
static const char *exit_message(const struct instance *instance)
{
	const struct config *config = instance->server->daemon->config;
	bool next = config->exit_notify == 2;

	if (config->auth_token_secret.text)
		return drain_restart_message(instance, next);
	return next ? "RESTART,[N]" : "RESTART";
}

static void disconnect(struct instance *instance, enum disconnect_cause cause)
{
	const struct config *config = instance->server->daemon->config;
	const char *reason = reasons[cause];

	if (cause < DISCONNECT_RESTART) {
		instance_disconnect(instance, "RESTART", "%s", reason);
	} else if (config->exit_notify && instance_is_admitted(instance) && !instance->stream) {
		connection_close(instance->connection, reason, exit_message(instance),
				 LINGER_EXIT_MS);
	} else {
		/* A TCP client needs no RESTART: its stream ends. */
		connection_abort(instance->connection, reason);
	}
}

static void run_slice(void *arg)
{
	struct disconnects *disconnects = arg;
	struct slice slice = {};

	while (disconnects->cursor.first && slice_take(&slice)) {
		struct instance *instance;

		do {
			instance = client_cursor_next_instance(&disconnects->cursor);
		} while (instance && !instance->disconnect_cause);
		if (instance)
			disconnect(instance, instance->disconnect_cause);
	}
	if (disconnects->cursor.first)
		timer_soon(disconnects->timer);
}

void disconnect_mark(struct instance *instance, enum disconnect_cause cause)
{
	if (instance_is_admitted(instance))
		instance->disconnect_cause = MAX(instance->disconnect_cause, cause);
	else
		disconnect(instance, cause);
}

void disconnect_marked(struct server *server)
{
	client_cursor_stop(&server->disconnects.cursor);
	client_cursor_start(&server->disconnects.cursor, &server->client_list);
	run_slice(&server->disconnects);
}

bool disconnects_init(struct server *server)
{
	server->disconnects.timer = timer_new(server->daemon->loop, run_slice,
					      &server->disconnects);
	return server->disconnects.timer;
}

void disconnects_destroy(struct server *server)
{
	timer_free(server->disconnects.timer);
}
