/* SPDX-License-Identifier: MIT */
/*
 * Rules, and routes that do not lead into the device, outlast the device and so
 * outlast a daemon that is killed. Each daemon therefore makes them with a routing
 * protocol number of its own ("proto" in ip-route). It locks that number by binding a
 * netfilter log group, which takes CAP_NET_ADMIN, belongs to the network namespace and
 * ends with the process. Routes and rules whose number is not locked are orphans.
 */
#ifndef OPENVPND_NETCONF_ROUTE_PROTO_H
#define OPENVPND_NETCONF_ROUTE_PROTO_H

#include "libovpn/rtnl.h"

/* The metric of block-ipv6's routes, which must outrank the prefix route of an address. */
#define BLOCK_IPV6_METRIC 1
/* The metric of a hole (see network.h), which must rank behind the tunnel's route. */
#define BYPASS_HOLE_METRIC 0x7fffffff

/* Starts as all zeroes. */
struct route_proto {
	uint8_t protocol;	/* 0 while none is held */
	int fd;			/* the socket that locks @protocol */
	uint32_t owner;		/* owner_id() of a client; 0 for a server */
	bool has_owner_route;
};

/* The routing table that goes with a number. */
static inline uint32_t route_proto_table(uint8_t protocol)
{
	return 1194000 + protocol;
}

/* Whether @protocol is one that daemons use. */
bool route_proto_is_reserved(uint8_t protocol);
/* Whether @route, of a daemon, is a block (see network.h). */
bool route_proto_is_block(const struct ovpn_route *route);

/* Deletes orphans, except under a number that has blocks: those await their client's next run. */
void route_proto_delete_orphans(struct ovpn_rtnl *rtnl);
/*
 * Acquires the number of a killed client whose owner id is @proto->owner, if there is
 * one, and keeps its blocks, bypasses and rules. Warns of blocks that other owners have
 * left. @proto must have no number yet.
 */
void route_proto_inherit(struct route_proto *proto, struct ovpn_rtnl *rtnl);

/* Acquires a number unless @proto has one. The number stays 0 if all are in use. */
void route_proto_acquire(struct route_proto *proto, struct ovpn_rtnl *rtnl);
/* Adds or deletes the route that records the owner id of the blocks with this number. */
void route_proto_set_owner_route(struct route_proto *proto, struct ovpn_rtnl *rtnl, bool present);
void route_proto_release(struct route_proto *proto);

#endif
