/* SPDX-License-Identifier: GPL-2.0 */
/* Memory for records. Allocate it only with bottom halves off. */
#ifndef _NET_OVPN_BUFFER_H
#define _NET_OVPN_BUFFER_H

#include <linux/sizes.h>
#include <linux/skbuff.h>

/* The size of a recycled page. */
#define OVPN_BUFFER_SIZE	ALIGN(SZ_32K, PAGE_SIZE)

bool ovpn_buffer_refill(struct page_frag *frag, unsigned int size);
struct sk_buff *ovpn_buffer_alloc_skb(unsigned int len);
void ovpn_buffer_exit(void);

/* Makes sure that @size bytes are free at the offset of @frag. */
static inline bool ovpn_buffer_reserve(struct page_frag *frag, unsigned int size)
{
	return likely(frag->offset + size <= frag->size) ||
	       ovpn_buffer_refill(frag, size);
}

/* Appends the @size bytes at the offset of @frag to @skb, by reference. @skb
 * must have a free fragment slot, and the caller updates its truesize.
 */
static inline void ovpn_buffer_append(struct page_frag *frag, struct sk_buff *skb,
				      unsigned int size)
{
	int nr_frags = skb_shinfo(skb)->nr_frags;

	if (skb_can_coalesce(skb, nr_frags, frag->page, frag->offset)) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[nr_frags - 1], size);
	} else {
		get_page(frag->page);
		skb_fill_page_desc(skb, nr_frags, frag->page, frag->offset, size);
	}

	frag->offset += size;
	skb->len += size;
	skb->data_len += size;
}

#endif /* _NET_OVPN_BUFFER_H */
