/* SPDX-License-Identifier: GPL-2.0 */
/* Seals and opens one record. Called with bottom halves off. */
#ifndef _NET_OVPN_AEAD_H
#define _NET_OVPN_AEAD_H

#include <linux/scatterlist.h>

#include "cipher.h"

/* What a call may write to, before and behind the text. */
#define OVPN_AEAD_HEADROOM	(8 + OVPN_TAG_LEN)
#define OVPN_AEAD_TAILROOM	OVPN_CHACHA_TAILROOM

#define OVPN_AEAD_COVERED_LEN	128

/**
 * struct ovpn_aead - a cipher request, used for record after record
 * @cipher: the key in use
 * @resume: called from a worker, with bottom halves off, when a call that
 *	returned -EINPROGRESS has ended
 * @context: for @resume
 * @resume_work: takes the result out of the crypto driver's context
 * @result: on its way to @resume
 * @size: of the whole allocation
 * @records: where to put the results. It goes with the request because a driver
 *	may still be writing there while this CPU starts another batch.
 * @covered: what the record that is being opened may overwrite in @records
 * @source: the associated data, text and tag of a record that stays where it is
 * @target: the result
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
	u8 covered[OVPN_AEAD_COVERED_LEN];
	struct scatterlist source[3];
	struct scatterlist target;

	u8 nonce[OVPN_NONCE_LEN] CRYPTO_MINALIGN_ATTR;
	struct aead_request req;
};

struct ovpn_aead *ovpn_aead_get(struct ovpn_cipher *cipher,
				void (*resume)(void *context, int err),
				void *context);
void ovpn_aead_put(struct ovpn_aead *aead);
void ovpn_aead_exit(void);

/* After -EINPROGRESS, the arguments of these two belong to ->resume().
 * A record is sealed in place, and has its header and text there.
 */
int ovpn_aead_seal(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
		   u8 *record, unsigned int text_len);
int ovpn_aead_open(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
		   const struct sk_buff *record, u8 *text);

static inline u8 *ovpn_aead_cursor(const struct ovpn_aead *aead)
{
	return page_address(aead->records.page) + aead->records.offset;
}

/* Completes a record that has been sealed. */
static inline void ovpn_aead_place_tag(struct ovpn_layout layout, u8 *record,
				       unsigned int text_len)
{
	if (ovpn_layout_tag_first(layout))
		memcpy(record + layout.header_len,
		       record + layout.text_offset + text_len, OVPN_TAG_LEN);
}

#endif /* _NET_OVPN_AEAD_H */
