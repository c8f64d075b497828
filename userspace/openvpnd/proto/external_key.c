// SPDX-License-Identifier: MIT
/*
 * An OpenSSL provider with one key, whose signatures the session's owner supplies. The key
 * cannot be exported to another provider, so OpenSSL falls back on this one to sign.
 */
#include "proto/external_key.h"

#include <openssl/async.h>
#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <openssl/rsa.h>
#include <stdbool.h>
#include <string.h>

#include "common/macros.h"

#define PROVIDER_NAME	"openvpnd-external"
#define PROPERTIES	"provider=" PROVIDER_NAME

#define FUNCTION(id, fn) { OSSL_FUNC_##id, (void (*)(void))(fn) }

struct provider {
	const char *key_type;
	struct signing *signing;	/* of the handshake that is running */
};

struct external_key {
	/* Its own, so that OpenSSL never picks the provider for another key. */
	OSSL_LIB_CTX *library;
	OSSL_PROVIDER *provider;
	EVP_PKEY *pkey;
};

struct key_data {
	struct provider *provider;
	EVP_PKEY *public_key;		/* in the default library context */
};

struct sign_ctx {
	struct provider *provider;
	struct proto_sign_request request;
};

/* Key management */

static void *key_new(void *provider)
{
	return OPENSSL_memdup(&(struct key_data){ .provider = provider }, sizeof(struct key_data));
}

static void key_free(void *arg)
{
	struct key_data *key = arg;

	if (key)
		EVP_PKEY_free(key->public_key);
	OPENSSL_free(key);
}

static EVP_PKEY *key_from_params(OSSL_LIB_CTX *library, const char *type,
				 const OSSL_PARAM *params)
{
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new_from_name(library, type, NULL);
	EVP_PKEY *pkey = NULL;

	if (ctx && EVP_PKEY_fromdata_init(ctx) > 0)
		EVP_PKEY_fromdata(ctx, &pkey, EVP_PKEY_PUBLIC_KEY, (OSSL_PARAM *)params);
	EVP_PKEY_CTX_free(ctx);
	return pkey;
}

static int key_import(void *arg, int selection __always_unused, const OSSL_PARAM *params)
{
	struct key_data *key = arg;

	EVP_PKEY_free(key->public_key);
	key->public_key = key_from_params(NULL, key->provider->key_type, params);
	return !!key->public_key;
}

/* OpenSSL demands these lists, but does not consult them. */
static const OSSL_PARAM no_params[] = { OSSL_PARAM_END };

static const OSSL_PARAM *key_import_types(int selection __always_unused)
{
	return no_params;
}

static const OSSL_PARAM *key_gettable_params(void *provider __always_unused)
{
	return no_params;
}

static int key_get_params(void *key, OSSL_PARAM *params)
{
	return EVP_PKEY_get_params(((struct key_data *)key)->public_key, params);
}

static int key_has(const void *key, int selection __always_unused)
{
	return key && ((const struct key_data *)key)->public_key;
}

static int key_match(const void *a, const void *b, int selection __always_unused)
{
	const struct key_data *one = a, *other = b;

	return EVP_PKEY_eq(one->public_key, other->public_key) == 1;
}

static const OSSL_DISPATCH key_functions[] = {
	FUNCTION(KEYMGMT_NEW, key_new),
	FUNCTION(KEYMGMT_FREE, key_free),
	FUNCTION(KEYMGMT_IMPORT, key_import),
	FUNCTION(KEYMGMT_IMPORT_TYPES, key_import_types),
	FUNCTION(KEYMGMT_GET_PARAMS, key_get_params),
	FUNCTION(KEYMGMT_GETTABLE_PARAMS, key_gettable_params),
	FUNCTION(KEYMGMT_HAS, key_has),
	FUNCTION(KEYMGMT_MATCH, key_match),
	{}
};

/* Signing */

static void *sign_new(void *provider, const char *properties __always_unused)
{
	return OPENSSL_memdup(&(struct sign_ctx){ .provider = provider }, sizeof(struct sign_ctx));
}

static void sign_free(void *ctx)
{
	OPENSSL_free(ctx);
}

static const OSSL_PARAM *sign_settable_params(void *ctx __always_unused,
					      void *provider __always_unused)
{
	static const OSSL_PARAM params[] = {
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PAD_MODE, NULL, 0),
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, NULL, 0),
		OSSL_PARAM_END
	};

	return params;
}

/* TLS sets the padding only to choose PSS, and allows only one length of salt. */
static int sign_set_params(void *ctx, const OSSL_PARAM *params)
{
	if (OSSL_PARAM_locate_const(params, OSSL_SIGNATURE_PARAM_PAD_MODE))
		((struct sign_ctx *)ctx)->request.scheme = PROTO_SIGN_PSS;
	return 1;
}

static int sign_init(void *arg, const char *digest_name, void *key_data, const OSSL_PARAM *params)
{
	struct proto_sign_request *request = &((struct sign_ctx *)arg)->request;
	EVP_PKEY *key = ((struct key_data *)key_data)->public_key;
	EVP_MD *digest;

	*request = (struct proto_sign_request){ PROTO_SIGN_EDDSA, .public_key = key };
	if (EVP_PKEY_is_a(key, "RSA"))
		request->scheme = PROTO_SIGN_PKCS1;
	else if (EVP_PKEY_is_a(key, "EC"))
		request->scheme = PROTO_SIGN_ECDSA;
	else
		return 1;

	digest = digest_name ? EVP_MD_fetch(NULL, digest_name, NULL) : NULL;
	if (!digest)
		return 0;
	request->digest = EVP_MD_get_type(digest);
	EVP_MD_free(digest);
	return sign_set_params(arg, params);
}

static int sign_message(void *arg, unsigned char *signature, size_t *len, size_t size,
			const unsigned char *message, size_t message_len)
{
	struct sign_ctx *ctx = arg;
	struct signing *signing = ctx->provider->signing;

	if (!signature) {
		*len = EVP_PKEY_get_size(ctx->request.public_key);
		return 1;
	}
	if (!signing || !ASYNC_get_current_job())
		return 0;

	ctx->request.message = message;
	ctx->request.len = message_len;
	*signing = (struct signing){ SIGNING_WANTED, ctx->request, signature, .size = size };
	while (signing->state != SIGNING_NONE)
		if (!ASYNC_pause_job())
			signing_answer(signing, NULL, 0, "OpenSSL cannot pause the handshake");
	*len = signing->len;
	return !*signing->failure.text;
}

void signing_answer(struct signing *signing, const uint8_t *signature, size_t len,
		    const char *why)
{
	if (signing->state == SIGNING_NONE)
		return;
	signing->state = SIGNING_NONE;
	if (!signature || len > signing->size) {
		errmsg_set(&signing->failure, "cannot sign with our key: %s",
			   signature ? "the signature is too long" : why);
		return;
	}
	memcpy(signing->signature, signature, len);
	signing->len = len;
}

static const OSSL_DISPATCH sign_functions[] = {
	FUNCTION(SIGNATURE_NEWCTX, sign_new),
	FUNCTION(SIGNATURE_FREECTX, sign_free),
	FUNCTION(SIGNATURE_SET_CTX_PARAMS, sign_set_params),
	FUNCTION(SIGNATURE_SETTABLE_CTX_PARAMS, sign_settable_params),
	FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, sign_init),
	FUNCTION(SIGNATURE_DIGEST_SIGN, sign_message),
	{}
};

/* The provider */

#define ALGORITHMS(functions) {						\
	{ "RSA:rsaEncryption", PROPERTIES, functions, NULL },		\
	{ "EC:id-ecPublicKey", PROPERTIES, functions, NULL },		\
	{ "ED25519", PROPERTIES, functions, NULL },			\
	{ "ED448", PROPERTIES, functions, NULL },			\
	{}								\
}

static const OSSL_ALGORITHM *provider_query(void *provider __always_unused, int operation,
					    int *no_cache)
{
	static const OSSL_ALGORITHM keys[] = ALGORITHMS(key_functions);
	static const OSSL_ALGORITHM signatures[] = ALGORITHMS(sign_functions);

	*no_cache = 0;
	if (operation == OSSL_OP_KEYMGMT)
		return keys;
	return operation == OSSL_OP_SIGNATURE ? signatures : NULL;
}

static void provider_teardown(void *provider)
{
	OPENSSL_free(provider);
}

static int provider_init(const OSSL_CORE_HANDLE *handle __always_unused,
			 const OSSL_DISPATCH *in __always_unused, const OSSL_DISPATCH **out,
			 void **provider)
{
	static const OSSL_DISPATCH functions[] = {
		FUNCTION(PROVIDER_QUERY_OPERATION, provider_query),
		FUNCTION(PROVIDER_TEARDOWN, provider_teardown),
		{}
	};

	*out = functions;
	*provider = OPENSSL_zalloc(sizeof(struct provider));
	return !!*provider;
}

static struct provider *provider_of(const struct external_key *key)
{
	return OSSL_PROVIDER_get0_provider_ctx(key->provider);
}

struct external_key *external_key_new(EVP_PKEY *public_key)
{
	struct external_key *key = OPENSSL_zalloc(sizeof(*key));
	OSSL_PARAM *params = NULL;

	if (!key)
		return NULL;
	key->library = OSSL_LIB_CTX_new();
	if (key->library && OSSL_PROVIDER_add_builtin(key->library, PROVIDER_NAME, provider_init))
		key->provider = OSSL_PROVIDER_load(key->library, PROVIDER_NAME);
	if (key->provider && EVP_PKEY_todata(public_key, EVP_PKEY_PUBLIC_KEY, &params)) {
		/* The name belongs to the default provider, which outlasts this one. */
		provider_of(key)->key_type = EVP_PKEY_get0_type_name(public_key);
		key->pkey = key_from_params(key->library, provider_of(key)->key_type, params);
	}
	OSSL_PARAM_free(params);
	if (key->pkey)
		return key;
	external_key_free(key);
	return NULL;
}

void external_key_free(struct external_key *key)
{
	if (!key)
		return;
	EVP_PKEY_free(key->pkey);
	if (key->provider)
		OSSL_PROVIDER_unload(key->provider);
	OSSL_LIB_CTX_free(key->library);
	OPENSSL_free(key);
}

EVP_PKEY *external_key_pkey(const struct external_key *key)
{
	return key->pkey;
}

void external_key_select(struct external_key *key, struct signing *signing)
{
	provider_of(key)->signing = signing;
}
