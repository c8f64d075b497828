/* SPDX-License-Identifier: MIT */
/*
 * A server's iroutes: the networks behind its peers. Each network gets a kernel route
 * via its peer's VPN address, from which the module finds the peer. The tun data plane
 * uses routes_lookup() instead.
 */
#ifndef OPENVPND_DATAPLANE_ROUTES_H
#define OPENVPND_DATAPLANE_ROUTES_H

#include "dataplane/common.h"

#define ROUTE_MAX_PREFIX_LEN 128

struct route_network;

struct routes {
	struct dataplane *plane;
	struct ovpn_rtnl *rtnl;
	uv_loop_t *loop;
	struct route_network *networks;
	/* The networks whose kernel routes still lead to a peer that has been deleted. */
	struct route_network *stale;
	struct timer *stale_timer;	/* exists while there are any */
	struct route_entry *reserved;	/* the server's own networks */
	/* The number of networks of each prefix length, for IPv4 and for IPv6. */
	unsigned int lengths[2][ROUTE_MAX_PREFIX_LEN + 1];
};

void routes_init(struct routes *routes, struct dataplane *plane,
		 struct ovpn_rtnl *rtnl, uv_loop_t *loop);

/* See ->add_route() and ->delete_route() in struct dataplane_ops. */
bool routes_add(struct routes *routes, struct dataplane_peer *peer,
		const struct ip_prefix *prefix);
void routes_delete(struct routes *routes, struct dataplane_peer *peer,
		   const struct ip_prefix *prefix);
/* Of many kernel routes, most are changed later: see @has_stale_routes in struct dataplane. */
void routes_delete_all(struct routes *routes, struct dataplane_peer *peer);
/* Makes the kernel's routes lead to the VPN addresses that @peer has now. */
void routes_follow_peer(struct routes *routes, const struct dataplane_peer *peer);

/*
 * Reserves the server's own subnets and 'route' networks, replacing those of an earlier
 * call. As in the kernel's table, an address in one of them matches an iroute only if
 * the iroute's prefix is at least as long.
 */
bool routes_reserve(struct routes *routes, const struct config *config);
void routes_unreserve(struct routes *routes);

/* The peer with the longest prefix that covers @ip, or NULL. */
struct dataplane_peer *routes_lookup(const struct routes *routes, const struct ovpn_ip *ip);

#endif
