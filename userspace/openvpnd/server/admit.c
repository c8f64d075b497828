// SPDX-License-Identifier: MIT
/* What becomes of a visitor whose certificate is good. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "server/server.h"
#include "util/text.h"

#define FULL_REPLY "AUTH_FAILED,TEMP[backoff 10]:the server is full"
#define IV_PROTO_TEMPORARY_FAILURE (1U << 8)

/* The pushed options that differ from one client to the next. */
struct own_options {
	size_t count;
	char text[3][128];
};

static void format_own_options(const struct visitor *visitor,
			       struct own_options *own)
{
	const struct config *config = visitor->server->daemon->config;
	const struct lease *lease = &visitor->lease;
	const size_t size = sizeof(own->text[0]);

	if (lease->ipv6.family)
		snprintf(own->text[own->count++], size, "ifconfig-ipv6 %s/%u %s",
			 ip_text(&lease->ipv6).s, config->ifconfig_ipv6.len,
			 ip_text(&config->ifconfig_ipv6.ip).s);
	if (lease->ipv4.family)
		snprintf(own->text[own->count++], size, "ifconfig %s %s",
			 ip_text(&lease->ipv4).s,
			 ip_text(&lease->ipv4_peer_or_mask).s);
	if (visitor->takes_mtu)
		snprintf(own->text[own->count++], size, "tun-mtu %u",
			 config->tun_mtu);
}

static void push(struct visitor *visitor)
{
	const struct text_item *item, *common = visitor->server->daemon->config->push;
	const struct proto_terms_push *terms = &visitor->terms_push;
	struct own_options own = {};
	const char **options;
	size_t count;

	format_own_options(visitor, &own);
	DL_COUNT(common, item, count);
	options = calloc(count + own.count + terms->count + 1, sizeof(*options));
	if (!options) {
		connection_abort(visitor->connection, "out of memory");
		return;
	}

	count = 0;
	DL_FOREACH(common, item)
		options[count++] = item->text;
	for (size_t i = 0; i < own.count; i++)
		options[count++] = own.text[i];
	for (size_t i = 0; i < terms->count; i++)
		options[count++] = terms->options[i];

	visitor->pushed = true;
	connection_push(visitor->connection, options, count);
	free(options);
}

static uint64_t peer_info_number(const struct proto_hello *hello, const char *key)
{
	uint64_t number;
	char text[24];

	if (proto_peer_info_get(hello->peer_info, key, text, sizeof(text)) &&
	    text_to_u64(text, &number))
		return number;
	return 0;
}

static bool pushes_mtu(const struct config *config)
{
	const struct text_item *item;

	DL_FOREACH(config->push, item)
		if (text_after(item->text, "tun-mtu "))
			return true;
	return false;
}

/* Told nothing: two clients with one certificate would take turns at once. */
static void replace_predecessors(const struct visitor *visitor)
{
	const struct connection *new = visitor->connection;
	const struct config *config = new->daemon->config;
	struct visitor *other, *next;

	DL_FOREACH_SAFE(visitor->server->admitted, other, next) {
		struct connection *old = other->connection;

		if (!config->duplicate_cn &&
		    !strcmp(old->identity.common_name, new->identity.common_name))
			connection_abort(old, "replaced by a new connection with the same common name (see duplicate-cn)");
		else if (!visitor->stream &&
			 !endpoint_compare(&old->path.remote, &new->path.remote))
			connection_abort(old, "replaced by a new connection from the same address");
	}
}

static bool take_lease(struct visitor *visitor, const struct proto_hello *hello)
{
	struct connection *connection = visitor->connection;
	struct server *server = visitor->server;
	const char *reason;
	bool can_wait;

	if (server->admitted_count >= server->daemon->config->max_clients)
		reason = "the server is full (max-clients)";
	else if (!pool_acquire(server->pool, connection->identity.common_name,
			       &visitor->lease))
		reason = "the address pool is exhausted";
	else
		return true;

	/* Any other client would take AUTH_FAILED as final, and exit. */
	can_wait = peer_info_number(hello, "IV_PROTO") & IV_PROTO_TEMPORARY_FAILURE;
	connection_close(connection, reason, can_wait ? FULL_REPLY : "RESTART",
			 LINGER_FULL_MS);
	return false;
}

static bool choose_terms(struct visitor *visitor, const struct proto_hello *hello,
			 struct proto_terms *terms)
{
	struct connection *connection = visitor->connection;
	struct proto_cause cause;

	if (!proto_terms_choose(terms, &visitor->terms_push, &connection->offer,
				hello, visitor->lease.id, &cause))
		return true;
	connection_close(connection, cause.text, PROTO_NO_SHARED_CIPHER,
			 LINGER_FULL_MS);
	return false;
}

void visitor_authenticated(void *owner, const struct proto_hello *hello)
{
	struct visitor *visitor = owner;
	struct connection *connection = visitor->connection;
	const struct config *config = connection->daemon->config;
	const struct lease *lease = &visitor->lease;
	struct proto_terms terms;

	/* A trial first: one who cannot stay must not displace another. */
	if (!choose_terms(visitor, hello, &terms))
		return;
	replace_predecessors(visitor);
	if (!take_lease(visitor, hello))
		return;
	visitor_mark_admitted(visitor);

	visitor->takes_mtu = peer_info_number(hello, "IV_MTU") >= config->tun_mtu &&
			     !pushes_mtu(config);
	if (!choose_terms(visitor, hello, &terms) ||
	    !connection_start_data(connection, config, &terms, &lease->ipv4,
				   &lease->ipv6))
		return;

	log_event("%s: connected: peer id %u, IPv4 %s, IPv6 %s, %s",
		  connection->label, lease->id, ip_text(&lease->ipv4).s,
		  ip_text(&lease->ipv6).s, terms.cipher->name);
	if (terms.early_push)
		push(visitor);
}

void visitor_message(void *owner, const char *text)
{
	struct visitor *visitor = owner;

	if (text_after(text, "EXIT"))
		connection_close(visitor->connection, "the peer sent an exit notice",
				 NULL, LINGER_FULL_MS);
	else if (text_after(text, "PUSH_REQUEST") && visitor->admitted &&
		 !visitor->pushed)
		push(visitor);
}
