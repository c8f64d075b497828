/* SPDX-License-Identifier: GPL-2.0 */
/* Seals and opens one record in place. Called with bottom halves off. */
#ifndef _NET_OVPN_AEAD_H
#define _NET_OVPN_AEAD_H

#include <linux/scatterlist.h>

#include "cipher.h"

/**
 * struct ovpn_aead - a cipher request, used for record after record
 * @cipher: the key in use
 * @resume: called from a worker, with bottom halves off, when a call that
 *	returned -EINPROGRESS has ended
 * @context: for @resume
 * @resume_work: takes the result out of the crypto driver's context
 * @result: on its way to @resume
 * @size: of the whole allocation
 * @records: where to build outgoing records. It goes with the request because
 *	a driver may still be writing there while this CPU starts another batch.
 * @sg: the record
 * @nonce: of the record
 * @req: followed by the driver's context
 */
struct ovpn_aead {
	struct ovpn_cipher *cipher;
	void (*resume)(void *context, int err);
	void *context;
	struct work_struct resume_work;
	int result;
	unsigned int size;
	struct page_frag records;
	struct scatterlist sg;

	u8 nonce[OVPN_NONCE_LEN] CRYPTO_MINALIGN_ATTR;
	struct aead_request req;
};

struct ovpn_aead *ovpn_aead_get(struct ovpn_cipher *cipher,
				void (*resume)(void *context, int err),
				void *context);
void ovpn_aead_put(struct ovpn_aead *aead);
void ovpn_aead_exit(void);

/* @record has its header and text in place, and OVPN_TAG_LEN bytes of room
 * after the text. After -EINPROGRESS, all of it belongs to ->resume().
 */
int ovpn_aead_seal(struct ovpn_aead *aead, struct ovpn_layout layout,
		   u8 *record, unsigned int text_len);
int ovpn_aead_open(struct ovpn_aead *aead, struct ovpn_layout layout,
		   u8 *record, unsigned int text_len);

/* Completes a record that has been sealed. */
static inline void ovpn_aead_place_tag(struct ovpn_layout layout, u8 *record,
				       unsigned int text_len)
{
	if (ovpn_layout_tag_first(layout))
		memcpy(record + layout.header_len,
		       record + layout.text_offset + text_len, OVPN_TAG_LEN);
}

#endif /* _NET_OVPN_AEAD_H */
