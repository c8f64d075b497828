// SPDX-License-Identifier: MIT
/*
 * Adds and drops the routes of a client's iroutes. The data plane has the routes, and
 * deletes them with the peer. Of two clients with the same iroute the newer gets the
 * traffic; the server's index records that order, so that learn-address can be told.
 *
 * A client may have tens of thousands. So each step returns after a slice of them, or when
 * it has started learn-address, and goes on from there when it runs again.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "server/address.h"
#include "server/instance.h"
#include "server/iroute.h"
#include "server/publish.h"
#include "server/server.h"
#include "util/slice.h"

struct iroute {
	struct ip_prefix prefix;	/* first, since set->by_prefix compares by it */
	struct iroute *prev, *next;
	struct index_entry *entry;	/* NULL unless learn-address has accepted it */
	unsigned int generation;	/* of the last config that listed it */
};

struct iroute_set {
	struct iroute *list;		/* those that are to be dropped come first */
	void *by_prefix;		/* a tsearch() tree */
	unsigned int generation;
	bool walking;			/* a step is on its way through the config's iroutes */
	const struct prefix_item *item;	/* the next of those, or NULL */
};

bool iroute_is_listed(const struct prefix_item *list, const struct ip_prefix *prefix)
{
	const struct prefix_item *item;

	DL_FOREACH(list, item)
		if (ip_prefix_equal(&item->prefix, prefix))
			return true;
	return false;
}

static int compare_prefixes(const void *a, const void *b)
{
	const struct ip_prefix *x = a, *y = b;

	return x->ip.family - y->ip.family ?: (int)x->len - (int)y->len ?:
	       memcmp(&x->ip.v6, &y->ip.v6, ovpn_ip_len(&x->ip));
}

static struct iroute *find_iroute(const struct iroute_set *set, const struct ip_prefix *prefix)
{
	struct iroute **node = tfind(prefix, &set->by_prefix, compare_prefixes);

	return node ? *node : NULL;
}

/* Whether the step is to return STEP_AGAIN now. Without memory for the wait, it goes on. */
static bool yields(struct instance *instance, struct slice *slice)
{
	return !slice_take(slice) && steps_yield(&instance->steps) == STEP_AGAIN;
}

/* Calls @visit for each iroute of the config. That returns as add_if_new() does. */
static enum step_result walk_config(struct instance *instance,
				    enum step_result (*visit)(struct instance *instance,
							      const struct ip_prefix *prefix))
{
	struct iroute_set *set = instance->addresses.iroutes;
	struct slice slice = {};

	if (!set->walking)
		set->item = instance->config->iroutes;
	set->walking = true;
	while (set->item) {
		const struct ip_prefix *prefix = &set->item->prefix;

		if (yields(instance, &slice))
			return STEP_AGAIN;
		set->item = set->item->next;
		if (visit(instance, prefix) == STEP_WAIT)
			return STEP_AGAIN;
		if (instance_is_down(instance))
			return STEP_FAIL;
	}
	set->walking = false;
	return STEP_NEXT;
}

/* One that learn-address has refused is dropped, so that the hook is asked again. */
static enum step_result keep(struct instance *instance, const struct ip_prefix *prefix)
{
	struct iroute_set *set = instance->addresses.iroutes;
	struct iroute *iroute = find_iroute(set, prefix);

	if (iroute && iroute->entry) {
		iroute->generation = set->generation;
		DL_DELETE(set->list, iroute);
		DL_APPEND(set->list, iroute);
	}
	return STEP_NEXT;
}

enum step_result iroutes_keep_listed(void *owner)
{
	struct instance *instance = owner;
	struct iroute_set *set = instance->addresses.iroutes;

	if (!set)
		return STEP_NEXT;
	set->generation += !set->walking;
	return walk_config(instance, keep);
}

/* Returns STEP_WAIT if it has started learn-address. */
static enum step_result drop_iroute(struct instance *instance, const struct iroute *iroute)
{
	struct dataplane *plane = instance->server->daemon->dataplane;
	struct instance_index *index = &instance->server->index;
	struct index_entry *entry = iroute->entry;
	enum step_result result = STEP_NEXT;

	if (!instance_is_down(instance))
		plane->ops->delete_route(plane, instance->connection->peer, &iroute->prefix);
	publish_withdraw_iroute(instance, &iroute->prefix);
	/* If this client had the traffic, that goes back to the previous client, if any. */
	if (entry && entry == index_find(index, INDEX_IROUTE, entry->text)) {
		const struct instance *previous = entry->next ? entry->next->instance : NULL;

		result = learn_address_run_hook(instance, previous, previous ? "update" : "delete",
						entry->text, NULL);
	}
	index_remove(index, entry);
	return result;
}

enum step_result iroutes_drop(void *owner)
{
	struct instance *instance = owner;
	struct iroute_set *set = instance->addresses.iroutes;
	bool down = instance_is_down(instance);
	struct iroute *iroute, *next;
	struct slice slice = {};

	if (!set)
		return STEP_NEXT;
	DL_FOREACH_SAFE(set->list, iroute, next) {
		enum step_result result;

		if (!down && iroute->generation == set->generation)
			break;
		if (yields(instance, &slice))
			return STEP_AGAIN;
		tdelete(iroute, &set->by_prefix, compare_prefixes);
		DL_DELETE(set->list, iroute);
		result = drop_iroute(instance, iroute);
		free(iroute);
		if (result == STEP_WAIT)
			return STEP_AGAIN;
	}
	if (!down)
		return STEP_NEXT;

	/* The client keeps its addresses for as long as kernel routes may lead to them. */
	if (instance->server->daemon->dataplane->has_stale_routes &&
	    steps_yield(&instance->steps) == STEP_AGAIN)
		return STEP_AGAIN;
	free(set);
	instance->addresses.iroutes = NULL;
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
	publish_iroute(instance, &iroute->prefix);
}

/* The hook ran for the iroute that add_if_new() put at the head of the instance's list. */
static void on_learn_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;
	struct iroute *iroute = instance->addresses.iroutes->list;
	struct ip_text text = ip_prefix_text(&iroute->prefix);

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
static enum step_result add_if_new(struct instance *instance, const struct ip_prefix *prefix)
{
	struct iroute_set *set = instance->addresses.iroutes;
	struct iroute *iroute;
	struct ip_text text;
	bool known;

	if (find_iroute(set, prefix) ||
	    (instance->config->block_ipv6 && prefix->ip.family == AF_INET6))
		return STEP_NEXT;
	iroute = malloc(sizeof(*iroute));
	if (iroute)
		*iroute = (struct iroute){ *prefix, .generation = set->generation };
	if (!iroute || !tsearch(iroute, &set->by_prefix, compare_prefixes)) {
		free(iroute);
		instance_disconnect(instance, NULL, "out of memory");
		return STEP_FAIL;
	}
	DL_PREPEND(set->list, iroute);

	text = ip_prefix_text(prefix);
	known = index_find(&instance->server->index, INDEX_IROUTE, text.s);
	return learn_address_run_hook(instance, instance, known ? "update" : "add", text.s,
				      on_learn_done);
}

enum step_result iroutes_add(void *owner)
{
	struct instance *instance = owner;

	if (!instance->config->iroutes)
		return STEP_NEXT;
	if (!instance->addresses.iroutes)
		instance->addresses.iroutes = calloc(1, sizeof(*instance->addresses.iroutes));
	if (instance->addresses.iroutes)
		return walk_config(instance, add_if_new);
	instance_disconnect(instance, NULL, "out of memory");
	return STEP_FAIL;
}
