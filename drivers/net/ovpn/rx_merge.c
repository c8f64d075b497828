// SPDX-License-Identifier: GPL-2.0
/* Decides which received TCP segments can be merged into one GSO packet.
 *
 * GRO could do this, but it needs an skb for each segment and runs on one CPU
 * for each peer. Only the simplest case is merged here: that in which
 * segmenting the result gives the same bytes back.
 */

#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/tcp.h>

#include "rx.h"

#define OVPN_TCP_ENDS_MERGING \
	(TCP_FLAG_CWR | TCP_FLAG_URG | TCP_FLAG_RST | TCP_FLAG_SYN | TCP_FLAG_FIN)

static bool ovpn_is_ipv4(const u8 *packet)
{
	return packet[0] >> 4 == 4;
}

static unsigned int ovpn_tcp_offset(const u8 *packet)
{
	return ovpn_is_ipv4(packet) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
}

static bool ovpn_tcp_checksum_is_valid(const u8 *packet, unsigned int len)
{
	unsigned int offset = ovpn_tcp_offset(packet), tcp_len = len - offset;
	__wsum sum = csum_partial(packet + offset, tcp_len, 0);
	const struct ipv6hdr *ip6h = (const void *)packet;
	const struct iphdr *iph = (const void *)packet;

	if (ovpn_is_ipv4(packet))
		return !tcp_v4_check(tcp_len, iph->saddr, iph->daddr, sum);
	return !tcp_v6_check(tcp_len, &ip6h->saddr, &ip6h->daddr, sum);
}

/* Where the payload starts, if @packet is a plain TCP segment with data and with
 * valid checksums; or 0. Merging discards the checksums, so it would hide damage
 * that was done before the packet entered the tunnel.
 */
unsigned int ovpn_merge_header_len(const u8 *packet, unsigned int len)
{
	const struct ipv6hdr *ip6h = (const void *)packet;
	const struct iphdr *iph = (const void *)packet;
	const struct tcphdr *th;
	unsigned int header_len;

	/* Packets are decrypted back to back, so their headers are not aligned. */
	if (!IS_ENABLED(CONFIG_HAVE_EFFICIENT_UNALIGNED_ACCESS) ||
	    len <= sizeof(*ip6h) + sizeof(*th))
		return 0;

	if (ovpn_is_ipv4(packet)) {
		if (iph->ihl != 5 || iph->protocol != IPPROTO_TCP || ip_is_fragment(iph) ||
		    ntohs(iph->tot_len) != len || ip_fast_csum(iph, 5))
			return 0;
	} else if (ip6h->version != 6 || ip6h->nexthdr != IPPROTO_TCP ||
		   ntohs(ip6h->payload_len) != len - sizeof(*ip6h)) {
		return 0;
	}

	th = (const void *)packet + ovpn_tcp_offset(packet);
	header_len = ovpn_tcp_offset(packet) + __tcp_hdrlen(th);
	if (__tcp_hdrlen(th) < sizeof(*th) || header_len >= len ||
	    tcp_flag_word(th) & OVPN_TCP_ENDS_MERGING ||
	    !ovpn_tcp_checksum_is_valid(packet, len))
		return 0;
	return header_len;
}

static bool ovpn_words_equal(const void *a, const void *b, unsigned int len)
{
	const u32 *x = a, *y = b;
	u32 differ = 0;

	if (len == TCPOLEN_TSTAMP_ALIGNED)
		return !((x[0] ^ y[0]) | (x[1] ^ y[1]) | (x[2] ^ y[2]));

	for (; len; len -= sizeof(u32))
		differ |= *x++ ^ *y++;
	return !differ;
}

static bool ovpn_ipv4_follows(const struct iphdr *first, const struct iphdr *next,
			      unsigned int count)
{
	return next->version == 4 && next->tos == first->tos && next->ttl == first->ttl &&
	       next->frag_off == first->frag_off &&
	       next->saddr == first->saddr && next->daddr == first->daddr &&
	       ntohs(next->id) == (u16)(ntohs(first->id) + count);
}

static bool ovpn_ipv6_follows(const struct ipv6hdr *first, const struct ipv6hdr *next)
{
	return ovpn_words_equal(first, next, sizeof(u32)) &&
	       next->hop_limit == first->hop_limit &&
	       ipv6_addr_equal(&next->saddr, &first->saddr) &&
	       ipv6_addr_equal(&next->daddr, &first->daddr);
}

/**
 * ovpn_merge_follows - whether a segment is the next of a GSO packet
 * @skb: the packet so far, with the headers of its first segment
 * @header_len: ovpn_merge_header_len() of @skb, which equals that of @packet
 * @count: the number of segments in @skb
 * @packet: the segment
 *
 * Return: true if so. The caller checks the lengths.
 */
bool ovpn_merge_follows(const struct sk_buff *skb, unsigned int header_len,
			unsigned int count, const u8 *packet)
{
	unsigned int offset = ovpn_tcp_offset(skb->data);
	const struct tcphdr *first = (const void *)skb->data + offset;
	const struct tcphdr *next = (const void *)packet + offset;

	if (ovpn_is_ipv4(skb->data) ?
	    !ovpn_ipv4_follows((const void *)skb->data, (const void *)packet, count) :
	    !ovpn_ipv6_follows((const void *)skb->data, (const void *)packet))
		return false;

	return next->source == first->source && next->dest == first->dest &&
	       ntohl(next->seq) == ntohl(first->seq) + skb->len - header_len &&
	       next->ack_seq == first->ack_seq && next->urg_ptr == first->urg_ptr &&
	       (tcp_flag_word(next) & ~TCP_FLAG_PSH) == tcp_flag_word(first) &&
	       ovpn_words_equal(first + 1, next + 1, __tcp_hdrlen(first) - sizeof(*first));
}

/* Copies the TCP flags of a segment that has been merged into @skb. If they
 * include PSH, ovpn_merge_follows() accepts no further segment.
 */
void ovpn_merge_flags(struct sk_buff *skb, const u8 *packet)
{
	unsigned int offset = ovpn_tcp_offset(packet);

	tcp_flag_byte(skb->data + offset) = tcp_flag_byte(packet + offset);
}

/* Makes @skb, of @count segments, a GSO packet like those that GRO makes. */
void ovpn_merge_complete(struct sk_buff *skb, unsigned int count, unsigned int mss)
{
	unsigned int offset = ovpn_tcp_offset(skb->data);
	struct skb_shared_info *shinfo = skb_shinfo(skb);
	struct tcphdr *th = (void *)skb->data + offset;
	struct ipv6hdr *ip6h = (void *)skb->data;
	struct iphdr *iph = (void *)skb->data;
	unsigned int len = skb->len - offset;

	if (ovpn_is_ipv4(skb->data)) {
		iph->tot_len = htons(skb->len);
		ip_send_check(iph);
		th->check = ~tcp_v4_check(len, iph->saddr, iph->daddr, 0);
		shinfo->gso_type = SKB_GSO_TCPV4;
	} else {
		ip6h->payload_len = htons(len);
		th->check = ~tcp_v6_check(len, &ip6h->saddr, &ip6h->daddr, 0);
		shinfo->gso_type = SKB_GSO_TCPV6;
	}

	shinfo->gso_size = mss;
	shinfo->gso_segs = count;
	skb_set_transport_header(skb, offset);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_headroom(skb) + offset;
	skb->csum_offset = offsetof(struct tcphdr, check);
}
