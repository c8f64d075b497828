/* SPDX-License-Identifier: MIT */
/*
 * Rules, and routes that do not lead into the device, outlast the device and so
 * outlast a daemon that is killed. Each daemon therefore makes them with a routing
 * protocol number of its own, and holds that number by an abstract socket, which
 * belongs to the network namespace and ends with the process. Routes and rules
 * with a number that nobody holds are orphans.
 */
#ifndef OPENVPND_HOST_ROUTE_MARK_H
#define OPENVPND_HOST_ROUTE_MARK_H

#include "libovpn/rtnl.h"

/* That of block-ipv6's routes: ahead of the one that the kernel gives an address. */
#define BLOCK_IPV6_METRIC 1

/* Starts as all zeroes. */
struct route_mark {
	uint8_t protocol;	/* 0 while none is held */
	int fd;
};

/* The routing table that goes with a number. */
static inline uint32_t route_mark_table(uint8_t protocol)
{
	return 1194000 + protocol;
}

/* Whether @protocol is one that daemons use. */
bool route_mark_is_reserved(uint8_t protocol);
/* Whether @route, of a daemon, is one with which it fails closed. */
bool route_mark_is_block(const struct ovpn_route *route);

/* It spares what a daemon that failed closed has left, for the next client. */
void route_mark_delete_orphans(struct ovpn_rtnl *rtnl);
/*
 * Takes the number of such a daemon, if there is one, and deletes all orphans
 * but that daemon's blocks and rules. @mark must have no number.
 */
void route_mark_inherit(struct route_mark *mark, struct ovpn_rtnl *rtnl);

/* Takes a number unless @mark has one. It stays 0 if all are taken. */
void route_mark_take(struct route_mark *mark, struct ovpn_rtnl *rtnl);
void route_mark_release(struct route_mark *mark);

#endif
