// SPDX-License-Identifier: MIT
/* A client's way from its login to its last hook, step by step. */
#include "server/server.h"

#define FULL_REPLY "AUTH_FAILED,TEMP[backoff 10]:the server is full"

void stay_turn_away(struct visitor *visitor, const char *reason)
{
	/* Any other client would take AUTH_FAILED as final, and exit. */
	bool can_wait = proto_peer_can(visitor->connection->hello,
				       IV_PROTO_AUTH_FAILED_TEMP);

	visitor->failure = ROSTER_FAILURE_FULL;
	visitor_dismiss(visitor, can_wait ? FULL_REPLY : "RESTART", "%s", reason);
}

static bool choose_terms(struct visitor *visitor, struct proto_terms *terms)
{
	struct connection *connection = visitor->connection;
	struct proto_cause cause;

	connection_set_offer(connection, visitor->config);
	if (!proto_terms_choose(terms, &visitor->terms_push, &connection->offer,
				connection->hello, visitor->peer_id, &cause))
		return true;
	visitor->failure = ROSTER_FAILURE_CIPHER;
	visitor_dismiss(visitor, PROTO_NO_SHARED_CIPHER, "%s", cause.text);
	return false;
}

/* One who cannot stay must not displace another. */
static bool try_terms(struct visitor *visitor)
{
	struct proto_terms terms;

	/* Unless it may yet be given other ciphers. */
	if (!visitor->config->client_connect.argv && !visitor->managed_lines)
		choose_terms(visitor, &terms);
	return true;
}

static bool check_departures(struct visitor *visitor)
{
	if (visitor->server->leaving_count > visitor->config->max_clients)
		stay_turn_away(visitor, "too many clients that left still wait for their hooks");
	return true;
}

/* The client that is connected from the address and port of @visitor, or NULL. */
static struct visitor *find_predecessor(const struct visitor *visitor)
{
	struct ip_text remote = endpoint_text(&visitor->connection->path.remote);
	const struct claim *claim = claim_find(&visitor->server->claims, CLAIM_REMOTE, remote.s);

	return claim && !visitor->stream ? claim->holder : NULL;
}

static uint64_t received_bytes(const struct visitor *visitor)
{
	struct traffic traffic = {};

	connection_traffic(visitor->connection, &traffic);
	return traffic.link_rx_bytes;
}

void stay_note_predecessor(struct visitor *visitor)
{
	const struct visitor *predecessor = find_predecessor(visitor);

	if (predecessor)
		visitor->predecessor_rx_bytes = received_bytes(predecessor);
}

/*
 * An OpenVPN 2 client that gives up a rekey opens a new session from the same
 * socket, but goes on sending with its old key and peer id, which a new
 * connection does not have. It takes up the new ones only if it restarts.
 */
static bool continues_session_of(const struct visitor *visitor, const struct visitor *predecessor)
{
	return predecessor->admitted && !strcmp(visitor_name(visitor), visitor_name(predecessor)) &&
	       (proto_session_is_rekeying(predecessor->connection->session) ||
		(visitor->predecessor_rx_bytes &&
		 received_bytes(predecessor) > visitor->predecessor_rx_bytes));
}

/* Told nothing: two clients with one certificate would take turns at once. */
static bool replace_predecessors(struct visitor *visitor)
{
	const struct claims *claims = &visitor->server->claims;
	const char *name = visitor->connection->name;
	struct visitor *predecessor;
	const struct claim *claim;
	bool must_restart = false;

	while ((predecessor = find_predecessor(visitor))) {
		must_restart |= continues_session_of(visitor, predecessor);
		visitor_dismiss(predecessor, NULL,
				"replaced by a new connection from the same address");
	}
	if (must_restart) {
		visitor->failure = ROSTER_FAILURE_HANDSHAKE;
		visitor_dismiss(visitor, "RESTART,[P]:", "it gave up a rekey, and is told to restart");
		return true;
	}
	if (visitor->config->duplicate_cn || !*name)
		return true;

	claim = claim_find(claims, CLAIM_NAME, name);
	if (!claim)
		return true;
	if (claim->holder->gone)
		return visitor_poll(visitor, &visitor->stay);
	visitor_dismiss(claim->holder, NULL,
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

static bool take_seat(struct visitor *visitor)
{
	const struct connection *connection = visitor->connection;
	struct server *server = visitor->server;

	if (server->seats_taken >= MIN(visitor->config->max_clients, OVPN_MAX_PEERS)) {
		stay_turn_away(visitor, "the server is full (max-clients)");
		return true;
	}
	server->seats_taken++;
	visitor->seated = true;
	visitor->peer_id = take_peer_id(server);
	if (visitor_claim(visitor, CLAIM_NAME, connection->name) &&
	    !visitor->stream)
		visitor_claim(visitor, CLAIM_REMOTE, endpoint_text(&connection->path.remote).s);
	return true;
}

static void leave_seat(struct visitor *visitor)
{
	struct server *server = visitor->server;

	visitor_unclaim(visitor, CLAIM_REMOTE);
	if (!visitor->seated)
		return;
	visitor->seated = false;
	server->seats_taken--;
	server->peer_ids[visitor->peer_id / 64] &= ~(1ULL << visitor->peer_id % 64);
}

/* Last, so that a client which has its options can be reached. */
static bool welcome(struct visitor *visitor)
{
	for (size_t i = 0; i < VISITOR_FAMILIES; i++) {
		const struct claim *claim = visitor->claims[CLAIM_IPV4 + i];

		if (claim)
			roster_tell(visitor, (struct roster_notice){
				.event = ROSTER_ADDRESS,
				.text = claim->text,
				.primary = true,
			});
	}
	roster_tell(visitor, (struct roster_notice){ .event = ROSTER_ESTABLISHED });
	visitor->welcome = true;
	push_if_due(visitor);
	return true;
}

static bool admit(struct visitor *visitor)
{
	const struct ovpn_ip *ipv4 = &visitor->addresses[VISITOR_IPV4].ip;
	const struct ovpn_ip *ipv6 = &visitor->addresses[VISITOR_IPV6].ip;
	struct connection *connection = visitor->connection;
	struct proto_terms terms;

	/* The data plane takes a stream over only between records. */
	if (visitor->stream && visitor->stream->record_have)
		return visitor_poll(visitor, &visitor->stay);
	if (!choose_terms(visitor, &terms))
		return true;
	visitor_mark_admitted(visitor);
	if (!connection_start_data(connection, visitor->config, &terms, ipv4, ipv6))
		return true;

	log_event("%s: connected: peer id %u, IPv4 %s, IPv6 %s, %s%s%s", connection->label,
		  visitor->peer_id, ip_text(ipv4).s, ip_text(ipv6).s, terms.cipher->name,
		  visitor->username ? ", user " : "", visitor->username ?: "");
	visitor->push_wanted |= terms.early_push;
	return true;
}

static bool review_if_due(struct visitor *visitor);

static const step_fn arrival[] = {
	profile_read,
	token_apply_own_limits,
	try_terms,
	check_departures,
	replace_predecessors,
	take_seat,
	address_choose,		/* for the hook to see */
	profile_run_connect_hook,
	profile_await_connect_hook,
	profile_apply_lines,
	token_apply_own_limits,
	address_choose,
	address_claim,
	address_learn,
	admit,
	address_route,
	subnets_add,
	welcome,
	review_if_due,
	NULL
};

/* Its addresses and what it was pushed stay as they are. */
static const step_fn review[] = {
	profile_read,
	subnets_drop,
	address_route,		/* an iroute that was dropped may have been its route */
	subnets_add,
	review_if_due,
	NULL
};

static bool review_if_due(struct visitor *visitor)
{
	if (visitor->review_due)
		sequence_start(&visitor->stay, review);
	return true;
}

static bool depart(struct visitor *visitor)
{
	visitor_unclaim(visitor, CLAIM_NAME);
	visitor->departed = true;
	if (!visitor->connection)
		timer_start(visitor->server->sweeper, 0);
	return true;
}

static const step_fn departure[] = {
	profile_run_disconnect_hook,
	subnets_drop,
	address_forget,
	depart,
	NULL
};

void stay_begin(void *owner, const struct proto_hello *hello __always_unused)
{
	struct visitor *visitor = owner;

	visitor->failure = ROSTER_FAILURE_POLICY;
	sequence_start(&visitor->stay, arrival);
}

void stay_review(struct visitor *visitor)
{
	visitor->review_due = true;
	if (visitor->admitted && sequence_is_done(&visitor->stay))
		review_if_due(visitor);
}

void stay_end(struct visitor *visitor)
{
	const struct config *config = visitor_config(visitor);

	if (visitor->seated && (config->client_disconnect.argv || config->learn_address.argv))
		visitor->parting_env = script_env(visitor);
	if (visitor->announced)
		roster_tell(visitor, (struct roster_notice){ .event = ROSTER_DISCONNECT });
	leave_seat(visitor);
	sequence_start(&visitor->stay, departure);
}
