// SPDX-License-Identifier: MIT
/*
 * Makes and checks the tokens of auth-gen-token. Sizes are in bytes:
 *
 *   "SESS_ID_AT_" base64(id | started (8) | issued (8) | MAC)
 *   MAC = HMAC-SHA256(user name | id | started | issued)
 *
 * To OpenVPN the id is 12 random bytes, which it keeps when it renews a token.
 * So that is where we name the client's certificate:
 *
 *   id = BOUND_MARK (3) | random (5) | tag (4)
 *   tag = SHA256(BOUND_MARK | random | the certificate's fingerprint)
 *
 * The MAC covers the tag. The tag has no key, as the id outlasts a change of secret.
 */
#include "proto/token.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "common/bytes.h"
#include "common/wrapped_key.h"

#define PREFIX		"SESS_ID_AT_"
#define BODY_LEN	28
#define MAC_LEN		32
#define TOKEN_LEN	(BODY_LEN + MAC_LEN)

#define BOUND_MARK	"\x72\xbb\x7f"
#define MARK_LEN	(sizeof(BOUND_MARK) - 1)
#define TAG_OFFSET	8

int proto_token_key_parse(struct proto_token_key *key, const char *text,
			  struct errmsg *cause)
{
	uint8_t bytes[KEY_FILE_SERVER_LEN];

	if (key_file_read(text, KEY_FILE_AUTH_TOKEN, bytes, sizeof(bytes),
			  sizeof(bytes), cause) < 0)
		return -1;
	memcpy(key->bytes, bytes + KEY_BLOCK_HMAC_OFFSET, sizeof(key->bytes));
	OPENSSL_cleanse(bytes, sizeof(bytes));
	return 0;
}

bool proto_token_start(struct proto_token *token, time_t now)
{
	token->started = now;
	return RAND_bytes(token->id, sizeof(token->id)) == 1;
}

bool proto_token_bind(struct proto_token *token, const struct proto_identity *peer)
{
	uint8_t named[TAG_OFFSET + sizeof(peer->fingerprint)], digest[EVP_MAX_MD_SIZE];

	memcpy(token->id, BOUND_MARK, MARK_LEN);
	memcpy(named, token->id, TAG_OFFSET);
	memcpy(named + TAG_OFFSET, peer->fingerprint, sizeof(peer->fingerprint));
	if (!EVP_Digest(named, sizeof(named), digest, NULL, EVP_sha256(), NULL))
		return false;
	memcpy(token->id + TAG_OFFSET, digest, sizeof(token->id) - TAG_OFFSET);
	return true;
}

bool proto_token_matches_peer(const struct proto_token *token, const struct proto_identity *peer)
{
	struct proto_token expected = *token;

	return memcmp(token->id, BOUND_MARK, MARK_LEN) != 0 ||
	       (proto_token_bind(&expected, peer) &&
		!CRYPTO_memcmp(expected.id, token->id, sizeof(token->id)));
}

static bool sign(const struct proto_token_key *key, const char *username,
		 const uint8_t body[BODY_LEN], uint8_t mac[MAC_LEN])
{
	const OSSL_PARAM params[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
		OSSL_PARAM_construct_end(),
	};
	EVP_MAC *hmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
	EVP_MAC_CTX *ctx = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
	size_t len;
	bool done;

	done = ctx && EVP_MAC_init(ctx, key->bytes, sizeof(key->bytes), params) &&
	       EVP_MAC_update(ctx, (const uint8_t *)username, strlen(username)) &&
	       EVP_MAC_update(ctx, body, BODY_LEN) &&
	       EVP_MAC_final(ctx, mac, &len, MAC_LEN);
	EVP_MAC_CTX_free(ctx);
	EVP_MAC_free(hmac);
	return done;
}

bool proto_token_format(const struct proto_token *token,
			const struct proto_token_key *key, const char *username,
			time_t now, char text[PROTO_TOKEN_SIZE])
{
	uint8_t bytes[TOKEN_LEN];
	struct writer w = { .data = bytes, .size = BODY_LEN };

	write_bytes(&w, token->id, sizeof(token->id));
	write_number(&w, token->started, 8);
	write_number(&w, now, 8);
	if (!sign(key, username, bytes, bytes + BODY_LEN))
		return false;
	EVP_EncodeBlock((uint8_t *)stpcpy(text, PREFIX), bytes, sizeof(bytes));
	OPENSSL_cleanse(bytes, sizeof(bytes));
	return true;
}

static bool is_signed(const struct proto_token_key *key, const char *username,
		      const uint8_t bytes[TOKEN_LEN])
{
	uint8_t mac[MAC_LEN];

	return sign(key, username, bytes, mac) &&
	       !CRYPTO_memcmp(mac, bytes + BODY_LEN, MAC_LEN);
}

bool proto_token_has_expired(const struct proto_token *token,
			     struct proto_token_limits limits, time_t now)
{
	uint64_t started = token->started, issued = token->issued, at = now;
	/* Servers that share a secret do not share a clock. */
	uint64_t skew = limits.renewal > PROTO_CLOCK_SKEW ? limits.renewal : PROTO_CLOCK_SKEW;

	return issued < started || issued > at + skew ||
	       (limits.renewal && at >= issued + 2ULL * limits.renewal) ||
	       (limits.lifetime && at > started + limits.lifetime);
}

enum proto_token_state proto_token_check(struct proto_token *token,
					 const struct proto_token_key *key,
					 struct proto_token_limits limits,
					 const char *username,
					 const char *password, time_t now)
{
	uint8_t bytes[TOKEN_LEN];
	struct reader r = { .at = bytes + sizeof(token->id), .left = 16 };
	bool named;

	if (strncmp(password, PREFIX, strlen(PREFIX)) != 0)
		return PROTO_TOKEN_INITIAL;
	password += strlen(PREFIX);
	if (base64_decode(bytes, sizeof(bytes), password, strlen(password)) != TOKEN_LEN)
		return PROTO_TOKEN_INVALID;
	named = is_signed(key, username, bytes);
	if (!named && !is_signed(key, "", bytes))
		return PROTO_TOKEN_INVALID;

	memcpy(token->id, bytes, sizeof(token->id));
	token->started = (time_t)read_number(&r, 8);
	token->issued = (time_t)read_number(&r, 8);
	if (proto_token_has_expired(token, limits, now))
		return named ? PROTO_TOKEN_EXPIRED : PROTO_TOKEN_EXPIRED_EMPTY_USER;
	return named ? PROTO_TOKEN_VALID : PROTO_TOKEN_VALID_EMPTY_USER;
}

const char *proto_token_state_name(enum proto_token_state state)
{
	static const char *const names[] = {
		[PROTO_TOKEN_INITIAL] = "Initial",
		[PROTO_TOKEN_INVALID] = "Invalid",
		[PROTO_TOKEN_VALID] = "Authenticated",
		[PROTO_TOKEN_EXPIRED] = "Expired",
		[PROTO_TOKEN_VALID_EMPTY_USER] = "AuthenticatedEmptyUser",
		[PROTO_TOKEN_EXPIRED_EMPTY_USER] = "ExpiredEmptyUser",
	};

	return names[state];
}

void proto_token_id_text(const struct proto_token *token,
			 char text[PROTO_TOKEN_ID_SIZE])
{
	EVP_EncodeBlock((uint8_t *)text, token->id, sizeof(token->id));
}
