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

bool iroute_is_listed(const struct prefix_item *list, const struct ip_prefix *prefix)
{
	for (; list; list = list->next)
		if (ip_prefix_equal(&list->prefix, prefix))
			return true;
	return false;
}

static bool is_held(const struct instance *instance, const struct ip_prefix *prefix)
{
	for (const struct subnet *subnet = instance->subnets; subnet; subnet = subnet->next)
		if (ip_prefix_equal(&subnet->prefix, prefix))
			return true;
	return false;
}

static void drop(struct instance *instance, struct subnet *subnet)
{
	struct dataplane *plane = instance->server->daemon->dataplane;
	struct claim *claim = subnet->claim;

	if (!instance->gone)
		plane->ops->delete_route(plane, instance->connection->peer, &subnet->prefix);
	if (claim && !claim->newer) {
		const struct claim *heir = claim->older;

		address_run_hook(instance, heir ? heir->holder : NULL,
				 heir ? "update" : "delete", claim->text, NULL);
	}
	claim_free(&instance->server->claims, claim);
	LL_DELETE(instance->subnets, subnet);
	free(subnet);
}

bool iroutes_drop(struct instance *instance)
{
	struct subnet *subnet, *next;

	LL_FOREACH_SAFE(instance->subnets, subnet, next) {
		if (instance->gone || !subnet->claim ||
		    !iroute_is_listed(instance->config->iroutes, &subnet->prefix))
			drop(instance, subnet);
		if (instance->stay.hook)
			return false;
	}
	return true;
}

static void install(struct instance *instance, const struct subnet *subnet)
{
	struct dataplane *plane = instance->server->daemon->dataplane;
	const struct connection *connection = instance->connection;
	const struct claim *claim = subnet->claim;

	if (!plane->ops->add_route(plane, connection->peer, &subnet->prefix)) {
		log_warn("%s: %s", connection->label, plane->cause.text);
		return;
	}
	if (claim->older && !claim->older->holder->gone)
		log_warn("%s: takes the route to %s from %s", connection->label,
			 claim->text, claim->older->holder->connection->label);
	client_list_notify(instance, (struct client_event){
		.event = CLIENT_EVENT_ADDRESS,
		.text = claim->text,
	});
}

/* Of the subnet at the head of the list. */
static void learn_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;
	struct subnet *subnet = instance->subnets;
	struct ip_text text = subnet_text(&subnet->prefix);

	if (status) {
		log_warn("%s: gets no route to %s: %s", instance_name(instance),
			 text.s, outcome);
		return;
	}
	subnet->claim = claim_new(&instance->server->claims, CLAIM_SUBNET, text.s, instance);
	if (!subnet->claim) {
		instance_disconnect(instance, NULL, "out of memory");
		return;
	}

	if (!instance->gone)
		install(instance, subnet);
}

static void add(struct instance *instance, const struct ip_prefix *prefix)
{
	struct subnet *subnet = calloc(1, sizeof(*subnet));
	struct ip_text text = subnet_text(prefix);
	bool known = claim_find(&instance->server->claims, CLAIM_SUBNET, text.s);

	if (!subnet) {
		instance_disconnect(instance, NULL, "out of memory");
		return;
	}
	subnet->prefix = *prefix;
	LL_PREPEND(instance->subnets, subnet);
	address_run_hook(instance, instance, known ? "update" : "add", text.s, learn_done);
}

bool iroutes_add(struct instance *instance)
{
	const struct prefix_item *item;

	DL_FOREACH(instance->config->iroutes, item) {
		if (!is_held(instance, &item->prefix))
			add(instance, &item->prefix);
		if (instance->stay.hook || instance->gone)
			return false;
	}
	return true;
}
