// SPDX-License-Identifier: MIT
/* Measures how long the host slept, and reconnects if the server will have timed out. */
#include <inttypes.h>
#include <string.h>

#include "client/client.h"
#include "client/reconnect.h"

#define CHECK_INTERVAL_MS	2000
/* A shorter gap between two checks may only mean that the host is busy. */
#define MIN_SLEEP_MS		5000
/* The ping-restart of an OpenVPN client that has none in its config or the push. */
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
	timer_start(client->wake.timer, CHECK_INTERVAL_MS);
}

/*
 * On tun, time that the daemon spent stopped (SIGSTOP) counts as sleep, since no pings
 * were sent. The module sends pings without the daemon, so there only suspend counts.
 */
static int64_t measure_sleep_ms(struct client *client)
{
	const struct wake before = client->wake;
	bool on_tun = !strcmp(client->daemon->dataplane->name, "tun");

	wake_start(client);
	return client->wake.boottime - before.boottime -
	       (on_tun ? CHECK_INTERVAL_MS : client->wake.monotonic - before.monotonic);
}

static void apply_ping_timeout(struct attempt *attempt, int64_t seconds)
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

void wake_check(void *arg)
{
	struct client *client = arg;
	int64_t slept_ms = measure_sleep_ms(client);

	if (slept_ms < MIN_SLEEP_MS || client->stopping)
		return;
	if (client->current && client->current->peer_seen)
		apply_ping_timeout(client->current, slept_ms / (int64_t)MSEC_PER_SEC);
	else
		reconnect_now(client, "the host has woken from sleep");
}
