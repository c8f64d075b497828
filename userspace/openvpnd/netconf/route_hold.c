// SPDX-License-Identifier: MIT
/* Adds and deletes the unreachable routes that stand in for those of a device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "netconf/route_hold.h"
#include "util/log.h"

struct route_list {
	uint32_t ifindex;
	struct ovpn_route *routes;
	size_t count, capacity;
	int err;
};

static void collect_route(const struct ovpn_route *route, void *arg)
{
	struct route_list *list = arg;

	if (route->ifindex != list->ifindex ||
	    (route->dst.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&route->dst.v6)))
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
	list->routes[list->count++] = *route;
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
			.metric = list.routes[i].metric + 1,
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

void route_hold_delete(struct route_hold *hold, struct ovpn_rtnl *rtnl)
{
	for (size_t i = 0; i < hold->count; i++)
		ovpn_route_del(rtnl, &hold->routes[i]);
	free(hold->routes);
	*hold = (struct route_hold){};
}
