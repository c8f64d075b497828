// SPDX-License-Identifier: MIT
/* Adds and deletes the addresses of the tunnel's device. */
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
		if (!ifconfig->added[i].local.family)
			log_detail("added the address %s/%u",
				   ip_text(&address->local).s, address->prefix_len);
		ifconfig->added[i] = *address;
	}
	return true;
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
