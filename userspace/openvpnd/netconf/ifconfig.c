// SPDX-License-Identifier: MIT
/* Adds and deletes the addresses of the tunnel's device. */
#include <linux/rtnetlink.h>
#include <string.h>

#include "netconf/ifconfig.h"
#include "util/log.h"

struct ovpn_address ifconfig_ipv4_address(const struct config *config)
{
	const struct ovpn_ip *second = &config->ifconfig_peer_or_mask;
	int mask_len = ip_netmask_len(second);

	/* No peer is in 255/8, so such an argument is a netmask whatever the topology. */
	if (mask_len >= (config->topology == TOPOLOGY_SUBNET ? 1 : 8))
		return (struct ovpn_address){ config->ifconfig_local,
					      .prefix_len = mask_len };
	return (struct ovpn_address){ config->ifconfig_local, *second, 32 };
}

bool ifconfig_device_has_ipv6(const struct ifconfig *ifconfig)
{
	struct ovpn_link link;

	return ovpn_link_get(ifconfig->rtnl, &(struct ovpn_dev){ .ifindex = ifconfig->ifindex },
			     &link) || link.has_ipv6;
}

bool ifconfig_add(struct ifconfig *ifconfig, const struct config *config)
{
	const struct ovpn_address addresses[] = {
		ifconfig_ipv4_address(config),
		{ config->ifconfig_ipv6.ip, .prefix_len = config->ifconfig_ipv6.len },
	};

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		const struct ovpn_address *address = &addresses[i];

		if (!address->local.family)
			continue;
		if (address->local.family == AF_INET6 && config->ifconfig_local.family &&
		    !config->is_server && !ifconfig_device_has_ipv6(ifconfig)) {
			log_warn("the device cannot have IPv6 (disable_ipv6, or an MTU below 1280), so the tunnel carries IPv4 only");
			continue;
		}
		if (ovpn_address_add(ifconfig->rtnl, ifconfig->ifindex, address)) {
			log_error("cannot add the address %s/%u: %s",
				  ip_text(&address->local).s, address->prefix_len,
				  ovpn_rtnl_error(ifconfig->rtnl));
			return false;
		}
		if (!ip_equal(&ifconfig->added[i].local, &address->local))
			log_detail("added the address %s/%u",
				   ip_text(&address->local).s, address->prefix_len);
		ifconfig->added[i] = *address;
	}
	return true;
}

static bool same_address(const struct ovpn_address *a, const struct ovpn_address *b)
{
	return ip_equal(&a->local, &b->local) && ip_equal(&a->peer, &b->peer) &&
	       a->prefix_len == b->prefix_len;
}

/* The kernel makes such an IPv4 address secondary, and deletes it together with the @old one. */
static bool shares_subnet(const struct ovpn_address *address, const struct ovpn_address *old)
{
	const struct ip_prefix subnet = { old->peer.family ? old->peer : old->local,
					  old->prefix_len };

	return old->local.family && address->prefix_len == old->prefix_len &&
	       ip_prefix_covers(&subnet, address->peer.family ? &address->peer : &address->local);
}

bool ifconfig_replace(struct ifconfig *ifconfig, const struct config *config)
{
	const struct ovpn_address ipv4 = ifconfig_ipv4_address(config);
	const struct ovpn_address host = { ipv4.local, .prefix_len = 32 };
	const struct ovpn_address old[] = { ifconfig->added[0], ifconfig->added[1] };
	const struct ovpn_route subnet = {
		old[0].peer.family ? old[0].peer : old[0].local, old[0].prefix_len,
		.ifindex = ifconfig->ifindex, .metric = 1, .protocol = RTPROT_KERNEL,
	};
	bool stand_in = !same_address(&ipv4, &old[0]) && shares_subnet(&ipv4, &old[0]), ok;
	struct ovpn_rtnl *rtnl = ifconfig->rtnl;

	/* A device that loses its last address loses its routes, so @host and @subnet stand in. */
	if (stand_in) {
		ovpn_address_add(rtnl, ifconfig->ifindex, &host);
		ovpn_route_prepend(rtnl, &subnet);
		ovpn_address_del(rtnl, ifconfig->ifindex, &old[0]);
	}
	/* An IPv6 address cannot be there with two prefix lengths. */
	if (old[1].local.family && ip_equal(&old[1].local, &config->ifconfig_ipv6.ip) &&
	    old[1].prefix_len != config->ifconfig_ipv6.len)
		ovpn_address_del(rtnl, ifconfig->ifindex, &old[1]);

	if (!ipv4.local.family)
		ifconfig->added[0] = (struct ovpn_address){};
	if (!config->ifconfig_ipv6.ip.family)
		ifconfig->added[1] = (struct ovpn_address){};
	ok = ifconfig_add(ifconfig, config);
	for (size_t i = 0; i < ARRAY_SIZE(old); i++)
		if (old[i].local.family && !same_address(&old[i], &ifconfig->added[i]))
			ovpn_address_del(rtnl, ifconfig->ifindex, &old[i]);
	if (stand_in) {
		ovpn_route_del(rtnl, &subnet);
		ovpn_address_del(rtnl, ifconfig->ifindex, &host);
	}
	return ok;
}

/* Errors are ignored: the address has gone already, with the device or by hand. */
void ifconfig_delete(struct ifconfig *ifconfig)
{
	for (size_t i = 0; i < ARRAY_SIZE(ifconfig->added); i++)
		if (ifconfig->added[i].local.family)
			ovpn_address_del(ifconfig->rtnl, ifconfig->ifindex, &ifconfig->added[i]);
	memset(ifconfig->added, 0, sizeof(ifconfig->added));
}

void ifconfig_set_queue_length(struct ifconfig *ifconfig, unsigned int length)
{
	const struct ovpn_dev dev = { .ifindex = ifconfig->ifindex };

	if (ovpn_link_set_queue_length(ifconfig->rtnl, &dev, length))
		log_warn("cannot apply 'txqueuelen %u': %s", length,
			 ovpn_rtnl_error(ifconfig->rtnl));
}
