// SPDX-License-Identifier: MIT
/* Where the keys of each kind of wrapping come from. */
#include <openssl/err.h>
#include <openssl/evp.h>

#include "common/bytes.h"
#include "proto/wrap.h"

#define SECONDS_PER_DAY 86400ULL

static EVP_MD *fetch_digest(const char *name)
{
	EVP_MD *digest = EVP_MD_fetch(NULL, name, NULL);

	ERR_clear_error();
	if (digest && (EVP_MD_get_size(digest) <= 0 ||
		       EVP_MD_get_flags(digest) & EVP_MD_FLAG_XOF)) {
		EVP_MD_free(digest);
		return NULL;
	}
	return digest;
}

bool proto_digest_exists(const char *name)
{
	EVP_MD *digest = fetch_digest(name);
	bool exists = digest;

	EVP_MD_free(digest);
	return exists;
}

/* Sets up everything but the keys. */
static struct proto_wrap *wrap_alloc(const struct proto_wrap_config *config,
				     struct errmsg *cause)
{
	size_t v2_size = config->v2_key ? WRAPPED_KEY_MAX : 0;
	struct proto_wrap *wrap = OPENSSL_zalloc(sizeof(*wrap) + v2_size);
	const char *digest = config->digest ? config->digest : "SHA1";

	if (!wrap) {
		errmsg_set(cause, "out of memory");
		return NULL;
	}
	wrap->references = 1;
	wrap->mode = config->v2_key && !config->server ? PROTO_WRAP_TLS_CRYPT :
							 config->mode;
	if (wrap->mode == PROTO_WRAP_NONE)
		return wrap;

	wrap->direction = config->direction;
	if (wrap->mode == PROTO_WRAP_TLS_CRYPT) {
		digest = "SHA256";
		wrap->direction = config->server ? PROTO_KEY_DIRECTION_0 :
						   PROTO_KEY_DIRECTION_1;
	}
	wrap->digest = fetch_digest(digest);
	if (!wrap->digest) {
		errmsg_set(cause, "auth: %s cannot use the digest '%s'",
			   wrap_mode_name(wrap->mode), digest);
		proto_wrap_put(wrap);
		return NULL;
	}
	return wrap;
}

static int read_v2_server_key(struct proto_wrap *wrap,
			      const struct proto_wrap_config *config,
			      struct errmsg *cause)
{
	wrap->v2_server = true;
	wrap->v2_len = KEY_FILE_SERVER_LEN;
	wrap->force_cookie = config->force_cookie;
	wrap->max_age_days = config->max_age_days;
	if (key_file_read(config->v2_key, KEY_FILE_V2_SERVER, wrap->v2_key,
			  KEY_FILE_SERVER_LEN, KEY_FILE_SERVER_LEN, cause) < 0)
		return -1;
	return 0;
}

static int read_v2_client_key(struct proto_wrap *wrap, const char *text,
			      struct errmsg *cause)
{
	uint8_t bytes[PROTO_KEY_BLOCK_LEN + WRAPPED_KEY_MAX];
	ssize_t len = key_file_read(text, KEY_FILE_V2_CLIENT, bytes,
				    PROTO_KEY_BLOCK_LEN + WRAPPED_KEY_MIN + 1,
				    sizeof(bytes), cause);
	int err = len < 0 ? -1 : 0;

	if (!err) {
		wrap->v2_len = len - PROTO_KEY_BLOCK_LEN;
		memcpy(wrap->key, bytes, PROTO_KEY_BLOCK_LEN);
		memcpy(wrap->v2_key, bytes + PROTO_KEY_BLOCK_LEN, wrap->v2_len);
		if (wrapped_key_len(wrap->v2_key, wrap->v2_len) != wrap->v2_len)
			err = errmsg_set(cause, "the key is damaged: it is not as long as it says");
	}
	OPENSSL_cleanse(bytes, sizeof(bytes));
	return err;
}

static int read_keys(struct proto_wrap *wrap, const struct proto_wrap_config *config,
		     struct errmsg *cause)
{
	struct errmsg detail;

	if (config->v2_key &&
	    (config->server ? read_v2_server_key(wrap, config, &detail) :
			      read_v2_client_key(wrap, config->v2_key, &detail)))
		return errmsg_set(cause, "tls-crypt-v2: %s", detail.text);
	if (wrap->mode != PROTO_WRAP_NONE && !wrap_is_v2_client(wrap) &&
	    proto_static_key_parse(config->key, wrap->key, &detail))
		return errmsg_set(cause, "%s: %s", wrap_mode_name(wrap->mode),
				  detail.text);
	return 0;
}

struct proto_wrap *proto_wrap_new(const struct proto_wrap_config *config,
				  struct errmsg *cause)
{
	struct proto_wrap *wrap = wrap_alloc(config, cause);

	if (wrap && read_keys(wrap, config, cause)) {
		proto_wrap_put(wrap);
		return NULL;
	}
	return wrap;
}

static struct proto_wrap *tls_crypt_alloc(bool server, struct errmsg *cause)
{
	const struct proto_wrap_config config = {
		.mode = PROTO_WRAP_TLS_CRYPT,
		.server = server,
	};

	return wrap_alloc(&config, cause);
}

struct proto_wrap *wrap_new_dynamic(const struct proto_wrap *base, bool server,
				    const uint8_t exported[PROTO_KEY_BLOCK_LEN])
{
	struct errmsg unused;
	struct proto_wrap *wrap = tls_crypt_alloc(server, &unused);

	/* Without wrapping, the base key is all zeroes. */
	for (size_t i = 0; wrap && i < PROTO_KEY_BLOCK_LEN; i++)
		wrap->key[i] = exported[i] ^ base->key[i];
	return wrap;
}

static int check_age(const struct proto_metadata *metadata, unsigned int max_days,
		     uint64_t now, struct errmsg *cause)
{
	struct reader r = { .at = metadata->data, .left = metadata->len };
	uint64_t made = read_number(&r, 8);

	if (!max_days)
		return 0;
	if (metadata->type != PROTO_METADATA_TIME || r.overrun)
		return errmsg_set(cause, "tls-crypt-v2-max-age: the client's key has no date");
	if (now > made && now - made > max_days * SECONDS_PER_DAY)
		return errmsg_set(cause, "tls-crypt-v2-max-age: the client's key is more than %u days old",
				  max_days);
	return 0;
}

struct proto_wrap *wrap_new_for_client(const struct proto_wrap *server,
				       const uint8_t *wire, size_t len,
				       time_t wall_clock,
				       struct proto_metadata *metadata,
				       struct errmsg *cause)
{
	size_t key_len = wrapped_key_len(wire, len);
	struct proto_wrap *wrap = tls_crypt_alloc(true, cause);

	if (!wrap)
		return NULL;
	wrap->of_v2_client = true;
	if (!key_len || !wrapped_key_open(server->v2_key, wire + len - key_len,
					  key_len, wrap->key, metadata))
		errmsg_set(cause, "tls-crypt-v2: the client's key was not made with our server key");
	else if (!check_age(metadata, server->max_age_days, wall_clock, cause))
		return wrap;
	proto_wrap_put(wrap);
	return NULL;
}

struct proto_wrap *proto_wrap_hold(const struct proto_wrap *wrap)
{
	struct proto_wrap *held = (struct proto_wrap *)wrap;

	held->references++;
	return held;
}

void proto_wrap_put(struct proto_wrap *wrap)
{
	if (!wrap || --wrap->references)
		return;
	EVP_MD_free(wrap->digest);
	OPENSSL_clear_free(wrap, sizeof(*wrap) + wrap->v2_len);
}
