/* SPDX-License-Identifier: GPL-2.0 */
/* Memory for records. Allocate it only with bottom halves off. */
#ifndef _NET_OVPN_BUFFER_H
#define _NET_OVPN_BUFFER_H

#include <linux/sizes.h>
#include <linux/skbuff.h>

/* The size of a recycled page. */
#define OVPN_BUFFER_SIZE	ALIGN(SZ_32K, PAGE_SIZE)

/* A page that is being filled: @size bytes at @base, of which @offset are used. */
struct ovpn_buffer {
	struct page *page;
	u8 *base;
	unsigned int offset;
	unsigned int size;
};

bool ovpn_buffer_refill(struct ovpn_buffer *buffer, unsigned int size);
struct sk_buff *ovpn_buffer_alloc_skb(unsigned int len);
void ovpn_buffer_exit(void);

/* Makes sure that @size bytes are free at the offset of @buffer. */
static inline bool ovpn_buffer_reserve(struct ovpn_buffer *buffer, unsigned int size)
{
	return likely(buffer->offset + size <= buffer->size) ||
	       ovpn_buffer_refill(buffer, size);
}

/* Appends the @size bytes at the offset of @buffer to @skb, by reference. @skb
 * must have a free fragment slot, and the caller updates its truesize.
 */
static inline void ovpn_buffer_append(struct ovpn_buffer *buffer, struct sk_buff *skb,
				      unsigned int size)
{
	int nr_frags = skb_shinfo(skb)->nr_frags;

	if (skb_can_coalesce(skb, nr_frags, buffer->page, buffer->offset)) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[nr_frags - 1], size);
	} else {
		get_page(buffer->page);
		skb_fill_page_desc(skb, nr_frags, buffer->page, buffer->offset, size);
	}

	buffer->offset += size;
	skb->len += size;
	skb->data_len += size;
}

#endif /* _NET_OVPN_BUFFER_H */
