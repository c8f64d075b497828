// SPDX-License-Identifier: MIT
/* Writes a server's sets and chains in the language of nft. */
#include <string.h>
#include <utlist.h>

#include "common/macros.h"
#include "common/text.h"
#include "firewall/table.h"

struct ip_prefix table_tunnel_network(const struct config *config, bool ipv6)
{
	int mask_len = ip_netmask_len(&config->ifconfig_peer_or_mask);
	struct ip_prefix subnet = { config->ifconfig_local, mask_len > 0 ? mask_len : 32 };

	if (ipv6)
		return ip_prefix_network(&config->ifconfig_ipv6);
	return config->server.ip.family ? config->server : ip_prefix_network(&subnet);
}

static bool relays_through_host(const struct config *config)
{
	return config->client_to_client && !config_relays_in_plane(config);
}

struct forwarding_needs table_forwarding_needs(const struct config *config)
{
	struct forwarding_needs needs = {};
	const struct forward_item *item;

	if (relays_through_host(config) && config->ifconfig_local.family)
		needs.of[0] = FORWARDING_RELAY;
	if (relays_through_host(config) && config->ifconfig_ipv6.ip.family && !config->block_ipv6)
		needs.of[1] = FORWARDING_RELAY;
	DL_FOREACH(config->forward_to, item)
		needs.of[item->network.ip.family == AF_INET6] = FORWARDING_GATEWAY;
	return needs;
}

/* With 4 or 6 at its end, it is the name of no group's set. */
#define UNLISTED_SET "openvpnd_unlisted"

void table_for_each_set(const char *groups, const char *declared, const struct ip_prefix *prefix,
			table_set_fn fn, void *arg)
{
	bool unlisted = false;

	while (groups && *groups) {
		int len = strcspn(groups, " ");
		char name[OVPN_NFT_NAME_SIZE];

		snprintf(name, sizeof(name), "%.*s", len, groups);
		groups += len + (groups[len] == ' ');
		if (text_index(declared ?: "", ' ', name) < 0) {
			unlisted = true;
			continue;
		}
		snprintf(name + len, sizeof(name) - len, "_v%d",
			 prefix->ip.family == AF_INET6 ? 6 : 4);
		fn(arg, name, prefix);
	}
	if (unlisted)
		fn(arg, prefix->ip.family == AF_INET6 ? UNLISTED_SET "6" : UNLISTED_SET "4", prefix);
}

static void print_set(void *out, const char *set, const struct ip_prefix *prefix)
{
	fprintf(out, "set %s { type ipv%d_addr; flags interval; }\n", set,
		prefix->ip.family == AF_INET6 ? 6 : 4);
}

static void print_match(FILE *out, const char *field, const struct ip_prefix *network)
{
	fprintf(out, "%s %s %s ", network->ip.family == AF_INET6 ? "ip6" : "ip", field,
		ip_prefix_text(network).s);
}

/* Calls @print for each "forward-to", the narrowest first, so that it decides for its part. */
static void print_networks(FILE *out, const struct config *config, uint32_t ifindex,
			   void (*print)(FILE *out, const struct forward_item *item,
					 uint32_t ifindex))
{
	const struct forward_item *item;

	for (int len = 128; len >= 0; len--)
		DL_FOREACH(config->forward_to, item)
			if (item->network.len == (unsigned int)len)
				print(out, item, ifindex);
}

static void print_outward(FILE *out, const struct forward_item *item, uint32_t ifindex)
{
	/*
	 * All addresses means the world outside. It includes neither other clients' iroutes
	 * nor a cloud's metadata service, whose address may be the name server's too.
	 */
	if (!item->network.len) {
		fprintf(out, "oif %u drop\n", ifindex);
		fputs("ip daddr 169.254.0.0/16 th dport != 53 drop\n", out);
		fputs("ip6 daddr { fd00:ec2::/32, fd20:ce::/32 } th dport != 53 drop\n", out);
	}
	print_match(out, "daddr", &item->network);
	/* NAT leaves an invalid packet alone, so it would go out with the client's address. */
	fputs(item->routed ? "accept\n" : "ct state != invalid accept\n", out);
}

static void print_inward(FILE *out, const struct forward_item *item,
			 uint32_t ifindex __always_unused)
{
	if (!item->network.len)
		return;
	print_match(out, "saddr", &item->network);
	fputs("accept\n", out);
}

static void print_masquerade(FILE *out, const struct forward_item *item, uint32_t ifindex)
{
	fprintf(out, "iif %u oif != %u ", ifindex, ifindex);
	print_match(out, "daddr", &item->network);
	fputs(item->routed ? "accept\n" : "masquerade\n", out);
}

/* Replies pass, and so does a port that the host's own rules forward. */
#define ACCEPT_REPLIES "ct direction reply accept\nct state related accept\nct status dnat accept\n"

static void print_gateway(FILE *out, const struct config *config, uint32_t ifindex)
{
	fputs("chain openvpnd_from_clients {\n", out);
	if (config->client_to_client)
		fprintf(out, "oif %u accept\n", ifindex);
	fputs(ACCEPT_REPLIES, out);
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct ip_prefix tunnel = table_tunnel_network(config, ipv6);

		if (!tunnel.ip.family)
			continue;
		print_match(out, "daddr", &tunnel);
		fputs("drop\n", out);
	}
	print_networks(out, config, ifindex, print_outward);

	fputs("drop\n}\nchain openvpnd_to_clients {\n" ACCEPT_REPLIES, out);
	print_networks(out, config, ifindex, print_inward);

	fprintf(out, "drop\n}\nchain openvpnd_forward {\n"
		"type filter hook forward priority filter\n"
		"iif %u goto openvpnd_from_clients\noif %u goto openvpnd_to_clients\n}\n"
		"chain openvpnd_masquerade {\ntype nat hook postrouting priority srcnat\n",
		ifindex, ifindex);
	print_networks(out, config, ifindex, print_masquerade);
	fputs("}\n", out);
}

void table_print(FILE *out, const struct config *config, uint32_t ifindex)
{
	static const struct ip_prefix families[] = {
		{ .ip.family = AF_INET }, { .ip.family = AF_INET6 }
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		table_for_each_set(config->client_groups, config->client_groups, &families[i],
				   print_set, out);
	if (config->forward_to)
		print_gateway(out, config, ifindex);
	/* The host would tell each client to send to the other directly, which it cannot. */
	if (config->forward_to || relays_through_host(config))
		fprintf(out, "chain openvpnd_output {\ntype filter hook output priority filter\n"
			"oif %u icmp type redirect drop\noif %u icmpv6 type nd-redirect drop\n}\n",
			ifindex, ifindex);
}

struct element_printer {
	FILE *out;
	const char *table, *declared;
	uint32_t ifindex;
	bool drops_unlisted;
};

/*
 * After a reload, a client may be in a group that is no longer listed, and rules that deny by
 * group would miss it. Its packets are dropped until it has new groups or has left.
 */
static void print_unlisted_drop(const struct element_printer *printer)
{
	static const struct {
		const char *hook, *device, *field;
	} ways[] = { { "prerouting", "iif", "saddr" }, { "postrouting", "oif", "daddr" } };

	for (int version = 4; version <= 6; version += 2)
		fprintf(printer->out,
			"add set inet %s " UNLISTED_SET "%d { type ipv%d_addr; flags interval; }\n",
			printer->table, version, version);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		fprintf(printer->out,
			"add chain inet %s openvpnd_%s { type filter hook %s priority raw; }\n",
			printer->table, ways[i].hook, ways[i].hook);
		for (int version = 4; version <= 6; version += 2)
			fprintf(printer->out,
				"add rule inet %s openvpnd_%s %s %u %s %s @" UNLISTED_SET "%d drop\n",
				printer->table, ways[i].hook, ways[i].device, printer->ifindex,
				version == 6 ? "ip6" : "ip", ways[i].field, version);
	}
}

static void print_element(void *arg, const char *set, const struct ip_prefix *prefix)
{
	struct element_printer *printer = arg;

	if (!printer->drops_unlisted &&
	    (!strcmp(set, UNLISTED_SET "4") || !strcmp(set, UNLISTED_SET "6"))) {
		print_unlisted_drop(printer);
		printer->drops_unlisted = true;
	}
	fprintf(printer->out, "add element inet %s %s { %s }\n", printer->table, set,
		ip_prefix_text(prefix).s);
}

static void print_claim(void *arg, const struct ip_prefix *prefix, const char *groups,
			bool add __always_unused)
{
	const struct element_printer *printer = arg;

	table_for_each_set(groups, printer->declared, prefix, print_element, arg);
}

void table_print_elements(FILE *out, const char *table, const struct config *config,
			  uint32_t ifindex, const struct claims *claims)
{
	claims_walk(claims, print_claim,
		    &(struct element_printer){ out, table, config->client_groups, ifindex, false });
}
