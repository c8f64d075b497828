/* SPDX-License-Identifier: MIT */
/* The host's policy routing rules: where they send a packet, and ours among them. */
#ifndef OPENVPND_NETCONF_ROUTE_RULES_H
#define OPENVPND_NETCONF_ROUTE_RULES_H

#include "libovpn/rtnl.h"

struct way_query {
	struct ovpn_ip dst;
	unsigned int max_len;		/* of the route's prefix */
	/* Those of the socket, or 0 */
	uint32_t fwmark, bound_ifindex;
	/* The routes into this device, or with this number, do not count. */
	uint32_t own_ifindex;
	uint8_t own_protocol;
};

/* The route, in whichever table, that would carry the packet without our tunnel. */
bool route_rules_find_way(struct ovpn_rtnl *rtnl, const struct way_query *query,
			  struct ovpn_route *way);

/* What a daemon wants of the rules of one family. */
struct rule_spec {
	sa_family_t family;
	uint8_t protocol;
	uint32_t ifindex;
	/* The main table's routes outrank a default route in any table. */
	bool redirect;
	/*
	 * And no default route is used at all. An IPv4 socket that is bound to a link
	 * still sends there, as the kernel then takes any destination to be on that
	 * link. Its packets leave if the link has no ARP, or a neighbour answers.
	 */
	bool block;
	/* No DNS query leaves the host, not even for a local network. */
	bool block_dns;
	/* These come first. Their priority and protocol are filled in. */
	const struct ovpn_rule *exceptions;
	size_t exception_count;
};

#define ROUTE_RULES_MAX_EXCEPTIONS 32

/* Changes nothing that is right, and leaves no gap. Returns 0 or -errno. */
int route_rules_set(struct ovpn_rtnl *rtnl, const struct rule_spec *route_spec);

#endif
