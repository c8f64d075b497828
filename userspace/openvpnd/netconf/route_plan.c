// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "netconf/route_plan.h"
#include "netconf/route_proto.h"
#include "util/log.h"

/* Two pins, two halves each of IPv4 and of the LAN, and five for IPv6. */
#define MAX_IMPLIED_ROUTES	(11 + ROUTE_MAX_BLOCKS)
/* A server's own routes give way to those of its clients. */
#define SERVER_METRIC		200

/* OpenVPN's, which outrank a default route and leave it in place. */
static const struct {
	const char *network;
	unsigned int len;
} everything[] = {
	{ "0.0.0.0", 1 }, { "128.0.0.0", 1 },
	{ "::", 3 }, { "2000::", 4 }, { "3000::", 4 }, { "fc00::", 7 },
};

struct planner {
	const struct route_spec *route_spec;
	const struct config *config;
	struct ovpn_route net_gateway4, net_gateway6;	/* no link if absent */
	bool no_ipv6;					/* on the device */
	struct wanted_route *routes;
	size_t count;
};

static struct planner planner_for(const struct route_spec *route_spec)
{
	struct planner planner = { .route_spec = route_spec, .config = route_spec->config };

	network_find_way(route_spec->network, &(struct ovpn_ip){ .family = AF_INET }, 0,
			 &planner.net_gateway4);
	network_find_way(route_spec->network, &(struct ovpn_ip){ .family = AF_INET6 }, 0,
			 &planner.net_gateway6);
	return planner;
}

static struct ovpn_ip vpn_gateway(const struct config *config, int family)
{
	if (family == AF_INET6)
		return config->route_ipv6_gateway.family ? config->route_ipv6_gateway :
							   config->ifconfig_ipv6_remote;
	return config->route_gateway.family ? config->route_gateway :
					      network_ipv4_address(config).peer;
}

bool route_plan_is_host_name(const char *name)
{
	return name && strcmp(name, "vpn_gateway") != 0 &&
	       strcmp(name, "net_gateway") != 0 && strcmp(name, "remote_host") != 0;
}

/* It has no family if there is none. */
static struct ovpn_ip address_of(const struct planner *planner, const char *name,
				 const struct ovpn_ip *given)
{
	const struct ovpn_ip *remote = &planner->route_spec->remote;

	if (!name || route_plan_is_host_name(name))
		return *given;
	if (!strcmp(name, "vpn_gateway"))
		return vpn_gateway(planner->config, AF_INET);
	if (!strcmp(name, "net_gateway"))
		return planner->net_gateway4.gateway;
	return remote->family == AF_INET ? *remote : (struct ovpn_ip){};
}

static void go_the_way(struct ovpn_route *route, const struct ovpn_route *way)
{
	route->gateway = way->gateway;
	route->ifindex = way->ifindex;
	route->onlink = way->onlink;
}

static const struct ovpn_route *net_gateway(const struct planner *planner, int family)
{
	return family == AF_INET ? &planner->net_gateway4 : &planner->net_gateway6;
}

static bool same_way(const struct ovpn_route *a, const struct ovpn_route *b)
{
	return a->ifindex == b->ifindex && a->gateway.family == b->gateway.family &&
	       (!a->gateway.family ||
		!memcmp(&a->gateway.v6, &b->gateway.v6, ovpn_ip_len(&a->gateway)));
}

static bool is_on_tunnel_link(const struct config *config, const struct ovpn_ip *ip)
{
	const struct ovpn_address own = network_ipv4_address(config);
	const struct ip_prefix link = { own.peer.family ? own.peer : own.local,
					own.prefix_len };

	return ip->family && !config->ifconfig_noexec &&
	       (ip_prefix_covers(&link, ip) || ip_prefix_covers(&config->ifconfig_ipv6, ip));
}

static void go_through_tunnel(const struct planner *planner, struct ovpn_route *route)
{
	const struct config *config = planner->config;
	const struct ovpn_ip gateway = vpn_gateway(config, AF_INET);

	route->ifindex = planner->route_spec->ifindex;
	if (config->is_server)
		route->metric = route->metric ?: SERVER_METRIC;
	/* With one peer a route needs no gateway; this is how OpenVPN's look. */
	else if (route->dst.family == AF_INET && is_on_tunnel_link(config, &gateway))
		route->gateway = gateway;
}

/* Returns what is wrong, or NULL. */
static const char *work_out(const struct planner *planner, const struct route *given,
			    struct ovpn_route *route)
{
	*route = (struct ovpn_route){
		.dst = address_of(planner, given->network_name, &given->network.ip),
		.prefix_len = given->network.len,
		.metric = given->metric == CONFIG_UNSET ? planner->config->route_metric :
							  given->metric,
	};
	if (!route->dst.family)
		return "it has no IPv4 address";

	switch (given->via) {
	case ROUTE_VIA_TUNNEL:
		go_through_tunnel(planner, route);
		return NULL;
	case ROUTE_VIA_NET:
		go_the_way(route, net_gateway(planner, route->dst.family));
		return route->ifindex ? NULL : "there is no default route";
	default:
		route->gateway = address_of(planner, given->gateway_name, &given->gateway);
		if (is_on_tunnel_link(planner->config, &route->gateway))
			route->ifindex = planner->route_spec->ifindex;
		return route->gateway.family ? NULL : "its gateway has no address";
	}
}

static void want(struct planner *planner, struct ovpn_route route, enum route_need need)
{
	const struct config *config = planner->config;

	/* The kernel then answers as OpenVPN does: no route to the host. */
	if ((config->block_ipv6 || planner->no_ipv6) && route.dst.family == AF_INET6 &&
	    route.ifindex == planner->route_spec->ifindex) {
		if (!config->block_ipv6 && config->fail_open & FAIL_OPEN_IPV6)
			return;
		route = (struct ovpn_route){ route.dst, route.prefix_len,
					     .metric = BLOCK_IPV6_METRIC,
					     .unreachable = true };
		need = ROUTE_UNLESS_PRESENT;
	}
	planner->routes[planner->count++] = (struct wanted_route){ route, need };
}

static void want_in_tunnel(struct planner *planner, struct ovpn_ip network,
			   unsigned int len)
{
	struct ovpn_route route = { network, .prefix_len = len };

	go_through_tunnel(planner, &route);
	want(planner, route, ROUTE_ESSENTIAL);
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

static bool same_place(const struct ovpn_route *a, const struct ovpn_route *b)
{
	return a->prefix_len == b->prefix_len && covers(a, b);
}

/* With ifconfig-noexec, a route by the tunnel's gateway does not name the device. */
static bool enters_tunnel(const struct planner *planner, const struct ovpn_route *route)
{
	const struct ovpn_route by_tunnel = {
		.gateway = vpn_gateway(planner->config, route->dst.family),
	};

	return route->ifindex == planner->route_spec->ifindex ||
	       (route->gateway.family && same_way(route, &by_tunnel));
}

/* The tunnel outranks a default route, and a route to the same place as a block. */
static bool can_bypass(const struct route_blocks *blocks, const struct ovpn_route *route)
{
	for (size_t i = 0; i < blocks->count; i++)
		if (same_place(route, &(struct ovpn_route){ blocks->prefixes[i].ip,
							    .prefix_len = blocks->prefixes[i].len }))
			return false;
	return blocks->count && route->prefix_len;
}

static bool is_bypass(const struct planner *planner, const struct ovpn_route *route)
{
	return can_bypass(&planner->route_spec->blocks, route) && !enters_tunnel(planner, route);
}

static void want_given_routes(struct planner *planner)
{
	for (size_t i = 0; i < planner->route_spec->route_count; i++) {
		const struct route *given = &planner->route_spec->routes[i];
		struct ovpn_route route;
		const char *problem = work_out(planner, given, &route);

		if (problem)
			log_warn("cannot add the route to %s/%u: %s",
				 given->network_name ?: ip_text(&route.dst).s,
				 route.prefix_len, problem);
		else
			want(planner, route,
			     is_bypass(planner, &route) ? ROUTE_BYPASS : ROUTE_WANTED);
	}
}

/* False if entry @i of everything[] is of another family. */
static bool part_of_everything(size_t i, int family, struct ip_prefix *part)
{
	part->len = everything[i].len;
	return ip_parse(everything[i].network, family, &part->ip);
}

/* Whether a "route" or "route-ipv6" takes all of @part into the tunnel. */
static bool is_routed(const struct planner *planner, const struct ip_prefix *part,
		      bool even_with_metric)
{
	for (size_t i = 0; i < planner->route_spec->route_count; i++) {
		const struct route *given = &planner->route_spec->routes[i];
		struct ovpn_route route;

		/* A default route with a metric is meant to stand by. */
		if (given->network.len <= part->len && !work_out(planner, given, &route) &&
		    route.ifindex == planner->route_spec->ifindex &&
		    (route.prefix_len || !route.metric || even_with_metric) &&
		    ip_prefix_covers(&(struct ip_prefix){ route.dst, route.prefix_len }, &part->ip))
			return true;
	}
	return false;
}

/* Routes that cover the whole Internet are a redirect-gateway by another name. */
static bool redirects(const struct planner *planner, int family)
{
	struct ip_prefix part, global = { .len = 3 };

	if (planner->config->is_server)
		return false;
	if (planner->config->redirect & (family == AF_INET ? REDIRECT_IPV4 : REDIRECT_IPV6))
		return true;
	ip_parse("2000::", AF_INET6, &global.ip);
	for (size_t i = 0; i < ARRAY_SIZE(everything); i++)
		if (part_of_everything(i, family, &part) &&
		    (family == AF_INET || ip_prefix_covers(&global, &part.ip)) &&
		    !is_routed(planner, &part, false))
			return false;
	return true;
}

static bool is_blocked(const struct planner *planner, const struct ip_prefix *part)
{
	const struct route_blocks *blocks = &planner->route_spec->blocks;

	for (size_t i = 0; i < blocks->count; i++)
		if (ip_prefix_equal(&blocks->prefixes[i], part))
			return true;
	return false;
}

/* Without @all, only the parts whose block would hide a given route. */
static void want_everything(struct planner *planner, int family, bool all)
{
	struct ip_prefix part;

	for (size_t i = 0; i < ARRAY_SIZE(everything); i++)
		if (part_of_everything(i, family, &part) &&
		    (all || (is_blocked(planner, &part) && is_routed(planner, &part, true))))
			want_in_tunnel(planner, part.ip, part.len);
}

/* Keeps what @route takes into the tunnel out of the first @count bypasses. */
static void note_hole(struct network *network, size_t count, const struct ovpn_route *route)
{
	const struct ovpn_route hole = { route->dst, route->prefix_len,
					 .metric = BYPASS_HOLE_METRIC, .unreachable = true };
	struct bypass *list = network_bypasses(network)->list;
	bool covered = false;

	for (size_t i = 0; i < count; i++) {
		if (!same_place(&list[i].route, route))
			covered |= covers(&list[i].route, route);
		else if (route->metric <= list[i].route.metric)
			list[i] = (struct bypass){ .route = hole };
	}
	if (covered)
		network_note_bypass(network, &(struct bypass){ .route = hole });
}

static void note_holes_for_link(const struct route_spec *route_spec, size_t count)
{
	const struct ovpn_address own = network_ipv4_address(route_spec->config);
	const struct ip_prefix *ipv6 = &route_spec->config->ifconfig_ipv6;
	const struct ovpn_route networks[] = {
		{ own.peer.family ? own.peer : own.local, .prefix_len = own.prefix_len },
		{ ipv6->ip, .prefix_len = ipv6->len },
	};

	for (size_t i = 0; i < ARRAY_SIZE(networks); i++)
		if (networks[i].dst.family)
			note_hole(route_spec->network, count, &networks[i]);
}

void route_plan_note_bypasses(const struct route_spec *route_spec)
{
	struct bypasses *bypasses = network_bypasses(route_spec->network);
	struct planner planner;
	struct ovpn_route route;
	size_t count;

	bypasses->count = 0;
	if (!route_spec->blocks.count)
		return;
	planner = planner_for(route_spec);
	for (size_t i = 0; i < route_spec->route_count; i++) {
		bool by_net_gateway = route_spec->routes[i].via == ROUTE_VIA_NET;
		const char *problem = work_out(&planner, &route_spec->routes[i], &route);

		/* A default route may yet come. */
		if ((!problem || (by_net_gateway && route.dst.family)) && is_bypass(&planner, &route))
			network_note_bypass(route_spec->network,
					    &(struct bypass){ route, .by_net_gateway = by_net_gateway });
	}

	count = bypasses->count;
	note_holes_for_link(route_spec, count);
	for (size_t i = 0; count && i < route_spec->route_count; i++)
		if (!work_out(&planner, &route_spec->routes[i], &route) && enters_tunnel(&planner, &route))
			note_hole(route_spec->network, count, &route);
}

void route_plan_note_own_bypasses(const struct route_spec *route_spec, const struct config *config)
{
	const struct route *given;

	if (!route_spec->blocks.count || config->route_noexec)
		return;
	DL_FOREACH(config->routes, given) {
		const struct bypasses *bypasses = network_bypasses(route_spec->network);
		const struct ovpn_route route = {
			given->network.ip, given->network.len,
			.metric = given->metric == CONFIG_UNSET ? config->route_metric : given->metric,
		};
		bool wanted = given->via == ROUTE_VIA_NET && !given->network_name &&
			      can_bypass(&route_spec->blocks, &route);

		for (size_t i = 0; wanted && i < bypasses->count; i++)
			wanted = !same_place(&bypasses->list[i].route, &route);
		if (wanted)
			network_note_bypass(route_spec->network,
					    &(struct bypass){ route, .by_net_gateway = true });
	}
}

void route_plan_adopt_bypasses(const struct route_spec *route_spec)
{
	struct bypasses *bypasses = network_bypasses(route_spec->network);
	const struct planner planner = planner_for(route_spec);

	for (size_t i = 0; i < bypasses->count; i++) {
		const struct ovpn_route *route = &bypasses->list[i].route;

		bypasses->list[i].by_net_gateway =
			!route->unreachable && same_way(route, net_gateway(&planner, route->dst.family));
	}
}

bool route_plan_bypasses_are_stale(const struct route_spec *route_spec)
{
	const struct bypasses *bypasses = network_bypasses(route_spec->network);
	struct planner planner;

	if (!route_spec->blocks.count || !bypasses->count)
		return false;
	planner = planner_for(route_spec);
	return !same_way(&planner.net_gateway4, &bypasses->net_gateway4) ||
	       !same_way(&planner.net_gateway6, &bypasses->net_gateway6);
}

static void want_bypasses(struct planner *planner)
{
	const struct bypasses *bypasses = network_bypasses(planner->route_spec->network);
	const struct ovpn_ip *remote = &planner->route_spec->remote;
	const struct ovpn_route to_remote = { *remote, .prefix_len = 8 * ovpn_ip_len(remote) };

	for (size_t i = 0; i < bypasses->count; i++) {
		const struct bypass *bypass = &bypasses->list[i];
		struct ovpn_route route = bypass->route;

		if (bypass->by_net_gateway)
			go_the_way(&route, net_gateway(planner, route.dst.family));
		/* An inherited route to the remote may be a pin, which is worked out anew. */
		if ((route.ifindex || route.gateway.family) &&
		    can_bypass(&planner->route_spec->blocks, &route) &&
		    !(bypass->inherited && same_place(&route, &to_remote)))
			planner->routes[planner->count++] = (struct wanted_route){ route, ROUTE_BYPASS };
	}
}

static void want_blocks(struct planner *planner)
{
	const struct bypasses *bypasses = network_bypasses(planner->route_spec->network);
	const struct route_blocks *blocks = &planner->route_spec->blocks;

	for (size_t i = 0; i < blocks->count; i++)
		planner->routes[planner->count++] = (struct wanted_route){
			{ blocks->prefixes[i].ip, blocks->prefixes[i].len, .unreachable = true },
			ROUTE_BLOCK
		};
	for (size_t i = 0; blocks->count && i < bypasses->count; i++)
		if (bypasses->list[i].route.unreachable)
			planner->routes[planner->count++] =
				(struct wanted_route){ bypasses->list[i].route, ROUTE_UNLESS_PRESENT };
}

/* Keeps @host on @way, which it takes without the tunnel, even if that is none. */
static void pin(struct planner *planner, const struct ovpn_ip *host,
		const struct ovpn_route *way)
{
	struct ovpn_route route = { *host, .prefix_len = 8 * ovpn_ip_len(host),
				    .unreachable = !way->ifindex };

	go_the_way(&route, way);

	/* First, so that no packet of the transport ever enters the tunnel. */
	memmove(planner->routes + 1, planner->routes,
		planner->count++ * sizeof(*planner->routes));
	planner->routes[0] = (struct wanted_route){ route, ROUTE_UNLESS_PRESENT };
}

/* For block-local: the two @halves outrank the route of the @lan. */
static bool find_lan(const struct planner *planner, struct ovpn_route *lan,
		     struct ip_prefix *halves)
{
	const struct ovpn_ip *gateway = &planner->net_gateway4.gateway;

	if (!(planner->config->redirect & REDIRECT_BLOCK_LOCAL) || gateway->family != AF_INET ||
	    !network_find_way(planner->route_spec->network, gateway, 30, lan) || lan->gateway.family)
		return false;
	halves[0] = (struct ip_prefix){ lan->dst, lan->prefix_len + 1 };
	halves[1] = (struct ip_prefix){ ip_add(lan->dst, 1U << (31 - lan->prefix_len)),
					lan->prefix_len + 1 };
	return true;
}

/* Only the LAN's gateway stays. */
static void block_local(struct planner *planner)
{
	struct ip_prefix halves[2];
	struct ovpn_route lan;

	if (!find_lan(planner, &lan, halves))
		return;
	pin(planner, &planner->net_gateway4.gateway, &lan);
	want_in_tunnel(planner, halves[0].ip, halves[0].len);
	want_in_tunnel(planner, halves[1].ip, halves[1].len);
}

struct route_blocks route_plan_blocks(const struct route_spec *route_spec)
{
	const struct planner planner = planner_for(route_spec);
	unsigned int fail_open = route_spec->config->fail_open;
	bool full4 = redirects(&planner, AF_INET), full6 = redirects(&planner, AF_INET6);
	bool block4 = full4 && !(fail_open & FAIL_OPEN_RECONNECT), block6;
	struct route_blocks blocks = {};
	struct ip_prefix part;
	struct ovpn_route lan;

	if (full6 && network_device_has_ipv6(route_spec->network))
		block6 = !(fail_open & FAIL_OPEN_RECONNECT);
	else
		block6 = (full4 || full6) && !(fail_open & FAIL_OPEN_IPV6);

	for (size_t i = 0; i < ARRAY_SIZE(everything); i++)
		if ((block4 && part_of_everything(i, AF_INET, &part)) ||
		    (block6 && part_of_everything(i, AF_INET6, &part)))
			blocks.prefixes[blocks.count++] = part;
	if (block4 && find_lan(&planner, &lan, &blocks.prefixes[blocks.count]))
		blocks.count += 2;
	return blocks;
}

/* The route of the plan that would take packets to @remote off @way, or NULL. */
static const struct ovpn_route *diversion(const struct planner *planner,
					  const struct ovpn_ip *remote,
					  const struct ovpn_route *way)
{
	const struct ovpn_route *best = NULL;

	for (size_t i = 0; i < planner->count; i++) {
		const struct ovpn_route *route = &planner->routes[i].route;
		const struct ip_prefix prefix = { route->dst, route->prefix_len };

		if (ip_prefix_covers(&prefix, remote) &&
		    (best ? prefix.len > best->prefix_len : prefix.len >= way->prefix_len))
			best = route;
	}
	return best;
}

static void pin_remote(struct planner *planner)
{
	const struct ovpn_ip *remote = &planner->route_spec->remote;
	struct network *network = planner->route_spec->network;
	unsigned int redirect = planner->config ? planner->config->redirect : 0;
	const struct ovpn_route *route;
	struct ovpn_route way;

	if (!remote->family || network_is_own_address(network, remote))
		return;
	network_find_transport_way(network, remote, &way);

	/* One that leads elsewhere than into the tunnel is the user's own way. */
	route = diversion(planner, remote, &way);
	if (route ? route->unreachable || route->ifindex == planner->route_spec->ifindex :
		    redirect && !(redirect & REDIRECT_LOCAL) && way.gateway.family)
		pin(planner, remote, &way);
}

static bool begin_plan(struct planner *planner, const struct route_spec *route_spec)
{
	*planner = planner_for(route_spec);
	planner->routes = calloc(route_spec->route_count + network_bypasses(route_spec->network)->count +
				 MAX_IMPLIED_ROUTES, sizeof(*planner->routes));
	if (!planner->routes)
		log_error("out of memory");
	return planner->routes;
}

static bool carry_out(struct planner *planner)
{
	struct network *network = planner->route_spec->network;
	bool ok = network_set_routes(network, planner->routes, planner->count);

	network_bypasses(network)->net_gateway4 = planner->net_gateway4;
	network_bypasses(network)->net_gateway6 = planner->net_gateway6;
	free(planner->routes);
	return ok;
}

bool route_plan_apply_blocks(const struct route_spec *route_spec)
{
	struct planner planner;

	if (!route_spec->blocks.count)
		return network_set_routes(route_spec->network, NULL, 0);
	if (!begin_plan(&planner, route_spec))
		return false;
	planner.config = NULL;
	want_blocks(&planner);
	want_bypasses(&planner);
	pin_remote(&planner);
	return carry_out(&planner);
}

bool route_plan_apply(const struct route_spec *route_spec)
{
	const struct config *config = route_spec->config;
	const struct ip_prefix *ipv6 = &config->ifconfig_ipv6;
	struct planner planner;

	if (!begin_plan(&planner, route_spec))
		return false;
	planner.no_ipv6 = !config->is_server && !network_device_has_ipv6(route_spec->network);
	want_blocks(&planner);
	want_given_routes(&planner);
	want_everything(&planner, AF_INET, config->redirect & REDIRECT_IPV4);
	want_everything(&planner, AF_INET6, config->redirect & REDIRECT_IPV6 ||
			(config->redirect & REDIRECT_IPV4 && config->block_ipv6));
	if ((config->block_ipv6 || planner.no_ipv6) && ipv6->ip.family)
		want_in_tunnel(&planner, ipv6->ip, ipv6->len);
	block_local(&planner);
	pin_remote(&planner);
	return carry_out(&planner);
}

static void describe(const struct planner *planner, struct env *env,
		     const struct ovpn_route *route, unsigned int number)
{
	bool implied = !route->gateway.family && route->ifindex == planner->route_spec->ifindex;
	const struct ovpn_ip gateway = implied ? vpn_gateway(planner->config, route->dst.family) :
						 route->gateway;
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

void route_plan_fill_env(const struct route_spec *route_spec, struct env *env)
{
	const struct config *config = route_spec->config;
	const struct ovpn_ip gateway = vpn_gateway(config, AF_INET);
	const struct planner planner = planner_for(route_spec);
	unsigned int count4 = 0, count6 = 0;
	struct ovpn_route route;
	struct ip_prefix part;

	env_set_ip(env, "route_vpn_gateway", &gateway);
	env_set(env, "route_net_gateway", "0.0.0.0");
	env_set_ip(env, "route_net_gateway", &planner.net_gateway4.gateway);
	env_set_ip(env, "net_gateway_ipv6", &planner.net_gateway6.gateway);
	env_set(env, "redirect_gateway", "%d", !!(config->redirect & REDIRECT_IPV4));

	for (size_t i = 0; i < route_spec->route_count; i++) {
		const struct route *given = &route_spec->routes[i];
		bool ipv6 = given->network.ip.family == AF_INET6;
		unsigned int number;

		if (work_out(&planner, given, &route))
			continue;
		number = ipv6 ? ++count6 : ++count4;
		describe(&planner, env, &route, number);
		if (given->metric != CONFIG_UNSET || config->route_metric)
			env_set_nth(env, ipv6 ? "route_ipv6_metric" : "route_metric", number,
				    "%u", route.metric);
	}

	for (size_t i = 0; i < ARRAY_SIZE(everything); i++) {
		if (!(config->redirect & REDIRECT_IPV6) ||
		    !part_of_everything(i, AF_INET6, &part))
			continue;
		route = (struct ovpn_route){ part.ip, part.len, .ifindex = route_spec->ifindex };
		describe(&planner, env, &route, ++count6);
	}
}
