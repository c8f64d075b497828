/* SPDX-License-Identifier: MIT */
/*
 * Works out which routes the options call for, given the host's current routes.
 * network.h defines uplink, block, bypass and hole.
 */
#ifndef OPENVPND_NETCONF_ROUTE_PLAN_H
#define OPENVPND_NETCONF_ROUTE_PLAN_H

#include "hooks/env.h"
#include "netconf/network.h"

/* Two IPv4 /1 routes, two halves of the LAN for block-local, and four IPv6 prefixes */
#define ROUTE_MAX_BLOCKS 8

/* The prefixes that a client which fails closed blocks outside its tunnel. */
struct route_blocks {
	size_t count;
	struct ip_prefix prefixes[ROUTE_MAX_BLOCKS];
};

struct route_spec {
	struct network *network;
	uint32_t ifindex;
	const struct config *config;
	/* A copy of @config's routes, with host names resolved where possible. */
	struct route *routes;
	size_t route_count;
	struct ovpn_ip remote;		/* the peer's public address; a server has none */
	struct ovpn_ip proxy;		/* if there is one; @remote is then it or its relay */
	struct route_blocks blocks;
};

/* Whether @name, from a route, is a host name to look up and not a keyword such as vpn_gateway. */
bool route_plan_is_host_name(const char *name);

/* The blocks that the options call for. There are none without a full tunnel. */
struct route_blocks route_plan_blocks(const struct route_spec *spec);

/* Replaces the network's list of bypasses and holes with what the options call for. */
void route_plan_set_bypasses(const struct route_spec *spec);
/* Adds the bypasses of the local @config that need neither a connection nor a look-up. */
void route_plan_add_local_bypasses(const struct route_spec *spec, const struct config *config);
/* Makes the inherited bypasses whose next hop is net_gateway follow it from now on. */
void route_plan_adopt_bypasses(const struct route_spec *spec);
/* Whether there are bypasses, and net_gateway has changed since they were set. */
bool route_plan_bypasses_are_stale(const struct route_spec *spec);

/* Sets all routes and logs what fails. False means that traffic would leak. */
bool route_plan_apply(const struct route_spec *spec);
/* As route_plan_apply(), but only blocks, bypasses and the remote's route. It needs no config. */
bool route_plan_apply_blocks(const struct route_spec *spec);
/* Sets the route_ variables of OpenVPN. */
void route_plan_fill_env(const struct route_spec *spec, struct env *env);

#endif
