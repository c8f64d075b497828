/* SPDX-License-Identifier: MIT */
/*
 * The networks behind peers. Each has a route in the kernel by way of its
 * peer's address, which is all that the module needs; tun looks in here.
 */
#ifndef OPENVPND_DATAPLANE_ROUTES_H
#define OPENVPND_DATAPLANE_ROUTES_H

#include "dataplane/dataplane.h"
#include "libovpn/rtnl.h"

#define ROUTE_MAX_PREFIX_LEN 128

struct route_claim;
struct route_network;

/* A peer's part. */
struct route_owner {
	struct dataplane_peer *peer;
	const struct peer_spec *spec;
	struct route_claim *claims;
};

struct routes {
	struct dataplane *plane;
	struct ovpn_rtnl *rtnl;
	struct route_network *networks;
	struct route_owner nobody;	/* has the server's own networks */
	/* How many there are of each length, for IPv4 and for IPv6. */
	unsigned int lengths[2][ROUTE_MAX_PREFIX_LEN + 1];
};

void routes_init(struct routes *routes, struct dataplane *plane,
		 struct ovpn_rtnl *rtnl);
void route_owner_init(struct route_owner *owner, struct dataplane_peer *peer,
		      const struct peer_spec *spec);

/* As ->add_route() and ->delete_route() of a data plane. */
bool routes_add(struct routes *routes, struct route_owner *owner,
		const struct ip_prefix *prefix);
void routes_delete(struct routes *routes, struct route_owner *owner,
		   const struct ip_prefix *prefix);
void routes_delete_all(struct routes *routes, struct route_owner *owner);

/*
 * Has the subnets and routes of @config belong to nobody, unless a peer claims
 * them or a part, as they do in the kernel's table. Replaces the last call's.
 */
bool routes_reserve(struct routes *routes, const struct config *config);

/* The peer with the longest prefix that covers @ip, or NULL. */
struct dataplane_peer *routes_lookup(const struct routes *routes, const struct ovpn_ip *ip);

#endif
