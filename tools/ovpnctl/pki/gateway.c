// SPDX-License-Identifier: MIT
/* Works out the routes, the name servers and the forwarding of a new gateway. */
#include <errno.h>
#include <string.h>

#include "common/macros.h"
#include "common/text.h"
#include "common/textfile.h"

#include "core/text.h"
#include "pki/gateway.h"

/* A client routes IPv6 into the tunnel, to be blocked there, only if it has an address in it. */
#define BLOCK_IPV6 \
	"push \"ifconfig-ipv6 fd15:53b6:dead::2/64 fd15:53b6:dead::1\"\nblock-ipv6\n"

static bool is_ipv6(const struct ovpn_ip *ip)
{
	return ip->family == AF_INET6;
}

/* Takes the next word of a list with commas, or returns false. A long word is cut short. */
static bool next_item(const char **list, struct text *item)
{
	size_t len = *list ? strcspn(*list, ",") : 0;

	if (!*list)
		return false;
	snprintf(item->s, sizeof(item->s), "%.*s", (int)len, *list);
	*list = (*list)[len] ? *list + len + 1 : NULL;
	return true;
}

static int add_network(struct ctl *ctl, struct gateway *gateway, const char *text,
		       const struct ip_prefix tunnel[2])
{
	struct ip_prefix network;
	const struct ip_prefix *own;

	if (!ip_prefix_parse(text, &network))
		return ctl_usage(ctl, "gateway must be 'all', or networks like 192.168.1.0/24 with commas between them, not '%s'",
				 text);
	own = &tunnel[is_ipv6(&network.ip)];
	if (!network.len)
		return ctl_usage(ctl, "for all addresses, give 'gateway all'");
	if (!own->ip.family)
		return ctl_usage(ctl, "gateway %s needs IPv6 in the tunnel: give network6", text);
	if (network.len >= own->len && ip_prefix_covers(own, &network.ip))
		return ctl_usage(ctl, "gateway %s lies in the tunnel's own network; give another %s",
				 text, is_ipv6(&own->ip) ? "network6" : "network");
	if (gateway->network_count == GATEWAY_MAX_NETWORKS)
		return ctl_usage(ctl, "gateway takes at most %d networks", GATEWAY_MAX_NETWORKS);
	gateway->networks[gateway->network_count++] = network;
	return 0;
}

/* Why clients could not use this name server, or NULL. */
static const char *dns_problem(const struct gateway *gateway, const char *text, struct ovpn_ip *ip)
{
	if (!ip_parse(text, strchr(text, ':') ? AF_INET6 : AF_INET, ip))
		return "is not an IP address";
	if (is_ipv6(ip) ? IN6_IS_ADDR_LOOPBACK(&ip->v6) || IN6_IS_ADDR_LINKLOCAL(&ip->v6) ||
			  IN6_IS_ADDR_UNSPECIFIED(&ip->v6) :
			  !ip->v4.s_addr || ntohl(ip->v4.s_addr) >> 24 == IN_LOOPBACKNET)
		return "cannot be reached by clients; for this host, give its address in the tunnel";
	if (is_ipv6(ip) && !gateway->carries_ipv6)
		return "needs IPv6 in the tunnel: give network6";
	return gateway->dns_count == GATEWAY_MAX_DNS ? "is one too many" : NULL;
}

static void add_host_dns_from(struct gateway *gateway, const char *path)
{
	const char *problem;
	char *text = textfile_read(path, &problem), *rest = text, *line;

	while ((line = strsep(&rest, "\n"))) {
		char *state, *key = strtok_r(line, TEXT_BLANKS, &state);
		char *value = strtok_r(NULL, TEXT_BLANKS, &state);
		struct ovpn_ip ip;

		if (value && !strcmp(key, "nameserver") && !dns_problem(gateway, value, &ip))
			gateway->dns[gateway->dns_count++] = ip;
	}
	textfile_free(text);
}

/* Without pushed name servers, a client would go on asking those of its own network. */
static int add_host_dns(struct ctl *ctl, struct gateway *gateway)
{
	add_host_dns_from(gateway, "/etc/resolv.conf");
	/* With systemd-resolved, the first file names only its stub on 127.0.0.53. */
	if (!gateway->dns_count)
		add_host_dns_from(gateway, "/run/systemd/resolve/resolv.conf");
	return gateway->dns_count ? 0 :
	       ctl_fail(ctl, -ENOENT, "this host has no name server that clients could use; give dns");
}

static void route_to_dns(struct gateway *gateway, const struct ovpn_ip *ip,
			 const struct ip_prefix tunnel[2])
{
	bool reached = gateway->all || ip_prefix_covers(&tunnel[is_ipv6(ip)], ip);

	for (size_t i = 0; i < gateway->network_count; i++)
		reached |= ip_prefix_covers(&gateway->networks[i], ip);
	if (!reached)
		gateway->networks[gateway->network_count++] =
			(struct ip_prefix){ *ip, 8 * ovpn_ip_len(ip) };
}

int gateway_parse(struct ctl *ctl, const struct args *args, const struct ip_prefix tunnel[2],
		  struct gateway *gateway)
{
	const char *networks = args->of[P_GATEWAY].text, *servers = args->of[P_DNS].text;
	struct text item;
	int err = 0;

	*gateway = (struct gateway){
		.routed = args_has(args, P_MASQUERADE) && !args->of[P_MASQUERADE].number,
		.carries_ipv6 = tunnel[1].ip.family,
	};
	if (args_has(args, P_MASQUERADE) && !networks)
		return ctl_usage(ctl, "masquerade needs gateway");

	while (!err && next_item(&networks, &item))
		if (!strcmp(item.s, "all"))
			gateway->all = true;
		else
			err = add_network(ctl, gateway, item.s, tunnel);

	while (!err && next_item(&servers, &item)) {
		struct ovpn_ip ip;
		const char *problem = dns_problem(gateway, item.s, &ip);

		if (problem)
			return ctl_usage(ctl, "dns '%s' %s", item.s, problem);
		gateway->dns[gateway->dns_count++] = ip;
		route_to_dns(gateway, &ip, tunnel);
	}
	return !err && gateway->all && !gateway->dns_count ? add_host_dns(ctl, gateway) : err;
}

static bool print_forward(BIO *text, const struct gateway *gateway, const char *network)
{
	return BIO_printf(text, "forward-to %s%s\n", network, gateway->routed ? " routed" : "") > 0;
}

static bool print_network(BIO *text, const struct gateway *gateway, const struct ip_prefix *network)
{
	struct ovpn_ip mask;

	if (!print_forward(text, gateway, ip_prefix_text(network).s))
		return false;
	if (is_ipv6(&network->ip))
		return BIO_printf(text, "push \"route-ipv6 %s\"\n", ip_prefix_text(network).s) > 0;
	mask = ip_netmask(network->len);
	return BIO_printf(text, "push \"route %s %s\"\n", ip_text(&network->ip).s,
			  ip_text(&mask).s) > 0;
}

/* Windows would ask the name servers of its other interfaces too, without block-outside-dns. */
static bool print_full_tunnel(BIO *text, const struct gateway *gateway)
{
	return print_forward(text, gateway, "0.0.0.0/0") &&
	       (gateway->carries_ipv6 ? print_forward(text, gateway, "::/0") :
					BIO_puts(text, BLOCK_IPV6) > 0) &&
	       BIO_puts(text, "push \"redirect-gateway def1 ipv6\"\npush block-outside-dns\n") > 0;
}

bool gateway_print(BIO *text, const struct gateway *gateway)
{
	bool ok = !(gateway->network_count || gateway->dns_count) || BIO_puts(text, "\n") > 0;

	ok = ok && (!gateway->all || print_full_tunnel(text, gateway));
	for (size_t i = 0; ok && i < gateway->network_count; i++)
		ok = print_network(text, gateway, &gateway->networks[i]);
	for (size_t i = 0; ok && i < gateway->dns_count; i++)
		ok = BIO_printf(text, "push \"dhcp-option DNS %s\"\n",
				ip_text(&gateway->dns[i]).s) > 0;
	return ok;
}
