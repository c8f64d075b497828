// SPDX-License-Identifier: MIT
/* Runs an AEAD cipher through OpenSSL's EVP interface. */
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "dataplane/tun/aead.h"

struct aead {
	EVP_CIPHER_CTX *context;
};

struct aead *aead_new(const struct proto_cipher *cipher, const uint8_t *key,
		      bool encrypt)
{
	EVP_CIPHER *algorithm = EVP_CIPHER_fetch(NULL, cipher->name, NULL);
	struct aead *aead = calloc(1, sizeof(*aead));

	if (aead)
		aead->context = EVP_CIPHER_CTX_new();
	if (!algorithm || !aead || !aead->context ||
	    !EVP_CipherInit_ex2(aead->context, algorithm, key, NULL, encrypt, NULL)) {
		aead_free(aead);
		aead = NULL;
	}
	EVP_CIPHER_free(algorithm);
	return aead;
}

void aead_free(struct aead *aead)
{
	if (aead)
		EVP_CIPHER_CTX_free(aead->context);
	free(aead);
}

static bool run(struct aead *aead, const struct aead_job *job,
		const OSSL_PARAM *params)
{
	EVP_CIPHER_CTX *context = aead->context;
	int len;

	return EVP_CipherInit_ex2(context, NULL, NULL, job->nonce, -1, params) &&
	       EVP_CipherUpdate(context, NULL, &len, job->aad, job->aad_len) &&
	       EVP_CipherUpdate(context, job->out, &len, job->in, job->len) &&
	       EVP_CipherFinal_ex(context, job->out + job->len, &len);
}

#define TAG_PARAMS(tag) {							\
	OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, tag, AEAD_TAG_LEN),	\
	OSSL_PARAM_END								\
}

bool aead_encrypt(struct aead *aead, const struct aead_job *job)
{
	OSSL_PARAM params[] = TAG_PARAMS(job->tag);

	return run(aead, job, NULL) && EVP_CIPHER_CTX_get_params(aead->context, params);
}

bool aead_decrypt(struct aead *aead, const struct aead_job *job)
{
	OSSL_PARAM params[] = TAG_PARAMS(job->tag);

	return run(aead, job, params);
}
