// SPDX-License-Identifier: MIT
/* Derives data keys, with OpenVPN's PRF or with the TLS exporter (tls-ekm). */
#include "proto/keys.h"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/ssl.h>

#include "common/bytes.h"

#define MASTER_SECRET_LEN 48

/* The PRF of TLS 1.0, whichever TLS version carried the secret. */
static bool prf(uint8_t *out, size_t len, const uint8_t *secret,
		const struct writer *seed)
{
	const OSSL_PARAM params[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST,
						 OSSL_DIGEST_NAME_MD5_SHA1, 0),
		OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_SECRET,
						  (void *)secret,
						  MASTER_SECRET_LEN),
		OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_SEED,
						  seed->data, seed->len),
		OSSL_PARAM_construct_end(),
	};
	EVP_KDF *kdf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_TLS1_PRF, NULL);
	EVP_KDF_CTX *ctx = kdf ? EVP_KDF_CTX_new(kdf) : NULL;
	bool done = ctx && EVP_KDF_derive(ctx, out, len, params) > 0;

	EVP_KDF_CTX_free(ctx);
	EVP_KDF_free(kdf);
	return done;
}

static void start_seed(struct writer *seed, const char *label,
		       const uint8_t client[32], const uint8_t server[32])
{
	seed->len = 0;
	write_bytes(seed, label, strlen(label));
	write_bytes(seed, client, 32);
	write_bytes(seed, server, 32);
}

bool key_block_from_prf(uint8_t block[PROTO_KEY_BLOCK_LEN],
			const struct key_source *source,
			uint64_t client_session_id, uint64_t server_session_id)
{
	uint8_t master[MASTER_SECRET_LEN], bytes[128];
	struct writer seed = { .data = bytes, .size = sizeof(bytes) };
	bool done;

	start_seed(&seed, "OpenVPN master secret", source->client.for_master,
		   source->server.for_master);
	done = prf(master, sizeof(master), source->pre_master, &seed);

	start_seed(&seed, "OpenVPN key expansion", source->client.for_block,
		   source->server.for_block);
	write_number(&seed, client_session_id, 8);
	write_number(&seed, server_session_id, 8);
	done = done && prf(block, PROTO_KEY_BLOCK_LEN, master, &seed);

	OPENSSL_cleanse(master, sizeof(master));
	OPENSSL_cleanse(bytes, sizeof(bytes));
	return done;
}

bool key_export(uint8_t *bytes, size_t len, SSL *ssl, const char *label)
{
	return SSL_export_keying_material(ssl, bytes, len, label, strlen(label),
					  NULL, 0, 0) == 1;
}

bool key_block_export(uint8_t block[PROTO_KEY_BLOCK_LEN], SSL *ssl,
		      const char *label)
{
	return key_export(block, PROTO_KEY_BLOCK_LEN, ssl, label);
}

static void copy_half(struct proto_key_half *key, const uint8_t *half)
{
	memcpy(key->key, half, sizeof(key->key));
	memcpy(key->nonce_tail, half + KEY_BLOCK_HMAC_OFFSET,
	       sizeof(key->nonce_tail));
	memcpy(key->hmac_key, half + KEY_BLOCK_HMAC_OFFSET, sizeof(key->hmac_key));
}

/* Here half 0 is the client's, though in tls-crypt it is the server's. */
void key_block_split(const uint8_t block[PROTO_KEY_BLOCK_LEN], bool server,
		     struct proto_data_key *key)
{
	copy_half(server ? &key->decrypt : &key->encrypt, block);
	copy_half(server ? &key->encrypt : &key->decrypt,
		  block + KEY_BLOCK_HALF_LEN);
}
