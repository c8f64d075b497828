/* SPDX-License-Identifier: MIT */
/*
 * Routes that do not lead into the device outlast it, and so outlast a daemon
 * that is killed. Each daemon therefore makes them with a routing protocol
 * number of its own, and holds that number by an abstract socket, which belongs
 * to the network namespace and ends with the process. Routes with a number that
 * nobody holds are orphans.
 */
#ifndef OPENVPND_HOST_ROUTE_MARK_H
#define OPENVPND_HOST_ROUTE_MARK_H

#include "libovpn/rtnl.h"

/* Starts as all zeroes. */
struct route_mark {
	uint8_t protocol;	/* 0 while none is held */
	int fd;
};

void route_mark_delete_orphans(struct ovpn_rtnl *rtnl);

/* Takes a number unless @mark has one. It stays 0 if all are taken. */
void route_mark_take(struct route_mark *mark, struct ovpn_rtnl *rtnl);
void route_mark_release(struct route_mark *mark);

#endif
