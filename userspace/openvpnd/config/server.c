// SPDX-License-Identifier: MIT
/* Expands "server", "keepalive" and their like into what they stand for. */
#include <stdarg.h>
#include <utlist.h>

#include "config/parser.h"
#include "proto/push.h"

/* Leaves room for what a server pushes by itself. */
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
		push(p, "route-gateway %s", ip_text(&own).s);
		push(p, "topology subnet");
		return;
	}

	config->ifconfig_peer_or_mask = ip_add(network, 2);
	route = parser_alloc(p, sizeof(*route));
	if (route) {
		route->network = config->server;
		DL_PREPEND(config->routes, route);
	}
	if (config->client_to_client)
		push(p, "route %s %s", ip_text(&network).s, ip_text(&netmask).s);
	else if (config->topology == TOPOLOGY_NET30)
		push(p, "route %s", ip_text(&own).s);
	push(p, "topology %s", config->topology == TOPOLOGY_P2P ? "p2p" : "net30");
}

void parser_finish_server(struct parser *p)
{
	struct config *config = p->config;
	const struct text_item *item;
	size_t count;

	if (config->protocol.tcp_role == TCP_ROLE_CLIENT &&
	    parser_given(p, "proto"))
		parser_error(p, "a server cannot be a TCP client; use 'proto tcp-server'");

	DL_COUNT(config->push, item, count);
	if (count > MAX_PUSH_LINES && parser_given(p, "push"))
		parser_error(p, "past the limit of %d pushed options; remove some",
			     MAX_PUSH_LINES);

	config->bind = true;
	if (p->pushes_framing)
		config->framing = p->pushed_framing;
	if (config->server.ip.family)
		expand_ipv4(p);
	if (config->server_ipv6.ip.family) {
		config->ifconfig_ipv6.ip = ip_add(config->server_ipv6.ip, 1);
		config->ifconfig_ipv6.len = config->server_ipv6.len;
	}
	if (config->tcp_nodelay)
		push(p, "socket-flags TCP_NODELAY");
	if (config->keepalive_timeout) {
		push(p, "ping %u", config->ping);
		push(p, "ping-restart %u", config->keepalive_timeout);
		/* So that it is the client who notices first, and reconnects. */
		config->ping_restart = 2 * config->keepalive_timeout;
	}
}
