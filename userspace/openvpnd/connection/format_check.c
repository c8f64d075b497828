// SPDX-License-Identifier: MIT
/* Warns of a peer whose data packets all fail, and names the option that differs. */
#include <stdlib.h>

#include "common/macros.h"
#include "connection/format_check.h"
#include "util/log.h"

#define FIRST_POLL_MS	1000
#define MAX_POLL_MS	32000

struct format_check {
	struct timer *timer;
	unsigned int interval_ms;
};

void format_check_stop(struct connection *connection)
{
	if (connection->format_check)
		timer_free(connection->format_check->timer);
	free(connection->format_check);
	connection->format_check = NULL;
}

/* Returns whether @counters settle the question, and warns if the formats differ. */
static bool judge(const struct connection *connection, const struct ovpn_counters *counters)
{
	if (counters->traffic[OVPN_TRAFFIC_VPN_RX_PACKETS])
		return true;
	if (counters->drops[OVPN_DROP_RX_MALFORMED])
		log_warn("%s: its data packets cannot be read; give both ends the same 'comp-lzo' or 'compress', and let no 'pull-filter' ignore them",
			 connection->label);
	else if (connection->ncp.cipher->cbc && counters->drops[OVPN_DROP_RX_AUTH_FAILED] &&
		 !counters->traffic[OVPN_TRAFFIC_LINK_RX_PACKETS])
		log_warn("%s: its data packets fail their HMAC; give both ends the same 'auth'",
			 connection->label);
	else
		return false;
	return true;
}

static void poll_counters(void *arg)
{
	struct connection *connection = arg;
	struct format_check *check = connection->format_check;
	struct dataplane *plane = connection->ctx->dataplane;
	struct ovpn_peer_info info;

	if (plane->ops->peer_info(plane, connection->peer, &info) &&
	    judge(connection, &info.counters)) {
		format_check_stop(connection);
		return;
	}
	check->interval_ms = MIN(2 * check->interval_ms, MAX_POLL_MS);
	timer_start(check->timer, check->interval_ms);
}

bool format_check_start(struct connection *connection)
{
	struct format_check *check;

	if (!connection->ncp.cipher->cbc && connection->ncp.framing == OVPN_FRAMING_NONE &&
	    !ncp_peer_has_framing(connection->key_msg))
		return true;
	check = malloc(sizeof(*check));
	if (!check)
		return false;
	check->timer = timer_new(connection->ctx->loop, poll_counters, connection);
	check->interval_ms = FIRST_POLL_MS;
	connection->format_check = check;
	if (check->timer)
		timer_start(check->timer, check->interval_ms);
	return check->timer;
}
