// SPDX-License-Identifier: MIT
/* Options about the device, its addresses and routes, and pushing them. */
#include <string.h>
#include <utlist.h>

#include "config/lexer.h"
#include "config/parser.h"
#include "proto/push.h"
#include "util/text.h"

void set_dev_type(struct parser *p, char *const *args)
{
	if (strcmp(args[0], "tun") != 0)
		parser_error(p, "only tun (layer 3) is supported; route between the networks instead of bridging them");
}

void set_mssfix(struct parser *p, char *const *args)
{
	struct proto_mssfix *mssfix = &p->config->mssfix;

	p->config->has_mssfix = args[0];
	if (!args[0] || !arg_uint(p, args[0], 0, UINT16_MAX, &mssfix->size))
		return;
	if (mssfix->size && mssfix->size < 100)
		parser_error(p, "%u is too small; give at least 100, or 0 for no clamp",
			     mssfix->size);

	if (!args[1])
		mssfix->mode = PROTO_MSSFIX_PAYLOAD;
	else if (arg_choice(p, args[1], "mtu|fixed"))
		mssfix->mode = PROTO_MSSFIX_FIXED;
	else
		mssfix->mode = PROTO_MSSFIX_MTU;
}

void set_topology(struct parser *p, char *const *args)
{
	int topology = arg_choice(p, args[0], p->option->usage);

	if (topology >= 0)
		p->config->topology = topology;
}

void set_ifconfig(struct parser *p, char *const *args)
{
	struct ovpn_ip local, second;

	if (!arg_ip(p, args[0], AF_INET, &local) ||
	    !arg_ip(p, args[1], AF_INET, &second))
		return;
	p->config->ifconfig_local = local;
	p->config->ifconfig_peer_or_mask = second;
}

/* Routes lead into the device, which needs no gateway to find its one peer. */
void set_ifconfig_ipv6(struct parser *p, char *const *args)
{
	struct ovpn_ip peer;

	if (!args[1] || arg_ip(p, args[1], AF_INET6, &peer))
		arg_ipv6_prefix(p, args[0], 64, &p->config->ifconfig_ipv6);
}

/* Takes the next argument; NULL if there is none or it asks for the default. */
static const char *next_arg(char *const **args)
{
	const char *arg = **args;

	if (!arg)
		return NULL;
	(*args)++;
	return text_index("default|nil", '|', arg) < 0 ? arg : NULL;
}

/* @args is [GATEWAY [METRIC]]. */
static void add_route(struct parser *p, const struct ip_prefix *network,
		      char *const *args)
{
	struct route route = { .network = *network, .metric = CONFIG_UNSET };
	const char *gateway = next_arg(&args);
	const char *metric = next_arg(&args);
	struct route *copy;

	if (!gateway || !strcmp(gateway, "vpn_gateway"))
		route.via = ROUTE_VIA_TUNNEL;
	else if (!strcmp(gateway, "net_gateway") ||
		 !strcmp(gateway, "net_gateway_ipv6"))
		route.via = ROUTE_VIA_NET;
	else if (arg_ip(p, gateway, network->ip.family, &route.gateway))
		route.via = ROUTE_VIA_GATEWAY;
	else
		return;
	if (metric && !arg_uint(p, metric, 0, INT_MAX, &route.metric))
		return;

	copy = parser_alloc(p, sizeof(*copy));
	if (!copy)
		return;
	*copy = route;
	DL_APPEND(p->config->routes, copy);
}

void set_route(struct parser *p, char *const *args)
{
	struct ip_prefix network = { .len = 32 };
	const char *netmask;

	if (!arg_ip(p, *args++, AF_INET, &network.ip))
		return;
	netmask = next_arg(&args);
	if (!netmask || arg_netmask(p, netmask, &network.len))
		add_route(p, &network, args);
}

void set_route_ipv6(struct parser *p, char *const *args)
{
	struct ip_prefix network;

	if (arg_ipv6_prefix(p, args[0], 64, &network))
		add_route(p, &network, args + 1);
}

void set_route_gateway(struct parser *p, char *const *args)
{
	arg_ip(p, args[0], AF_INET, &p->config->route_gateway);
}

static void check_pool(struct parser *p, const struct ip_prefix *network,
		       unsigned int widest, unsigned int narrowest)
{
	if (network->len < widest || network->len > narrowest)
		parser_error(p, "a /%u network will not do; give one from /%u to /%u",
			     network->len, widest, narrowest);
	else if (ip_prefix_has_host_bits(network))
		parser_error(p, "%s is a host in a /%u network; give the network's own address",
			     ip_text(&network->ip).s, network->len);
}

void set_server(struct parser *p, char *const *args)
{
	struct ip_prefix *network = &p->config->server;

	if (arg_ip(p, args[0], AF_INET, &network->ip) &&
	    arg_netmask(p, args[1], &network->len))
		check_pool(p, network, 16, 29);
}

void set_server_ipv6(struct parser *p, char *const *args)
{
	if (arg_ipv6_prefix(p, args[0], 64, &p->config->server_ipv6))
		check_pool(p, &p->config->server_ipv6, 64, 124);
}

/* A client frames its packets as it is told to, so we must know how. */
static void note_pushed_framing(struct parser *p, char *option)
{
	enum ovpn_framing own = p->config->framing;
	struct words words;

	if (lexer_split(option, &words) || !words.count ||
	    text_index("comp-lzo|compress", '|', words.word[0]) < 0)
		return;
	parser_apply(p, words.word, false);
	p->pushes_framing = true;
	p->pushed_framing = p->config->framing;
	p->config->framing = own;
}

void set_push(struct parser *p, char *const *args)
{
	char option[CONFIG_MAX_LINE] = "";
	const char *problem;

	for (size_t len = 0; *args && len < sizeof(option); args++)
		len += snprintf(option + len, sizeof(option) - len, "%s%s",
				len ? " " : "", *args);

	problem = proto_push_check(option);
	if (problem) {
		parser_error(p, "%s", problem);
		return;
	}
	parser_append(p, &p->config->push, option);
	note_pushed_framing(p, option);
}

void set_pull_filter(struct parser *p, char *const *args)
{
	/* In the order of enum pull_action. */
	int action = arg_choice(p, args[0], "accept|ignore|reject");
	struct pull_filter *filter;

	if (action < 0)
		return;
	filter = parser_alloc(p, sizeof(*filter));
	if (!filter)
		return;
	filter->action = action;
	filter->prefix = parser_strdup(p, args[1]);
	DL_APPEND(p->config->pull_filters, filter);
}
