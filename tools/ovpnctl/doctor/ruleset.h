/* SPDX-License-Identifier: MIT */
/* Follows a packet through the host's nftables rules, those of iptables-nft included. */
#ifndef OVPNCTL_DOCTOR_RULESET_H
#define OVPNCTL_DOCTOR_RULESET_H

#include "common/errmsg.h"
#include "common/ip.h"
#include "libovpn/json.h"

/* What is NULL, zero or without a family is unknown. */
struct probe {
	const char *hook;		/* "forward" or "input" */
	bool ipv6;
	const char *iif, *oif;
	struct ovpn_ip source, destination;
	const char *protocol;		/* "tcp" or "udp" */
	uint16_t port;
	bool reply;			/* or else the first packet of a connection */
};

/* The names last as long as the ruleset. */
struct chain_name {
	const char *family, *table, *chain;
};

/* The tables that filter input or forwarding, or NULL. Release it with json_object_put(). */
json_object *ruleset_read(struct errmsg *cause);
/*
 * Whether a base chain drops @probe, and which. A rule that depends on something unknown
 * counts only if it accepts, and is plainly meant for such packets.
 */
bool ruleset_drops(json_object *ruleset, const struct probe *probe, struct chain_name *culprit);

#endif /* OVPNCTL_DOCTOR_RULESET_H */
