// SPDX-License-Identifier: MIT
/*
 * Adds and drops the routes of a client's iroutes. The data plane has the routes, and
 * deletes them with the peer. Of two clients with the same iroute the newer gets the
 * traffic; the server's index records that order, so that learn-address can be told.
 */
#include <stdlib.h>
#include <utlist.h>

#include "server/address.h"
#include "server/instance.h"
#include "server/iroute.h"
#include "server/server.h"

struct iroute {
	struct iroute *next;
	struct ip_prefix prefix;
	struct index_entry *entry;	/* NULL unless learn-address has accepted it */
};

static struct ip_text prefix_text(const struct ip_prefix *prefix)
{
	struct ip_text text;

	snprintf(text.s, sizeof(text.s), "%.45s/%u", ip_text(&prefix->ip).s,
		 MIN(prefix->len, 128));
	return text;
}

bool iroute_is_listed(const struct prefix_item *list, const struct ip_prefix *prefix)
{
	const struct prefix_item *item;

	DL_FOREACH(list, item)
		if (ip_prefix_equal(&item->prefix, prefix))
			return true;
	return false;
}

static bool has_iroute(const struct instance *instance, const struct ip_prefix *prefix)
{
	const struct iroute *iroute;

	LL_FOREACH(instance->addresses.iroutes, iroute)
		if (ip_prefix_equal(&iroute->prefix, prefix))
			return true;
	return false;
}

/* Returns STEP_WAIT if it has started learn-address. */
static enum step_result drop_iroute(struct instance *instance, struct iroute *iroute)
{
	struct dataplane *plane = instance->server->daemon->dataplane;
	struct instance_index *index = &instance->server->index;
	struct index_entry *entry = iroute->entry;
	enum step_result result = STEP_NEXT;

	if (!instance_is_down(instance))
		plane->ops->delete_route(plane, instance->connection->peer, &iroute->prefix);
	/* If this client had the traffic, that goes back to the previous client, if any. */
	if (entry && entry == index_find(index, INDEX_IROUTE, entry->text)) {
		const struct instance *previous = entry->next ? entry->next->instance : NULL;

		result = learn_address_run_hook(instance, previous, previous ? "update" : "delete",
						entry->text, NULL);
	}
	index_remove(index, entry);
	LL_DELETE(instance->addresses.iroutes, iroute);
	free(iroute);
	return result;
}

enum step_result iroutes_drop(void *owner)
{
	struct instance *instance = owner;
	struct iroute *iroute, *next;

	LL_FOREACH_SAFE(instance->addresses.iroutes, iroute, next) {
		if (!instance_is_down(instance) && iroute->entry &&
		    iroute_is_listed(instance->config->iroutes, &iroute->prefix))
			continue;
		if (drop_iroute(instance, iroute) == STEP_WAIT)
			return STEP_AGAIN;
	}
	return STEP_NEXT;
}

static void install_route(struct instance *instance, const struct iroute *iroute)
{
	struct dataplane *plane = instance->server->daemon->dataplane;
	const struct connection *connection = instance->connection;
	const struct index_entry *entry = iroute->entry, *older = entry->next;

	if (!plane->ops->add_route(plane, connection->peer, &iroute->prefix)) {
		log_warn("%s: %s", connection->label, plane->cause.text);
		return;
	}
	if (older && !instance_is_down(older->instance))
		log_warn("%s: takes the route to %s from %s", connection->label,
			 entry->text, older->instance->connection->label);
	client_list_notify(instance, (struct client_event){
		.event = CLIENT_EVENT_ADDRESS,
		.text = entry->text,
	});
}

/* The hook ran for the iroute that add_iroute() put at the head of the instance's list. */
static void on_learn_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;
	struct iroute *iroute = instance->addresses.iroutes;
	struct ip_text text = prefix_text(&iroute->prefix);

	if (status) {
		log_warn("%s: gets no route to %s: %s", instance_name(instance), text.s, outcome);
		return;
	}
	iroute->entry = index_add(&instance->server->index, INDEX_IROUTE, text.s, instance);
	if (!iroute->entry)
		instance_disconnect(instance, NULL, "out of memory");
	else if (!instance_is_down(instance))
		install_route(instance, iroute);
}

/* Returns STEP_WAIT if it has started learn-address. It may disconnect the instance. */
static enum step_result add_iroute(struct instance *instance, const struct ip_prefix *prefix)
{
	struct iroute *iroute = calloc(1, sizeof(*iroute));
	struct ip_text text = prefix_text(prefix);
	bool known = index_find(&instance->server->index, INDEX_IROUTE, text.s);

	if (!iroute) {
		instance_disconnect(instance, NULL, "out of memory");
		return STEP_FAIL;
	}
	iroute->prefix = *prefix;
	LL_PREPEND(instance->addresses.iroutes, iroute);
	return learn_address_run_hook(instance, instance, known ? "update" : "add", text.s,
				      on_learn_done);
}

enum step_result iroutes_add(void *owner)
{
	struct instance *instance = owner;
	const struct prefix_item *item;

	DL_FOREACH(instance->config->iroutes, item) {
		if (has_iroute(instance, &item->prefix) ||
		    (instance->config->block_ipv6 && item->prefix.ip.family == AF_INET6))
			continue;
		if (add_iroute(instance, &item->prefix) == STEP_WAIT)
			return STEP_AGAIN;
		if (instance_is_down(instance))
			return STEP_FAIL;
	}
	return STEP_NEXT;
}
