// SPDX-License-Identifier: MIT
/* A client's way from its login to its last hook, step by step. */
#include "server/server.h"

#define FULL_REPLY "AUTH_FAILED,TEMP[backoff 10]:the server is full"

void instance_reject_temp(struct instance *instance, const char *reason)
{
	/* Any other client would take AUTH_FAILED as final, and exit. */
	bool can_wait = proto_peer_supports(instance->connection->key_msg,
					    IV_PROTO_AUTH_FAIL_TEMP);

	instance->failure = CLIENT_FAILURE_FULL;
	instance_disconnect(instance, can_wait ? FULL_REPLY : "RESTART", "%s", reason);
}

static bool negotiate_ncp(struct instance *instance, struct ncp_result *ncp)
{
	struct connection *connection = instance->connection;
	struct errmsg cause;

	connection_set_offer(connection, instance->config);
	if (!ncp_choose(ncp, &instance->ncp_push, &connection->offer,
			connection->key_msg, instance->peer_id, &cause))
		return true;
	instance->failure = CLIENT_FAILURE_CIPHER;
	instance_disconnect(instance, PROTO_NO_SHARED_CIPHER, "%s", cause.text);
	return false;
}

/* One who cannot stay must not displace another. */
static bool check_ncp(struct instance *instance)
{
	struct ncp_result ncp;

	/* Unless it may yet be given other ciphers. */
	if (!instance->config->client_connect.argv && !instance->managed_lines)
		negotiate_ncp(instance, &ncp);
	return true;
}

static bool check_departures(struct instance *instance)
{
	if (instance->server->leaving_count > instance->config->max_clients)
		instance_reject_temp(instance, "too many clients that left still wait for their hooks");
	return true;
}

/* The client that is connected from the address and port of @instance, or NULL. */
static struct instance *find_predecessor(const struct instance *instance)
{
	struct ip_text remote = endpoint_text(&instance->connection->path.remote);
	const struct claim *claim = claim_find(&instance->server->claims, CLAIM_REMOTE, remote.s);

	return claim && !instance->stream ? claim->holder : NULL;
}

static uint64_t received_bytes(const struct instance *instance)
{
	struct traffic traffic = {};

	connection_traffic(instance->connection, &traffic);
	return traffic.link_rx_bytes;
}

void instance_note_predecessor(struct instance *instance)
{
	const struct instance *predecessor = find_predecessor(instance);

	if (predecessor)
		instance->predecessor_rx_bytes = received_bytes(predecessor);
}

/*
 * An OpenVPN 2 client that gives up a rekey opens a new session from the same
 * socket, but goes on sending with its old key and peer id, which a new
 * connection does not have. It takes up the new ones only if it restarts.
 */
static bool continues_session_of(const struct instance *instance, const struct instance *predecessor)
{
	return predecessor->admitted && !strcmp(instance_name(instance), instance_name(predecessor)) &&
	       (proto_session_is_rekeying(predecessor->connection->session) ||
		(instance->predecessor_rx_bytes &&
		 received_bytes(predecessor) > instance->predecessor_rx_bytes));
}

/* Told nothing: two clients with one certificate would take turns at once. */
static bool replace_predecessors(struct instance *instance)
{
	const struct claims *claims = &instance->server->claims;
	const char *name = instance->connection->name;
	struct instance *predecessor;
	const struct claim *claim;
	bool must_restart = false;

	while ((predecessor = find_predecessor(instance))) {
		must_restart |= continues_session_of(instance, predecessor);
		instance_disconnect(predecessor, NULL,
				    "replaced by a new connection from the same address");
	}
	if (must_restart) {
		instance->failure = CLIENT_FAILURE_HANDSHAKE;
		instance_disconnect(instance, "RESTART,[P]:", "it gave up a rekey, and is told to restart");
		return true;
	}
	if (instance->config->duplicate_cn || !*name)
		return true;

	claim = claim_find(claims, CLAIM_NAME, name);
	if (!claim)
		return true;
	if (claim->holder->gone)
		return instance_poll(instance, &instance->stay);
	instance_disconnect(claim->holder, NULL,
			    "replaced by a new connection with the same common name (see duplicate-cn)");
	return false;
}

/* The lowest that is free. There is one for every seat. */
static uint32_t take_peer_id(struct server *server)
{
	uint64_t *word = server->peer_ids;
	unsigned int bit;

	while (*word == UINT64_MAX)
		word++;
	bit = __builtin_ctzll(~*word);
	*word |= 1ULL << bit;
	return (word - server->peer_ids) * 64 + bit;
}

static bool take_seat(struct instance *instance)
{
	const struct connection *connection = instance->connection;
	struct server *server = instance->server;

	if (server->seats_taken >= MIN(instance->config->max_clients, OVPN_MAX_PEERS)) {
		instance_reject_temp(instance, "the server is full (max-clients)");
		return true;
	}
	server->seats_taken++;
	instance->seated = true;
	instance->peer_id = take_peer_id(server);
	if (instance_index_add(instance, CLAIM_NAME, connection->name) &&
	    !instance->stream)
		instance_index_add(instance, CLAIM_REMOTE, endpoint_text(&connection->path.remote).s);
	return true;
}

static void leave_seat(struct instance *instance)
{
	struct server *server = instance->server;

	instance_index_remove(instance, CLAIM_REMOTE);
	if (!instance->seated)
		return;
	instance->seated = false;
	server->seats_taken--;
	server->peer_ids[instance->peer_id / 64] &= ~(1ULL << instance->peer_id % 64);
}

/* Last, so that a client which has its options can be reached. */
static bool welcome(struct instance *instance)
{
	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct claim *claim = instance->claims[CLAIM_IPV4 + i];

		if (claim)
			client_list_notify(instance, (struct client_event){
				.event = CLIENT_EVENT_ADDRESS,
				.text = claim->text,
				.primary = true,
			});
	}
	client_list_notify(instance, (struct client_event){ .event = CLIENT_EVENT_ESTABLISHED });
	instance->welcome = true;
	push_if_due(instance);
	return true;
}

static bool admit(struct instance *instance)
{
	const struct ovpn_ip *ipv4 = &instance->addresses[INSTANCE_IPV4].ip;
	const struct ovpn_ip *ipv6 = &instance->addresses[INSTANCE_IPV6].ip;
	struct connection *connection = instance->connection;
	struct ncp_result ncp;

	/* The data plane takes a stream over only between records. */
	if (instance->stream && instance->stream->record_have)
		return instance_poll(instance, &instance->stay);
	if (!negotiate_ncp(instance, &ncp))
		return true;
	instance_mark_admitted(instance);
	if (!connection_start_data(connection, instance->config, &ncp, ipv4, ipv6))
		return true;

	log_event("%s: connected: peer id %u, IPv4 %s, IPv6 %s, %s%s%s", connection->label,
		  instance->peer_id, ip_text(ipv4).s, ip_text(ipv6).s, ncp.cipher->name,
		  instance->username ? ", user " : "", instance->username ?: "");
	instance->push_wanted |= ncp.early_push;
	return true;
}

static bool review_if_due(struct instance *instance);

static const old_step_fn arrival[] = {
	ccd_read,
	token_apply_own_limits,
	check_ncp,
	check_departures,
	replace_predecessors,
	take_seat,
	address_choose,		/* for the hook to see */
	client_connect_run_hook,
	client_connect_await_hook,
	client_connect_apply_lines,
	token_apply_own_limits,
	address_choose,
	address_claim,
	address_learn,
	admit,
	address_route,
	iroutes_add,
	welcome,
	review_if_due,
	NULL
};

/* Its addresses and what it was pushed stay as they are. */
static const old_step_fn review[] = {
	ccd_read,
	iroutes_drop,
	address_route,		/* an iroute that was dropped may have been its route */
	iroutes_add,
	review_if_due,
	NULL
};

static bool review_if_due(struct instance *instance)
{
	if (instance->review_due)
		old_sequence_start(&instance->stay, review);
	return true;
}

static bool depart(struct instance *instance)
{
	instance_index_remove(instance, CLAIM_NAME);
	instance->departed = true;
	if (!instance->connection)
		timer_start(instance->server->sweeper, 0);
	return true;
}

static const old_step_fn departure[] = {
	client_disconnect_run_hook,
	iroutes_drop,
	address_forget,
	depart,
	NULL
};

void instance_connect(void *owner, const struct key_method_msg *key_msg __always_unused)
{
	struct instance *instance = owner;

	instance->failure = CLIENT_FAILURE_POLICY;
	old_sequence_start(&instance->stay, arrival);
}

void instance_reload_ccd(struct instance *instance)
{
	instance->review_due = true;
	if (instance->admitted && sequence_is_done(&instance->stay))
		review_if_due(instance);
}

void instance_cleanup(struct instance *instance)
{
	const struct config *config = instance_config(instance);

	if (instance->seated && (config->client_disconnect.argv || config->learn_address.argv))
		instance->disconnect_env = script_env(instance);
	if (instance->announced)
		client_list_notify(instance, (struct client_event){ .event = CLIENT_EVENT_DISCONNECT });
	leave_seat(instance);
	old_sequence_start(&instance->stay, departure);
}
