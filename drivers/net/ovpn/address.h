/* SPDX-License-Identifier: GPL-2.0 */
/* IP addresses and headers. The driver keeps an address of either family in a
 * struct in6_addr, with IPv4 in its mapped form (::ffff:a.b.c.d).
 */
#ifndef _NET_OVPN_ADDRESS_H
#define _NET_OVPN_ADDRESS_H

#include <linux/ip.h>
#include <net/ipv6.h>

/* The source and destination address of an IP packet. */
struct ovpn_flow {
	struct in6_addr src;
	struct in6_addr dst;
};

static inline bool ovpn_addr_is_ipv4(const struct in6_addr *addr)
{
	return ipv6_addr_v4mapped(addr);
}

static inline __be32 ovpn_addr_ipv4(const struct in6_addr *addr)
{
	return addr->s6_addr32[3];
}

static inline bool ovpn_addr_is_unicast(const struct in6_addr *addr)
{
	__be32 ipv4 = ovpn_addr_ipv4(addr);

	if (ovpn_addr_is_ipv4(addr))
		return ipv4 && !ipv4_is_multicast(ipv4) && !ipv4_is_lbcast(ipv4);
	return !ipv6_addr_any(addr) && !ipv6_addr_is_multicast(addr);
}

static inline bool ovpn_addr_is_multicast(const struct in6_addr *addr)
{
	if (ovpn_addr_is_ipv4(addr))
		return ipv4_is_multicast(ovpn_addr_ipv4(addr));
	return ipv6_addr_is_multicast(addr);
}

/* Whether @addr is link-local or unspecified, and so is valid on one link only. */
static inline bool ovpn_addr_is_link_scoped(const struct in6_addr *addr)
{
	__be32 ipv4 = ovpn_addr_ipv4(addr);

	if (ovpn_addr_is_ipv4(addr))
		return !ipv4 || ipv4_is_linklocal_169(ipv4);
	return ipv6_addr_any(addr) ||
	       (addr->s6_addr32[0] & htonl(0xffc00000)) == htonl(0xfe800000);
}

/* Reads the addresses from a complete IP header. Returns false for an IPv6
 * packet with a mapped address, which would be mistaken for IPv4.
 */
static inline bool ovpn_addresses_read(struct in6_addr *src, struct in6_addr *dst,
				       const void *header)
{
	const struct ipv6hdr *ip6h = header;
	const struct iphdr *iph = header;

	if (iph->version == 4) {
		ipv6_addr_set_v4mapped(iph->saddr, src);
		ipv6_addr_set_v4mapped(iph->daddr, dst);
		return true;
	}

	*src = ip6h->saddr;
	*dst = ip6h->daddr;
	return !ovpn_addr_is_ipv4(src) && !ovpn_addr_is_ipv4(dst);
}

static inline bool ovpn_flow_read(struct ovpn_flow *flow, const void *header)
{
	return ovpn_addresses_read(&flow->src, &flow->dst, header);
}

/* Pulls the IP header at skb->data. Returns its protocol, or 0 if it has none. */
static inline __be16 ovpn_pull_ip_header(struct sk_buff *skb)
{
	if (unlikely(!pskb_may_pull(skb, sizeof(struct iphdr))))
		return 0;
	if (skb->data[0] >> 4 == 4)
		return htons(ETH_P_IP);
	if (skb->data[0] >> 4 == 6 && pskb_may_pull(skb, sizeof(struct ipv6hdr)))
		return htons(ETH_P_IPV6);
	return 0;
}

/* DSCP and ECN, from a header at any alignment. */
static inline u8 ovpn_dsfield(const u8 *header)
{
	return header[0] >> 4 == 4 ? header[1] : header[0] << 4 | header[1] >> 4;
}

#endif /* _NET_OVPN_ADDRESS_H */
