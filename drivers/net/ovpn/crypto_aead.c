// SPDX-License-Identifier: GPL-2.0
/* Encrypts and decrypts one record through the crypto API.
 *
 * The API wants associated data, text and tag in that order, but a record of a
 * classic key has its tag before the text. Moving the header and the tag around
 * the text is cheaper than having the crypto driver walk three scatterlist
 * entries. The exception is decryption of a long record, where three entries
 * save copying the ciphertext.
 */

#include <crypto/algapi.h>
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "crypto.h"

/* Below this length, copying a record is faster than a scatterlist. */
#define OVPN_AEAD_MIN_MAPPED_LEN 256

/* One cached request for each CPU and direction. The slot is empty while the
 * request is in use, so only asynchronous crypto drivers cause allocations. The
 * directions share no page, because sent records are freed much sooner.
 */
static DEFINE_PER_CPU(struct ovpn_aead *, ovpn_spare_aead[OVPN_DIRECTIONS]);

static void ovpn_aead_free(struct ovpn_aead *aead)
{
	if (aead && aead->records.page)
		put_page(aead->records.page);
	kfree_sensitive(aead);
}

static void ovpn_aead_resume_work(struct work_struct *work)
{
	struct ovpn_aead *aead = container_of(work, struct ovpn_aead, resume_work);

	local_bh_disable();
	rcu_read_lock();
	aead->resume(aead->context, aead->result);
	rcu_read_unlock();
	local_bh_enable();
}

static void ovpn_aead_done(ovpn_crypto_done_arg *arg, int err)
{
	struct ovpn_aead *aead = ovpn_crypto_done_data(arg);

	/* This only reports progress; the request completes later. */
	if (err == -EINPROGRESS)
		return;

	aead->result = err;
	queue_work(ovpn_data_wq, &aead->resume_work);
}

struct ovpn_aead *ovpn_aead_get(struct ovpn_cipher *cipher, enum ovpn_direction direction,
				void (*resume)(void *context, int err),
				void *context)
{
	struct ovpn_aead *aead = this_cpu_xchg(ovpn_spare_aead[direction], NULL);
	unsigned int size = sizeof(*aead);

	if (!ovpn_cipher_uses_library(cipher))
		size += crypto_aead_reqsize(cipher->tfm);

	if (unlikely(!aead || aead->size < size)) {
		ovpn_aead_free(aead);
		aead = kzalloc(size, GFP_ATOMIC | __GFP_NOWARN);
		if (!aead)
			return NULL;
		aead->direction = direction;
		aead->size = size;
		INIT_WORK(&aead->resume_work, ovpn_aead_resume_work);
		sg_init_table(aead->source, ARRAY_SIZE(aead->source));
		sg_init_table(&aead->target, 1);
	}

	/* A DMA engine must not write to a cache line that holds earlier
	 * packets.
	 */
	aead->records.offset = ALIGN(aead->records.offset, dma_get_cache_alignment());
	aead->cipher = cipher;
	aead->resume = resume;
	aead->context = context;
	return aead;
}

void ovpn_aead_put(struct ovpn_aead *aead)
{
	aead = this_cpu_xchg(ovpn_spare_aead[aead->direction], aead);
	if (unlikely(aead))
		ovpn_aead_free(aead);
}

void ovpn_aead_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		ovpn_aead_free(per_cpu(ovpn_spare_aead[OVPN_TX], cpu));
		ovpn_aead_free(per_cpu(ovpn_spare_aead[OVPN_RX], cpu));
	}
}

static __always_inline void ovpn_aead_set_nonce(struct ovpn_aead *aead, u64 id)
{
	const struct ovpn_cipher *cipher = aead->cipher;
	u64 counter = cipher->epoch ? (u64)cipher->epoch << OVPN_EPOCH_SHIFT | id : id << 32;

	memcpy(aead->nonce, cipher->iv, OVPN_NONCE_LEN);
	put_unaligned_be64(get_unaligned_be64(cipher->iv) ^ counter, aead->nonce);
}

/* Puts the associated data next to the text. */
static void ovpn_aead_place_aad(struct ovpn_layout layout, u8 *record)
{
	const u8 *header_end = record + layout.header_len;
	u8 *text = record + layout.text_offset;

	if (layout.aad_len == sizeof(u64))
		memcpy(text - sizeof(u64), header_end - sizeof(u64), sizeof(u64));
	else if (layout.aad_len == sizeof(u32))
		memcpy(text - sizeof(u32), header_end - sizeof(u32), sizeof(u32));
}

/* Crypto drivers may change any field of a request, so set them all each time.
 *
 * Like ESP and MACsec, we do not set CRYPTO_TFM_REQ_MAY_BACKLOG. With it, -EBUSY
 * should promise a callback, but CAAM's queue interface and DPAA2 drop the
 * request. Without it, only -EINPROGRESS does.
 */
static __always_inline struct aead_request *
ovpn_aead_request(struct ovpn_aead *aead, struct scatterlist *source, u8 *text,
		  unsigned int aad_len, unsigned int text_len, unsigned int crypt_len)
{
	unsigned int offset = text - aad_len - aead->records.base;
	struct aead_request *req = &aead->req;

	sg_set_page(&aead->target, aead->records.page + offset / PAGE_SIZE,
		    aad_len + text_len + OVPN_TAG_LEN, offset % PAGE_SIZE);
	aead_request_set_tfm(req, aead->cipher->tfm);
	aead_request_set_callback(req, 0, ovpn_aead_done, aead);
	aead_request_set_ad(req, aad_len);
	aead_request_set_crypt(req, source, &aead->target, crypt_len, aead->nonce);
	return req;
}

int ovpn_aead_encrypt(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
		      u8 *record, unsigned int text_len)
{
	u8 *text = record + layout.text_offset;
	struct aead_request *req;

	ovpn_aead_set_nonce(aead, id);
	if (ovpn_cipher_uses_library(aead->cipher)) {
		ovpn_chacha_encrypt(&aead->cipher->chacha, aead->nonce, layout, record, text_len);
		return 0;
	}

	ovpn_aead_place_aad(layout, record);
	req = ovpn_aead_request(aead, &aead->target, text, layout.aad_len, text_len, text_len);
	return crypto_aead_encrypt(req);
}

/* The record in @skb, if it is in one piece; otherwise NULL. A cipher may read the
 * ciphertext twice, so it must not be in pages that somebody can still write to.
 * Like ESP, we rely on the stack to flag such pages.
 */
static const u8 *ovpn_record_in_place(const struct sk_buff *skb)
{
	const skb_frag_t *frag = &skb_shinfo(skb)->frags[0];

	if (!skb_is_nonlinear(skb))
		return skb->data;
	if (skb_shinfo(skb)->nr_frags && skb_frag_size(frag) == skb->len &&
	    !skb_has_shared_frag(skb) && skb_frag_page(frag) && !PageHighMem(skb_frag_page(frag)))
		return skb_frag_address(frag);
	return NULL;
}

static struct scatterlist *ovpn_aead_map(struct ovpn_aead *aead, struct ovpn_layout layout,
					 const u8 *record, unsigned int text_len)
{
	unsigned int start = offset_in_page(record);
	struct page *page = virt_to_page(record);

	/* An epoch record is in the API's order, and needs only the last entry. */
	if (!ovpn_layout_tag_first(layout)) {
		sg_set_page(&aead->source[2], page, ovpn_layout_overhead(layout) + text_len, start);
		return &aead->source[2];
	}

	sg_set_page(&aead->source[0], page, layout.aad_len,
		    start + layout.header_len - layout.aad_len);
	sg_set_page(&aead->source[1], page, text_len, start + layout.text_offset);
	sg_set_page(&aead->source[2], page, OVPN_TAG_LEN, start + layout.header_len);
	return aead->source;
}

int ovpn_aead_decrypt(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
		      const struct sk_buff *skb, u8 *text)
{
	unsigned int text_len = skb->len - ovpn_layout_overhead(layout);
	const u8 *record = ovpn_record_in_place(skb);
	u8 *copy = text - layout.text_offset;
	struct scatterlist *source;
	struct aead_request *req;

	ovpn_aead_set_nonce(aead, id);
	if (!record) {
		if (unlikely(skb_copy_bits(skb, 0, copy, skb->len)))
			return -EFAULT;
		record = copy;
	}
	if (ovpn_cipher_uses_library(aead->cipher))
		return ovpn_chacha_decrypt(&aead->cipher->chacha, aead->nonce, layout, record,
					   text, text_len);

	if (record != copy && skb->len >= OVPN_AEAD_MIN_MAPPED_LEN) {
		source = ovpn_aead_map(aead, layout, record, text_len);
	} else {
		if (record != copy)
			memcpy(copy, record, skb->len);
		if (ovpn_layout_tag_first(layout))
			memcpy(text + text_len, copy + layout.header_len, OVPN_TAG_LEN);
		ovpn_aead_place_aad(layout, copy);
		source = &aead->target;
	}

	req = ovpn_aead_request(aead, source, text, layout.aad_len, text_len,
				text_len + OVPN_TAG_LEN);
	return crypto_aead_decrypt(req);
}

/* The reason to drop a record whose decryption ended in @err. A bad tag should be
 * -EBADMSG, but Nitrox reports -EINVAL and ZynqMP -EPERM. The limit on forgeries
 * must miss none, so an error is a bad tag unless it is known not to be.
 */
enum ovpn_drop ovpn_aead_decrypt_drop(int err)
{
	switch (err) {
	case -ENOMEM:
		return OVPN_DROP_RX_NO_MEMORY;
	case -EAGAIN:
	case -EBUSY:
	case -EFAULT:
	case -EIO:
	case -ENOBUFS:
	case -ENODEV:
	case -ENOSPC:
	case -ETIMEDOUT:
		return OVPN_DROP_RX_CRYPTO_FAILED;
	default:
		return OVPN_DROP_RX_AUTH_FAILED;
	}
}
