/* SPDX-License-Identifier: MIT */
/* The addresses of "ifconfig" and "ifconfig-ipv6" on the tunnel's device. */
#ifndef OPENVPND_NETCONF_IFCONFIG_H
#define OPENVPND_NETCONF_IFCONFIG_H

#include "config/config.h"
#include "libovpn/rtnl.h"

/* The owner sets @rtnl and @ifindex, and leaves @added zero. */
struct ifconfig {
	struct ovpn_rtnl *rtnl;
	uint32_t ifindex;
	struct ovpn_address added[2];	/* IPv4 and IPv6; an unused one has no family */
};

/* The IPv4 address of "ifconfig", with either a peer or a prefix length. */
struct ovpn_address ifconfig_ipv4_address(const struct config *config);
/* False only if the kernel says that the device cannot have IPv6. */
bool ifconfig_device_has_ipv6(const struct ifconfig *ifconfig);

/* Adds the addresses of @config, or logs why not. Adding them again does no harm. */
bool ifconfig_add(struct ifconfig *ifconfig, const struct config *config);
/* As ifconfig_add(), and deletes the earlier addresses. The device keeps its routes. */
bool ifconfig_replace(struct ifconfig *ifconfig, const struct config *config);
void ifconfig_delete(struct ifconfig *ifconfig);
/* For "txqueuelen". A failure is only a warning. */
void ifconfig_set_queue_length(struct ifconfig *ifconfig, unsigned int length);

#endif
