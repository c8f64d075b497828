// SPDX-License-Identifier: MIT
/* Builds the PUSH_REPLY: the "push" options, and those that are made for each client. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "server/auth_token.h"
#include "server/instance.h"
#include "server/iroute.h"
#include "server/push.h"

/* ifconfig-ipv6, ifconfig, tun-mtu, block-ipv6 and auth-token */
struct generated_options {
	size_t count;
	char text[4][128];
	struct auth_token_option token;
};

static bool is_removed(const struct config *config, const char *name)
{
	const struct text_item *item;

	DL_FOREACH(config->push_remove, item)
		if (!strcmp(item->text, name))
			return true;
	return false;
}

static bool is_openvpn_3(const struct instance *instance)
{
	char version[64];

	return proto_peer_info_get(instance->connection->key_msg->peer_info, "IV_VER", version,
				   sizeof(version)) && !text_after(version, "2.");
}

static bool should_push_mtu(const struct instance *instance)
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

/*
 * The server drops IPv6 without an answer, so a client that is given IPv6 should refuse it
 * itself. OpenVPN 3 is not told to, since it would block the IPv6 outside the tunnel too.
 */
static bool should_push_block_ipv6(const struct instance *instance)
{
	bool has_ipv6 = instance->addresses.vpn[INSTANCE_IPV6].ip.family;
	const struct config *config = instance->config;
	const struct text_item *item;

	if (!config->block_ipv6 || is_removed(config, "block-ipv6"))
		return false;
	DL_FOREACH(config->push, item)
		has_ipv6 |= !!strstr(item->text, "ipv6");
	return has_ipv6 && !is_openvpn_3(instance);
}

static void generate_options(const struct instance *instance, struct generated_options *generated)
{
	const struct instance_address *ipv4 = &instance->addresses.vpn[INSTANCE_IPV4];
	const struct instance_address *ipv6 = &instance->addresses.vpn[INSTANCE_IPV6];
	const struct config *config = instance->config;
	const size_t size = sizeof(generated->text[0]);

	if (ipv6->ip.family && !is_removed(config, "ifconfig-ipv6"))
		snprintf(generated->text[generated->count++], size, "ifconfig-ipv6 %s/%u %s",
			 ip_text(&ipv6->ip).s, ipv6->netbits,
			 ipv6->remote_netmask.family ? ip_text(&ipv6->remote_netmask).s : "::");
	if (ipv4->ip.family && !is_removed(config, "ifconfig"))
		snprintf(generated->text[generated->count++], size, "ifconfig %s %s",
			 ip_text(&ipv4->ip).s, ip_text(&ipv4->remote_netmask).s);
	if (should_push_mtu(instance))
		snprintf(generated->text[generated->count++], size, "tun-mtu %u", config->tun_mtu);
	if (should_push_block_ipv6(instance))
		snprintf(generated->text[generated->count++], size, "block-ipv6");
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
static bool is_route_to_iroute(const struct config *config, const char *option)
{
	struct ip_prefix prefix;

	return config->iroutes && parse_route(option, &prefix) &&
	       iroute_is_listed(config->iroutes, &prefix);
}

void push_if_due(struct instance *instance)
{
	const struct ncp_push *ncp = &instance->push.ncp;
	const struct config *config = instance->config;
	const struct text_item *item;
	struct generated_options generated = {};
	const char **options;
	size_t count;

	if (instance->state != INSTANCE_ESTABLISHED || !instance->push.requested ||
	    instance->push.sent)
		return;
	generate_options(instance, &generated);
	DL_COUNT(config->push, item, count);
	options = calloc(count + generated.count + ncp->count + 1, sizeof(*options));
	if (!options) {
		instance_disconnect(instance, NULL, "out of memory");
		return;
	}

	count = 0;
	DL_FOREACH(config->push, item)
		if (!is_route_to_iroute(config, item->text))
			options[count++] = item->text;
	for (size_t i = 0; i < generated.count; i++)
		options[count++] = generated.text[i];
	if (auth_token_issue(instance, &generated.token))
		options[count++] = generated.token.text;
	for (size_t i = 0; i < ncp->count; i++)
		options[count++] = ncp->options[i];

	instance->push.sent = true;
	connection_push(instance->connection, options, count);
	explicit_bzero(&generated.token, sizeof(generated.token));
	free(options);
}
