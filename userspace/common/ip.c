// SPDX-License-Identifier: MIT
/* Parses, prints, compares and converts IP addresses, prefixes and endpoints. */
#include <stdio.h>
#include <string.h>

#include "common/ip.h"
#include "common/text.h"

bool ip_parse(const char *text, int family, struct ovpn_ip *ip)
{
	struct ovpn_ip parsed = { .family = family };

	if (inet_pton(family, text, &parsed.v6) != 1)
		return false;
	*ip = parsed;
	return true;
}

struct ip_text ip_text(const struct ovpn_ip *ip)
{
	struct ip_text text = { "none" };

	if (ip->family)
		inet_ntop(ip->family, &ip->v6, text.s, sizeof(text.s));
	return text;
}

bool ip_equal(const struct ovpn_ip *a, const struct ovpn_ip *b)
{
	return a->family == b->family &&
	       (!a->family || !memcmp(&a->v6, &b->v6, ovpn_ip_len(a)));
}

bool ip_prefix_equal(const struct ip_prefix *a, const struct ip_prefix *b)
{
	return a->len == b->len && ip_equal(&a->ip, &b->ip);
}

struct ovpn_ip ip_add(struct ovpn_ip base, uint32_t offset)
{
	uint64_t carry = offset;

	for (size_t i = ovpn_ip_len(&base); i--; carry >>= 8) {
		carry += base.v6.s6_addr[i];
		base.v6.s6_addr[i] = (uint8_t)carry;
	}
	return base;
}

struct ovpn_ip ip_unmap(const struct in6_addr *address)
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		return (struct ovpn_ip){ .family = AF_INET,
					 .v4.s_addr = address->s6_addr32[3] };
	return (struct ovpn_ip){ .family = AF_INET6, .v6 = *address };
}

struct in6_addr ip_map(const struct ovpn_ip *ip)
{
	if (ip->family == AF_INET6)
		return ip->v6;
	return (struct in6_addr){
		.s6_addr32 = { 0, 0, htonl(0xffff), ip->v4.s_addr },
	};
}

struct ovpn_ip ip_netmask(unsigned int prefix_len)
{
	uint32_t mask = prefix_len ? UINT32_MAX << (32 - prefix_len) : 0;

	return (struct ovpn_ip){ .family = AF_INET, .v4.s_addr = htonl(mask) };
}

int ip_netmask_len(const struct ovpn_ip *netmask)
{
	int len = __builtin_popcount(netmask->v4.s_addr);

	return ip_netmask(len).v4.s_addr == netmask->v4.s_addr ? len : -1;
}

bool ip_prefix_has_host_bits(const struct ip_prefix *prefix)
{
	for (size_t i = prefix->len; i < 8 * ovpn_ip_len(&prefix->ip); i++)
		if (prefix->ip.v6.s6_addr[i / 8] & (0x80 >> i % 8))
			return true;
	return false;
}

bool ip_prefix_covers(const struct ip_prefix *prefix, const struct ovpn_ip *ip)
{
	if (prefix->ip.family != ip->family)
		return false;
	for (size_t i = 0; i < prefix->len; i++)
		if ((prefix->ip.v6.s6_addr[i / 8] ^ ip->v6.s6_addr[i / 8]) &
		    (0x80 >> i % 8))
			return false;
	return true;
}

bool ip_prefix_overlaps(const struct ip_prefix *a, const struct ip_prefix *b)
{
	return a->ip.family && (ip_prefix_covers(a, &b->ip) || ip_prefix_covers(b, &a->ip));
}

bool ip_prefix_parse(const char *text, struct ip_prefix *prefix)
{
	const char *slash = strchrnul(text, '/');
	char address[INET6_ADDRSTRLEN];
	uint64_t bits, len;

	if (snprintf(address, sizeof(address), "%.*s", (int)(slash - text),
		     text) >= (int)sizeof(address) ||
	    !ip_parse(address, strchr(address, ':') ? AF_INET6 : AF_INET, &prefix->ip))
		return false;
	bits = 8 * ovpn_ip_len(&prefix->ip);
	len = bits;
	if (*slash && (!text_to_u64(slash + 1, &len) || len > bits))
		return false;
	prefix->len = len;
	return !ip_prefix_has_host_bits(prefix);
}

struct ip_text ip_prefix_text(const struct ip_prefix *prefix)
{
	struct ip_text text;

	snprintf(text.s, sizeof(text.s), "%.45s/%hhu", ip_text(&prefix->ip).s,
		 (unsigned char)prefix->len);
	return text;
}

struct ip_prefix ip_prefix_network(const struct ip_prefix *prefix)
{
	struct ip_prefix network = *prefix;

	for (size_t bit = network.len; bit < 8 * ovpn_ip_len(&network.ip); bit++)
		network.ip.v6.s6_addr[bit / 8] &= ~(0x80 >> bit % 8);
	return network;
}

struct ip_prefix ip_prefix_half(const struct ip_prefix *network, bool upper)
{
	struct ip_prefix half = { network->ip, network->len + 1 };

	if (upper)
		half.ip.v6.s6_addr[network->len / 8] |= 0x80 >> network->len % 8;
	return half;
}

struct ovpn_ip ip_of_endpoint(const union ovpn_endpoint *endpoint)
{
	if (endpoint->sa.sa_family == AF_INET6)
		return ip_unmap(&endpoint->v6.sin6_addr);
	return (struct ovpn_ip){ .family = AF_INET, .v4 = endpoint->v4.sin_addr };
}

/* Both families keep the port in the same place. */
static uint16_t endpoint_port(const union ovpn_endpoint *endpoint)
{
	return ntohs(endpoint->v4.sin_port);
}

void endpoint_set_port(union ovpn_endpoint *endpoint, uint16_t port)
{
	endpoint->v4.sin_port = htons(port);
}

union ovpn_endpoint endpoint_from_sockaddr(const struct sockaddr *address)
{
	union ovpn_endpoint given = { .v6.sin6_family = address->sa_family };
	union ovpn_endpoint plain = { .v6.sin6_family = AF_INET };
	struct ovpn_ip ip;

	memcpy(&given, address, ovpn_endpoint_len(&given));
	ip = ip_of_endpoint(&given);
	if (ip.family == AF_INET6)
		return given;
	plain.v4.sin_addr = ip.v4;
	plain.v4.sin_port = given.v4.sin_port;
	return plain;
}

union ovpn_endpoint endpoint_for_family(const union ovpn_endpoint *endpoint,
					int family)
{
	struct ovpn_ip ip = ip_of_endpoint(endpoint);

	if (family == AF_INET || ip.family == AF_INET6)
		return *endpoint;
	return (union ovpn_endpoint){ .v6 = {
		.sin6_family = AF_INET6,
		.sin6_port = endpoint->v4.sin_port,
		.sin6_addr = ip_map(&ip),
	} };
}

struct ip_text endpoint_text(const union ovpn_endpoint *endpoint)
{
	struct ovpn_ip ip = ip_of_endpoint(endpoint);
	struct ip_text text;

	snprintf(text.s, sizeof(text.s),
		 ip.family == AF_INET ? "%.45s:%u" : "[%.45s]:%u",
		 ip_text(&ip).s, endpoint_port(endpoint));
	return text;
}

int endpoint_compare_hosts(const union ovpn_endpoint *a,
			   const union ovpn_endpoint *b)
{
	struct sockaddr_in6 x = endpoint_for_family(a, AF_INET6).v6;
	struct sockaddr_in6 y = endpoint_for_family(b, AF_INET6).v6;
	int order = memcmp(&x.sin6_addr, &y.sin6_addr, sizeof(x.sin6_addr));

	if (order || !IN6_IS_ADDR_LINKLOCAL(&x.sin6_addr))
		return order;
	return memcmp(&x.sin6_scope_id, &y.sin6_scope_id,
		      sizeof(x.sin6_scope_id));
}

int endpoint_compare(const union ovpn_endpoint *a,
		     const union ovpn_endpoint *b)
{
	int order = endpoint_compare_hosts(a, b);

	return order ? order : endpoint_port(a) - endpoint_port(b);
}
