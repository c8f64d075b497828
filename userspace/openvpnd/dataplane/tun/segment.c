// SPDX-License-Identifier: MIT
/* Completes checksums and segments the TCP GSO packets that the tun device delivers. */
#include <sys/param.h>

#include "dataplane/tun/segment.h"

/* The kernel has put the sum of the pseudo-header in the checksum field. */
static bool complete_checksum(const struct inet_packet *packet,
			      const struct virtio_net_hdr *offload)
{
	size_t start = offload->csum_start, field = start + offload->csum_offset;
	uint16_t check;

	if (field + sizeof(check) > packet->len)
		return false;
	check = ~inet_sum(packet->data + start, packet->len - start, 0);
	/* In UDP, zero means that there is no checksum. */
	put_be16(packet->data + field, check ?: UINT16_MAX);
	return true;
}

bool segmenter_start(struct segmenter *segmenter, const struct inet_packet *packet,
		     const struct virtio_net_hdr *offload)
{
	unsigned int tcp_type = packet->ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 :
					       VIRTIO_NET_HDR_GSO_TCPV4;
	bool partial = offload->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM;
	size_t headers_len, tcp_at = packet->transport_at;

	segmenter->whole = *packet;
	segmenter->count = 1;
	segmenter->index = 0;
	segmenter->mss = 0;
	if (offload->gso_type == VIRTIO_NET_HDR_GSO_NONE)
		return !partial || complete_checksum(packet, offload);

	headers_len = inet_tcp_payload_at(packet);
	if ((offload->gso_type & ~VIRTIO_NET_HDR_GSO_ECN) != tcp_type ||
	    !offload->gso_size || !headers_len || headers_len > SEGMENT_MAX_HEADERS)
		return false;

	segmenter->mss = offload->gso_size;
	segmenter->headers_len = headers_len;
	segmenter->count = MAX(howmany(packet->len - headers_len, segmenter->mss), 1);
	memcpy(segmenter->headers, packet->data, headers_len);

	/* Prefer the kernel's sum, which uses an IPv6 routing header's final destination. */
	if (partial)
		segmenter->pseudo_sum = inet_sum(packet->data + tcp_at + TCP_AT(check), 2,
						 (uint16_t)~(packet->len - tcp_at));
	else
		segmenter->pseudo_sum = inet_pseudo_sum(packet);
	return true;
}

static void write_segment(const struct segmenter *segmenter, struct inet_packet *segment)
{
	size_t offset = segmenter->index * segmenter->mss;
	size_t len = MIN(segment->len - offset, segmenter->headers_len + segmenter->mss);
	size_t tcp_len = len - segment->transport_at;
	uint8_t *data = segment->data + offset, *tcp = data + segment->transport_at;

	segment->data = data;
	memcpy(data, segmenter->headers, segmenter->headers_len);
	if (!segment->ipv6)
		put_be16(data + IPV4_AT(id), get_be16(data + IPV4_AT(id)) + segmenter->index);
	inet_set_len(segment, len);

	put_be32(tcp + TCP_AT(seq), get_be32(tcp + TCP_AT(seq)) + offset);
	if (segmenter->index)
		tcp[TCP_AT(th_flags)] &= ~TCP_FLAG_CWR;
	if (segmenter->index + 1 < segmenter->count)
		tcp[TCP_AT(th_flags)] &= ~(TH_FIN | TH_PUSH);
	put_be16(tcp + TCP_AT(check), 0);
	put_be16(tcp + TCP_AT(check), ~inet_sum(tcp, tcp_len, segmenter->pseudo_sum + tcp_len));
}

bool segmenter_next(struct segmenter *segmenter, struct inet_packet *segment)
{
	if (segmenter->index == segmenter->count)
		return false;
	*segment = segmenter->whole;
	if (segmenter->mss)
		write_segment(segmenter, segment);
	segmenter->index++;
	return true;
}
