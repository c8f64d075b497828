/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_SEGMENT_H
#define _NET_OVPN_SEGMENT_H

#include <linux/skbuff.h>

/**
 * struct ovpn_segmenter - writes out the packets that an skb stands for
 * @count: how many; 1 for an skb that is not GSO
 * @index: the next to write
 * @header_len: IP and transport headers, repeated in each packet
 * @payload_len: what follows them in every packet but the last
 * @last_payload_len: and in the last
 */
struct ovpn_segmenter {
	u16 count;
	u16 index;
	u16 header_len;
	u16 payload_len;
	u16 last_payload_len;
};

bool ovpn_segmenter_init(struct ovpn_segmenter *seg, const struct sk_buff *skb);
void ovpn_segmenter_write(const struct ovpn_segmenter *seg,
			  const struct sk_buff *skb, u8 *to);

/* The length of packet @index. */
static inline unsigned int ovpn_segment_len(const struct ovpn_segmenter *seg,
					    unsigned int index)
{
	return seg->header_len + (index + 1 < seg->count ?
				  seg->payload_len : seg->last_payload_len);
}

#endif /* _NET_OVPN_SEGMENT_H */
