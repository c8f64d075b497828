/* SPDX-License-Identifier: MIT */
/*
 * The routes of "publish-routes", which tell a routing daemon what this server can reach.
 *
 * They are in a table of their own, which no packet uses. In the main table the route of an
 * iroute would hide them, since routing daemons learn one route for each network.
 *
 * They lead to a tun device that has no other purpose. The kernel deletes that device, and so
 * the routes, when the daemon ends in any way. The VPN's own device may outlast the daemon,
 * and a helper process may be killed together with it.
 *
 * A route's metric is UINT32_MAX less the Unix time at which it was added. Of two servers'
 * routes to one network, the newer thus has the lower metric.
 */
#ifndef OPENVPND_NETCONF_PUBLISHED_ROUTES_H
#define OPENVPND_NETCONF_PUBLISHED_ROUTES_H

#include <uv.h>

#include "common/ip.h"

struct published_routes;

/* Embedded in whatever wants routes. It starts as all zeroes. */
struct route_owner {
	struct route_claim *claims;
};

struct published_routes_spec {
	uv_loop_t *loop;
	uint32_t table;
	uint8_t protocol;
	/*
	 * Another server's route to an exclusive network of @owner has appeared in the table,
	 * and is newer. This runs from the loop, and may remove any of @owner's routes.
	 */
	void (*superseded)(struct route_owner *owner, const struct ip_prefix *prefix);
};

/* Logs why it fails. It opens /dev/net/tun, so call it before privileges are dropped. */
struct published_routes *published_routes_open(const struct published_routes_spec *spec);
/* Accepts NULL. Every owner must have removed its routes. */
void published_routes_close(struct published_routes *routes);

/*
 * A network is published for as long as any owner has it. The kernel's table follows these
 * calls from the loop, a few routes at a time. published_routes_add() fails only without memory.
 */
bool published_routes_add(struct published_routes *routes, struct route_owner *owner,
			  const struct ip_prefix *prefix, bool exclusive);
/* Does nothing unless @owner has added @prefix, with the same @exclusive. */
void published_routes_remove(struct published_routes *routes, struct route_owner *owner,
			     const struct ip_prefix *prefix, bool exclusive);
void published_routes_remove_all(struct published_routes *routes, struct route_owner *owner);

#endif
