/* SPDX-License-Identifier: MIT */
/* What a server's config asks of its nftables table, and of the host's forwarding. */
#ifndef OPENVPND_FIREWALL_TABLE_H
#define OPENVPND_FIREWALL_TABLE_H

#include "config/config.h"
#include "firewall/claims.h"
#include "firewall/forwarding.h"
#include "libovpn/nftset.h"

/* The tunnel's own network. It has no family if the server has no such address. */
struct ip_prefix table_tunnel_network(const struct config *config, bool ipv6);
struct forwarding_needs table_forwarding_needs(const struct config *config);

typedef void (*table_set_fn)(void *arg, const char *set, const struct ip_prefix *prefix);

/*
 * Calls @fn with the set for @prefix of each of @groups that @declared lists too, and if it
 * lacks any, with the set whose packets are dropped.
 */
void table_for_each_set(const char *groups, const char *declared, const struct ip_prefix *prefix,
			table_set_fn fn, void *arg);

/* Writes the groups' sets and the chains of "forward-to", as the inside of a table. */
void table_print(FILE *out, const struct config *config, uint32_t ifindex);
/* Writes the commands that fill those sets, and that stop members of unlisted groups. */
void table_print_elements(FILE *out, const char *table, const struct config *config,
			  uint32_t ifindex, const struct claims *claims);

#endif
