/* SPDX-License-Identifier: MIT */
/*
 * Rules, and routes that do not lead into the device, outlast the device and so
 * outlast a daemon that is killed. Each daemon therefore makes them with a routing
 * protocol number of its own. It holds that number by a netfilter log group, which
 * takes CAP_NET_ADMIN, belongs to the network namespace and ends with the process.
 * Routes and rules with a number that nobody holds are orphans.
 */
#ifndef OPENVPND_NETCONF_ROUTE_PROTO_H
#define OPENVPND_NETCONF_ROUTE_PROTO_H

#include "libovpn/rtnl.h"

/* That of block-ipv6's routes: ahead of the one that the kernel gives an address. */
#define BLOCK_IPV6_METRIC 1
/* That of the unreachable route behind a route into the tunnel that a bypass covers. */
#define BYPASS_HOLE_METRIC 0x7fffffff

/* Starts as all zeroes. */
struct route_proto {
	uint8_t protocol;	/* 0 while none is held */
	int fd;
	uint32_t owner;		/* the same for each run of one client; 0 for a server */
	bool has_owner_route;
};

/* The routing table that goes with a number. */
static inline uint32_t route_proto_table(uint8_t protocol)
{
	return 1194000 + protocol;
}

/* Whether @protocol is one that daemons use. */
bool route_proto_is_reserved(uint8_t protocol);
/* Whether @route, of a daemon, is one with which it fails closed. */
bool route_proto_is_block(const struct ovpn_route *route);

/* It spares what a daemon that failed closed has left, for that daemon's next run. */
void route_proto_delete_orphans(struct ovpn_rtnl *rtnl);
/*
 * Takes the number of such a daemon with @mark's owner, if there is one, and keeps
 * its blocks, bypasses and rules. Warns of those that other owners have left. @mark
 * must have no number.
 */
void route_proto_inherit(struct route_proto *mark, struct ovpn_rtnl *rtnl);

/* Takes a number unless @mark has one. It stays 0 if all are taken. */
void route_proto_take(struct route_proto *mark, struct ovpn_rtnl *rtnl);
/* Adds or deletes the route that says whose the blocks with this number are. */
void route_mark_show_owner(struct route_proto *mark, struct ovpn_rtnl *rtnl, bool show);
void route_proto_release(struct route_proto *mark);

#endif
