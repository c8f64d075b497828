// SPDX-License-Identifier: GPL-2.0
/* Recycled pages for records.
 *
 * With init_on_alloc, which distributions enable, each fresh page costs one
 * more pass over the data. So each CPU keeps a reference to some pages, and
 * reuses one when it holds the only reference. A page_pool would lose its
 * pages, because segmentation and TCP take references of their own.
 */

#include <linux/percpu.h>
#include <linux/sizes.h>

#include "buffer.h"
#include "compat.h"

#define OVPN_BUFFER_ORDER	get_order(OVPN_BUFFER_SIZE)
#define OVPN_BUFFER_PAGES	(SZ_2M / OVPN_BUFFER_SIZE)
/* A page is replaced once in this many times that none is free. */
#define OVPN_BUFFER_MISSES	8
#define OVPN_BUFFER_GFP		(GFP_ATOMIC | __GFP_NOWARN | __GFP_NOMEMALLOC)

struct ovpn_buffer_cache {
	local_lock_t pages_lock;
	struct page *pages[OVPN_BUFFER_PAGES];
	unsigned int misses;
	local_lock_t skb_heads_lock;
	struct ovpn_buffer skb_heads;
};

static DEFINE_PER_CPU(struct ovpn_buffer_cache, ovpn_buffer_cache) = {
	.pages_lock = INIT_LOCAL_LOCK(pages_lock),
	.skb_heads_lock = INIT_LOCAL_LOCK(skb_heads_lock),
};

/* The slot of a page that is free, or else a slot to fill, or NULL. Taking the
 * first keeps the pages in use few, and so in the CPU's cache.
 */
static struct page **ovpn_buffer_find_slot(struct ovpn_buffer_cache *cache)
{
	struct page **slot;

	for (slot = cache->pages; slot < cache->pages + OVPN_BUFFER_PAGES; slot++) {
		if (!*slot || page_ref_count(*slot) == 1)
			return slot;
	}

	/* Most of them will be free again soon, but some may be held for ever. */
	if (++cache->misses % OVPN_BUFFER_MISSES)
		return NULL;

	slot = &cache->pages[cache->misses / OVPN_BUFFER_MISSES % OVPN_BUFFER_PAGES];
	put_page(*slot);
	*slot = NULL;
	return slot;
}

static struct page *ovpn_buffer_get_page(struct ovpn_buffer_cache *cache)
{
	struct page **slot = ovpn_buffer_find_slot(cache);
	struct page *page = slot ? *slot : NULL;

	if (!page)
		page = alloc_pages(OVPN_BUFFER_GFP | __GFP_COMP, OVPN_BUFFER_ORDER);
	if (!page)
		return alloc_page(OVPN_BUFFER_GFP);

	if (slot) {
		*slot = page;
		get_page(page);
	}
	return page;
}

bool ovpn_buffer_refill(struct ovpn_buffer *buffer, unsigned int size)
{
	if (buffer->page)
		put_page(buffer->page);

	local_lock_nested_bh(&ovpn_buffer_cache.pages_lock);
	buffer->page = ovpn_buffer_get_page(this_cpu_ptr(&ovpn_buffer_cache));
	local_unlock_nested_bh(&ovpn_buffer_cache.pages_lock);
	buffer->base = buffer->page ? page_address(buffer->page) : NULL;
	buffer->size = buffer->page ? page_size(buffer->page) : 0;
	buffer->offset = 0;
	return size <= buffer->size;
}

static struct sk_buff *ovpn_buffer_build_skb(struct ovpn_buffer *buffer, unsigned int size)
{
	struct sk_buff *skb;

	/* Avoid crossing a page boundary, where ciphers stop and start again. */
	if (offset_in_page(buffer->offset) + size > PAGE_SIZE)
		buffer->offset = PAGE_ALIGN(buffer->offset);
	if (!ovpn_buffer_reserve(buffer, size))
		return NULL;

	skb = napi_build_skb(buffer->base + buffer->offset, size);
	if (likely(skb)) {
		get_page(buffer->page);
		buffer->offset += size;
	}
	return skb;
}

/* A private linear skb of @len bytes. */
struct sk_buff *ovpn_buffer_alloc_skb(unsigned int len)
{
	unsigned int room = NET_SKB_PAD + len;
	struct sk_buff *skb;
	unsigned int size;

	size = SKB_DATA_ALIGN(room) + SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	if (likely(size <= PAGE_SIZE)) {
		local_lock_nested_bh(&ovpn_buffer_cache.skb_heads_lock);
		skb = ovpn_buffer_build_skb(this_cpu_ptr(&ovpn_buffer_cache.skb_heads), size);
		local_unlock_nested_bh(&ovpn_buffer_cache.skb_heads_lock);
	} else {
		skb = alloc_skb(room, OVPN_BUFFER_GFP);
	}
	if (unlikely(!skb))
		return NULL;

	skb_reserve(skb, NET_SKB_PAD);
	__skb_put(skb, len);
	return skb;
}

void ovpn_buffer_exit(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		struct ovpn_buffer_cache *cache = &per_cpu(ovpn_buffer_cache, cpu);

		for (i = 0; i < OVPN_BUFFER_PAGES; i++) {
			if (cache->pages[i])
				put_page(cache->pages[i]);
		}
		if (cache->skb_heads.page)
			put_page(cache->skb_heads.page);
	}
}
