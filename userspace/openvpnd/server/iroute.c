// SPDX-License-Identifier: MIT
/*
 * iroute. The data plane has the routes, which go with the peer. Of two clients
 * with the same subnet the newer has it, and the claims tell learn-address so.
 */
#include <stdlib.h>
#include <utlist.h>

#include "server/server.h"

struct subnet {
	struct subnet *next;
	struct ip_prefix prefix;
	struct claim *claim;	/* NULL if it was refused */
};

static struct ip_text subnet_text(const struct ip_prefix *prefix)
{
	struct ip_text text;

	snprintf(text.s, sizeof(text.s), "%.45s/%u", ip_text(&prefix->ip).s,
		 MIN(prefix->len, 128));
	return text;
}

bool subnet_is_listed(const struct prefix_item *list, const struct ip_prefix *prefix)
{
	for (; list; list = list->next)
		if (ip_prefix_equal(&list->prefix, prefix))
			return true;
	return false;
}

static bool is_held(const struct visitor *visitor, const struct ip_prefix *prefix)
{
	for (const struct subnet *subnet = visitor->subnets; subnet; subnet = subnet->next)
		if (ip_prefix_equal(&subnet->prefix, prefix))
			return true;
	return false;
}

static void drop(struct visitor *visitor, struct subnet *subnet)
{
	struct dataplane *plane = visitor->server->daemon->dataplane;
	struct claim *claim = subnet->claim;

	if (!visitor->gone)
		plane->ops->delete_route(plane, visitor->connection->peer, &subnet->prefix);
	if (claim && !claim->newer) {
		const struct claim *heir = claim->older;

		address_run_hook(visitor, heir ? heir->holder : NULL,
				 heir ? "update" : "delete", claim->text, NULL);
	}
	claim_free(&visitor->server->claims, claim);
	LL_DELETE(visitor->subnets, subnet);
	free(subnet);
}

bool subnets_drop(struct visitor *visitor)
{
	struct subnet *subnet, *next;

	LL_FOREACH_SAFE(visitor->subnets, subnet, next) {
		if (visitor->gone || !subnet->claim ||
		    !subnet_is_listed(visitor->config->iroutes, &subnet->prefix))
			drop(visitor, subnet);
		if (visitor->stay.hook)
			return false;
	}
	return true;
}

static void install(struct visitor *visitor, const struct subnet *subnet)
{
	struct dataplane *plane = visitor->server->daemon->dataplane;
	const struct connection *connection = visitor->connection;
	const struct claim *claim = subnet->claim;

	if (!plane->ops->add_route(plane, connection->peer, &subnet->prefix)) {
		log_warn("%s: %s", connection->label, plane->cause.text);
		return;
	}
	if (claim->older && !claim->older->holder->gone)
		log_warn("%s: takes the route to %s from %s", connection->label,
			 claim->text, claim->older->holder->connection->label);
	roster_tell(visitor, (struct roster_notice){
		.event = ROSTER_ADDRESS,
		.text = claim->text,
	});
}

/* Of the subnet at the head of the list. */
static void learn_done(void *arg, int status, const char *outcome)
{
	struct visitor *visitor = arg;
	struct subnet *subnet = visitor->subnets;
	struct ip_text text = subnet_text(&subnet->prefix);

	if (status) {
		log_warn("%s: gets no route to %s: %s", visitor_name(visitor),
			 text.s, outcome);
		return;
	}
	subnet->claim = claim_new(&visitor->server->claims, CLAIM_SUBNET, text.s, visitor);
	if (!subnet->claim) {
		visitor_dismiss(visitor, NULL, "out of memory");
		return;
	}

	if (!visitor->gone)
		install(visitor, subnet);
}

static void add(struct visitor *visitor, const struct ip_prefix *prefix)
{
	struct subnet *subnet = calloc(1, sizeof(*subnet));
	struct ip_text text = subnet_text(prefix);
	bool known = claim_find(&visitor->server->claims, CLAIM_SUBNET, text.s);

	if (!subnet) {
		visitor_dismiss(visitor, NULL, "out of memory");
		return;
	}
	subnet->prefix = *prefix;
	LL_PREPEND(visitor->subnets, subnet);
	address_run_hook(visitor, visitor, known ? "update" : "add", text.s, learn_done);
}

bool subnets_add(struct visitor *visitor)
{
	const struct prefix_item *item;

	DL_FOREACH(visitor->config->iroutes, item) {
		if (!is_held(visitor, &item->prefix))
			add(visitor, &item->prefix);
		if (visitor->stay.hook || visitor->gone)
			return false;
	}
	return true;
}
