/* SPDX-License-Identifier: GPL-2.0 */
/* One direction of a key, and encrypting or decrypting a record with it. */
#ifndef _NET_OVPN_CRYPTO_H
#define _NET_OVPN_CRYPTO_H

#include <crypto/aead.h>
#include <crypto/chacha.h>
#include <linux/bitops.h>
#include <linux/refcount.h>
#include <linux/scatterlist.h>
#include <linux/types.h>

#include "main.h"
#include "wire.h"

/* crypto_replay.c: the replay window */

#define OVPN_REPLAY_WINDOW	2048
/* A power of two with at least a word to spare. */
#define OVPN_REPLAY_WORDS	(2 * OVPN_REPLAY_WINDOW / BITS_PER_LONG)

/* All zeroes is an empty window. The caller serialises. */
struct ovpn_replay {
	u64 highest;
	unsigned long seen[OVPN_REPLAY_WORDS];
};

bool ovpn_replay_accept(struct ovpn_replay *replay, u64 id);
void ovpn_replay_accept_new(struct ovpn_replay *replay, u64 first, unsigned int count);

/* crypto_chacha.c: ChaCha20-Poly1305 from the crypto library */

/* Outside a kernel tree, nothing has selected the library for us. */
#define OVPN_CHACHA_AVAILABLE \
	(IS_ENABLED(CONFIG_CRYPTO_LIB_CHACHA) && IS_ENABLED(CONFIG_CRYPTO_LIB_POLY1305))

/* What is written behind the text: the tag, and before that the MAC's trailer. */
#define OVPN_CHACHA_TAILROOM 32

struct ovpn_chacha_key {
	u32 words[CHACHA_KEY_SIZE / sizeof(u32)];
};

void ovpn_chacha_set_key(struct ovpn_chacha_key *key, const u8 *bytes);

/* In place, on associated data | text | tag. @aad_len is at most 16. */
void ovpn_chacha_encrypt(const struct ovpn_chacha_key *key, const u8 *nonce,
			 u8 *text, unsigned int aad_len, unsigned int len);
int ovpn_chacha_decrypt(const struct ovpn_chacha_key *key, const u8 *nonce,
			u8 *text, unsigned int aad_len, unsigned int len);

/* crypto_cipher.c: a keyed cipher and its usage limits */

/* How much one cipher key may protect. */
struct ovpn_usage {
	u64 packets;
	u64 blocks;
};

/* What all the ciphers of a key have in common. */
struct ovpn_suite {
	enum ovpn_cipher_alg alg;
	u8 key_len;
	u8 key_id;
	struct ovpn_usage limit;
};

/**
 * struct ovpn_cipher - one direction of a key, in one epoch
 * @tfm: the keyed transform, or NULL
 * @chacha: the key, if there is no transform
 * @iv: XORed with a packet id to give the nonce
 * @key_id: as on the wire
 * @epoch: 0 for a classic key
 * @rx_confirmed: a record has authenticated
 * @needs_rekey: @used has passed @soft_limit, or too many tags have failed
 * @soft_limit: when to ask for the next key or epoch
 * @used: sending: reserved under the lock of the peer's transmit lane, and
 *	@used.packets is the last id. Receiving: the highest id and the blocks
 *	accepted, written like @replay.
 * @failures: tags that did not verify
 * @refs: one for the key and one for each batch
 * @free_work: lets readers leave, and frees @tfm where that may sleep
 * @replay: written only while finishing the peer's receive lane
 */
struct ovpn_cipher {
	struct crypto_aead *tfm;
	struct ovpn_chacha_key chacha;
	u8 iv[OVPN_NONCE_LEN];
	u8 key_id;
	u16 epoch;
	bool rx_confirmed;
	bool needs_rekey;
	struct ovpn_usage soft_limit;
	struct ovpn_usage used;
	atomic64_t failures;
	refcount_t refs;
	struct rcu_work free_work;
	struct ovpn_replay replay;
};

/* OpenVPN's bounds on forgery attempts against one key. */
#define OVPN_FAILURES_REKEY	BIT_ULL(35)
#define OVPN_FAILURES_MAX	BIT_ULL(36)

struct crypto_aead *ovpn_cipher_alloc_tfm(enum ovpn_cipher_alg alg);
struct ovpn_usage ovpn_cipher_max_usage(enum ovpn_cipher_alg alg, bool epochs);
struct ovpn_cipher *ovpn_cipher_new(const struct ovpn_suite *suite, u16 epoch,
				    const u8 *key, const u8 *iv);
void ovpn_cipher_put(struct ovpn_cipher *cipher);

static inline const char *ovpn_tfm_driver(struct crypto_aead *tfm)
{
	return tfm ? crypto_tfm_alg_driver_name(crypto_aead_tfm(tfm)) : "chacha20poly1305-lib";
}

static inline bool ovpn_cipher_uses_library(const struct ovpn_cipher *cipher)
{
	return OVPN_CHACHA_AVAILABLE && !cipher->tfm;
}

/* What a plaintext costs of the AES-GCM limit: its blocks and one for the tag. */
static inline u32 ovpn_blocks(unsigned int text_len)
{
	return DIV_ROUND_UP(text_len, 16) + 1;
}

/* Whether @more would take @used past @limit. */
static inline bool ovpn_usage_exceeds(const struct ovpn_usage *used,
				      const struct ovpn_usage *more,
				      const struct ovpn_usage *limit)
{
	return used->packets + more->packets > limit->packets ||
	       used->blocks + more->blocks > limit->blocks;
}

/* Returns true when this use is the one that wears the cipher out. */
static inline bool ovpn_cipher_use(struct ovpn_cipher *cipher,
				   const struct ovpn_usage *more)
{
	WRITE_ONCE(cipher->used.packets, cipher->used.packets + more->packets);
	WRITE_ONCE(cipher->used.blocks, cipher->used.blocks + more->blocks);

	if (likely(cipher->used.packets < cipher->soft_limit.packets &&
		   cipher->used.blocks < cipher->soft_limit.blocks) ||
	    READ_ONCE(cipher->needs_rekey))
		return false;

	WRITE_ONCE(cipher->needs_rekey, true);
	return true;
}

/* crypto_aead.c: one record at a time, with bottom halves off */

/* What a call may write to, before and behind the text. */
#define OVPN_AEAD_HEADROOM	(8 + OVPN_TAG_LEN)
#define OVPN_AEAD_TAILROOM	OVPN_CHACHA_TAILROOM

#define OVPN_AEAD_SAVED_LEN	128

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
 * @saved: what the record that is being opened may overwrite in @records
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
	u8 saved[OVPN_AEAD_SAVED_LEN];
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
int ovpn_aead_encrypt(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
		      u8 *record, unsigned int text_len);
int ovpn_aead_decrypt(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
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

#endif /* _NET_OVPN_CRYPTO_H */
