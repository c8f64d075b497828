/* SPDX-License-Identifier: MIT */
/*
 * IP addresses, prefixes and endpoints (an address with a port). Outside the socket calls,
 * an IPv4 address is never in its IPv4-mapped IPv6 form.
 */
#ifndef COMMON_IP_H
#define COMMON_IP_H

#include <arpa/inet.h>

#include "libovpn/types.h"

struct ip_prefix {
	struct ovpn_ip ip;
	unsigned int len;
};

/* Returned by value, so that ip_text(ip).s can be a printf() argument. */
struct ip_text {
	char s[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

bool ip_parse(const char *text, int family, struct ovpn_ip *ip);
struct ip_text ip_text(const struct ovpn_ip *ip);
bool ip_equal(const struct ovpn_ip *a, const struct ovpn_ip *b);
bool ip_prefix_equal(const struct ip_prefix *a, const struct ip_prefix *b);
/* The address @offset after @base. */
struct ovpn_ip ip_add(struct ovpn_ip base, uint32_t offset);
/* Convert from and to IPv6, in which an IPv4 address is ::ffff:a.b.c.d. */
struct ovpn_ip ip_unmap(const struct in6_addr *address);
struct in6_addr ip_map(const struct ovpn_ip *ip);

struct ovpn_ip ip_netmask(unsigned int prefix_len);
/* The prefix length of @netmask, or -1 if its ones are not contiguous from the top. */
int ip_netmask_len(const struct ovpn_ip *netmask);
bool ip_prefix_has_host_bits(const struct ip_prefix *prefix);
bool ip_prefix_covers(const struct ip_prefix *prefix, const struct ovpn_ip *ip);
bool ip_prefix_overlaps(const struct ip_prefix *a, const struct ip_prefix *b);
/* ADDRESS/BITS of either family, without host bits. An address alone is a host's prefix. */
bool ip_prefix_parse(const char *text, struct ip_prefix *prefix);
struct ip_text ip_prefix_text(const struct ip_prefix *prefix);
/* @prefix without its host bits */
struct ip_prefix ip_prefix_network(const struct ip_prefix *prefix);
/* The lower or the @upper half of a network that has more than one address. */
struct ip_prefix ip_prefix_half(const struct ip_prefix *network, bool upper);

struct ovpn_ip ip_of_endpoint(const union ovpn_endpoint *endpoint);
union ovpn_endpoint endpoint_from_sockaddr(const struct sockaddr *address);
/* @endpoint in the form that a socket of @family takes: IPv4 is mapped for AF_INET6. */
union ovpn_endpoint endpoint_for_family(const union ovpn_endpoint *endpoint,
					int family);
void endpoint_set_port(union ovpn_endpoint *endpoint, uint16_t port);
struct ip_text endpoint_text(const union ovpn_endpoint *endpoint);

/* Orders endpoints by address, ignoring ports. Returns what memcmp() would. */
int endpoint_compare_hosts(const union ovpn_endpoint *a,
			   const union ovpn_endpoint *b);
/* Orders endpoints by address, and then by port. */
int endpoint_compare(const union ovpn_endpoint *a,
		     const union ovpn_endpoint *b);

#endif
