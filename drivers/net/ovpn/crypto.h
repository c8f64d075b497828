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

#include "buffer.h"
#include "main.h"
#include "wire.h"

/* crypto_replay.c: the replay window */

#define OVPN_REPLAY_WINDOW	2048
/* A power of two, and at least one word more than the window needs. */
#define OVPN_REPLAY_WORDS	(2 * OVPN_REPLAY_WINDOW / BITS_PER_LONG)

/* All zeroes is an empty window. The caller serialises. */
struct ovpn_replay {
	u64 highest;
	unsigned long seen[OVPN_REPLAY_WORDS];
};

bool ovpn_replay_accept(struct ovpn_replay *replay, u64 id);
void ovpn_replay_accept_new(struct ovpn_replay *replay, u64 first, unsigned int count);

/* crypto_chacha.c: ChaCha20-Poly1305 from the crypto library */

/* In an out-of-tree build, no Kconfig has selected the library for us. */
#define OVPN_CHACHA_AVAILABLE \
	(IS_ENABLED(CONFIG_CRYPTO_LIB_CHACHA) && IS_ENABLED(CONFIG_CRYPTO_LIB_POLY1305))

struct ovpn_chacha_key {
	u32 words[CHACHA_KEY_SIZE / sizeof(u32)];
};

void ovpn_chacha_set_key(struct ovpn_chacha_key *key, const u8 *bytes);

/* Encrypts @record in place, and leaves the tag after its text. */
void ovpn_chacha_encrypt(const struct ovpn_chacha_key *key, const u8 *nonce,
			 struct ovpn_layout layout, u8 *record, unsigned int len);
/* @text is the record's own text, or does not overlap the record. */
int ovpn_chacha_decrypt(const struct ovpn_chacha_key *key, const u8 *nonce,
			struct ovpn_layout layout, const u8 *record, u8 *text, unsigned int len);

/* crypto_cipher.c: a keyed cipher and its usage limits */

/* An amount of traffic under one cipher: what it has protected, or may protect. */
struct ovpn_usage {
	u64 packets;
	u64 blocks;
};

/* The parameters that all ciphers of one key share, in every direction and
 * epoch.
 */
struct ovpn_suite {
	enum ovpn_cipher_alg alg;
	u8 key_len;
	u8 key_id;
	struct ovpn_usage limit;
};

/**
 * struct ovpn_cipher - one direction of a key, in one epoch
 * @tfm: the keyed transform, or NULL if crypto_chacha.c does the work
 * @iv: XORed with a packet id to give the nonce
 * @key_id: the key id in the first byte of its records
 * @epoch: 0 for a classic key
 * @rx_confirmed: a received record has authenticated with this cipher
 * @needs_rekey: @used has reached @soft_limit, or too many tags have failed
 * @refs: one for the key and one for each batch
 * @soft_limit: the usage at which to ask for the next key or epoch
 * @used: when sending, the last packet id and the blocks reserved, under the
 *	lock of the peer's transmit queue. When receiving, the highest id and
 *	the blocks accepted, written only by ovpn_deliver_batch().
 * @chacha: the key, if there is no transform
 * @failures: tags that did not verify
 * @replay: the replay window; written only by ovpn_deliver_batch()
 * @free_work: frees the cipher after a grace period, in process context because
 *	freeing @tfm may sleep
 *
 * What every record needs is in the first cache line.
 */
struct ovpn_cipher {
	struct crypto_aead *tfm;
	u8 iv[OVPN_NONCE_LEN];
	u8 key_id;
	u16 epoch;
	bool rx_confirmed;
	bool needs_rekey;
	refcount_t refs;
	struct ovpn_usage soft_limit;
	struct ovpn_usage used;
	struct ovpn_chacha_key chacha;
	atomic64_t failures;
	struct ovpn_replay replay;
	struct rcu_work free_work;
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

/* How much a plaintext counts towards the AES-GCM limit: its 16-byte blocks,
 * and one for the tag.
 */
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

/* Adds @more to the cipher's usage. Returns true once, when that reaches the
 * soft limit.
 */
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

/* Scratch space that encryption and decryption need before and after the text. */
#define OVPN_AEAD_HEADROOM	(8 + OVPN_TAG_LEN)
#define OVPN_AEAD_TAILROOM	OVPN_TAG_LEN

#define OVPN_AEAD_SAVED_LEN	128

/**
 * struct ovpn_aead - a cipher request, used for record after record
 * @cipher: the key in use
 * @resume: called from a worker, with bottom halves off, when a call that
 *	returned -EINPROGRESS has ended
 * @context: the argument of @resume
 * @resume_work: calls @resume outside the crypto driver's completion context
 * @result: the crypto driver's status, for @resume
 * @direction: that of @cipher
 * @size: the size of the whole allocation
 * @records: the page that takes the output; its offset is called the cursor. It
 *	belongs to the request, not to the CPU, because an asynchronous driver
 *	may still be writing there while the CPU starts another batch.
 * @saved: the bytes before the cursor, which the record that is being decrypted
 *	overwrites for a moment; see rx_decrypt.c
 * @source: the associated data, text and tag of a record that is decrypted
 *	straight from its skb
 * @target: the output, in @records
 * @nonce: the nonce of the current record
 * @req: must be last, since the crypto driver's context follows it
 */
struct ovpn_aead {
	struct ovpn_cipher *cipher;
	void (*resume)(void *context, int err);
	void *context;
	struct work_struct resume_work;
	int result;
	enum ovpn_direction direction;
	unsigned int size;
	struct ovpn_buffer records;
	u8 saved[OVPN_AEAD_SAVED_LEN];
	struct scatterlist source[3];
	struct scatterlist target;

	u8 nonce[OVPN_NONCE_LEN] CRYPTO_MINALIGN_ATTR;
	struct aead_request req;
};

struct ovpn_aead *ovpn_aead_get(struct ovpn_cipher *cipher, enum ovpn_direction direction,
				void (*resume)(void *context, int err),
				void *context);
void ovpn_aead_put(struct ovpn_aead *aead);
void ovpn_aead_exit(void);

/* If ovpn_aead_encrypt() or ovpn_aead_decrypt() returns -EINPROGRESS, its
 * arguments must stay valid until ->resume() is called. Encryption is in place:
 * @record already holds the header and the plaintext.
 */
int ovpn_aead_encrypt(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
		      u8 *record, unsigned int text_len);
int ovpn_aead_decrypt(struct ovpn_aead *aead, struct ovpn_layout layout, u64 id,
		      const struct sk_buff *skb, u8 *text);
enum ovpn_drop ovpn_aead_decrypt_drop(int err);

static inline u8 *ovpn_aead_cursor(const struct ovpn_aead *aead)
{
	return aead->records.base + aead->records.offset;
}

/* After encryption, moves the tag to where the record's format has it. */
static inline void ovpn_aead_place_tag(struct ovpn_layout layout, u8 *record,
				       unsigned int text_len)
{
	if (ovpn_layout_tag_first(layout))
		memcpy(record + layout.header_len,
		       record + layout.text_offset + text_len, OVPN_TAG_LEN);
}

#endif /* _NET_OVPN_CRYPTO_H */
