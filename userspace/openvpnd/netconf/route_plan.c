// SPDX-License-Identifier: MIT
/* Turns "route", "redirect-gateway" and "fail-open" into a list of routes. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "netconf/route_order.h"
#include "netconf/route_plan.h"
#include "netconf/route_proto.h"
#include "util/log.h"

/* Three host routes, two halves each of IPv4 and of the LAN, five for IPv6, and the blocks. */
#define MAX_IMPLIED_ROUTES	(12 + ROUTE_MAX_BLOCKS)
/* A server's "route" gets this metric, so that a client's iroute outranks it. */
#define SERVER_METRIC		200

/* The prefixes of OpenVPN's redirect-gateway. They outrank a default route and leave it alone. */
static const struct {
	const char *network;
	unsigned int len;
} redirect_prefixes[] = {
	{ "0.0.0.0", 1 }, { "128.0.0.0", 1 },
	{ "::", 3 }, { "2000::", 4 }, { "3000::", 4 }, { "fc00::", 7 },
};

struct planner {
	const struct route_spec *spec;
	const struct config *config;
	struct ovpn_route net_gateway4, net_gateway6;	/* ifindex 0 if there is none */
	bool no_ipv6;					/* on the device */
	struct planned_route *routes;
	size_t count;
};

static struct planner planner_for(const struct route_spec *spec)
{
	struct planner planner = { .spec = spec, .config = spec->config };

	network_find_uplink(spec->network, &(struct ovpn_ip){ .family = AF_INET }, 0,
			    &planner.net_gateway4);
	network_find_uplink(spec->network, &(struct ovpn_ip){ .family = AF_INET6 }, 0,
			    &planner.net_gateway6);
	return planner;
}

static struct ovpn_ip vpn_gateway(const struct config *config, int family)
{
	if (family == AF_INET6)
		return config->route_ipv6_gateway.family ? config->route_ipv6_gateway :
							   config->ifconfig_ipv6_remote;
	return config->route_gateway.family ? config->route_gateway :
					      ifconfig_ipv4_address(config).peer;
}

bool route_plan_is_host_name(const char *name)
{
	return name && strcmp(name, "vpn_gateway") != 0 &&
	       strcmp(name, "net_gateway") != 0 && strcmp(name, "remote_host") != 0;
}

/* Resolves a keyword such as vpn_gateway, or returns @option. The result may have no family. */
static struct ovpn_ip address_of(const struct planner *planner, const char *name,
				 const struct ovpn_ip *option)
{
	const struct ovpn_ip *remote = &planner->spec->remote;

	if (!name || route_plan_is_host_name(name))
		return *option;
	if (!strcmp(name, "vpn_gateway"))
		return vpn_gateway(planner->config, AF_INET);
	if (!strcmp(name, "net_gateway"))
		return planner->net_gateway4.gateway;
	return remote->family == AF_INET ? *remote : (struct ovpn_ip){};
}

static void copy_nexthop(struct ovpn_route *route, const struct ovpn_route *uplink)
{
	route->gateway = uplink->gateway;
	route->ifindex = uplink->ifindex;
	route->onlink = uplink->onlink;
}

static const struct ovpn_route *net_gateway(const struct planner *planner, int family)
{
	return family == AF_INET ? &planner->net_gateway4 : &planner->net_gateway6;
}

static bool same_nexthop(const struct ovpn_route *a, const struct ovpn_route *b)
{
	return a->ifindex == b->ifindex && a->gateway.family == b->gateway.family &&
	       (!a->gateway.family ||
		!memcmp(&a->gateway.v6, &b->gateway.v6, ovpn_ip_len(&a->gateway)));
}

static bool is_on_tunnel_link(const struct config *config, const struct ovpn_ip *ip)
{
	const struct ovpn_address own = ifconfig_ipv4_address(config);
	const struct ip_prefix link = { own.peer.family ? own.peer : own.local,
					own.prefix_len };

	return ip->family && !config->ifconfig_noexec &&
	       (ip_prefix_covers(&link, ip) || ip_prefix_covers(&config->ifconfig_ipv6, ip));
}

static void set_tunnel_nexthop(const struct planner *planner, struct ovpn_route *route)
{
	const struct config *config = planner->config;
	const struct ovpn_ip gateway = vpn_gateway(config, AF_INET);

	route->ifindex = planner->spec->ifindex;
	if (config->is_server)
		route->metric = route->metric ?: SERVER_METRIC;
	/* With one peer a route needs no gateway, but OpenVPN's routes have one. */
	else if (route->dst.family == AF_INET && is_on_tunnel_link(config, &gateway))
		route->gateway = gateway;
}

/* Fills in @route from a "route" or "route-ipv6" option. Returns what is wrong, or NULL. */
static const char *build_route(const struct planner *planner, const struct route *option,
			       struct ovpn_route *route)
{
	*route = (struct ovpn_route){
		.dst = address_of(planner, option->network_name, &option->network.ip),
		.prefix_len = option->network.len,
		.metric = option->metric == CONFIG_UNSET ? planner->config->route_metric :
							   option->metric,
	};
	if (!route->dst.family)
		return "it has no IPv4 address";

	switch (option->via) {
	case ROUTE_VIA_TUNNEL:
		set_tunnel_nexthop(planner, route);
		return NULL;
	case ROUTE_VIA_NET:
		copy_nexthop(route, net_gateway(planner, route->dst.family));
		return route->ifindex ? NULL : "there is no default route";
	default:
		route->gateway = address_of(planner, option->gateway_name, &option->gateway);
		if (is_on_tunnel_link(planner->config, &route->gateway))
			route->ifindex = planner->spec->ifindex;
		return route->gateway.family ? NULL : "its gateway has no address";
	}
}

static void append(struct planner *planner, struct ovpn_route route, enum route_kind kind)
{
	planner->routes[planner->count++] = (struct planned_route){ route, kind };
}

static void plan_route(struct planner *planner, struct ovpn_route route, enum route_kind kind)
{
	const struct config *config = planner->config;

	/* The kernel then answers as OpenVPN does: no route to the host. */
	if ((config->block_ipv6 || planner->no_ipv6) && route.dst.family == AF_INET6 &&
	    route.ifindex == planner->spec->ifindex) {
		if (!config->block_ipv6 && config->fail_open & FAIL_OPEN_IPV6)
			return;
		route = (struct ovpn_route){ route.dst, route.prefix_len,
					     .metric = BLOCK_IPV6_METRIC,
					     .unreachable = true };
		kind = ROUTE_UNLESS_PRESENT;
	}
	append(planner, route, kind);
}

static void plan_tunnel_route(struct planner *planner, struct ovpn_ip network,
			      unsigned int len)
{
	struct ovpn_route route = { network, .prefix_len = len };

	set_tunnel_nexthop(planner, &route);
	plan_route(planner, route, ROUTE_ESSENTIAL);
}

static struct ip_prefix prefix_of(const struct ovpn_route *route)
{
	return (struct ip_prefix){ route->dst, route->prefix_len };
}

static bool covers(const struct ovpn_route *wide, const struct ovpn_route *narrow)
{
	const struct ip_prefix prefix = prefix_of(wide);

	return wide->prefix_len <= narrow->prefix_len && ip_prefix_covers(&prefix, &narrow->dst);
}

static bool same_prefix(const struct ovpn_route *a, const struct ovpn_route *b)
{
	return a->prefix_len == b->prefix_len && covers(a, b);
}

/* With ifconfig-noexec, a route by the tunnel's gateway does not name the device. */
static bool enters_tunnel(const struct planner *planner, const struct ovpn_route *route)
{
	const struct ovpn_route by_tunnel = {
		.gateway = vpn_gateway(planner->config, route->dst.family),
	};

	return route->ifindex == planner->spec->ifindex ||
	       (route->gateway.family && same_nexthop(route, &by_tunnel));
}

/* Neither a default route nor one with a block's prefix is a bypass: the tunnel outranks both. */
static bool can_bypass(const struct route_blocks *blocks, const struct ovpn_route *route)
{
	for (size_t i = 0; i < blocks->count; i++) {
		const struct ip_prefix *block = &blocks->prefixes[i];

		if (same_prefix(route, &(struct ovpn_route){ block->ip, .prefix_len = block->len }))
			return false;
	}
	return blocks->count && route->prefix_len;
}

static bool is_bypass(const struct planner *planner, const struct ovpn_route *route)
{
	return can_bypass(&planner->spec->blocks, route) && !enters_tunnel(planner, route);
}

static void plan_config_routes(struct planner *planner)
{
	for (size_t i = 0; i < planner->spec->route_count; i++) {
		const struct route *option = &planner->spec->routes[i];
		struct ovpn_route route;
		const char *problem = build_route(planner, option, &route);

		if (problem)
			log_warn("cannot add the route to %s/%u: %s",
				 option->network_name ?: ip_text(&route.dst).s,
				 route.prefix_len, problem);
		else
			plan_route(planner, route,
				   is_bypass(planner, &route) ? ROUTE_BYPASS : ROUTE_OPTIONAL);
	}
}

/* False if redirect_prefixes[@i] is of another family. */
static bool redirect_prefix(size_t i, int family, struct ip_prefix *part)
{
	part->len = redirect_prefixes[i].len;
	return ip_parse(redirect_prefixes[i].network, family, &part->ip);
}

/* Whether a "route" or "route-ipv6" takes all of @part into the tunnel. */
static bool is_routed(const struct planner *planner, const struct ip_prefix *part,
		      bool even_with_metric)
{
	for (size_t i = 0; i < planner->spec->route_count; i++) {
		const struct route *option = &planner->spec->routes[i];
		struct ovpn_route route;

		/* A default route with a metric is meant as a fallback. */
		if (option->network.len <= part->len && !build_route(planner, option, &route) &&
		    route.ifindex == planner->spec->ifindex &&
		    (route.prefix_len || !route.metric || even_with_metric) &&
		    ip_prefix_covers(&(struct ip_prefix){ route.dst, route.prefix_len }, &part->ip))
			return true;
	}
	return false;
}

/* Whether redirect-gateway, or routes that cover the whole Internet, take all of @family. */
static bool redirects(const struct planner *planner, int family)
{
	struct ip_prefix part, global = { .len = 3 };

	if (planner->config->is_server)
		return false;
	if (planner->config->redirect & (family == AF_INET ? REDIRECT_IPV4 : REDIRECT_IPV6))
		return true;
	ip_parse("2000::", AF_INET6, &global.ip);
	for (size_t i = 0; i < ARRAY_SIZE(redirect_prefixes); i++)
		if (redirect_prefix(i, family, &part) &&
		    (family == AF_INET || ip_prefix_covers(&global, &part.ip)) &&
		    !is_routed(planner, &part, false))
			return false;
	return true;
}

static bool is_blocked(const struct planner *planner, const struct ip_prefix *part)
{
	const struct route_blocks *blocks = &planner->spec->blocks;

	for (size_t i = 0; i < blocks->count; i++)
		if (ip_prefix_equal(&blocks->prefixes[i], part))
			return true;
	return false;
}

/* Routes the redirect prefixes: @all of them, or those whose block would hide a "route". */
static void plan_redirect(struct planner *planner, int family, bool all)
{
	struct ip_prefix part;

	for (size_t i = 0; i < ARRAY_SIZE(redirect_prefixes); i++)
		if (redirect_prefix(i, family, &part) &&
		    (all || (is_blocked(planner, &part) && is_routed(planner, &part, true))))
			plan_tunnel_route(planner, part.ip, part.len);
}

/* The bypasses of one moment, sorted by their prefix. */
struct bypass_index {
	struct bypass_place {
		struct ovpn_route route;
		size_t place;		/* in the network's list */
	} *sorted;
	size_t count;
	bool has_len[129];
};

/* The caller frees @index->sorted. */
static void index_bypasses(struct network *network, struct bypass_index *index)
{
	const struct bypasses *bypasses = network_bypasses(network);

	*index = (struct bypass_index){
		.sorted = calloc(bypasses->count + 1, sizeof(*index->sorted)),
	};
	if (!index->sorted) {
		log_error("out of memory");
		return;
	}
	index->count = bypasses->count;
	for (size_t i = 0; i < index->count; i++) {
		const struct ovpn_route *route = &bypasses->list[i].route;

		index->sorted[i] = (struct bypass_place){ route_without_host_bits(*route), i };
		index->has_len[route->prefix_len] = true;
	}
	qsort(index->sorted, index->count, sizeof(*index->sorted), route_compare_prefixes);
}

/* The bypasses whose prefix is the first @len bits of @dst. */
static struct route_range find_bypasses(const struct bypass_index *index, const struct ovpn_ip *dst,
					unsigned int len)
{
	struct ovpn_route key;

	if (!index->has_len[len])
		return (struct route_range){};
	key = route_without_host_bits((struct ovpn_route){ *dst, .prefix_len = len });
	return route_find_prefix(&key, index->sorted, index->count, sizeof(*index->sorted));
}

/* Adds a hole for the tunnel's @route, if a bypass covers it. */
static void add_hole(struct network *network, const struct bypass_index *index,
		     const struct ovpn_route *route)
{
	const struct ovpn_route hole = { route->dst, route->prefix_len,
					 .metric = BYPASS_HOLE_METRIC, .unreachable = true };
	struct route_range range = find_bypasses(index, &route->dst, route->prefix_len);
	struct bypass *list = network_bypasses(network)->list;

	for (size_t i = range.first; i < range.end; i++)
		if (route->metric <= list[index->sorted[i].place].route.metric)
			list[index->sorted[i].place] = (struct bypass){ .route = hole };

	for (unsigned int len = 0; len < route->prefix_len; len++) {
		range = find_bypasses(index, &route->dst, len);
		if (range.first < range.end) {
			network_add_bypass(network, &(struct bypass){ .route = hole });
			return;
		}
	}
}

static void add_holes_for_ifconfig(const struct route_spec *spec, const struct bypass_index *index)
{
	const struct ovpn_address own = ifconfig_ipv4_address(spec->config);
	const struct ip_prefix *ipv6 = &spec->config->ifconfig_ipv6;
	const struct ovpn_route networks[] = {
		{ own.peer.family ? own.peer : own.local, .prefix_len = own.prefix_len },
		{ ipv6->ip, .prefix_len = ipv6->len },
	};

	for (size_t i = 0; i < ARRAY_SIZE(networks); i++)
		if (networks[i].dst.family)
			add_hole(spec->network, index, &networks[i]);
}

void route_plan_set_bypasses(const struct route_spec *spec)
{
	struct bypasses *bypasses = network_bypasses(spec->network);
	struct planner planner;
	struct bypass_index index;
	struct ovpn_route route;

	bypasses->count = 0;
	if (!spec->blocks.count)
		return;
	planner = planner_for(spec);
	for (size_t i = 0; i < spec->route_count; i++) {
		bool by_net_gateway = spec->routes[i].via == ROUTE_VIA_NET;
		const char *problem = build_route(&planner, &spec->routes[i], &route);

		/* Keep a net_gateway route even without a default route, which may appear later. */
		if ((!problem || (by_net_gateway && route.dst.family)) &&
		    is_bypass(&planner, &route))
			network_add_bypass(spec->network, &(struct bypass){
				route, .by_net_gateway = by_net_gateway,
			});
	}

	index_bypasses(spec->network, &index);
	add_holes_for_ifconfig(spec, &index);
	for (size_t i = 0; index.count && i < spec->route_count; i++)
		if (!build_route(&planner, &spec->routes[i], &route) &&
		    enters_tunnel(&planner, &route))
			add_hole(spec->network, &index, &route);
	free(index.sorted);
}

void route_plan_add_local_bypasses(const struct route_spec *spec, const struct config *config)
{
	const struct route *option;
	struct bypass_index index;

	if (!spec->blocks.count || config->route_noexec)
		return;
	index_bypasses(spec->network, &index);
	DL_FOREACH(config->routes, option) {
		const struct ovpn_route route = {
			option->network.ip, option->network.len,
			.metric = option->metric == CONFIG_UNSET ? config->route_metric :
								   option->metric,
		};
		struct route_range known = find_bypasses(&index, &route.dst, route.prefix_len);

		if (option->via == ROUTE_VIA_NET && !option->network_name &&
		    can_bypass(&spec->blocks, &route) && known.first == known.end)
			network_add_bypass(spec->network,
					   &(struct bypass){ route, .by_net_gateway = true });
	}
	free(index.sorted);
}

void route_plan_adopt_bypasses(const struct route_spec *spec)
{
	struct bypasses *bypasses = network_bypasses(spec->network);
	const struct planner planner = planner_for(spec);

	for (size_t i = 0; i < bypasses->count; i++) {
		const struct ovpn_route *route = &bypasses->list[i].route;

		bypasses->list[i].by_net_gateway = !route->unreachable &&
			same_nexthop(route, net_gateway(&planner, route->dst.family));
	}
}

bool route_plan_bypasses_are_stale(const struct route_spec *spec)
{
	const struct bypasses *bypasses = network_bypasses(spec->network);
	struct planner planner;

	if (!spec->blocks.count || !bypasses->count)
		return false;
	planner = planner_for(spec);
	return !same_nexthop(&planner.net_gateway4, &bypasses->net_gateway4) ||
	       !same_nexthop(&planner.net_gateway6, &bypasses->net_gateway6);
}

static void plan_bypasses(struct planner *planner)
{
	const struct bypasses *bypasses = network_bypasses(planner->spec->network);
	const struct ovpn_ip *remote = &planner->spec->remote;
	const struct ovpn_route to_remote = { *remote, .prefix_len = 8 * ovpn_ip_len(remote) };

	for (size_t i = 0; i < bypasses->count; i++) {
		const struct bypass *bypass = &bypasses->list[i];
		struct ovpn_route route = bypass->route;

		if (bypass->by_net_gateway)
			copy_nexthop(&route, net_gateway(planner, route.dst.family));
		/* plan_remote_route() replaces an inherited host route to the remote. */
		if ((route.ifindex || route.gateway.family) &&
		    can_bypass(&planner->spec->blocks, &route) &&
		    !(bypass->inherited && same_prefix(&route, &to_remote)))
			append(planner, route, ROUTE_BYPASS);
	}
}

static void plan_blocks(struct planner *planner)
{
	const struct bypasses *bypasses = network_bypasses(planner->spec->network);
	const struct route_blocks *blocks = &planner->spec->blocks;

	for (size_t i = 0; i < blocks->count; i++)
		planner->routes[planner->count++] = (struct planned_route){
			{ blocks->prefixes[i].ip, blocks->prefixes[i].len, .unreachable = true },
			ROUTE_BLOCK
		};
	for (size_t i = 0; blocks->count && i < bypasses->count; i++)
		if (bypasses->list[i].route.unreachable)
			append(planner, bypasses->list[i].route, ROUTE_UNLESS_PRESENT);
}

/* Plans a host route to @host by @uplink, or an unreachable one if there is no uplink. */
static void plan_host_route(struct planner *planner, const struct ovpn_ip *host,
			    const struct ovpn_route *uplink)
{
	struct ovpn_route route = { *host, .prefix_len = 8 * ovpn_ip_len(host),
				    .unreachable = !uplink->ifindex };

	copy_nexthop(&route, uplink);

	/* First, so that no packet of the transport ever enters the tunnel. */
	memmove(planner->routes + 1, planner->routes,
		planner->count++ * sizeof(*planner->routes));
	planner->routes[0] = (struct planned_route){ route, ROUTE_UNLESS_PRESENT };
}

/* For block-local: the two @halves outrank the route of the @lan. */
static bool find_lan(const struct planner *planner, struct ovpn_route *lan,
		     struct ip_prefix *halves)
{
	const struct ovpn_ip *gateway = &planner->net_gateway4.gateway;

	if (!(planner->config->redirect & REDIRECT_BLOCK_LOCAL) || gateway->family != AF_INET ||
	    !network_find_uplink(planner->spec->network, gateway, 30, lan) || lan->gateway.family)
		return false;
	halves[0] = (struct ip_prefix){ lan->dst, lan->prefix_len + 1 };
	halves[1] = (struct ip_prefix){ ip_add(lan->dst, 1U << (31 - lan->prefix_len)),
					lan->prefix_len + 1 };
	return true;
}

/* redirect-gateway block-local: routes the LAN into the tunnel, except for its gateway. */
static void plan_block_local(struct planner *planner)
{
	struct ip_prefix halves[2];
	struct ovpn_route lan;

	if (!find_lan(planner, &lan, halves))
		return;
	plan_host_route(planner, &planner->net_gateway4.gateway, &lan);
	plan_tunnel_route(planner, halves[0].ip, halves[0].len);
	plan_tunnel_route(planner, halves[1].ip, halves[1].len);
}

struct route_blocks route_plan_blocks(const struct route_spec *spec)
{
	const struct planner planner = planner_for(spec);
	unsigned int fail_open = spec->config->fail_open;
	bool full4 = redirects(&planner, AF_INET), full6 = redirects(&planner, AF_INET6);
	bool block4 = full4 && !(fail_open & FAIL_OPEN_RECONNECT), block6;
	struct route_blocks blocks = {};
	struct ip_prefix part;
	struct ovpn_route lan;

	if (full6 && ifconfig_device_has_ipv6(network_ifconfig(spec->network)))
		block6 = !(fail_open & FAIL_OPEN_RECONNECT);
	else
		block6 = (full4 || full6) && !(fail_open & FAIL_OPEN_IPV6);

	for (size_t i = 0; i < ARRAY_SIZE(redirect_prefixes); i++)
		if ((block4 && redirect_prefix(i, AF_INET, &part)) ||
		    (block6 && redirect_prefix(i, AF_INET6, &part)))
			blocks.prefixes[blocks.count++] = part;
	if (block4 && find_lan(&planner, &lan, &blocks.prefixes[blocks.count]))
		blocks.count += 2;
	return blocks;
}

/* Returns the planned route that would outrank @uplink for packets to @remote, or NULL. */
static const struct ovpn_route *find_overriding_route(const struct planner *planner,
						      const struct ovpn_ip *remote,
						      const struct ovpn_route *uplink)
{
	const struct ovpn_route *best = NULL;

	for (size_t i = 0; i < planner->count; i++) {
		const struct ovpn_route *route = &planner->routes[i].route;
		const struct ip_prefix prefix = { route->dst, route->prefix_len };

		if (ip_prefix_covers(&prefix, remote) &&
		    (best ? prefix.len > best->prefix_len : prefix.len >= uplink->prefix_len))
			best = route;
	}
	return best;
}

/* Keeps the transport's own packets out of the tunnel and the blocks. */
static void plan_transport_route(struct planner *planner, const struct ovpn_ip *remote)
{
	struct network *network = planner->spec->network;
	unsigned int redirect = planner->config ? planner->config->redirect : 0;
	const struct ovpn_route *route;
	struct ovpn_route uplink;

	if (!remote->family || network_is_own_address(network, remote))
		return;
	network_find_transport_uplink(network, remote, &uplink);

	/* If a "route" sends the remote's packets outside the tunnel, the user's choice stays. */
	route = find_overriding_route(planner, remote, &uplink);
	if (route ? route->unreachable || route->ifindex == planner->spec->ifindex :
		    redirect && !(redirect & REDIRECT_LOCAL) && uplink.gateway.family)
		plan_host_route(planner, remote, &uplink);
}

static void plan_remote_route(struct planner *planner)
{
	const struct route_spec *spec = planner->spec;

	plan_transport_route(planner, &spec->remote);
	if (!ip_equal(&spec->proxy, &spec->remote))
		plan_transport_route(planner, &spec->proxy);
}

static bool begin_plan(struct planner *planner, const struct route_spec *spec)
{
	*planner = planner_for(spec);
	planner->routes = calloc(spec->route_count + network_bypasses(spec->network)->count +
				 MAX_IMPLIED_ROUTES, sizeof(*planner->routes));
	if (!planner->routes)
		log_error("out of memory");
	return planner->routes;
}

static bool apply_plan(struct planner *planner)
{
	struct network *network = planner->spec->network;
	bool ok = network_set_routes(network, planner->routes, planner->count);

	network_bypasses(network)->net_gateway4 = planner->net_gateway4;
	network_bypasses(network)->net_gateway6 = planner->net_gateway6;
	free(planner->routes);
	return ok;
}

bool route_plan_apply_blocks(const struct route_spec *spec)
{
	struct planner planner;

	if (!spec->blocks.count)
		return network_set_routes(spec->network, NULL, 0);
	if (!begin_plan(&planner, spec))
		return false;
	planner.config = NULL;
	plan_blocks(&planner);
	plan_bypasses(&planner);
	plan_remote_route(&planner);
	return apply_plan(&planner);
}

bool route_plan_apply(const struct route_spec *spec)
{
	const struct config *config = spec->config;
	const struct ip_prefix *ipv6 = &config->ifconfig_ipv6;
	struct planner planner;

	if (!begin_plan(&planner, spec))
		return false;
	planner.no_ipv6 = !config->is_server &&
			  !ifconfig_device_has_ipv6(network_ifconfig(spec->network));
	plan_blocks(&planner);
	plan_config_routes(&planner);
	plan_redirect(&planner, AF_INET, config->redirect & REDIRECT_IPV4);
	plan_redirect(&planner, AF_INET6, config->redirect & REDIRECT_IPV6 ||
		      (config->redirect & REDIRECT_IPV4 && config->block_ipv6));
	if ((config->block_ipv6 || planner.no_ipv6) && ipv6->ip.family)
		plan_tunnel_route(&planner, ipv6->ip, ipv6->len);
	plan_block_local(&planner);
	plan_remote_route(&planner);
	return apply_plan(&planner);
}

/*
 * A server's routes have no gateway, since that would be some client's address. Hooks get the
 * server's own, which Linux takes to mean a route to the device.
 */
static struct ovpn_ip gateway_for_hooks(const struct config *config, int family)
{
	const struct ovpn_ip gateway = vpn_gateway(config, family);

	return !gateway.family && config->is_server && family == AF_INET ? config->ifconfig_local :
									   gateway;
}

static void set_route_env(const struct planner *planner, struct env *env,
			  const struct ovpn_route *route, unsigned int number)
{
	bool implied = !route->gateway.family && route->ifindex == planner->spec->ifindex;
	const struct ovpn_ip gateway = implied ?
		gateway_for_hooks(planner->config, route->dst.family) : route->gateway;
	bool ipv6 = route->dst.family == AF_INET6;

	if (ipv6) {
		env_set_nth(env, "route_ipv6_network", number, "%s/%u",
			    ip_text(&route->dst).s, route->prefix_len);
	} else {
		const struct ovpn_ip netmask = ip_netmask(route->prefix_len);

		env_set_nth(env, "route_network", number, "%s", ip_text(&route->dst).s);
		env_set_nth(env, "route_netmask", number, "%s", ip_text(&netmask).s);
	}
	env_set_nth(env, ipv6 ? "route_ipv6_gateway" : "route_gateway", number, "%s",
		    gateway.family ? ip_text(&gateway).s : ipv6 ? "::" : "0.0.0.0");
}

void route_plan_fill_env(const struct route_spec *spec, struct env *env)
{
	const struct config *config = spec->config;
	const struct ovpn_ip gateway = gateway_for_hooks(config, AF_INET);
	const struct planner planner = planner_for(spec);
	unsigned int count4 = 0, count6 = 0;
	struct ovpn_route route;
	struct ip_prefix part;

	env_set_ip(env, "route_vpn_gateway", &gateway);
	env_set(env, "route_net_gateway", "0.0.0.0");
	env_set_ip(env, "route_net_gateway", &planner.net_gateway4.gateway);
	env_set_ip(env, "net_gateway_ipv6", &planner.net_gateway6.gateway);
	env_set(env, "redirect_gateway", "%d", !!(config->redirect & REDIRECT_IPV4));

	for (size_t i = 0; i < spec->route_count; i++) {
		const struct route *option = &spec->routes[i];
		bool ipv6 = option->network.ip.family == AF_INET6;
		unsigned int number;

		if (build_route(&planner, option, &route))
			continue;
		number = ipv6 ? ++count6 : ++count4;
		set_route_env(&planner, env, &route, number);
		if (option->metric != CONFIG_UNSET || config->route_metric)
			env_set_nth(env, ipv6 ? "route_ipv6_metric" : "route_metric", number,
				    "%u", route.metric);
	}

	for (size_t i = 0; i < ARRAY_SIZE(redirect_prefixes); i++) {
		if (!(config->redirect & REDIRECT_IPV6) ||
		    !redirect_prefix(i, AF_INET6, &part))
			continue;
		route = (struct ovpn_route){ part.ip, part.len, .ifindex = spec->ifindex };
		set_route_env(&planner, env, &route, ++count6);
	}
}
