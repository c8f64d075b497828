// SPDX-License-Identifier: MIT
/* Merges received TCP segments into one GSO packet for the tun device. */
#include "dataplane/tun/coalesce.h"

static uint8_t *tcp_header(const struct inet_packet *packet)
{
	return packet->data + packet->transport_at;
}

/* The length of a segment's IP and TCP headers, or 0 if the segment cannot be merged. */
static size_t mergeable_headers_len(const struct inet_packet *packet)
{
	size_t plain = packet->ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr);
	size_t len = inet_tcp_payload_at(packet);

	if (!len || len == packet->len || packet->fragment || packet->transport_at != plain)
		return 0;
	return tcp_header(packet)[TCP_AT(th_flags)] &
	       (TH_FIN | TH_SYN | TH_RST | TH_URG | TCP_FLAG_CWR) ? 0 : len;
}

static bool same(const uint8_t *a, const uint8_t *b, size_t from, size_t to)
{
	return !memcmp(a + from, b + from, to - from);
}

static bool ip_continues(const struct coalescer *coalescer, const uint8_t *next)
{
	const uint8_t *first = coalescer->first.data;

	if (coalescer->first.ipv6)
		return same(first, next, 0, IPV6_AT(ip6_plen)) &&
		       same(first, next, IPV6_AT(ip6_nxt), sizeof(struct ip6_hdr));

	/* The id means nothing in a packet that cannot be fragmented. */
	return same(first, next, 0, IPV4_AT(tot_len)) &&
	       same(first, next, IPV4_AT(frag_off), IPV4_AT(check)) &&
	       same(first, next, IPV4_AT(saddr), sizeof(struct iphdr)) &&
	       (get_be16(next + IPV4_AT(frag_off)) & IP_DF ||
		get_be16(next + IPV4_AT(id)) ==
		(uint16_t)(get_be16(first + IPV4_AT(id)) + coalescer->count));
}

static bool tcp_continues(const struct coalescer *coalescer, const uint8_t *next)
{
	const uint8_t *first = tcp_header(&coalescer->first);

	return same(first, next, 0, TCP_AT(seq)) &&
	       get_be32(next + TCP_AT(seq)) ==
	       (uint32_t)(get_be32(first + TCP_AT(seq)) + coalescer->payload_len) &&
	       same(first, next, TCP_AT(ack_seq), TCP_AT(th_flags)) &&
	       first[TCP_AT(th_flags)] == (next[TCP_AT(th_flags)] & ~TH_PUSH) &&
	       same(first, next, TCP_AT(window), TCP_AT(check)) &&
	       same(first, next, TCP_AT(urg_ptr),
		    coalescer->headers_len - coalescer->first.transport_at);
}

static bool checksums_are_valid(const struct inet_packet *packet)
{
	size_t tcp_len = packet->len - packet->transport_at;

	if (!packet->ipv6 && inet_sum(packet->data, packet->transport_at, 0) != UINT16_MAX)
		return false;
	return inet_sum(tcp_header(packet), tcp_len, inet_pseudo_sum(packet) + tcp_len) ==
	       UINT16_MAX;
}

/* The kernel verifies a packet that stays alone, so the first waits for a second. */
static bool continues(const struct coalescer *coalescer,
		      const struct inet_packet *packet, size_t headers_len)
{
	return !coalescer->closed && headers_len == coalescer->headers_len &&
	       packet->len - headers_len <= coalescer->mss &&
	       packet->len + coalescer->payload_len <= IP_MAXPACKET &&
	       ip_continues(coalescer, packet->data) &&
	       tcp_continues(coalescer, tcp_header(packet)) &&
	       (coalescer->count > 1 || checksums_are_valid(&coalescer->first)) &&
	       checksums_are_valid(packet);
}

bool coalescer_add(struct coalescer *coalescer, const struct inet_packet *packet)
{
	size_t headers_len = mergeable_headers_len(packet);
	size_t payload_len = packet->len - headers_len;
	bool push = headers_len && tcp_header(packet)[TCP_AT(th_flags)] & TH_PUSH;
	struct iovec part = { packet->data + headers_len, payload_len };

	if (!coalescer->count) {
		coalescer->first = *packet;
		coalescer->headers_len = headers_len;
		coalescer->mss = payload_len;
		coalescer->payload_len = 0;
		coalescer->bytes = 0;
		part = (struct iovec){ packet->data, packet->len };
	} else if (!continues(coalescer, packet, headers_len)) {
		return false;
	} else if (push) {
		tcp_header(&coalescer->first)[TCP_AT(th_flags)] |= TH_PUSH;
	}

	coalescer->iov[++coalescer->count] = part;
	coalescer->payload_len += payload_len;
	coalescer->bytes += packet->len;
	coalescer->closed = !headers_len || push || payload_len < coalescer->mss ||
			    coalescer->count == COALESCE_MAX_PACKETS;
	return true;
}

static void finish_merged(struct coalescer *coalescer)
{
	struct inet_packet *packet = &coalescer->first;

	inet_set_len(packet, coalescer->headers_len + coalescer->payload_len);
	put_be16(tcp_header(packet) + TCP_AT(check),
		 inet_sum(NULL, 0, inet_pseudo_sum(packet) + packet->len - packet->transport_at));
	coalescer->offload = (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = packet->ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4,
		.hdr_len = coalescer->headers_len,
		.gso_size = coalescer->mss,
		.csum_start = packet->transport_at,
		.csum_offset = TCP_AT(check),
	};
}

int coalescer_finish(struct coalescer *coalescer)
{
	int count = coalescer->count;

	coalescer->offload = (struct virtio_net_hdr){};
	if (count > 1)
		finish_merged(coalescer);
	coalescer->iov[0] = (struct iovec){ &coalescer->offload, sizeof(coalescer->offload) };
	coalescer->count = 0;
	return 1 + count;
}
