/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_CHACHA_H
#define _NET_OVPN_CHACHA_H

#include <crypto/chacha.h>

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
void ovpn_chacha_seal(const struct ovpn_chacha_key *key, const u8 *nonce,
		      u8 *text, unsigned int aad_len, unsigned int len);
int ovpn_chacha_open(const struct ovpn_chacha_key *key, const u8 *nonce,
		     u8 *text, unsigned int aad_len, unsigned int len);

#endif /* _NET_OVPN_CHACHA_H */
