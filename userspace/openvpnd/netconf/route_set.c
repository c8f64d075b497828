// SPDX-License-Identifier: MIT
/* Adds and deletes routes, with metrics that put them ahead of the host's own. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/ip.h"
#include "common/macros.h"
#include "netconf/route_set.h"
#include "util/log.h"

/* The metric that the kernel gives an IPv6 route that is added without one */
#define IPV6_METRIC 1024

/* The IPv6 routes that do not lead into the tunnel, sorted by prefix and dumped on demand. */
struct host_routes {
	struct ovpn_route *routes;
	size_t count, capacity;
	uint32_t own_ifindex;
	bool listed;
	const struct route_hold *hold;
};

static int compare_ips(const struct ovpn_ip *a, const struct ovpn_ip *b)
{
	if (a->family != b->family || !a->family)
		return a->family - b->family;
	return memcmp(&a->v6, &b->v6, ovpn_ip_len(a));
}

static int compare_numbers(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static int compare_routes(const void *one, const void *other)
{
	const struct ovpn_route *a = one, *b = other;

	return compare_ips(&a->dst, &b->dst) ?:
	       compare_numbers(a->prefix_len, b->prefix_len) ?:
	       compare_ips(&a->gateway, &b->gateway) ?:
	       compare_numbers(a->ifindex, b->ifindex) ?:
	       compare_numbers(a->metric, b->metric) ?:
	       compare_numbers(a->unreachable, b->unreachable);
}

static struct added_route *find_added(const struct route_set *set,
				      const struct ovpn_route *route)
{
	if (!set->count)
		return NULL;
	return bsearch(route, set->routes, set->count,
		       sizeof(*set->routes), compare_routes);
}

static struct ovpn_route with_actual_metric(const struct added_route *added)
{
	struct ovpn_route route = added->route;

	route.metric = added->metric;
	return route;
}

static int compare_prefixes(const void *one, const void *other)
{
	const struct ovpn_route *a = one, *b = other;

	return compare_ips(&a->dst, &b->dst) ?: compare_numbers(a->prefix_len, b->prefix_len);
}

static void collect_host_route(const struct ovpn_route *route, void *arg)
{
	struct host_routes *host = arg;

	if (route->ifindex == host->own_ifindex || route_hold_has(host->hold, route))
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
static uint32_t lowest_host_metric(struct route_set *set, struct host_routes *host,
				   const struct ovpn_route *route)
{
	struct ovpn_route key = *route;
	const struct ovpn_route *other;
	uint32_t metric = UINT32_MAX;

	if (!host->listed) {
		host->count = 0;
		host->listed = true;
		host->hold = &set->hold;
		ovpn_route_dump(set->rtnl, AF_INET6, collect_host_route, host);
		if (host->count)
			qsort(host->routes, host->count, sizeof(key), compare_prefixes);
	}
	if (!host->count)
		return metric;

	for (unsigned int bit = key.prefix_len; bit < 128; bit++)
		key.dst.v6.s6_addr[bit / 8] &= ~(0x80 >> (bit % 8));
	other = bsearch(&key, host->routes, host->count, sizeof(key), compare_prefixes);
	while (other && other > host->routes && !compare_prefixes(other - 1, &key))
		other--;
	for (; other && other < host->routes + host->count && !compare_prefixes(other, &key);
	     other++)
		metric = MIN(metric, other->metric);
	return metric;
}

/*
 * Of two IPv6 routes with equal prefix and metric the older wins, so ours needs a lower
 * metric than the host's. A route with a configured metric still yields to lower ones.
 * If the host's route has metric 1 there is no lower one, and adding ours fails.
 */
static uint32_t choose_metric(struct route_set *set, struct host_routes *host,
			      const struct added_route *added)
{
	uint32_t other, metric = added->route.metric;

	if (added->route.dst.family == AF_INET || added->kind == ROUTE_UNLESS_PRESENT)
		return metric;
	other = lowest_host_metric(set, host, &added->route);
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

static void delete_route(struct route_set *set, const struct added_route *added)
{
	const struct ovpn_route route = with_actual_metric(added);

	ovpn_route_del(set->rtnl, &route);
}

static int add_route(struct route_set *set, struct host_routes *host, struct added_route *added)
{
	const struct added_route *known = find_added(set, &added->route);
	struct ovpn_route *route = &added->route;
	bool in_device = route->ifindex == set->ifindex;
	int err;

	if (!in_device) {
		route_proto_acquire(set->proto, set->rtnl);
		route->protocol = set->proto->protocol;
	}
	if (known && !(set->block_is_ahead && added->kind == ROUTE_ESSENTIAL)) {
		added->metric = known->metric;
		err = install_route(set, added);
		host->listed &= err || added->kind != ROUTE_BLOCK;
		return err == -EEXIST ? 0 : err;
	}

	if (known)
		delete_route(set, known);
	added->metric = choose_metric(set, host, added);
	err = install_route(set, added);
	/* The same route into our device was left by a daemon that was killed. */
	if (err == -EEXIST && in_device) {
		delete_route(set, added);
		err = install_route(set, added);
	}
	host->listed &= err || added->kind != ROUTE_BLOCK;
	if (!err && !known)
		log_detail("added the %s %s/%u",
			   added->kind == ROUTE_BLOCK ? "block of" : "route to",
			   ip_text(&route->dst).s, route->prefix_len);
	return err;
}

/* Logs that a route could not be added. Returns whether the tunnel can do without it. */
static bool report_failure(const struct route_set *set,
			   const struct planned_route *planned, int err)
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

static void delete_routes_except(struct route_set *set,
				 const struct planned_route *routes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct added_route *added = find_added(set, &routes[i].route);

		if (added)
			added->keep = true;
	}
	/* A route that was planned twice has two entries, and only one of them got @keep. */
	for (size_t i = 0; i < set->count; i++)
		if (!find_added(set, &set->routes[i].route)->keep)
			delete_route(set, &set->routes[i]);
}

void route_set_sort(struct route_set *set)
{
	if (set->count)
		qsort(set->routes, set->count, sizeof(*set->routes), compare_routes);
}

enum route_set_result route_set_replace(struct route_set *set, const struct planned_route *routes,
					size_t count)
{
	struct added_route *added = count ? calloc(count, sizeof(*added)) : NULL;
	struct host_routes host = { .own_ifindex = set->ifindex };
	bool ok = true, blocks = false;
	size_t added_count = 0;

	if (count && !added) {
		log_error("out of memory");
		return ROUTE_SET_NO_MEMORY;
	}

	for (size_t i = 0; i < count; i++)
		blocks |= routes[i].kind == ROUTE_BLOCK;
	if (blocks) {
		route_proto_acquire(set->proto, set->rtnl);
		route_proto_set_owner_route(set->proto, set->rtnl, true);
	}

	delete_routes_except(set, routes, count);
	for (size_t i = 0; i < count; i++) {
		int err;

		added[added_count] = (struct added_route){ routes[i].route,
							   .kind = routes[i].kind };
		err = add_route(set, &host, &added[added_count]);
		if (err)
			ok &= report_failure(set, &routes[i], err);
		else
			added_count++;
	}
	free(host.routes);
	if (!blocks)
		route_proto_set_owner_route(set->proto, set->rtnl, false);

	free(set->routes);
	set->routes = added;
	set->count = added_count;
	set->block_is_ahead = false;
	route_set_sort(set);
	return ok ? ROUTE_SET_OK : ROUTE_SET_LEAKS;
}

bool route_set_restore(struct route_set *set, bool *lost)
{
	bool any = false;

	*lost = false;
	for (size_t i = 0; i < set->count; i++) {
		const struct added_route *added = &set->routes[i];

		if (!route_is_essential(added->kind) && added->kind != ROUTE_BYPASS)
			continue;
		any = true;
		*lost |= !install_route(set, added);
	}
	if (any)
		route_proto_set_owner_route(set->proto, set->rtnl, set->proto->has_owner_route);
	return any;
}

const struct added_route *route_set_inherit(struct route_set *set, const struct ovpn_route *route)
{
	struct added_route *routes = reallocarray(set->routes, set->count + 1, sizeof(*routes));
	struct added_route added = { *route, route->metric, .kind = ROUTE_BYPASS };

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
