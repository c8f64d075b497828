// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/log.h"
#include "host/network.h"
#include "host/route_mark.h"

#define LOOPBACK_IFINDEX 1

struct added_route {
	struct ovpn_route route;	/* first, for compare_routes() */
	bool stays;
};

struct network {
	struct ovpn_rtnl *rtnl;
	uint32_t ifindex;
	struct route_mark mark;
	struct ovpn_address addresses[2];	/* an unused one has no family */
	struct added_route *routes;		/* sorted */
	size_t route_count;

	struct ovpn_rtnl *changes;
	struct watch *watch;
	event_fn changed;
	void *changed_arg;
};

struct ovpn_address network_ipv4_address(const struct config *config)
{
	const struct ovpn_ip *second = &config->ifconfig_peer_or_mask;
	int mask_len = ip_netmask_len(second);

	/* No peer is in 255/8, so that is a netmask whatever the topology. */
	if (mask_len >= (config->topology == TOPOLOGY_SUBNET ? 1 : 8))
		return (struct ovpn_address){ config->ifconfig_local,
					      .prefix_len = mask_len };
	return (struct ovpn_address){ config->ifconfig_local, *second, 32 };
}

bool network_add_addresses(struct network *network, const struct config *config)
{
	const struct ovpn_address addresses[] = {
		network_ipv4_address(config),
		{ config->ifconfig_ipv6.ip, .prefix_len = config->ifconfig_ipv6.len },
	};

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		const struct ovpn_address *address = &addresses[i];

		if (!address->local.family)
			continue;
		if (ovpn_address_add(network->rtnl, network->ifindex, address)) {
			log_error("cannot add the address %s/%u: %s",
				  ip_text(&address->local).s, address->prefix_len,
				  ovpn_rtnl_error(network->rtnl));
			return false;
		}
		if (!network->addresses[i].local.family)
			log_detail("added the address %s/%u",
				   ip_text(&address->local).s, address->prefix_len);
		network->addresses[i] = *address;
	}
	return true;
}

/* What cannot be deleted has gone already, with the device or by hand. */
void network_delete_addresses(struct network *network)
{
	for (size_t i = 0; i < ARRAY_SIZE(network->addresses); i++)
		if (network->addresses[i].local.family)
			ovpn_address_del(network->rtnl, network->ifindex,
					 &network->addresses[i]);
	memset(network->addresses, 0, sizeof(network->addresses));
}

static int compare_ips(const struct ovpn_ip *a, const struct ovpn_ip *b)
{
	if (a->family != b->family || !a->family)
		return a->family - b->family;
	return memcmp(&a->v6, &b->v6, ovpn_ip_len(a));
}

static int compare_numbers(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static int compare_routes(const void *one, const void *other)
{
	const struct ovpn_route *a = one, *b = other;

	return compare_ips(&a->dst, &b->dst) ?:
	       compare_numbers(a->prefix_len, b->prefix_len) ?:
	       compare_ips(&a->gateway, &b->gateway) ?:
	       compare_numbers(a->ifindex, b->ifindex) ?:
	       compare_numbers(a->metric, b->metric) ?:
	       compare_numbers(a->unreachable, b->unreachable);
}

static struct added_route *find_added(const struct network *network,
				      const struct ovpn_route *route)
{
	if (!network->route_count)
		return NULL;
	return bsearch(route, network->routes, network->route_count,
		       sizeof(*network->routes), compare_routes);
}

/* The same route into our device was left by a daemon that was killed. */
static int add_or_take_over(struct network *network, const struct ovpn_route *route)
{
	int err = ovpn_route_add(network->rtnl, route);

	if (err != -EEXIST || route->ifindex != network->ifindex)
		return err;
	ovpn_route_del(network->rtnl, route);
	return ovpn_route_add(network->rtnl, route);
}

static int add_route(struct network *network, struct ovpn_route *route)
{
	int err;

	if (route->ifindex != network->ifindex) {
		route_mark_take(&network->mark, network->rtnl);
		route->protocol = network->mark.protocol;
	}
	if (find_added(network, route)) {
		err = ovpn_route_add(network->rtnl, route);
		return err == -EEXIST ? 0 : err;
	}

	err = add_or_take_over(network, route);
	if (!err)
		log_detail("added the route to %s/%u", ip_text(&route->dst).s,
			   route->prefix_len);
	return err;
}

/* Returns whether the tunnel can do without it. */
static bool report_failure(const struct network *network,
			   const struct wanted_route *wanted, int err)
{
	const struct ovpn_route *route = &wanted->route;
	/* Where IPv6 is turned off, none can leak. */
	bool no_ipv6 = route->dst.family == AF_INET6 &&
		       (err == -EACCES || err == -EOPNOTSUPP || err == -EAFNOSUPPORT);
	bool leaks = wanted->need == ROUTE_ESSENTIAL && !no_ipv6;

	if (wanted->need != ROUTE_UNLESS_PRESENT || err != -EEXIST)
		log_line(leaks ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING,
			 "cannot add the route to %s/%u: %s%s", ip_text(&route->dst).s,
			 route->prefix_len, ovpn_rtnl_error(network->rtnl),
			 leaks ? "; without it traffic would bypass the tunnel" : "");
	return !leaks;
}

static void delete_routes_but(struct network *network,
			      const struct wanted_route *routes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct added_route *added = find_added(network, &routes[i].route);

		if (added)
			added->stays = true;
	}
	for (size_t i = 0; i < network->route_count; i++) {
		const struct ovpn_route *route = &network->routes[i].route;

		/* A route that was given twice stands twice, side by side. */
		if (!find_added(network, route)->stays)
			ovpn_route_del(network->rtnl, route);
	}
}

bool network_set_routes(struct network *network, const struct wanted_route *routes,
			size_t count)
{
	struct added_route *added = count ? calloc(count, sizeof(*added)) : NULL;
	size_t added_count = 0;
	bool ok = true;

	if (count && !added) {
		log_error("out of memory");
		return false;
	}

	delete_routes_but(network, routes, count);
	for (size_t i = 0; i < count; i++) {
		struct ovpn_route route = routes[i].route;
		int err = add_route(network, &route);

		if (err)
			ok &= report_failure(network, &routes[i], err);
		else
			added[added_count++].route = route;
	}

	if (added_count)
		qsort(added, added_count, sizeof(*added), compare_routes);
	free(network->routes);
	network->routes = added;
	network->route_count = added_count;
	return ok;
}

struct way_search {
	const struct network *network;
	const struct ovpn_ip *dst;
	unsigned int max_len;
	struct ovpn_route best;
};

static bool is_ours(const struct network *network, const struct ovpn_route *route)
{
	return route->ifindex == network->ifindex ||
	       (network->mark.protocol && route->protocol == network->mark.protocol);
}

static void consider_way(const struct ovpn_route *route, void *arg)
{
	const struct ip_prefix prefix = { route->dst, route->prefix_len };
	struct way_search *search = arg;
	struct ovpn_route *best = &search->best;

	if (route->unreachable || route->prefix_len > search->max_len ||
	    is_ours(search->network, route) || !ip_prefix_covers(&prefix, search->dst))
		return;
	if (!best->ifindex || route->prefix_len > best->prefix_len ||
	    (route->prefix_len == best->prefix_len && route->metric < best->metric))
		*best = *route;
}

bool network_find_way(struct network *network, const struct ovpn_ip *dst,
		      unsigned int max_len, struct ovpn_route *way)
{
	struct way_search search = { network, dst, .max_len = max_len };

	ovpn_route_dump(network->rtnl, dst->family, consider_way, &search);
	*way = search.best;
	return way->ifindex;
}

bool network_is_own_address(struct network *network, const struct ovpn_ip *ip)
{
	struct ovpn_route route;

	return !ovpn_route_get(network->rtnl, ip, &route) &&
	       route.ifindex == LOOPBACK_IFINDEX;
}

bool network_leads_past_tunnel(struct network *network, const struct ovpn_ip *dst)
{
	struct ovpn_route route;

	return !ovpn_route_get(network->rtnl, dst, &route) && !route.unreachable &&
	       route.ifindex != network->ifindex;
}

static void on_change(void *arg)
{
	struct network *network = arg;

	ovpn_rtnl_dispatch(network->changes);
	network->changed(network->changed_arg);
}

void network_watch(struct network *network, uv_loop_t *loop, event_fn fn, void *arg)
{
	if (network->changed)
		return;
	network->changed = fn;
	network->changed_arg = arg;
	if (!ovpn_rtnl_open(&network->changes) && !ovpn_rtnl_follow_routes(network->changes))
		network->watch = watch_new(loop, ovpn_rtnl_fd(network->changes), UV_READABLE,
					   on_change, network);
	if (!network->watch)
		log_warn("cannot follow the host's routes, so a change of uplink will take a reconnection");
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
	route_mark_delete_orphans(network->rtnl);
	return network;
}

void network_free(struct network *network)
{
	if (!network)
		return;
	network_set_routes(network, NULL, 0);
	network_delete_addresses(network);
	route_mark_release(&network->mark);
	watch_free(network->watch);
	ovpn_rtnl_close(network->changes);
	ovpn_rtnl_close(network->rtnl);
	free(network);
}
