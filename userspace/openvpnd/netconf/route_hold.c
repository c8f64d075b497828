// SPDX-License-Identifier: MIT
/* Adds and deletes the unreachable routes that stand in for those of a device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/ip.h"
#include "common/macros.h"
#include "netconf/route_hold.h"
#include "util/log.h"

struct route_list {
	uint32_t ifindex;
	struct ovpn_route *routes;
	struct ovpn_route *last;	/* unless another device's route has come since */
	size_t count, capacity;
	int err;
};

static bool same_prefix(const struct ovpn_route *a, const struct ovpn_route *b)
{
	return a->table == b->table && a->prefix_len == b->prefix_len && ip_equal(&a->dst, &b->dst);
}

/*
 * @next follows the device's route in the kernel's order. If that leaves no room between
 * them, @stand_in goes ahead of both. Only IPv4 can put a route first among equal metrics.
 */
static void keep_ahead_of(struct ovpn_route *stand_in, const struct ovpn_route *next)
{
	if (next->unreachable || !same_prefix(stand_in, next))
		return;
	if (next->dst.family == AF_INET)
		stand_in->metric = MIN(stand_in->metric, next->metric);
	else if (next->metric <= stand_in->metric && stand_in->metric > 2)
		stand_in->metric -= 2;
}

static void collect_route(const struct ovpn_route *route, void *arg)
{
	struct route_list *list = arg;

	if (route->ifindex != list->ifindex) {
		if (list->last)
			keep_ahead_of(list->last, route);
		list->last = NULL;
		return;
	}
	if (route->dst.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&route->dst.v6))
		return;
	if (list->count == list->capacity) {
		size_t capacity = 2 * list->capacity + 16;
		struct ovpn_route *routes = reallocarray(list->routes, capacity, sizeof(*routes));

		if (!routes) {
			list->err = -ENOMEM;
			return;
		}
		list->routes = routes;
		list->capacity = capacity;
	}
	list->last = &list->routes[list->count++];
	*list->last = *route;
	list->last->metric++;
}

void route_hold_add(struct route_hold *hold, struct ovpn_rtnl *rtnl, uint32_t ifindex,
		    uint8_t protocol)
{
	struct route_list list = { .ifindex = ifindex };
	int failure = ovpn_route_dump_tables(rtnl, AF_UNSPEC, collect_route, &list) ?: list.err;

	*hold = (struct route_hold){ .routes = list.routes };
	for (size_t i = 0; i < list.count; i++) {
		const struct ovpn_route route = {
			.dst = list.routes[i].dst,
			.prefix_len = list.routes[i].prefix_len,
			.metric = list.routes[i].metric,
			.table = list.routes[i].table,
			.protocol = protocol,
			.unreachable = true,
		};
		int err = ovpn_route_prepend(rtnl, &route);

		if (!err)
			hold->routes[hold->count++] = route;
		else if (err != -EEXIST)
			failure = err;
	}
	if (failure)
		log_warn("cannot block the tunnel's routes while its device is replaced: %s",
			 strerror(-failure));
}

bool route_hold_has(const struct route_hold *hold, const struct ovpn_route *route)
{
	for (size_t i = 0; route->unreachable && i < hold->count; i++)
		if (same_prefix(&hold->routes[i], route) && hold->routes[i].metric == route->metric)
			return true;
	return false;
}

void route_hold_delete(struct route_hold *hold, struct ovpn_rtnl *rtnl)
{
	for (size_t i = 0; i < hold->count; i++)
		ovpn_route_del(rtnl, &hold->routes[i]);
	free(hold->routes);
	*hold = (struct route_hold){};
}
