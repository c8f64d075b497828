// SPDX-License-Identifier: MIT
/* Expands "server", "server-ipv6" and "keepalive" into addresses, pools, routes and pushes. */
#include <stdarg.h>
#include <utlist.h>

#include "common/text.h"
#include "config/parser.h"
#include "config/server.h"
#include "proto/push.h"

/* Leaves 32 for the options that the server adds itself. */
#define MAX_PUSH_LINES (PROTO_MAX_PUSH_OPTIONS - 32)

__printf(2, 3)
static void push(struct parser *p, const char *format, ...)
{
	char option[PROTO_MAX_PUSH_OPTION + 1];
	va_list args;

	va_start(args, format);
	vsnprintf(option, sizeof(option), format, args);
	va_end(args);
	parser_append(p, &p->config->push, option);
}

void remove_pushes(struct config *config, const char *prefix)
{
	struct text_item *item, *next;

	DL_FOREACH_SAFE(config->push, item, next)
		if (text_after(item->text, prefix))
			DL_DELETE(config->push, item);
}

/* Makes a pool of the "server" network, less its first @before and last @after addresses. */
static void set_pool(struct parser *p, uint32_t before, uint32_t after)
{
	struct config *config = p->config;
	uint32_t size = 1U << (32 - config->server.len);

	if (p->no_pool)
		return;
	parser_conflict(p, "ifconfig-pool", "server");
	config->pool_first = ip_add(config->server.ip, before);
	config->pool_last = ip_add(config->server.ip, size - 1 - after);
}

static void expand_ipv4(struct parser *p)
{
	struct config *config = p->config;
	struct ovpn_ip network = config->server.ip;
	struct ovpn_ip netmask = ip_netmask(config->server.len);
	struct ovpn_ip own = ip_add(network, 1);
	struct route *route;

	config->ifconfig_local = own;
	if (config->topology == TOPOLOGY_SUBNET) {
		config->ifconfig_peer_or_mask = netmask;
		set_pool(p, 2, 1);
		push(p, "route-gateway %s", ip_text(&own).s);
		push(p, "topology subnet");
		return;
	}

	config->ifconfig_peer_or_mask = ip_add(network, 2);
	set_pool(p, 4, config->server.len == 29 ? 0 : 4);
	route = parser_alloc(p, sizeof(*route));
	if (route) {
		route->network = config->server;
		route->metric = CONFIG_UNSET;
		DL_PREPEND(config->routes, route);
	}
	if (config->client_to_client)
		push(p, "route %s %s", ip_text(&network).s, ip_text(&netmask).s);
	else if (config->topology == TOPOLOGY_NET30)
		push(p, "route %s", ip_text(&own).s);
	push(p, "topology %s", config->topology == TOPOLOGY_P2P ? "p2p" : "net30");
}

static void expand_ipv6(struct parser *p)
{
	struct config *config = p->config;
	const struct ip_prefix *network = &config->server_ipv6;

	parser_conflict(p, "ifconfig-ipv6-pool", "server-ipv6");
	config->ifconfig_ipv6.ip = ip_add(network->ip, 1);
	config->ifconfig_ipv6.len = network->len;
	config->ifconfig_ipv6_remote = ip_add(network->ip, 2);
	config->pool_ipv6.ip = ip_add(network->ip, network->len < 112 ? 0x1000 : 2);
	config->pool_ipv6.len = network->len;
}

static void check_addresses(struct parser *p)
{
	struct config *config = p->config;

	if (config->topology == TOPOLOGY_SUBNET && !config->pool_netmask.family)
		config->pool_netmask = config->ifconfig_peer_or_mask;
	if (!config->ifconfig_local.family && parser_given(p, "ifconfig-pool"))
		parser_error(p, "the server has no address of its own; add 'ifconfig'");
	if (!config->ifconfig_ipv6.ip.family && parser_given(p, "ifconfig-ipv6-pool"))
		parser_error(p, "the server has no address of its own; add 'ifconfig-ipv6'");
	if (config->server_ipv6.ip.family && !config->ifconfig_local.family &&
	    parser_given(p, "block-ipv6"))
		parser_error(p, "leaves clients no traffic, as they have only IPv6; remove it, or add 'server NETWORK NETMASK'");
	if (config->duplicate_cn && parser_given(p, "ifconfig-pool-persist"))
		parser_warn(p, "remembers addresses by common name, so it does little with 'duplicate-cn'");
}

void expand_keepalive(struct parser *p)
{
	struct config *config = p->config;

	if (!config->keepalive_timeout)
		return;
	push(p, "ping %u", config->ping);
	push(p, "ping-restart %u", config->keepalive_timeout);
	/* The server waits twice as long, so that the client times out first and reconnects. */
	config->ping_restart = 2 * config->keepalive_timeout;
}

void finish_server(struct parser *p)
{
	struct config *config = p->config;
	const struct text_item *item;
	size_t count;

	DL_COUNT(config->push, item, count);
	if (count > MAX_PUSH_LINES && parser_given(p, "push"))
		parser_error(p, "past the limit of %d pushed options; remove some",
			     MAX_PUSH_LINES);

	if (config->server.ip.family)
		expand_ipv4(p);
	if (config->server_ipv6.ip.family)
		expand_ipv6(p);
	check_addresses(p);
	if (config->tcp_nodelay)
		push(p, "socket-flags TCP_NODELAY");
	expand_keepalive(p);
}
