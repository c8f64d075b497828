// SPDX-License-Identifier: MIT
/* Turns newcomers away while the server drains, and moves its clients at the set rate. */
#include <utlist.h>

#include "server/auth.h"
#include "server/drain.h"
#include "server/server.h"
#include "util/slice.h"

#define BACKOFF_MSG	"AUTH_FAILED,TEMP[backoff 1,advance addr]:the server is draining"
#define USEC_PER_MSEC	1000
#define USEC_PER_SEC	1000000
/* A loop that was held up makes up for this much, so that clients never leave in a burst. */
#define MAX_CATCH_UP_US	100000
#define IDLE_POLL_MS	100
/* In seconds. A client that asks for its options does so at least this often. */
#define PUSH_REQUEST_WAIT 10

static struct server *server_of(struct client_list *client_list)
{
	return container_of(client_list, struct server, client_list);
}

/* OpenVPN 3 keeps its token only after exactly "[P]:". */
const char *drain_restart_message(const struct instance *instance, bool next)
{
	return next && !instance_is_openvpn_3(instance) ? "RESTART,[PN]" : "RESTART,[P]:";
}

/*
 * Whatever a connected OpenVPN 3 is told, it first comes back, and goes on only once it is
 * turned away. It pauses twice, for two seconds after a RESTART, and for one with "backoff 1".
 */
static void send_on(struct instance *instance)
{
	bool backs_off = instance_is_openvpn_3(instance) &&
			 proto_peer_supports(instance->connection->key_msg,
					     IV_PROTO_AUTH_FAIL_TEMP);

	instance_disconnect(instance,
			    backs_off ? BACKOFF_MSG : drain_restart_message(instance, true),
			    "sent to another server, as this one is draining");
}

/* A client that has just logged in first gets its options, since the token is among them. */
static struct instance *next_to_move(const struct server *server)
{
	struct instance *instance;

	DL_FOREACH(server->admitted, instance)
		if (instance->push.sent || (instance->state == INSTANCE_ESTABLISHED &&
					    time(NULL) - instance->since > PUSH_REQUEST_WAIT))
			return instance;
	return NULL;
}

static void move_due_clients(void *arg)
{
	struct server *server = arg;
	struct drain *drain = &server->drain;
	uint64_t now_us = uv_now(server->daemon->loop) * USEC_PER_MSEC;
	struct slice slice = {};

	if (drain->due_us + MAX_CATCH_UP_US < now_us)
		drain->due_us = now_us;
	while (drain->due_us <= now_us && slice_take(&slice)) {
		struct instance *instance = next_to_move(server);

		if (!instance) {
			timer_start(drain->timer, IDLE_POLL_MS);
			return;
		}
		send_on(instance);
		drain->moved++;
		drain->due_us += USEC_PER_SEC / drain->rate;
	}
	timer_start(drain->timer, (MAX(drain->due_us, now_us) - now_us) / USEC_PER_MSEC + 1);
}

bool drain_start(struct client_list *client_list, unsigned int rate)
{
	struct server *server = server_of(client_list);
	struct drain *drain = &server->drain;

	if (!drain->timer)
		drain->timer = timer_new(server->daemon->loop, move_due_clients, server);
	if (!drain->timer)
		return false;
	drain->rate = rate;
	if (rate) {
		log_event("draining: moving %u clients to other servers, %u a second",
			  client_list->counts.clients, rate);
		timer_start(drain->timer, 0);
	} else {
		log_event("draining: sending only new clients to other servers");
		timer_stop(drain->timer);
	}
	return true;
}

void drain_cancel(struct client_list *client_list)
{
	struct server *server = server_of(client_list);

	if (server->drain.timer && !server->stopping)
		log_event("no longer draining");
	timer_free(server->drain.timer);
	server->drain = (struct drain){};
}

bool drain_is_active(struct client_list *client_list)
{
	return server_of(client_list)->drain.timer;
}

struct drain_state drain_state(struct client_list *client_list)
{
	const struct server *server = server_of(client_list);
	const struct config *config = server->daemon->config;
	struct drain_state state = {
		.draining = drain_is_active(client_list),
		.rate = server->drain.rate,
		.moved = server->drain.moved,
		.remaining = client_list->counts.clients,
		.keeps_logins = !auth_is_required(config) ||
				(config->auth_gen_token && config->auth_token_secret.text),
	};
	const struct instance *instance;

	/* A client that was moved stays on this list for as long as its RESTART is resent. */
	DL_FOREACH(server->waiting, instance)
		state.remaining += instance->auth.number != 0;
	return state;
}

/*
 * Silence would keep the client waiting for its server-poll-timeout, two minutes by default.
 * So it gets its handshake, and is sent on before a one-time password is used up.
 */
bool drain_turns_away(struct instance *instance)
{
	if (!instance->server->drain.timer)
		return false;
	instance->failure = CLIENT_FAILURE_DRAINING;
	send_on(instance);
	return true;
}
