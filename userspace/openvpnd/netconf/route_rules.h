/* SPDX-License-Identifier: MIT */
/* The host's policy routing rules: where they send a packet, and ours among them. */
#ifndef OPENVPND_NETCONF_ROUTE_RULES_H
#define OPENVPND_NETCONF_ROUTE_RULES_H

#include "libovpn/rtnl.h"

struct uplink_query {
	struct ovpn_ip dst;
	unsigned int max_len;		/* of the route's prefix */
	/* The socket's SO_MARK and SO_BINDTODEVICE, or 0 */
	uint32_t fwmark, bound_ifindex;
	/* Routes into this device, or with this routing protocol number, are ignored. */
	uint32_t own_ifindex;
	uint8_t own_protocol;
};

/* The route, in whichever table, that would carry the packet without our tunnel. */
bool route_rules_find_uplink(struct ovpn_rtnl *rtnl, const struct uplink_query *query,
			     struct ovpn_route *uplink);

/* The rules that a daemon needs for one family. */
struct rule_spec {
	sa_family_t family;
	uint8_t protocol;
	uint32_t ifindex;
	/* The main table's routes outrank a default route in any table. */
	bool redirect;
	/*
	 * No default route is used at all. An IPv4 socket that is bound to a link
	 * still sends there, as the kernel then takes any destination to be on that
	 * link. Its packets leave if the link has no ARP, or a neighbour answers.
	 */
	bool block;
	/* No DNS query leaves the host, not even for a local network. */
	bool block_dns;
	/* The rules for flows, which come first. Their priority and protocol are filled in. */
	const struct ovpn_rule *exceptions;
	size_t exception_count;
};

#define ROUTE_RULES_MAX_EXCEPTIONS 32

/* Replaces our rules if they differ, adding before it deletes. Returns 0 or -errno. */
int route_rules_set(struct ovpn_rtnl *rtnl, const struct rule_spec *spec);

#endif
