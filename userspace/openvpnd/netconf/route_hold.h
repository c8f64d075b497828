/* SPDX-License-Identifier: MIT */
/*
 * Unreachable routes that rank next to each route into the tunnel's device. While the
 * device is replaced they keep its traffic from following another route of the host.
 */
#ifndef OPENVPND_NETCONF_ROUTE_HOLD_H
#define OPENVPND_NETCONF_ROUTE_HOLD_H

#include "libovpn/rtnl.h"

/* Starts as all zeroes. */
struct route_hold {
	struct ovpn_route *routes;
	size_t count;
};

/* Covers the routes into @ifindex in every table, whoever added them. Logs a failure. */
void route_hold_add(struct route_hold *hold, struct ovpn_rtnl *rtnl, uint32_t ifindex,
		    uint8_t protocol);
bool route_hold_has(const struct route_hold *hold, const struct ovpn_route *route);
void route_hold_delete(struct route_hold *hold, struct ovpn_rtnl *rtnl);

#endif
