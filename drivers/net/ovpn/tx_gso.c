// SPDX-License-Identifier: GPL-2.0
/* Segments and checksums packets straight into the memory where they are then
 * encrypted.
 *
 * skb_gso_segment() would make an skb for each packet. We need only its bytes,
 * and the checksum is computed during the copy. The source skb is never written
 * to: TCP retransmits from it, and packet captures share it.
 */

#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/prefetch.h>
#include <linux/tcp.h>
#include <linux/udp.h>
#include <net/checksum.h>

#include "device.h"
#include "tx.h"

#define OVPN_MAX_GSO_HEADER_LEN	256
/* IPv6, and TCP with timestamps. An skb's shared info makes this much readable. */
#define OVPN_USUAL_HEADER_LEN	72
#define OVPN_GSO_TCP		(SKB_GSO_TCPV4 | SKB_GSO_TCPV6)
#define OVPN_GSO_TCP_FLAGS	(SKB_GSO_TCP_ECN | SKB_GSO_TCP_FIXEDID)

/* Where the payload of a plain TCP or UDP GSO packet starts; otherwise 0. */
static unsigned int ovpn_gso_header_len(const struct sk_buff *skb)
{
	unsigned int type = skb_shinfo(skb)->gso_type & ~SKB_GSO_DODGY;
	int offset = skb_checksum_start_offset(skb);
	const struct tcphdr *th;
	int ip_len;

	if (skb->ip_summed != CHECKSUM_PARTIAL || skb->encapsulation ||
	    skb_network_offset(skb) || offset < (int)sizeof(struct iphdr) ||
	    offset + sizeof(struct udphdr) > skb_headlen(skb))
		return 0;

	ip_len = ip_hdr(skb)->version == 4 ? ip_hdr(skb)->ihl * 4 :
					     sizeof(struct ipv6hdr);
	if (ip_len < sizeof(struct iphdr) || ip_len > offset || offset % 4)
		return 0;

	if (type == SKB_GSO_UDP_L4)
		return skb->csum_offset == offsetof(struct udphdr, check) ?
		       offset + sizeof(struct udphdr) : 0;

	if (!(type & OVPN_GSO_TCP) || type & ~(OVPN_GSO_TCP | OVPN_GSO_TCP_FLAGS) ||
	    skb->csum_offset != offsetof(struct tcphdr, check) ||
	    offset + sizeof(*th) > skb_headlen(skb))
		return 0;

	th = (const struct tcphdr *)(skb->data + offset);
	return __tcp_hdrlen(th) < sizeof(*th) ? 0 : offset + __tcp_hdrlen(th);
}

static bool ovpn_segmenter_init_gso(struct ovpn_segmenter *seg,
				    const struct sk_buff *skb)
{
	unsigned int header_len = ovpn_gso_header_len(skb);
	unsigned int mss = skb_shinfo(skb)->gso_size;
	unsigned int count;

	if (!header_len || header_len > OVPN_MAX_GSO_HEADER_LEN ||
	    header_len > skb_headlen(skb) || header_len >= skb->len ||
	    header_len + mss > OVPN_MAX_MTU || skb->len > GSO_LEGACY_MAX_SIZE)
		return false;

	/* Not gso_segs, which an untrusted source may have left wrong. */
	count = DIV_ROUND_UP(skb->len - header_len, mss);
	if (count > OVPN_BATCH_RECORDS)
		return false;

	*seg = (struct ovpn_segmenter){
		.count = count,
		.header_len = header_len,
		.payload_len = mss,
		.last_payload_len = skb->len - header_len - (count - 1) * mss,
	};
	return true;
}

/* Returns false for an skb that we cannot write out. */
bool ovpn_segmenter_init(struct ovpn_segmenter *seg, const struct sk_buff *skb)
{
	if (unlikely(!skb_frags_readable(skb)))
		return false;
	if (skb_is_gso(skb))
		return ovpn_segmenter_init_gso(seg, skb);

	if (skb->len > OVPN_MAX_MTU)
		return false;

	if (skb->ip_summed == CHECKSUM_PARTIAL) {
		int start = skb_checksum_start_offset(skb);

		if (start < 0 || start + skb->csum_offset + sizeof(__sum16) > skb->len)
			return false;
	}

	*seg = (struct ovpn_segmenter){ .count = 1, .last_payload_len = skb->len };
	return true;
}

static void ovpn_write_whole(const struct sk_buff *skb, u8 *to)
{
	unsigned int start;
	__wsum sum;

	if (skb->ip_summed != CHECKSUM_PARTIAL) {
		skb_copy_bits(skb, 0, to, skb->len);
		return;
	}

	start = skb_checksum_start_offset(skb);
	skb_copy_bits(skb, 0, to, start);
	sum = skb_copy_and_csum_bits(skb, start, to + start, skb->len - start);
	put_unaligned(csum_fold(sum) ?: CSUM_MANGLED_0,
		      (__sum16 *)(to + start + skb->csum_offset));
}

static void ovpn_fix_ip_header(const struct ovpn_segmenter *seg,
			       const struct sk_buff *skb, void *header,
			       unsigned int len)
{
	struct ipv6hdr *ip6h = header;
	struct iphdr *iph = header;

	if (iph->version != 4) {
		ip6h->payload_len = htons(len - sizeof(*ip6h));
		return;
	}

	iph->tot_len = htons(len);
	if (!(skb_shinfo(skb)->gso_type & SKB_GSO_TCP_FIXEDID))
		be16_add_cpu(&iph->id, seg->index);
	iph->check = 0;
	iph->check = ip_fast_csum(iph, iph->ihl);
}

/* These two return what their changes add to the header's sum. */
static __wsum ovpn_fix_tcp_header(const struct ovpn_segmenter *seg, struct tcphdr *th)
{
	__be32 original = th->seq, cleared = 0;

	if (seg->index)
		cleared |= TCP_FLAG_CWR;
	if (seg->index + 1 < seg->count)
		cleared |= TCP_FLAG_FIN | TCP_FLAG_PSH;
	cleared &= tcp_flag_word(th);

	be32_add_cpu(&th->seq, seg->index * seg->payload_len);
	tcp_flag_word(th) &= ~cleared;
	return csum_sub(csum_sub((__force __wsum)th->seq, (__force __wsum)original),
			(__force __wsum)cleared);
}

static __wsum ovpn_fix_udp_header(struct udphdr *uh, unsigned int len)
{
	__be16 original = uh->len;

	uh->len = htons(len);
	return csum_sub((__force __wsum)uh->len, (__force __wsum)original);
}

/* CPUs fetch cache lines in pairs. */
static void ovpn_prefetch(const u8 *data, unsigned int len)
{
	const u8 *end = data + len;

	for (; data < end; data += 2 * L1_CACHE_BYTES)
		prefetch(data);
}

/* Like skb_copy_and_csum_bits(), but goes on from the fragment where the last
 * packet ended. The next packet is fetched while the cipher works on this one.
 */
static __wsum ovpn_copy_payload(struct ovpn_segmenter *seg, const struct sk_buff *skb,
				unsigned int offset, u8 *to, unsigned int len)
{
	const struct skb_shared_info *shinfo = skb_shinfo(skb);
	unsigned int done = 0, skip, left, piece;
	const skb_frag_t *frag;
	__wsum sum = 0;
	const u8 *from;

	while (!IS_ENABLED(CONFIG_HIGHMEM) && seg->frag < shinfo->nr_frags &&
	       offset + done >= skb_headlen(skb) + seg->frag_start) {
		skip = offset + done - skb_headlen(skb) - seg->frag_start;
		frag = &shinfo->frags[seg->frag];
		if (skip < skb_frag_size(frag)) {
			from = skb_frag_address(frag) + skip;
			left = skb_frag_size(frag) - skip;
			piece = min(left, len - done);
			sum = csum_block_add(sum, csum_partial_copy_nocheck(from, to + done, piece),
					     done);
			done += piece;
			if (done == len) {
				ovpn_prefetch(from + piece, min(left - piece, len));
				return sum;
			}
		}
		seg->frag_start += skb_frag_size(frag);
		seg->frag++;
	}

	return csum_block_add(sum, skb_copy_and_csum_bits(skb, offset + done, to + done,
							  len - done), done);
}

static void ovpn_write_segment(struct ovpn_segmenter *seg, const struct sk_buff *skb, u8 *to)
{
	unsigned int len = ovpn_segment_len(seg, seg->index);
	bool udp = skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4;
	unsigned int start = skb_checksum_start_offset(skb);
	u8 aligned[OVPN_MAX_GSO_HEADER_LEN] __aligned(4) __uninitialized;
	u8 *header = to;
	__sum16 *check;
	__wsum sum;

	if (!IS_ENABLED(CONFIG_HAVE_EFFICIENT_UNALIGNED_ACCESS))
		header = aligned;

	/* A copy of constant length needs no call. The payload overwrites the excess. */
	if (seg->header_len <= OVPN_USUAL_HEADER_LEN && len >= OVPN_USUAL_HEADER_LEN)
		memcpy(header, skb->data, OVPN_USUAL_HEADER_LEN);
	else
		memcpy(header, skb->data, seg->header_len);
	ovpn_fix_ip_header(seg, skb, header, len);
	if (!seg->header_sum)
		seg->header_sum = csum_partial(header + start, seg->header_len - start, 0);
	if (udp)
		sum = ovpn_fix_udp_header((void *)header + start, len - start);
	else
		sum = ovpn_fix_tcp_header(seg, (void *)header + start);

	sum = csum_add(sum, ovpn_copy_payload(seg, skb,
					      seg->header_len + seg->index * seg->payload_len,
					      to + seg->header_len, len - seg->header_len));
	/* The checksum field holds the pseudo-header's sum for the length of
	 * the whole GSO packet. Correct it to this segment's length.
	 */
	sum = csum_sub(sum, (__force __wsum)htonl(skb->len - len));
	check = (__sum16 *)(header + start + skb->csum_offset);
	*check = csum_fold(csum_add(sum, seg->header_sum));
	if (!*check && udp)
		*check = CSUM_MANGLED_0;

	if (header != to)
		memcpy(to, header, seg->header_len);
}

/* Writes packet @seg->index, with its checksums complete. */
void ovpn_segmenter_write(struct ovpn_segmenter *seg, const struct sk_buff *skb, u8 *to)
{
	if (seg->header_len)
		ovpn_write_segment(seg, skb, to);
	else
		ovpn_write_whole(skb, to);
}
