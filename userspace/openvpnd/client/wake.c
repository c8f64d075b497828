// SPDX-License-Identifier: MIT
/*
 * Waking from sleep. Our timers and the module's stand still while the host is
 * suspended, but the server's do not. Only CLOCK_BOOTTIME counts that time.
 */
#include <inttypes.h>
#include <string.h>

#include "client/client.h"

#define LOOK_INTERVAL_MS	2000
/* A shorter absence may be no more than a busy host. */
#define LEAST_SLEEP_MS		5000
/* What OpenVPN's clients assume until they are told otherwise. */
#define DEFAULT_PING_RESTART	120

static int64_t clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * (int64_t)MSEC_PER_SEC + now.tv_nsec / 1000000;
}

void wake_start(struct client *client)
{
	client->wake.boottime = clock_ms(CLOCK_BOOTTIME);
	client->wake.monotonic = clock_ms(CLOCK_MONOTONIC);
	timer_start(client->wake.timer, LOOK_INTERVAL_MS);
}

/* On tun a daemon that is stopped is silent too. The module goes on without us. */
static int64_t time_away(struct client *client)
{
	const struct wake before = client->wake;
	bool on_tun = !strcmp(client->daemon->dataplane->name, "tun");

	wake_start(client);
	return client->wake.boottime - before.boottime -
	       (on_tun ? LOOK_INTERVAL_MS : client->wake.monotonic - before.monotonic);
}

static void end_if_forgotten(struct attempt *attempt, int64_t seconds)
{
	const struct config *config = attempt->config;
	unsigned int limit = config->ping_restart != CONFIG_UNSET ? config->ping_restart :
			     config->is_client ? DEFAULT_PING_RESTART : 0;
	struct client *client = attempt->client;
	char cause[96];

	if (!limit || seconds < limit)
		return;
	snprintf(cause, sizeof(cause), "we were asleep for %" PRId64 " s (%s)", seconds,
		 config->ping_exit ? "ping-exit" : "ping-restart");
	attempt_fail(attempt, cause, config->ping_exit ? STOP_PING_EXIT : STOP_PING_RESTART);
	if (config->ping_exit)
		client_exit(client, false);
}

void wake_look(void *arg)
{
	struct client *client = arg;
	int64_t away = time_away(client);

	if (away < LEAST_SLEEP_MS || client->stopping)
		return;
	if (client->current && client->current->heard)
		end_if_forgotten(client->current, away / (int64_t)MSEC_PER_SEC);
	else
		reconnect_now(client, "the host has woken from sleep");
}
