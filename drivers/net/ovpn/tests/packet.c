// SPDX-License-Identifier: GPL-2.0

#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/tcp.h>

#include "packet.h"

static __sum16 ovpn_test_pseudo_sum(const void *packet, unsigned int len, __wsum sum)
{
	const struct ipv6hdr *ip6h = packet;
	const struct iphdr *iph = packet;

	if (iph->version == 4)
		return csum_tcpudp_magic(iph->saddr, iph->daddr, len, iph->protocol, sum);
	return csum_ipv6_magic(&ip6h->saddr, &ip6h->daddr, len, ip6h->nexthdr, sum);
}

bool ovpn_test_checksum_is_right(const u8 *packet, unsigned int len)
{
	unsigned int start = packet[0] >> 4 == 4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);

	return !ovpn_test_pseudo_sum(packet, len - start,
				     csum_partial(packet + start, len - start, 0));
}

static void ovpn_test_put_ip(struct sk_buff *skb, const struct ovpn_test_packet *spec,
			     unsigned int len)
{
	struct ipv6hdr *ip6h;
	struct iphdr *iph;

	if (spec->version == 6) {
		skb->protocol = htons(ETH_P_IPV6);
		ip6h = skb_put_zero(skb, sizeof(*ip6h));
		ip6h->version = 6;
		ip6h->payload_len = htons(len);
		ip6h->nexthdr = spec->protocol;
		ip6h->hop_limit = 64;
		ipv6_addr_set(&ip6h->saddr, htonl(0x20010db8), 0, 0, htonl(1));
		ipv6_addr_set(&ip6h->daddr, htonl(0x20010db8), 0, 0, htonl(2));
		return;
	}

	skb->protocol = htons(ETH_P_IP);
	iph = skb_put_zero(skb, sizeof(*iph));
	iph->version = 4;
	iph->ihl = 5;
	iph->tot_len = htons(sizeof(*iph) + len);
	iph->id = htons(0xfffe);
	iph->frag_off = htons(IP_DF);
	iph->ttl = 64;
	iph->protocol = spec->protocol;
	iph->saddr = htonl(0xc0000201);
	iph->daddr = htonl(0xc0000202);
	ip_send_check(iph);
}

/* Builds a packet as the stack gives it to a device with checksum offload. The
 * IP id and the TCP sequence number are about to wrap.
 */
struct sk_buff *ovpn_test_packet(struct kunit *test, const struct ovpn_test_packet *spec)
{
	bool tcp = spec->protocol == IPPROTO_TCP;
	unsigned int header_len = tcp ? sizeof(struct tcphdr) + spec->options_len :
					sizeof(struct udphdr);
	unsigned int i, len = header_len + spec->payload_len;
	struct sk_buff *skb;
	u8 *header;

	skb = alloc_skb(sizeof(struct ipv6hdr) + len, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, skb);
	skb_reset_mac_header(skb);
	skb_reset_network_header(skb);
	ovpn_test_put_ip(skb, spec, len);

	skb_set_transport_header(skb, skb->len);
	header = skb_put_zero(skb, len);
	udp_hdr(skb)->source = htons(1024);
	udp_hdr(skb)->dest = htons(9);
	if (tcp) {
		tcp_hdr(skb)->seq = htonl(0xfffffc00);
		tcp_hdr(skb)->doff = header_len / 4;
		tcp_flag_byte(header) = spec->tcp_flags;
		if (spec->options)
			memcpy(header + sizeof(struct tcphdr), spec->options, spec->options_len);
	} else {
		udp_hdr(skb)->len = htons(len);
	}
	for (i = header_len; i < len; i++)
		header[i] = i * 7 + i / 251;

	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = header - skb->head;
	skb->csum_offset = tcp ? offsetof(struct tcphdr, check) : offsetof(struct udphdr, check);
	*(__sum16 *)(header + skb->csum_offset) = ~ovpn_test_pseudo_sum(skb->data, len, 0);
	return skb;
}
