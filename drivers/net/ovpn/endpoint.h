/* SPDX-License-Identifier: GPL-2.0 */
/* A peer's addresses outside the tunnel. */
#ifndef _NET_OVPN_ENDPOINT_H
#define _NET_OVPN_ENDPOINT_H

#include <linux/rhashtable-types.h>

#include "address.h"
#include "main.h"

struct ovpn_peer;
struct ovpn_udp;

/**
 * struct ovpn_path - the outer addresses
 * @remote: the peer's address
 * @port: the peer's port
 * @zero: padding that must be zero: the hash key is @remote, @port and @zero
 * @scope_id: the device, if @remote is link-local
 * @local: our address; all zeroes if not known
 */
struct ovpn_path {
	struct in6_addr remote;
	__be16 port;
	u16 zero;
	u32 scope_id;
	struct in6_addr local;
};

/**
 * struct ovpn_endpoint - a peer's path; a change makes a new one
 * @path: the addresses
 * @pinned: send from @path.local, whatever source the route prefers
 * @hashed: it is in the socket's table, and so owns its remote address; under
 *	&ovpn_udp.lock
 * @serial: differs from that of the peer's earlier endpoints, which invalidates
 *	the cached route
 * @node: in the socket's table
 * @peer: the owner
 * @rcu: frees it
 */
struct ovpn_endpoint {
	struct ovpn_path path;
	bool pinned;
	bool hashed;
	u32 serial;
	struct rhash_head node;
	struct ovpn_peer *peer;
	struct rcu_head rcu;
};

/* What a cached route depends on, besides the routing tables. */
struct ovpn_route_key {
	u32 serial;
	u32 mark;
	int oif;
};

static inline bool ovpn_path_same_remote(const struct ovpn_path *a,
					 const struct ovpn_path *b)
{
	return a->port == b->port && ipv6_addr_equal(&a->remote, &b->remote);
}

static inline bool ovpn_path_equal(const struct ovpn_path *a,
				   const struct ovpn_path *b)
{
	return ovpn_path_same_remote(a, b) && a->scope_id == b->scope_id &&
	       ipv6_addr_equal(&a->local, &b->local);
}

int ovpn_endpoint_table_init(struct ovpn_udp *udp);
void ovpn_endpoint_get_path(struct ovpn_peer *peer, struct ovpn_path *path);

/* Under the device's lock. */
int ovpn_endpoint_set(struct ovpn_peer *peer, const struct ovpn_path *path);
void ovpn_endpoint_release(struct ovpn_peer *peer);

/* Bottom halves off, under RCU. */
struct ovpn_peer *ovpn_endpoint_owner(struct ovpn_udp *udp,
				      const struct ovpn_path *path);
void ovpn_endpoint_follow(struct ovpn_peer *peer, const struct ovpn_path *path);

#endif /* _NET_OVPN_ENDPOINT_H */
