// SPDX-License-Identifier: MIT
/* Prepares data for an external key, and checks the signature that comes back. */
#include "credentials/signature.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>
#include <string.h>

/* RFC 8017, sections 9.1.1 and 9.2 */
#define PSS_PREFIX_LEN		8
#define PSS_TRAILER		0xbc
#define PKCS1_MIN_PADDING	11

static bool hash(const struct proto_sign_request *request, const void *data, size_t len,
		 uint8_t *digest, size_t *digest_len)
{
	return EVP_Q_digest(NULL, OBJ_nid2sn(request->digest), NULL, data, len, digest,
			    digest_len);
}

static bool wrap_in_digest_info(int digest, struct sign_block *block)
{
	X509_SIG *info = X509_SIG_new();
	uint8_t *out = block->data;
	ASN1_OCTET_STRING *value;
	X509_ALGOR *algorithm;
	int len = -1;

	if (!info)
		return false;
	X509_SIG_getm(info, &algorithm, &value);
	if (X509_ALGOR_set0(algorithm, OBJ_nid2obj(digest), V_ASN1_NULL, NULL) &&
	    ASN1_OCTET_STRING_set(value, block->data, (int)block->len))
		len = i2d_X509_SIG(info, &out);
	X509_SIG_free(info);
	block->len = len;
	return len > 0;
}

bool signature_digest_input(const struct proto_sign_request *request, struct sign_block *input)
{
	if (request->scheme == PROTO_SIGN_EDDSA) {
		if (request->len > sizeof(input->data))
			return false;
		memcpy(input->data, request->message, request->len);
		input->len = request->len;
		return true;
	}
	if (!hash(request, request->message, request->len, input->data, &input->len))
		return false;
	return request->scheme != PROTO_SIGN_PKCS1 || request->digest == NID_md5_sha1 ||
	       wrap_in_digest_info(request->digest, input);
}

/* XORs @data with MGF1 of @seed. No key is long enough to need a counter above 255. */
static bool apply_mgf1(const struct proto_sign_request *request, const uint8_t *seed,
		       size_t seed_len, uint8_t *data, size_t len)
{
	uint8_t input[EVP_MAX_MD_SIZE + sizeof(uint32_t)] = {}, mask[EVP_MAX_MD_SIZE];

	memcpy(input, seed, seed_len);
	for (size_t i = 0; i < len; i++) {
		input[seed_len + sizeof(uint32_t) - 1] = i / seed_len;
		if (i % seed_len == 0 &&
		    !hash(request, input, seed_len + sizeof(uint32_t), mask, NULL))
			return false;
		data[i] ^= mask[i % seed_len];
	}
	return true;
}

/* OpenSSL 3 offers PSS only together with the private key operation. @out is zeroed. */
static bool pad_pss(const struct proto_sign_request *request, const struct sign_block *digest,
		    struct sign_block *out)
{
	size_t bits = EVP_PKEY_get_bits(request->public_key) - 1, len = (bits + 7) / 8;
	uint8_t salted[PSS_PREFIX_LEN + 2 * EVP_MAX_MD_SIZE] = {};
	uint8_t *salt = salted + PSS_PREFIX_LEN + digest->len;
	uint8_t *encoded = out->data + out->len - len;
	size_t masked_len;

	if (len < 2 * digest->len + 2 || RAND_bytes(salt, (int)digest->len) != 1)
		return false;
	masked_len = len - digest->len - 1;
	memcpy(salted + PSS_PREFIX_LEN, digest->data, digest->len);
	encoded[masked_len - digest->len - 1] = 1;
	memcpy(encoded + masked_len - digest->len, salt, digest->len);
	if (!hash(request, salted, PSS_PREFIX_LEN + 2 * digest->len, encoded + masked_len, NULL) ||
	    !apply_mgf1(request, encoded + masked_len, digest->len, encoded, masked_len))
		return false;
	encoded[0] &= 0xff >> (8 * len - bits);
	encoded[len - 1] = PSS_TRAILER;
	return true;
}

bool signature_padded_input(const struct proto_sign_request *request, struct sign_block *input)
{
	struct sign_block digest;

	*input = (struct sign_block){ .len = EVP_PKEY_get_size(request->public_key) };
	if (input->len > sizeof(input->data) || !signature_digest_input(request, &digest))
		return false;
	if (request->scheme == PROTO_SIGN_PSS)
		return pad_pss(request, &digest, input);

	if (input->len < digest.len + PKCS1_MIN_PADDING)
		return false;
	input->data[1] = 1;
	memset(input->data + 2, 0xff, input->len - digest.len - 3);
	memcpy(input->data + input->len - digest.len, digest.data, digest.len);
	return true;
}

bool signature_ecdsa_to_der(struct sign_block *signature)
{
	int half = (int)signature->len / 2, len = -1;
	BIGNUM *r = BN_bin2bn(signature->data, half, NULL);
	BIGNUM *s = BN_bin2bn(signature->data + half, half, NULL);
	ECDSA_SIG *pair = ECDSA_SIG_new();
	uint8_t *out = signature->data;

	if (!pair || !ECDSA_SIG_set0(pair, r, s)) {
		BN_free(r);
		BN_free(s);
	} else if (i2d_ECDSA_SIG(pair, NULL) <= SIGNATURE_MAX) {
		len = i2d_ECDSA_SIG(pair, &out);
	}
	ECDSA_SIG_free(pair);
	signature->len = len > 0 ? len : 0;
	return len > 0;
}

bool signature_is_valid(const struct proto_sign_request *request,
			const struct sign_block *signature)
{
	const char *digest = request->digest ? OBJ_nid2sn(request->digest) : NULL;
	EVP_MD_CTX *ctx = EVP_MD_CTX_new();
	EVP_PKEY_CTX *key_ctx;
	bool valid;

	valid = ctx && EVP_DigestVerifyInit_ex(ctx, &key_ctx, digest, NULL, NULL,
					       request->public_key, NULL) > 0;
	if (valid && request->scheme == PROTO_SIGN_PSS)
		valid = EVP_PKEY_CTX_set_rsa_padding(key_ctx, RSA_PKCS1_PSS_PADDING) > 0 &&
			EVP_PKEY_CTX_set_rsa_pss_saltlen(key_ctx, RSA_PSS_SALTLEN_DIGEST) > 0;
	valid = valid && EVP_DigestVerify(ctx, signature->data, signature->len, request->message,
					  request->len) == 1;
	EVP_MD_CTX_free(ctx);
	ERR_clear_error();
	return valid;
}
