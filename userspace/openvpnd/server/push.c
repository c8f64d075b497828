// SPDX-License-Identifier: MIT
/* What a client is told once it is in. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "server/server.h"

/* The pushed options that the server makes for each client. */
struct own_options {
	size_t count;
	char text[3][128];
	struct token_option token;
};

static bool is_removed(const struct config *config, const char *name)
{
	const struct text_item *item;

	DL_FOREACH(config->push_remove, item)
		if (!strcmp(item->text, name))
			return true;
	return false;
}

static bool takes_mtu(const struct instance *instance)
{
	const struct config *config = instance->config;
	const struct text_item *item;

	DL_FOREACH(config->push, item)
		if (text_after(item->text, "tun-mtu "))
			return false;
	return !is_removed(config, "tun-mtu") &&
	       proto_peer_info_number(instance->connection->key_msg->peer_info, "IV_MTU") >=
	       config->tun_mtu;
}

static void format_own_options(const struct instance *instance, struct own_options *own)
{
	const struct instance_address *ipv4 = &instance->addresses[INSTANCE_IPV4];
	const struct instance_address *ipv6 = &instance->addresses[INSTANCE_IPV6];
	const struct config *config = instance->config;
	const size_t size = sizeof(own->text[0]);

	if (ipv6->ip.family && !is_removed(config, "ifconfig-ipv6"))
		snprintf(own->text[own->count++], size, "ifconfig-ipv6 %s/%u %s",
			 ip_text(&ipv6->ip).s, ipv6->bits,
			 ipv6->far.family ? ip_text(&ipv6->far).s : "::");
	if (ipv4->ip.family && !is_removed(config, "ifconfig"))
		snprintf(own->text[own->count++], size, "ifconfig %s %s",
			 ip_text(&ipv4->ip).s, ip_text(&ipv4->far).s);
	if (takes_mtu(instance))
		snprintf(own->text[own->count++], size, "tun-mtu %u", config->tun_mtu);
}

static bool parse_route(const char *option, struct ip_prefix *prefix)
{
	char network[64], size[32] = "255.255.255.255";
	struct ovpn_ip netmask;
	uint64_t bits;

	if (sscanf(option, "route-ipv6 %63[^/]/%31s", network, size) == 2) {
		if (!text_to_u64(size, &bits))
			return false;
		prefix->len = bits;
		return ip_parse(network, AF_INET6, &prefix->ip);
	}
	if (sscanf(option, "route %63s %31s", network, size) < 1 ||
	    !ip_parse(size, AF_INET, &netmask))
		return false;
	prefix->len = ip_netmask_len(&netmask);
	return ip_parse(network, AF_INET, &prefix->ip);
}

/* A client must not route the subnet behind itself into the tunnel. */
static bool is_own_route(const struct config *config, const char *option)
{
	struct ip_prefix prefix;

	return config->iroutes && parse_route(option, &prefix) &&
	       iroute_is_listed(config->iroutes, &prefix);
}

void push_if_due(struct instance *instance)
{
	const struct ncp_push *ncp = &instance->ncp_push;
	const struct config *config = instance->config;
	const struct text_item *item;
	struct own_options own = {};
	const char **options;
	size_t count;

	if (!instance->welcome || !instance->push_wanted || instance->pushed)
		return;
	format_own_options(instance, &own);
	DL_COUNT(config->push, item, count);
	options = calloc(count + own.count + ncp->count + 1, sizeof(*options));
	if (!options) {
		instance_disconnect(instance, NULL, "out of memory");
		return;
	}

	count = 0;
	DL_FOREACH(config->push, item)
		if (!is_own_route(config, item->text))
			options[count++] = item->text;
	for (size_t i = 0; i < own.count; i++)
		options[count++] = own.text[i];
	if (token_issue(instance, &own.token))
		options[count++] = own.token.text;
	for (size_t i = 0; i < ncp->count; i++)
		options[count++] = ncp->options[i];

	instance->pushed = true;
	connection_push(instance->connection, options, count);
	explicit_bzero(&own.token, sizeof(own.token));
	free(options);
}
