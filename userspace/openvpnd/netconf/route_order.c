// SPDX-License-Identifier: MIT
/* Orders routes by their prefix, and then by their next hop and metric. */
#include <string.h>

#include "netconf/route_order.h"

struct ovpn_route route_without_host_bits(struct ovpn_route route)
{
	size_t byte = route.prefix_len / 8, len = ovpn_ip_len(&route.dst);
	uint8_t *bytes = route.dst.v6.s6_addr;

	if (byte < len) {
		bytes[byte] &= 0xff00 >> route.prefix_len % 8;
		memset(bytes + byte + 1, 0, len - byte - 1);
	}
	return route;
}

static int compare_ips(const struct ovpn_ip *a, const struct ovpn_ip *b)
{
	if (a->family != b->family || !a->family)
		return a->family - b->family;
	return memcmp(&a->v6, &b->v6, ovpn_ip_len(a));
}

static int compare_numbers(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

int route_compare_prefixes(const void *one, const void *other)
{
	const struct ovpn_route *a = one, *b = other;

	return compare_ips(&a->dst, &b->dst) ?: compare_numbers(a->prefix_len, b->prefix_len);
}

int route_compare(const void *one, const void *other)
{
	const struct ovpn_route *a = one, *b = other;

	return route_compare_prefixes(a, b) ?:
	       compare_ips(&a->gateway, &b->gateway) ?:
	       compare_numbers(a->ifindex, b->ifindex) ?:
	       compare_numbers(a->metric, b->metric) ?:
	       compare_numbers(a->unreachable, b->unreachable);
}

struct route_range route_find_prefix(const struct ovpn_route *key, const void *sorted,
				     size_t count, size_t size)
{
	struct route_range range = { 0, count };
	const char *bytes = sorted;

	while (range.first < range.end) {
		size_t middle = (range.first + range.end) / 2;

		if (route_compare_prefixes(bytes + middle * size, key) < 0)
			range.first = middle + 1;
		else
			range.end = middle;
	}
	while (range.end < count && !route_compare_prefixes(bytes + range.end * size, key))
		range.end++;
	return range;
}
