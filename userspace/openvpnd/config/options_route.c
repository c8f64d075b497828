// SPDX-License-Identifier: MIT
/* Options about routes. */
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "config/args.h"
#include "config/parser.h"

/* Takes the next argument; NULL if there is none or it asks for the default. */
static const char *next_arg(char *const **args)
{
	const char *arg = **args;

	if (!arg)
		return NULL;
	(*args)++;
	return text_index("default|nil", '|', arg) < 0 ? arg : NULL;
}

/* Sets @ip, or @name if @text is a name to resolve later. */
static bool arg_ipv4_or_name(struct parser *p, const char *text,
			     struct ovpn_ip *ip, const char **name)
{
	if (!is_host_name(text))
		return arg_ip(p, text, AF_INET, ip);

	if (p->scope == SCOPE_PUSHED && !p->config->allow_pull_fqdn &&
	    text_index("remote_host|vpn_gateway|net_gateway", '|', text) < 0) {
		parser_error(p, "'%.60s' is a name; add 'allow-pull-fqdn' to have it looked up",
			     text);
		return false;
	}
	*name = parser_strdup(p, text);
	return *name;
}

static bool arg_gateway(struct parser *p, const char *text, struct route *route)
{
	if (!text || !strcmp(text, "vpn_gateway")) {
		route->via = ROUTE_VIA_TUNNEL;
		return true;
	}
	if (!strcmp(text, "net_gateway") || !strcmp(text, "net_gateway_ipv6")) {
		route->via = ROUTE_VIA_NET;
		return true;
	}
	route->via = ROUTE_VIA_GATEWAY;
	if (route->network.ip.family == AF_INET6)
		return arg_ip(p, text, AF_INET6, &route->gateway);
	return arg_ipv4_or_name(p, text, &route->gateway, &route->gateway_name);
}

/* @args is [GATEWAY [METRIC]]. */
static void add_route(struct parser *p, struct route *route, char *const *args)
{
	const char *gateway = next_arg(&args);
	const char *metric = next_arg(&args);

	route->metric = CONFIG_UNSET;
	if (!arg_gateway(p, gateway, route) ||
	    (metric && !arg_uint(p, metric, 0, INT_MAX, &route->metric)))
		return;
	route = parser_copy(p, route, sizeof(*route), false);
	if (route)
		DL_APPEND(p->config->routes, route);
}

static void set_route(struct parser *p, char *const *args)
{
	struct route route = { .network.len = 32 };
	const char *netmask;

	if (!arg_ipv4_or_name(p, *args++, &route.network.ip, &route.network_name))
		return;
	netmask = next_arg(&args);
	if (!netmask || arg_netmask(p, netmask, &route.network.len))
		add_route(p, &route, args);
}

static void set_route_ipv6(struct parser *p, char *const *args)
{
	struct route route = {};

	if (arg_ipv6_prefix(p, args[0], 64, &route.network))
		add_route(p, &route, args + 1);
}

static void set_route_gateway(struct parser *p, char *const *args)
{
	arg_ip(p, args[0], AF_INET, &p->config->route_gateway);
}

static void set_route_ipv6_gateway(struct parser *p, char *const *args)
{
	arg_ip(p, args[0], AF_INET6, &p->config->route_ipv6_gateway);
}

static void set_route_delay(struct parser *p, char *const *args)
{
	arg_uint(p, args[0] ?: "0", 0, 86400, &p->config->route_delay);
}

/* A bad flag does not cancel the other flags, since going without them would leak traffic. */
static void set_redirect_private(struct parser *p, char *const *args)
{
	static const unsigned int flags[] = {
		REDIRECT_LOCAL, REDIRECT_AUTOLOCAL, REDIRECT_DEF1,
		REDIRECT_BLOCK_LOCAL, REDIRECT_IPV6, 0, 0, 0,
	};

	p->config->redirect |= REDIRECT_ENABLED;
	for (; *args; args++) {
		int flag = arg_choice(p, *args, "local|autolocal|def1|block-local|ipv6|!ipv4|bypass-dhcp|bypass-dns");

		if (flag >= 0)
			p->config->redirect |= flags[flag];
		if (!strcasecmp(*args, "!ipv4"))
			p->config->redirect &= ~REDIRECT_IPV4;
	}
}

static void set_redirect_gateway(struct parser *p, char *const *args)
{
	p->config->redirect |= REDIRECT_IPV4;
	set_redirect_private(p, args);
}

static void set_fail_open(struct parser *p, char *const *args)
{
	static const unsigned int flags[] = { FAIL_OPEN_RECONNECT, FAIL_OPEN_IPV6, FAIL_OPEN_DNS };

	if (!*args)
		p->config->fail_open = FAIL_OPEN_RECONNECT | FAIL_OPEN_IPV6 | FAIL_OPEN_DNS;
	for (; *args; args++) {
		int flag = arg_choice(p, *args, "reconnect|ipv6|dns");

		if (flag >= 0)
			p->config->fail_open |= flags[flag];
	}
}

const struct option_spec route_options[] = {
	OPTION("route", "NETWORK [NETMASK] [GATEWAY] [METRIC]", OPT_PUSHED_ROUTE,
	       "Add a route. NETWORK and GATEWAY may be host names, vpn_gateway, net_gateway or remote_host.",
	       set_route),
	OPTION("route-ipv6", "NETWORK/BITS [GATEWAY] [METRIC]", OPT_PUSHED_ROUTE,
	       "Add an IPv6 route. GATEWAY may be net_gateway_ipv6.",
	       set_route_ipv6),
	OPTION("route-gateway", "ADDRESS", OPT_PUSHED,
	       "The gateway of IPv4 routes that name none.", set_route_gateway),
	OPTION("route-ipv6-gateway", "ADDRESS", OPT_PUSHED,
	       "The gateway of IPv6 routes that name none.",
	       set_route_ipv6_gateway),
	OPTION("route-metric", "METRIC", OPT_PUSHED_ROUTE,
	       "The metric of routes that name none.",
	       UINT(route_metric, 0, INT_MAX)),
	OPTION("route-delay", "[SECONDS] [WINDOW]", OPT_PUSHED,
	       "Wait before adding routes (0). WINDOW is for Windows only.",
	       set_route_delay),
	OPTION("route-noexec", "", 0,
	       "Leave it to 'route-up' to add the routes.", FLAG(route_noexec)),
	OPTION("redirect-gateway", "[FLAG...]", OPT_CLIENT | OPT_PUSHED_ROUTE,
	       "Send all traffic through the tunnel. The flags block-local, ipv6 and !ipv4 add up. def1 and autolocal always hold, and local spares the server a route of its own where it needs none. As in OpenVPN on Linux, bypass-dhcp and bypass-dns change nothing.",
	       set_redirect_gateway),
	OPTION("redirect-private", "[FLAG...]", OPT_CLIENT | OPT_PUSHED_ROUTE,
	       "The same, but leave the IPv4 default route alone.",
	       set_redirect_private),
	OPTION("block-ipv6", "", OPT_PUSHED_ROUTE,
	       "Answer IPv6 traffic for the tunnel with 'no route to host'. A server drops all IPv6 from its clients, and has those of OpenVPN 2 give that answer themselves.",
	       FLAG(block_ipv6)),
	OPTION("fail-open", "[FLAG...]", OPT_CLIENT,
	       "Let traffic leave outside a tunnel that takes the default route: with reconnect between connections, with ipv6 the IPv6 that the tunnel does not carry, with dns queries to local name servers between connections, and with no flag all three.",
	       set_fail_open),
	{}
};
