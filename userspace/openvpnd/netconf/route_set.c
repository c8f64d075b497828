// SPDX-License-Identifier: MIT
/* Adds and deletes routes, with metrics that put them ahead of the host's own. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/ip.h"
#include "common/macros.h"
#include "netconf/route_order.h"
#include "netconf/route_set.h"
#include "util/log.h"

/* The metric that the kernel gives an IPv6 route that is added without one */
#define IPV6_METRIC 1024

/* The requests of one call, which take a few milliseconds */
#define BATCH 256
/* Routes this wide may share their prefix with an essential one, so their order matters. */
#define WIDE_PREFIX_LEN 7

static struct added_route *find_added(const struct route_set *set,
				      const struct ovpn_route *route)
{
	const struct ovpn_route key = route_without_host_bits(*route);

	if (!set->count)
		return NULL;
	return bsearch(&key, set->routes, set->count, sizeof(*set->routes), route_compare);
}

static struct route_range find_prefix(const struct route_set *set, const struct ovpn_route *route)
{
	return route_find_prefix(route, set->routes, set->count, sizeof(*set->routes));
}

static bool is_outdated(const struct added_route *added)
{
	return added->installed && !added->wanted;
}

static struct ovpn_route with_actual_metric(const struct added_route *added)
{
	struct ovpn_route route = added->route;

	route.metric = added->metric;
	return route;
}

/* Whether @route, from the kernel, is one of ours that is about to be deleted. */
static bool is_outdated_in_kernel(const struct route_set *set, const struct ovpn_route *route)
{
	struct route_range range = find_prefix(set, route);

	for (size_t i = range.first; i < range.end; i++)
		if (is_outdated(&set->routes[i]) &&
		    set->routes[i].route.protocol == route->protocol &&
		    (set->routes[i].metric ?: IPV6_METRIC) == route->metric)
			return true;
	return false;
}

static void collect_host_route(const struct ovpn_route *route, void *arg)
{
	struct route_set *set = arg;
	struct host_routes *host = &set->host;

	if (route->ifindex == set->ifindex || route_hold_has(&set->hold, route) ||
	    is_outdated_in_kernel(set, route))
		return;
	if (host->count == host->capacity) {
		size_t capacity = 2 * host->capacity + 16;
		struct ovpn_route *routes = reallocarray(host->routes, capacity, sizeof(*routes));

		if (!routes)
			return;
		host->routes = routes;
		host->capacity = capacity;
	}
	host->routes[host->count++] = *route;
}

/* The lowest metric among the host's routes to the prefix of @route, or UINT32_MAX. */
static uint32_t lowest_host_metric(struct route_set *set, const struct ovpn_route *route)
{
	struct host_routes *host = &set->host;
	uint32_t metric = UINT32_MAX;
	struct route_range range;

	if (!host->listed) {
		host->count = 0;
		host->listed = true;
		ovpn_route_dump(set->rtnl, AF_INET6, collect_host_route, set);
		if (host->count)
			qsort(host->routes, host->count, sizeof(*route), route_compare_prefixes);
	}
	range = route_find_prefix(route, host->routes, host->count, sizeof(*route));
	for (size_t i = range.first; i < range.end; i++)
		metric = MIN(metric, host->routes[i].metric);
	return metric;
}

static void forget_host_routes(struct route_set *set)
{
	free(set->host.routes);
	set->host = (struct host_routes){};
}

/*
 * Of two IPv6 routes with equal prefix and metric the older wins, so ours needs a lower
 * metric than the host's. A route with a configured metric still yields to lower ones.
 * If the host's route has metric 1 there is no lower one, and adding ours fails.
 */
static uint32_t choose_metric(struct route_set *set, const struct added_route *added)
{
	uint32_t other, metric = added->route.metric;

	if (added->route.dst.family == AF_INET || added->kind == ROUTE_UNLESS_PRESENT)
		return metric;
	other = lowest_host_metric(set, &added->route);
	if (added->kind == ROUTE_BLOCK)
		return other > BLOCK_IPV6_METRIC + 1 ? MIN(other - 1, IPV6_METRIC + 1) :
						       IPV6_METRIC + 1;
	if (metric ? other != metric : other > IPV6_METRIC)
		return metric ?: IPV6_METRIC;
	return MAX(other, 2) - 1;
}

static int install_route(struct route_set *set, const struct added_route *added)
{
	const struct ovpn_route route = with_actual_metric(added);
	int err = added->kind == ROUTE_UNLESS_PRESENT ? ovpn_route_add(set->rtnl, &route) :
							ovpn_route_prepend(set->rtnl, &route);

	set->block_is_ahead |= !err && added->kind == ROUTE_BLOCK;
	return err;
}

static void delete_route(struct route_set *set, struct added_route *added)
{
	const struct ovpn_route route = with_actual_metric(added);

	ovpn_route_del(set->rtnl, &route);
	added->installed = false;
}

/* Deleting an IPv4 route without a gateway takes the newest one on its link, whatever that has. */
static bool would_hide(const struct added_route *added, const struct added_route *old)
{
	return old->route.dst.family == AF_INET && !old->route.gateway.family &&
	       old->route.ifindex && old->route.ifindex == added->route.ifindex &&
	       old->metric == added->metric;
}

/* Deletes the outdated routes to the prefix of @added: @all, or those that it would hide. */
static bool make_room(struct route_set *set, const struct added_route *added, bool all)
{
	struct route_range range = find_prefix(set, &added->route);
	bool deleted = false;

	for (size_t i = range.first; i < range.end; i++) {
		if (is_outdated(&set->routes[i]) && (all || would_hide(added, &set->routes[i]))) {
			delete_route(set, &set->routes[i]);
			deleted = true;
		}
	}
	return deleted;
}

static int add_route(struct route_set *set, struct added_route *added)
{
	struct ovpn_route *route = &added->route;
	bool in_device = route->ifindex == set->ifindex, known = added->installed;
	int err;

	if (!in_device) {
		route_proto_acquire(set->proto, set->rtnl);
		route->protocol = set->proto->protocol;
	}
	if (known && !(set->block_is_ahead && added->kind == ROUTE_ESSENTIAL)) {
		err = install_route(set, added);
		set->host.listed &= err || added->kind != ROUTE_BLOCK;
		return err == -EEXIST ? 0 : err;
	}

	if (known)
		delete_route(set, added);
	added->metric = choose_metric(set, added);
	make_room(set, added, false);
	err = install_route(set, added);
	if (err == -EEXIST && make_room(set, added, true))
		err = install_route(set, added);
	/* The same route into our device was left by a daemon that was killed. */
	if (err == -EEXIST && in_device) {
		delete_route(set, added);
		err = install_route(set, added);
	}
	set->host.listed &= err || added->kind != ROUTE_BLOCK;
	if (!err && !known)
		log_detail("added the %s %s/%u",
			   added->kind == ROUTE_BLOCK ? "block of" : "route to",
			   ip_text(&route->dst).s, route->prefix_len);
	return err;
}

/* Logs that a route could not be added. Returns whether the tunnel can do without it. */
static bool report_failure(const struct route_set *set, const struct added_route *planned, int err)
{
	const struct ovpn_route *route = &planned->route;
	bool leaks = route_is_essential(planned->kind);

	/* Where the whole host has no IPv6, none can leak. */
	if (route->dst.family == AF_INET6 && route->unreachable &&
	    (err == -EACCES || err == -EOPNOTSUPP || err == -EAFNOSUPPORT))
		return true;
	if (planned->kind != ROUTE_UNLESS_PRESENT || err != -EEXIST)
		log_line(leaks ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING,
			 "cannot add the route to %s/%u: %s%s", ip_text(&route->dst).s,
			 route->prefix_len, ovpn_rtnl_error(set->rtnl),
			 leaks ? "; without it traffic would bypass the tunnel" : "");
	return !leaks;
}

/* Returns false if traffic would leak. */
static bool add_or_report(struct route_set *set, struct added_route *added)
{
	int err = add_route(set, added);

	added->installed = !err;
	return !err || report_failure(set, added, err);
}

static void delete_outdated(struct route_set *set, struct added_route *old)
{
	struct route_range range = find_prefix(set, &old->route);

	delete_route(set, old);
	/* If it had vanished, the kernel may have deleted a similar route in its place. */
	for (size_t i = range.first; i < range.end; i++)
		if (set->routes[i].wanted && set->routes[i].installed &&
		    set->routes[i].route.ifindex == old->route.ifindex)
			install_route(set, &set->routes[i]);
}

static void add_some(struct route_set *set)
{
	for (int i = 0; i < BATCH && route_set_is_adding(set); i++) {
		struct added_route *added = &set->routes[set->queue[set->queue_next++]];

		if (set->restoring)
			install_route(set, added);
		else
			add_or_report(set, added);
	}
}

static void delete_some(struct route_set *set)
{
	forget_host_routes(set);
	for (int i = 0; i < BATCH && set->delete_next < set->count; set->delete_next++) {
		if (is_outdated(&set->routes[set->delete_next])) {
			delete_outdated(set, &set->routes[set->delete_next]);
			i++;
		}
	}
	set->deleting = set->delete_next < set->count;
	if (!set->deleting && !set->has_blocks)
		route_proto_set_owner_route(set->proto, set->rtnl, false);
}

void route_set_continue(struct route_set *set)
{
	if (route_set_is_adding(set))
		add_some(set);
	else if (set->deleting)
		delete_some(set);
}

void route_set_sort(struct route_set *set)
{
	if (set->count)
		qsort(set->routes, set->count, sizeof(*set->routes), route_compare);
}

/* Makes the set hold its installed routes and @routes, each of them once and none as wanted. */
static bool merge_routes(struct route_set *set, const struct planned_route *routes, size_t count)
{
	struct added_route *merged = calloc(set->count + count + 1, sizeof(*merged));
	size_t *queue = calloc(set->count + count + 1, sizeof(*queue)), total = 0;

	if (!merged || !queue) {
		free(merged);
		free(queue);
		return false;
	}
	for (size_t i = 0; i < set->count; i++)
		if (set->routes[i].installed)
			merged[total++] = set->routes[i];
	for (size_t i = 0; i < count; i++) {
		const struct added_route *known = find_added(set, &routes[i].route);

		if (!known || !known->installed)
			merged[total++].route = route_without_host_bits(routes[i].route);
	}
	qsort(merged, total, sizeof(*merged), route_compare);

	free(set->routes);
	free(set->queue);
	set->routes = merged;
	set->queue = queue;
	set->count = 0;
	for (size_t i = 0; i < total; i++) {
		merged[i].wanted = false;
		merged[i].queued = false;
		if (!set->count || route_compare(&merged[set->count - 1], &merged[i]))
			merged[set->count++] = merged[i];
	}
	return true;
}

/* Of a route that is planned twice, the essential mention counts, or else the first. */
static void queue_routes(struct route_set *set, const struct planned_route *routes, size_t count)
{
	set->has_blocks = false;
	for (size_t i = 0; i < count; i++) {
		struct added_route *added = find_added(set, &routes[i].route);

		if (!added->wanted || route_is_essential(routes[i].kind)) {
			added->kind = routes[i].kind;
			added->route.onlink = routes[i].route.onlink;
		}
		added->wanted = true;
		set->has_blocks |= added->kind == ROUTE_BLOCK;
		set->queue[i] = added - set->routes;
	}

	set->queue_next = 0;
	set->queue_end = 0;
	for (size_t i = 0; i < count; i++) {
		struct added_route *added = &set->routes[set->queue[i]];

		if (!added->queued && added->kind == routes[i].kind) {
			added->queued = true;
			set->queue[set->queue_end++] = set->queue[i];
		}
	}
}

enum route_set_result route_set_replace(struct route_set *set, const struct planned_route *routes,
					size_t count)
{
	size_t left = 0;
	bool ok = true;

	if (!merge_routes(set, routes, count)) {
		log_error("out of memory");
		return ROUTE_SET_NO_MEMORY;
	}
	queue_routes(set, routes, count);
	forget_host_routes(set);
	if (set->has_blocks) {
		route_proto_acquire(set->proto, set->rtnl);
		route_proto_set_owner_route(set->proto, set->rtnl, true);
	}

	for (size_t i = 0; i < set->queue_end; i++) {
		struct added_route *added = &set->routes[set->queue[i]];

		if (i < BATCH || route_is_essential(added->kind) ||
		    added->route.prefix_len <= WIDE_PREFIX_LEN)
			ok &= add_or_report(set, added);
		else
			set->queue[left++] = set->queue[i];
	}
	set->queue_end = left;
	set->restoring = false;
	set->block_is_ahead = false;
	set->deleting = true;
	set->delete_next = 0;
	return ok ? ROUTE_SET_OK : ROUTE_SET_LEAKS;
}

void route_set_clear(struct route_set *set)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->routes[i].installed)
			delete_route(set, &set->routes[i]);
	route_proto_set_owner_route(set->proto, set->rtnl, false);
	forget_host_routes(set);
	free(set->routes);
	free(set->queue);
	*set = (struct route_set){ set->rtnl, set->ifindex, set->proto, .hold = set->hold };
}

bool route_set_restore(struct route_set *set, bool *lost)
{
	size_t requests = 0;

	*lost = false;
	set->queue_next = 0;
	set->queue_end = 0;
	set->restoring = true;
	for (size_t i = 0; i < set->count; i++) {
		const struct added_route *added = &set->routes[i];
		bool essential = route_is_essential(added->kind);

		if (!added->installed || (!essential && added->kind != ROUTE_BYPASS))
			continue;
		if (++requests <= BATCH || essential || !set->queue)
			*lost |= !install_route(set, added);
		else
			set->queue[set->queue_end++] = i;
	}
	if (requests)
		route_proto_set_owner_route(set->proto, set->rtnl, set->proto->has_owner_route);
	return requests;
}

const struct added_route *route_set_inherit(struct route_set *set, const struct ovpn_route *route)
{
	struct added_route *routes = reallocarray(set->routes, set->count + 1, sizeof(*routes));
	struct added_route added = { *route, route->metric, ROUTE_BYPASS, .installed = true,
				     .wanted = true };

	if (!routes)
		return NULL;
	/* The kernel gives an unreachable IPv6 route the loopback link. */
	if (route->unreachable)
		added.route.ifindex = 0;
	if (route_proto_is_block(route)) {
		added.route.metric = 0;
		added.kind = ROUTE_BLOCK;
	}
	set->routes = routes;
	routes[set->count] = added;
	return &routes[set->count++];
}
