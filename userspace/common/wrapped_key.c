// SPDX-License-Identifier: MIT
/*
 * Wraps and unwraps tls-crypt-v2 client keys. The wrapped form is:
 *
 *   tag | CTR(key | type | metadata) | length (2)
 *   tag = HMAC(length | key | type | metadata)
 */
#include "common/wrapped_key.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "common/bytes.h"

#define LENGTH_LEN 2

bool tls_crypt_apply(const uint8_t *key, const uint8_t *tag, uint8_t *data,
		     size_t len)
{
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();
	int written;
	bool done;

	done = ctx && EVP_EncryptInit_ex2(ctx, EVP_aes_256_ctr(), key, tag, NULL) &&
	       EVP_EncryptUpdate(ctx, data, &written, data, (int)len);
	EVP_CIPHER_CTX_free(ctx);
	return done;
}

static bool make_tag(const uint8_t *server_key, const struct writer *plain,
		     uint8_t tag[WRAPPED_KEY_TAG_LEN])
{
	return HMAC(EVP_sha256(), server_key + KEY_BLOCK_HMAC_OFFSET,
		    WRAPPED_KEY_TAG_LEN, plain->data, plain->len, tag, NULL);
}

size_t wrapped_key_seal(const uint8_t server_key[KEY_FILE_SERVER_LEN],
			const uint8_t key[PROTO_KEY_BLOCK_LEN],
			const struct proto_metadata *metadata,
			uint8_t wrapped[WRAPPED_KEY_MAX])
{
	uint8_t bytes[WRAPPED_KEY_MAX], tag[WRAPPED_KEY_TAG_LEN];
	struct writer plain = { .data = bytes, .size = sizeof(bytes) };
	struct writer w = { .data = wrapped, .size = WRAPPED_KEY_MAX };

	write_number(&plain, WRAPPED_KEY_MIN + 1 + metadata->len, LENGTH_LEN);
	write_bytes(&plain, key, PROTO_KEY_BLOCK_LEN);
	write_number(&plain, metadata->type, 1);
	write_bytes(&plain, metadata->data, metadata->len);
	if (make_tag(server_key, &plain, tag) &&
	    tls_crypt_apply(server_key, tag, bytes + LENGTH_LEN,
			    plain.len - LENGTH_LEN)) {
		write_bytes(&w, tag, sizeof(tag));
		write_bytes(&w, bytes + LENGTH_LEN, plain.len - LENGTH_LEN);
		write_bytes(&w, bytes, LENGTH_LEN);
	}
	OPENSSL_cleanse(bytes, sizeof(bytes));
	return w.len;
}

size_t wrapped_key_len(const uint8_t *bytes, size_t len)
{
	size_t claimed;

	if (len <= WRAPPED_KEY_MIN)
		return 0;
	claimed = bytes[len - 2] << 8 | bytes[len - 1];
	if (claimed <= WRAPPED_KEY_MIN || claimed > WRAPPED_KEY_MAX || claimed > len)
		return 0;
	return claimed;
}

bool wrapped_key_open(const uint8_t server_key[KEY_FILE_SERVER_LEN],
		      const uint8_t *wrapped, size_t len,
		      uint8_t key[PROTO_KEY_BLOCK_LEN],
		      struct proto_metadata *metadata)
{
	size_t encrypted_len = len - WRAPPED_KEY_TAG_LEN - LENGTH_LEN;
	uint8_t bytes[WRAPPED_KEY_MAX], tag[WRAPPED_KEY_TAG_LEN];
	struct writer plain = { .data = bytes, .size = sizeof(bytes) };
	uint8_t *content = bytes + LENGTH_LEN;
	bool authentic;

	write_number(&plain, len, LENGTH_LEN);
	write_bytes(&plain, wrapped + WRAPPED_KEY_TAG_LEN, encrypted_len);
	authentic = tls_crypt_apply(server_key, wrapped, content, encrypted_len) &&
		    make_tag(server_key, &plain, tag) &&
		    !CRYPTO_memcmp(tag, wrapped, sizeof(tag));
	if (authentic) {
		memcpy(key, content, PROTO_KEY_BLOCK_LEN);
		metadata->type = content[PROTO_KEY_BLOCK_LEN];
		metadata->len = encrypted_len - PROTO_KEY_BLOCK_LEN - 1;
		memcpy(metadata->data, content + PROTO_KEY_BLOCK_LEN + 1, metadata->len);
	}
	OPENSSL_cleanse(bytes, sizeof(bytes));
	return authentic;
}
