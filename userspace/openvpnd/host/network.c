// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "host/log.h"
#include "host/network.h"
#include "libovpn/rtnl.h"

/* An unused address has no family. A route with no device is net_gateway's. */
struct plan {
	struct ovpn_address addresses[2];
	size_t route_count;
	struct ovpn_route routes[];
};

struct network {
	struct ovpn_rtnl *rtnl;
	uint32_t ifindex;
	struct plan *plan;		/* in force, or NULL */
	struct ovpn_route *added;	/* its routes that are ours to delete */
	size_t added_count;
};

static size_t plan_size(size_t route_count)
{
	return sizeof(struct plan) + route_count * sizeof(struct ovpn_route);
}

static void plan_addresses(struct plan *plan, const struct config *config)
{
	const struct ovpn_ip *second = &config->ifconfig_peer_or_mask;
	struct ovpn_address *ipv4 = &plan->addresses[0];
	struct ovpn_address *ipv6 = &plan->addresses[1];
	int mask_len = ip_netmask_len(second);

	/* No peer is in 255/8, so that is a netmask whatever the topology. */
	ipv4->local = config->ifconfig_local;
	if (mask_len >= (config->topology == TOPOLOGY_SUBNET ? 1 : 8)) {
		ipv4->prefix_len = mask_len;
	} else {
		ipv4->peer = *second;
		ipv4->prefix_len = 32;
	}
	ipv6->local = config->ifconfig_ipv6.ip;
	ipv6->prefix_len = config->ifconfig_ipv6.len;
}

static void plan_route(struct ovpn_route *out, const struct route *route,
		       const struct config *config, uint32_t ifindex)
{
	out->dst = route->network.ip;
	out->prefix_len = route->network.len;
	out->metric = route->metric == CONFIG_UNSET ? config->route_metric :
						      route->metric;
	if (route->via == ROUTE_VIA_GATEWAY) {
		out->gateway = route->gateway;
	} else if (route->via == ROUTE_VIA_TUNNEL) {
		out->ifindex = ifindex;
		if (out->dst.family == AF_INET)
			out->gateway = config->route_gateway;
	}
}

static struct plan *plan_new(const struct config *config, uint32_t ifindex)
{
	const struct route *route;
	struct plan *plan;
	size_t count;

	DL_COUNT(config->routes, route, count);
	plan = calloc(1, plan_size(count));
	if (!plan)
		return NULL;
	plan_addresses(plan, config);
	DL_FOREACH(config->routes, route)
		plan_route(&plan->routes[plan->route_count++], route, config,
			   ifindex);
	return plan;
}

static bool plan_equal(const struct plan *a, const struct plan *b)
{
	return a->route_count == b->route_count &&
	       !memcmp(a, b, plan_size(a->route_count));
}

static bool is_via_net_gateway(const struct ovpn_route *route)
{
	return !route->ifindex && !route->gateway.family;
}

static int find_net_gateway(struct network *network, struct ovpn_route *route)
{
	struct ovpn_route found;
	int err = ovpn_route_get_default(network->rtnl, route->dst.family, &found);

	if (!err) {
		route->gateway = found.gateway;
		route->ifindex = found.ifindex;
	}
	return err;
}

static void add_route(struct network *network, struct ovpn_route route)
{
	int err = is_via_net_gateway(&route) ? find_net_gateway(network, &route) : 0;

	if (!err)
		err = ovpn_route_add(network->rtnl, &route);
	if (err)
		log_warn("cannot add the route to %s/%u: %s",
			 ip_text(&route.dst).s, route.prefix_len,
			 ovpn_rtnl_error(network->rtnl));
	else
		log_detail("added the route to %s/%u", ip_text(&route.dst).s,
			   route.prefix_len);

	/* The same route into our device was left by a daemon that was killed. */
	if (!err || (err == -EEXIST && route.ifindex == network->ifindex))
		network->added[network->added_count++] = route;
}

static void add_routes(struct network *network, bool via_net_gateway)
{
	const struct plan *plan = network->plan;

	for (size_t i = 0; i < plan->route_count; i++)
		if (is_via_net_gateway(&plan->routes[i]) == via_net_gateway)
			add_route(network, plan->routes[i]);
}

static bool add_address(struct network *network,
			const struct ovpn_address *address)
{
	if (!address->local.family)
		return true;
	if (ovpn_address_add(network->rtnl, network->ifindex, address)) {
		log_error("cannot add the address %s/%u: %s",
			  ip_text(&address->local).s, address->prefix_len,
			  ovpn_rtnl_error(network->rtnl));
		return false;
	}
	log_detail("added the address %s/%u", ip_text(&address->local).s,
		   address->prefix_len);
	return true;
}

bool network_apply(struct network *network, const struct config *config)
{
	struct plan *plan = plan_new(config, network->ifindex);

	if (plan && network->plan && plan_equal(plan, network->plan)) {
		free(plan);
		return true;
	}

	network_revert(network);
	network->plan = plan;
	if (plan)
		network->added = calloc(plan->route_count + 1,
					sizeof(*network->added));
	if (!plan || !network->added) {
		log_error("out of memory");
		goto fail;
	}

	/* First, while the default route cannot be one of ours. */
	add_routes(network, true);
	if (!add_address(network, &plan->addresses[0]) ||
	    !add_address(network, &plan->addresses[1]))
		goto fail;
	add_routes(network, false);
	return true;

fail:
	network_revert(network);
	return false;
}

/* What cannot be deleted has gone already, with the device or by hand. */
void network_revert(struct network *network)
{
	struct plan *plan = network->plan;

	if (!plan)
		return;
	while (network->added_count)
		ovpn_route_del(network->rtnl,
			       &network->added[--network->added_count]);
	for (size_t i = 0; i < ARRAY_SIZE(plan->addresses); i++)
		if (plan->addresses[i].local.family)
			ovpn_address_del(network->rtnl, network->ifindex,
					 &plan->addresses[i]);
	free(network->added);
	free(plan);
	network->added = NULL;
	network->plan = NULL;
}

struct network *network_new(uint32_t ifindex)
{
	struct network *network = calloc(1, sizeof(*network));
	int err = network ? ovpn_rtnl_open(&network->rtnl) : -ENOMEM;

	if (err) {
		log_error("cannot open a routing socket: %s", strerror(-err));
		free(network);
		return NULL;
	}
	network->ifindex = ifindex;
	return network;
}

void network_free(struct network *network)
{
	if (!network)
		return;
	network_revert(network);
	ovpn_rtnl_close(network->rtnl);
	free(network);
}
