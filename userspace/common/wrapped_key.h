/* SPDX-License-Identifier: MIT */
/* The wrapped client key (WKc) of tls-crypt-v2, which only the server's key can decrypt. */
#ifndef COMMON_WRAPPED_KEY_H
#define COMMON_WRAPPED_KEY_H

#include <stdbool.h>

#include "common/key_file.h"

/* A key block has two halves, each a cipher key and then an HMAC key. */
#define PROTO_KEY_BLOCK_LEN	256
#define KEY_BLOCK_HALF_LEN	128
#define KEY_BLOCK_HMAC_OFFSET	64

#define WRAPPED_KEY_TAG_LEN	32
#define WRAPPED_KEY_MIN		(WRAPPED_KEY_TAG_LEN + PROTO_KEY_BLOCK_LEN + 2)
#define WRAPPED_KEY_MAX		1024
#define PROTO_MAX_METADATA	(WRAPPED_KEY_MAX - WRAPPED_KEY_MIN - 1)

enum proto_metadata_type {
	PROTO_METADATA_USER,
	PROTO_METADATA_TIME,	/* when the key was made, in 8 bytes */
};

struct proto_metadata {
	uint8_t type;
	size_t len;
	uint8_t data[PROTO_MAX_METADATA];
};

/* Returns the length of @wrapped, or 0 if OpenSSL failed. */
size_t wrapped_key_seal(const uint8_t server_key[KEY_FILE_SERVER_LEN],
			const uint8_t key[PROTO_KEY_BLOCK_LEN],
			const struct proto_metadata *metadata,
			uint8_t wrapped[WRAPPED_KEY_MAX]);

/* The length of the wrapped key that ends @bytes, or 0 if none can. */
size_t wrapped_key_len(const uint8_t *bytes, size_t len);

/* @len is from wrapped_key_len(). False if the key is damaged or another server key wrapped it. */
bool wrapped_key_open(const uint8_t server_key[KEY_FILE_SERVER_LEN],
		      const uint8_t *wrapped, size_t len,
		      uint8_t key[PROTO_KEY_BLOCK_LEN],
		      struct proto_metadata *metadata);

/* Encrypts or decrypts @data in place with tls-crypt's AES-256-CTR, whose IV is from @tag. */
bool tls_crypt_apply(const uint8_t *key, const uint8_t *tag, uint8_t *data,
		     size_t len);

#endif
