// SPDX-License-Identifier: MIT
/* The client as a role: its start, its restart and its end. */
#include <stdlib.h>
#include <utlist.h>

#include "client/client.h"

void client_stop_if_done(struct client *client)
{
	if (client->stopping && !client->attempts)
		uv_stop(client->daemon->loop);
}

static void dismiss_all(struct client *client, const char *reason)
{
	struct attempt *attempt, *next;

	DL_FOREACH_SAFE(client->attempts, attempt, next)
		attempt_say_goodbye(attempt, reason);
}

void client_exit(struct client *client, bool failed)
{
	client->daemon->failed |= failed;
	client->stopping = true;
	round_cancel(client);
	dismiss_all(client, "the client is exiting");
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
	round_cancel(client);
	dismiss_all(client, "the client is restarting");
	if (idle)
		round_end(client, NULL);
}

static void client_forget_login(void *state)
{
	login_forget(&((struct client *)state)->login);
}

static void client_destroy(void *state)
{
	struct client *client = state;

	login_free(&client->login);
	line_put(client->listener);
	if (client->gate)
		proto_gate_free(client->gate);
	timer_free(client->patience);
	timer_free(client->retry);
	free(client->tunnel_options);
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
	login_init(&client->login, daemon);
	client->retry = timer_new(daemon->loop, round_begin, client);
	client->patience = timer_new(daemon->loop, round_patience_over, client);
	if (config->tls_server)
		client->gate = proto_gate_new(daemon->credentials.wrap, config->hand_window);

	if (!client->retry || !client->patience || (config->tls_server && !client->gate)) {
		log_error("out of memory");
		client_destroy(client);
		return NULL;
	}
	timer_start(client->retry, 0);
	return client;
}

const struct role client_role = {
	.start = client_start,
	.stop = client_stop,
	.restart = client_restart,
	.forget_login = client_forget_login,
	.destroy = client_destroy,
};
