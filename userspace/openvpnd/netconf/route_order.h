/* SPDX-License-Identifier: MIT */
/* Sorts and searches arrays whose elements begin with a struct ovpn_route without host bits. */
#ifndef OPENVPND_NETCONF_ROUTE_ORDER_H
#define OPENVPND_NETCONF_ROUTE_ORDER_H

#include "libovpn/rtnl.h"

struct ovpn_route route_without_host_bits(struct ovpn_route route);

/* For qsort() and bsearch(). Routes with the same prefix are neighbours in either order. */
int route_compare_prefixes(const void *one, const void *other);
int route_compare(const void *one, const void *other);

struct route_range {
	size_t first, end;
};

/* The elements of @sorted, each of @size bytes, that have the prefix of @key. */
struct route_range route_find_prefix(const struct ovpn_route *key, const void *sorted,
				     size_t count, size_t size);

#endif
