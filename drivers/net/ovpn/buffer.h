/* SPDX-License-Identifier: GPL-2.0 */
/* Memory for records. All of it is taken with bottom halves off. */
#ifndef _NET_OVPN_BUFFER_H
#define _NET_OVPN_BUFFER_H

#include <linux/skbuff.h>

bool ovpn_buffer_refill(struct page_frag *frag, unsigned int size);
struct sk_buff *ovpn_buffer_alloc_skb(unsigned int len);
void ovpn_buffer_exit(void);

/* Makes sure that @size bytes are free at the offset of @frag. */
static inline bool ovpn_buffer_reserve(struct page_frag *frag, unsigned int size)
{
	return likely(frag->offset + size <= frag->size) ||
	       ovpn_buffer_refill(frag, size);
}

#endif /* _NET_OVPN_BUFFER_H */
