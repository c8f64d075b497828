// SPDX-License-Identifier: MIT
/* "inactive": the data plane counts the traffic, and we look now and then. */
#include "connection/private.h"

#define LOOKS_PER_LIMIT	16
#define REASON		"there was too little traffic (inactive)"

struct idle_watch {
	struct timer *timer;
	uint64_t limit_ms, least_bytes;
	unsigned int exit_notices;
	uint64_t active_at, bytes_then;
};

static void look_again(struct idle_watch *idle, uint64_t now)
{
	timer_start(idle->timer, MIN(MAX(idle->limit_ms / LOOKS_PER_LIMIT, MSEC_PER_SEC),
				     idle->active_at + idle->limit_ms - now));
}

static void look(void *arg)
{
	struct connection *connection = arg;
	struct idle_watch *idle = connection->idle;
	uint64_t now = connection_now(connection);
	struct traffic traffic;

	/* Not knowing is no reason to hang up. */
	if (!connection_traffic(connection, &traffic)) {
		idle->active_at = now;
	} else if (traffic.rx_bytes + traffic.tx_bytes - idle->bytes_then >=
		   idle->least_bytes) {
		idle->active_at = now;
		idle->bytes_then = traffic.rx_bytes + traffic.tx_bytes;
	}

	if (now - idle->active_at < idle->limit_ms)
		look_again(idle, now);
	else if (idle->exit_notices)
		connection_send_exit(connection, CONNECTION_END_INACTIVE, REASON,
				     idle->exit_notices);
	else
		connection_end(connection, CONNECTION_END_INACTIVE, REASON, NULL, LINGER_NONE_MS);
}

bool idle_watch_start(struct connection *connection, const struct config *config)
{
	struct idle_watch *idle;

	if (!config->inactive)
		return true;
	idle = malloc(sizeof(*idle));
	if (!idle)
		return false;
	/* The handshake may have kept the loop from its clock for a while. */
	uv_update_time(connection->ctx->loop);
	*idle = (struct idle_watch){
		.timer = timer_new(connection->ctx->loop, look, connection),
		.limit_ms = config->inactive * MSEC_PER_SEC,
		.least_bytes = MAX(config->inactive_bytes, 1),
		.exit_notices = config->exit_notify,
		.active_at = connection_now(connection),
	};
	connection->idle = idle;
	if (idle->timer)
		look_again(idle, idle->active_at);
	return idle->timer;
}

void idle_watch_stop(struct connection *connection)
{
	if (connection->idle)
		timer_free(connection->idle->timer);
	free(connection->idle);
	connection->idle = NULL;
}
