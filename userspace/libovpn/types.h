/* SPDX-License-Identifier: MIT */
/* Addresses and device references, shared by the RTNL and GENL calls. */
#ifndef LIBOVPN_TYPES_H
#define LIBOVPN_TYPES_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "include/uapi/linux/ovpn.h"

/* An IPv4 or IPv6 address. Family AF_UNSPEC, as when zeroed, means none. */
struct ovpn_ip {
	sa_family_t family;
	union {
		struct in_addr v4;
		struct in6_addr v6;
	};
};

/* An address and a port. Family AF_UNSPEC, as when zeroed, means none. */
union ovpn_endpoint {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* A device: in the caller's network namespace, or in @netnsid if @foreign. */
struct ovpn_dev {
	uint32_t ifindex;
	bool foreign;
	int32_t netnsid;
};

static inline size_t ovpn_ip_len(const struct ovpn_ip *ip)
{
	return ip->family == AF_INET ? sizeof(ip->v4) : sizeof(ip->v6);
}

static inline socklen_t ovpn_endpoint_len(const union ovpn_endpoint *ep)
{
	return ep->sa.sa_family == AF_INET ? sizeof(ep->v4) : sizeof(ep->v6);
}

static inline struct ovpn_ip ovpn_endpoint_ip(const union ovpn_endpoint *endpoint)
{
	struct ovpn_ip ip = { .family = endpoint->sa.sa_family };

	if (ip.family == AF_INET)
		ip.v4 = endpoint->v4.sin_addr;
	else
		ip.v6 = endpoint->v6.sin6_addr;
	return ip;
}

#endif /* LIBOVPN_TYPES_H */
