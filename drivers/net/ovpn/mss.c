// SPDX-License-Identifier: GPL-2.0
/* The MSS clamp. It works on bytes: a packet inside a record is not aligned. */

#include <linux/ip.h>
#include <linux/ipv6.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/tcp.h>

#include "main.h"
#include "mss.h"

#define OVPN_TCP_DOFF_BYTE	12
#define OVPN_TCP_FLAGS_BYTE	13

/* The offset of the TCP header, or 0 if the packet has none. */
static unsigned int ovpn_ipv4_tcp_offset(const u8 *packet)
{
	unsigned int offset = (packet[0] & 0x0f) * 4;

	if (packet[offsetof(struct iphdr, protocol)] != IPPROTO_TCP ||
	    get_unaligned_be16(packet + offsetof(struct iphdr, frag_off)) & IP_OFFSET)
		return 0;
	return offset < sizeof(struct iphdr) ? 0 : offset;
}

static unsigned int ovpn_ipv6_tcp_offset(const u8 *packet, unsigned int len)
{
	u8 next = packet[offsetof(struct ipv6hdr, nexthdr)];
	unsigned int offset = sizeof(struct ipv6hdr);

	while (next != IPPROTO_TCP) {
		const u8 *header = packet + offset;

		if (offset + sizeof(struct frag_hdr) > len)
			return 0;

		if (next == NEXTHDR_HOP || next == NEXTHDR_ROUTING ||
		    next == NEXTHDR_DEST)
			offset += (header[1] + 1) * 8;
		else if (next == NEXTHDR_FRAGMENT &&
			 !(get_unaligned_be16(header + 2) & IP6_OFFSET))
			offset += sizeof(struct frag_hdr);
		else
			return 0;
		next = header[0];
	}
	return offset;
}

static void ovpn_mss_lower(u8 *tcp, unsigned int at, u16 mss)
{
	__sum16 *field = (__sum16 *)(tcp + offsetof(struct tcphdr, check));
	u16 old = get_unaligned_be16(tcp + at);
	__sum16 check = get_unaligned(field);

	if (old <= mss)
		return;

	put_unaligned_be16(mss, tcp + at);
	/* At an odd offset the value straddles two words of the sum. */
	if (at % 2)
		csum_replace2(&check, htons(swab16(old)), htons(swab16(mss)));
	else
		csum_replace2(&check, htons(old), htons(mss));
	put_unaligned(check, field);
}

/* Lowers the MSS that a SYN offers. The packet's checksum must be complete. */
void ovpn_mss_clamp(u8 *packet, unsigned int len, u16 ipv4_mss)
{
	unsigned int offset, end, i;
	u16 mss = ipv4_mss;
	u8 *tcp;

	if (len < sizeof(struct iphdr) + sizeof(struct tcphdr))
		return;

	if (packet[0] >> 4 == 4) {
		offset = ovpn_ipv4_tcp_offset(packet);
	} else {
		offset = ovpn_ipv6_tcp_offset(packet, len);
		mss -= sizeof(struct ipv6hdr) - sizeof(struct iphdr);
	}
	if (!offset || offset + sizeof(struct tcphdr) > len)
		return;

	tcp = packet + offset;
	if (likely(!(tcp[OVPN_TCP_FLAGS_BYTE] & TCPHDR_SYN)))
		return;

	end = min((tcp[OVPN_TCP_DOFF_BYTE] >> 4) * 4U, len - offset);
	i = sizeof(struct tcphdr);
	while (i + TCPOLEN_MSS <= end && tcp[i] != TCPOPT_EOL) {
		if (tcp[i] == TCPOPT_NOP) {
			i++;
			continue;
		}
		if (tcp[i + 1] < 2)
			return;
		if (tcp[i] == TCPOPT_MSS && tcp[i + 1] == TCPOLEN_MSS)
			ovpn_mss_lower(tcp, i + 2, mss);
		i += tcp[i + 1];
	}
}
