/* SPDX-License-Identifier: MIT */
/* Which routes the options amount to, on this host as it is now. */
#ifndef OPENVPND_NETCONF_ROUTE_PLAN_H
#define OPENVPND_NETCONF_ROUTE_PLAN_H

#include "hooks/env.h"
#include "netconf/network.h"

/* The halves of IPv4 and of the LAN, and four parts of IPv6 */
#define ROUTE_MAX_BLOCKS 8

/* Where a client that fails closed lets no packet go, except through its tunnel. */
struct route_blocks {
	size_t count;
	struct ip_prefix prefixes[ROUTE_MAX_BLOCKS];
};

struct route_spec {
	struct network *network;
	uint32_t ifindex;
	const struct config *config;
	/* The config's, with the addresses of those host names that have one. */
	struct route *routes;
	size_t route_count;
	struct ovpn_ip remote;		/* the other end; a server has none */
	struct route_blocks blocks;
};

/* Whether @name, from a route, is a host's and so has to be looked up. */
bool route_plan_is_host_name(const char *name);

/* The blocks that the options call for. There are none without a full tunnel. */
struct route_blocks route_plan_blocks(const struct route_spec *route_spec);

/* Makes the network's bypasses those that the options call for. */
void route_plan_note_bypasses(const struct route_spec *route_spec);
/* Adds those of our own @config that are known without a connection or a look-up. */
void route_plan_note_own_bypasses(const struct route_spec *route_spec, const struct config *config);
/* Has the inherited bypasses that go by net_gateway follow it from now on. */
void route_plan_adopt_bypasses(const struct route_spec *route_spec);
/* Whether there are bypasses, and net_gateway has changed since they were set. */
bool route_plan_bypasses_are_stale(const struct route_spec *route_spec);

/* These two log what fails. False means that traffic would leak. */
bool route_plan_apply(const struct route_spec *route_spec);
/* Only the blocks, the bypasses and the way to the remote. It needs no config. */
bool route_plan_apply_blocks(const struct route_spec *route_spec);
/* Sets the route_ variables of OpenVPN. */
void route_plan_fill_env(const struct route_spec *route_spec, struct env *env);

#endif
