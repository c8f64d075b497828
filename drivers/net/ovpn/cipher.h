/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_CIPHER_H
#define _NET_OVPN_CIPHER_H

#include <crypto/aead.h>
#include <linux/refcount.h>

#include "chacha.h"
#include "main.h"
#include "replay.h"
#include "wire.h"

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
 * @heard: a record has authenticated
 * @worn: @used has passed @wear, or too many tags have failed
 * @wear: when to ask for the next key or epoch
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
	bool heard;
	bool worn;
	struct ovpn_usage wear;
	struct ovpn_usage used;
	atomic64_t failures;
	refcount_t refs;
	struct rcu_work free_work;
	struct ovpn_replay replay;
};

/* OpenVPN's bounds on forgery attempts against one key. */
#define OVPN_FAILURES_WORN	BIT_ULL(35)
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

	if (likely(cipher->used.packets < cipher->wear.packets &&
		   cipher->used.blocks < cipher->wear.blocks) ||
	    READ_ONCE(cipher->worn))
		return false;

	WRITE_ONCE(cipher->worn, true);
	return true;
}

#endif /* _NET_OVPN_CIPHER_H */
