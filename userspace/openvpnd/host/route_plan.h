/* SPDX-License-Identifier: MIT */
/* Which routes the options amount to, on this host as it is now. */
#ifndef OPENVPND_HOST_ROUTE_PLAN_H
#define OPENVPND_HOST_ROUTE_PLAN_H

#include "host/env.h"
#include "host/network.h"

struct route_wishes {
	struct network *network;
	uint32_t ifindex;
	const struct config *config;
	/* The config's, with the addresses of those host names that have one. */
	struct route *routes;
	size_t route_count;
	struct ovpn_ip remote;		/* the other end; a server has none */
};

/* Whether @name, from a route, is a host's and so has to be looked up. */
bool route_plan_is_host_name(const char *name);

/* Logs what fails. False means that traffic would leak. */
bool route_plan_apply(const struct route_wishes *wishes);
/* Sets the route_ variables of OpenVPN. */
void route_plan_fill_env(const struct route_wishes *wishes, struct env *env);

#endif
