// SPDX-License-Identifier: GPL-2.0
/* Calls into the crypto API.
 *
 * The API wants associated data | text | tag, but a classic record has its tag
 * before the text. Moving those few bytes around the text is much cheaper than
 * having the driver walk three scatterlist entries.
 */

#include <crypto/algapi.h>
#include <linux/slab.h>

#include "aead.h"

/* Empty while in use, so only asynchronous drivers cause allocations. */
static DEFINE_PER_CPU(struct ovpn_aead *, ovpn_spare_aead);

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

	/* It has only left the driver's backlog. */
	if (err == -EINPROGRESS)
		return;

	aead->result = err;
	queue_work(ovpn_data_wq, &aead->resume_work);
}

struct ovpn_aead *ovpn_aead_get(struct ovpn_cipher *cipher,
				void (*resume)(void *context, int err),
				void *context)
{
	struct ovpn_aead *aead = this_cpu_xchg(ovpn_spare_aead, NULL);
	unsigned int size = sizeof(*aead) + crypto_aead_reqsize(cipher->tfm);

	if (unlikely(!aead || aead->size < size)) {
		ovpn_aead_free(aead);
		aead = kzalloc(size, GFP_ATOMIC | __GFP_NOWARN);
		if (!aead)
			return NULL;
		aead->size = size;
		INIT_WORK(&aead->resume_work, ovpn_aead_resume_work);
		sg_init_table(&aead->sg, 1);
	}

	aead->cipher = cipher;
	aead->resume = resume;
	aead->context = context;
	return aead;
}

void ovpn_aead_put(struct ovpn_aead *aead)
{
	aead = this_cpu_xchg(ovpn_spare_aead, aead);
	if (unlikely(aead))
		ovpn_aead_free(aead);
}

void ovpn_aead_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		ovpn_aead_free(per_cpu(ovpn_spare_aead, cpu));
}

static void ovpn_aead_prepare(struct ovpn_aead *aead, struct ovpn_layout layout,
			      u8 *record, unsigned int text_len,
			      unsigned int crypt_len)
{
	const u8 *header_end = record + layout.header_len;
	u8 *aad = record + layout.text_offset - layout.aad_len;
	struct aead_request *req = &aead->req;

	memcpy(aead->nonce, aead->cipher->iv, OVPN_NONCE_LEN);
	if (layout.id_len == sizeof(u64)) {
		crypto_xor(aead->nonce, header_end - sizeof(u64), sizeof(u64));
	} else {
		memcpy(aead->nonce, header_end - sizeof(u32), sizeof(u32));
		if (layout.aad_len == sizeof(u64))
			memcpy(aad, record, sizeof(u64));
		else
			memcpy(aad, header_end - sizeof(u32), sizeof(u32));
	}

	sg_set_buf(&aead->sg, aad, layout.aad_len + text_len + OVPN_TAG_LEN);
	/* Drivers may change any field, so none carries over. */
	aead_request_set_tfm(req, aead->cipher->tfm);
	aead_request_set_callback(req, CRYPTO_TFM_REQ_MAY_BACKLOG,
				  ovpn_aead_done, aead);
	aead_request_set_ad(req, layout.aad_len);
	aead_request_set_crypt(req, &aead->sg, &aead->sg, crypt_len, aead->nonce);
}

/* A request in the driver's backlog completes like any other. */
static int ovpn_aead_status(int err)
{
	return err == -EBUSY ? -EINPROGRESS : err;
}

int ovpn_aead_seal(struct ovpn_aead *aead, struct ovpn_layout layout,
		   u8 *record, unsigned int text_len)
{
	ovpn_aead_prepare(aead, layout, record, text_len, text_len);
	return ovpn_aead_status(crypto_aead_encrypt(&aead->req));
}

int ovpn_aead_open(struct ovpn_aead *aead, struct ovpn_layout layout,
		   u8 *record, unsigned int text_len)
{
	if (ovpn_layout_tag_first(layout))
		memcpy(record + layout.text_offset + text_len,
		       record + layout.header_len, OVPN_TAG_LEN);

	ovpn_aead_prepare(aead, layout, record, text_len, text_len + OVPN_TAG_LEN);
	return ovpn_aead_status(crypto_aead_decrypt(&aead->req));
}
