/* SPDX-License-Identifier: MIT */
/* Data channel keys, and their derivation. */
#ifndef OPENVPND_PROTO_KEYS_H
#define OPENVPND_PROTO_KEYS_H

#include <openssl/types.h>

#include "proto/ncp.h"
#include "proto/wrap.h"

struct proto_key_half {
	/* cipher->key_len bytes of key, or all 32 as the secret of epoch 1 */
	uint8_t key[OVPN_EPOCH_SECRET_LEN];
	uint8_t nonce_tail[OVPN_NONCE_TAIL_LEN];	/* unused with epochs */
	uint8_t hmac_key[64];	/* for CBC, which takes as many bytes as its digest has */
};

struct proto_data_key {
	uint8_t key_id;
	const struct proto_cipher *cipher;
	int digest;	/* a NID, for CBC */
	bool epoch;
	struct proto_key_half encrypt;
	struct proto_key_half decrypt;
};

/* Internal to proto/. */
struct key_randoms {
	uint8_t for_master[32];
	uint8_t for_block[32];
};

/* What key method 2 exchanges for the PRF. */
struct key_source {
	uint8_t pre_master[48];
	struct key_randoms client;
	struct key_randoms server;
};

bool key_block_from_prf(uint8_t block[PROTO_KEY_BLOCK_LEN],
			const struct key_source *source,
			uint64_t client_session_id, uint64_t server_session_id);
bool key_export(uint8_t *bytes, size_t len, SSL *ssl, const char *label);
bool key_block_export(uint8_t block[PROTO_KEY_BLOCK_LEN], SSL *ssl,
		      const char *label);
void key_block_split(const uint8_t block[PROTO_KEY_BLOCK_LEN], bool server,
		     struct proto_data_key *key);

#endif
