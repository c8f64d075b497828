// SPDX-License-Identifier: MIT
/* Runs AES-CBC and its HMAC, as encrypt-then-MAC, through OpenSSL's EVP interface. */
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "common/macros.h"
#include "dataplane/tun/cbc.h"
#include "dataplane/tun/inet.h"

#define IV_LEN	CBC_BLOCK_LEN
#define ID_LEN	4

struct cbc {
	EVP_CIPHER_CTX *cipher;
	EVP_MAC_CTX *hmac;
	size_t hmac_len;
};

static bool set_cipher_key(struct cbc *cbc, const char *name, const uint8_t *key, bool encrypt)
{
	EVP_CIPHER *algorithm = EVP_CIPHER_fetch(NULL, name, NULL);
	bool ok;

	cbc->cipher = EVP_CIPHER_CTX_new();
	ok = algorithm && cbc->cipher &&
	     EVP_CipherInit_ex2(cbc->cipher, algorithm, key, NULL, encrypt, NULL) &&
	     EVP_CIPHER_CTX_set_padding(cbc->cipher, 0);
	EVP_CIPHER_free(algorithm);
	return ok;
}

static bool set_hmac_key(struct cbc *cbc, int digest, const struct proto_key_half *half)
{
	const OSSL_PARAM params[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST,
						 (char *)OBJ_nid2sn(digest), 0),
		OSSL_PARAM_construct_end(),
	};
	EVP_MAC *algorithm = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);

	cbc->hmac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
	cbc->hmac_len = proto_digest_len(digest);
	EVP_MAC_free(algorithm);
	return cbc->hmac && cbc->hmac_len && cbc->hmac_len <= sizeof(half->hmac_key) &&
	       EVP_MAC_init(cbc->hmac, half->hmac_key, cbc->hmac_len, params);
}

struct cbc *cbc_new(const struct proto_data_key *material, bool encrypt)
{
	const struct proto_key_half *half = encrypt ? &material->encrypt : &material->decrypt;
	struct cbc *cbc = calloc(1, sizeof(*cbc));

	if (cbc && set_cipher_key(cbc, material->cipher->name, half->key, encrypt) &&
	    set_hmac_key(cbc, material->digest, half))
		return cbc;
	cbc_free(cbc);
	return NULL;
}

void cbc_free(struct cbc *cbc)
{
	if (!cbc)
		return;
	EVP_CIPHER_CTX_free(cbc->cipher);
	EVP_MAC_CTX_free(cbc->hmac);
	free(cbc);
}

/* There is always at least one byte of padding. */
static size_t padded_len(size_t text_len)
{
	return roundup(ID_LEN + text_len + 1, CBC_BLOCK_LEN);
}

size_t cbc_len(const struct cbc *cbc, size_t text_len)
{
	return cbc->hmac_len + IV_LEN + padded_len(text_len);
}

size_t cbc_room(const struct cbc *cbc, size_t len)
{
	if (len < cbc_len(cbc, 0))
		return 0;
	len -= cbc->hmac_len + IV_LEN;
	return len - len % CBC_BLOCK_LEN - ID_LEN - 1;
}

uint8_t *cbc_text(const struct cbc *cbc, uint8_t *body)
{
	return body + cbc->hmac_len + IV_LEN + ID_LEN;
}

/* Encrypts or decrypts the @len bytes that follow @iv. */
static bool run_cipher(struct cbc *cbc, uint8_t *iv, size_t len)
{
	int done;

	return EVP_CipherInit_ex2(cbc->cipher, NULL, NULL, iv, -1, NULL) &&
	       EVP_CipherUpdate(cbc->cipher, iv + IV_LEN, &done, iv + IV_LEN, len) &&
	       (size_t)done == len;
}

/* The HMAC of @iv and of the @len bytes that follow it. */
static bool run_hmac(struct cbc *cbc, const uint8_t *iv, size_t len, uint8_t *hmac)
{
	size_t done;

	return EVP_MAC_init(cbc->hmac, NULL, 0, NULL) &&
	       EVP_MAC_update(cbc->hmac, iv, IV_LEN + len) &&
	       EVP_MAC_final(cbc->hmac, hmac, &done, cbc->hmac_len);
}

bool cbc_encrypt(struct cbc *cbc, uint8_t *body, uint32_t id, size_t text_len)
{
	size_t len = padded_len(text_len), padding = len - ID_LEN - text_len;
	uint8_t *iv = body + cbc->hmac_len;

	put_be32(iv + IV_LEN, id);
	memset(cbc_text(cbc, body) + text_len, padding, padding);
	/* CBC needs an IV that nobody can predict, so a counter will not do. */
	return RAND_bytes(iv, IV_LEN) == 1 && run_cipher(cbc, iv, len) &&
	       run_hmac(cbc, iv, len, body);
}

bool cbc_decrypt(struct cbc *cbc, uint8_t *body, size_t len, uint32_t *id, size_t *text_len)
{
	uint8_t hmac[EVP_MAX_MD_SIZE], *iv, *blocks;
	size_t padding;

	if (len < cbc_len(cbc, 0))
		return false;
	iv = body + cbc->hmac_len;
	blocks = iv + IV_LEN;
	len -= blocks - body;
	if (len % CBC_BLOCK_LEN || !run_hmac(cbc, iv, len, hmac) ||
	    CRYPTO_memcmp(hmac, body, cbc->hmac_len) || !run_cipher(cbc, iv, len))
		return false;

	padding = blocks[len - 1];
	if (!padding || padding > MIN(CBC_BLOCK_LEN, len - ID_LEN))
		return false;
	*id = get_be32(blocks);
	*text_len = len - ID_LEN - padding;
	return true;
}
