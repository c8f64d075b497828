// SPDX-License-Identifier: MIT
/* HTTP's Basic (RFC 7617) and Digest (RFC 7616) authentication: challenges and answers. */
#include <openssl/evp.h>
#include <stdio.h>
#include <strings.h>

#include "proto/proxy_private.h"

#define SEPARATORS	" \t,"
/* Each nonce is used once. */
#define NONCE_COUNT	"00000001"

struct hex_digest {
	char s[2 * EVP_MAX_MD_SIZE + 1];
};

/* One challenge of a header, while its parameters are read. */
struct offer {
	char name[32];
	struct proxy_challenge challenge;
	bool unusable;
};

/* Copies the token or quoted string at *@at and moves past it. False if it does not fit. */
static bool read_word(const char **at, const char *ends, char *word, size_t size)
{
	const char *c = *at;
	bool quoted = *c == '"';
	size_t len = 0;

	for (c += quoted; *c && !strchr(quoted ? "\"" : ends, *c); c++, len++) {
		c += quoted && *c == '\\' && c[1];
		if (len < size)
			word[len] = *c;
	}
	word[MIN(len, size - 1)] = '\0';
	*at = c + (quoted && *c);
	return len < size;
}

static bool lists_word(const char *list, const char *word)
{
	for (size_t len; *list; list += len + strspn(list + len, SEPARATORS)) {
		len = strcspn(list, SEPARATORS);
		if (len == strlen(word) && !strncasecmp(list, word, len))
			return true;
	}
	return false;
}

static const char *algorithm_name(enum proxy_scheme scheme, bool session)
{
	if (scheme == PROXY_SCHEME_DIGEST_MD5)
		return session ? "MD5-sess" : "MD5";
	return session ? "SHA-256-sess" : "SHA-256";
}

static bool set_algorithm(struct proxy_challenge *challenge, const char *name)
{
	challenge->scheme = strncasecmp(name, "MD5", 3) ? PROXY_SCHEME_DIGEST_SHA256 :
							  PROXY_SCHEME_DIGEST_MD5;
	challenge->session = strcasestr(name, "-sess");
	return !strcasecmp(name, algorithm_name(challenge->scheme, challenge->session));
}

/* Reads the value of Digest's parameter @name. Returns false if we cannot answer it. */
static bool read_parameter(struct proxy_challenge *challenge, const char *name, const char **at)
{
	char value[64];

	if (!strcasecmp(name, "realm"))
		return read_word(at, SEPARATORS, challenge->realm, sizeof(challenge->realm));
	if (!strcasecmp(name, "nonce"))
		return read_word(at, SEPARATORS, challenge->nonce, sizeof(challenge->nonce));
	if (!strcasecmp(name, "opaque")) {
		challenge->has_opaque = true;
		return read_word(at, SEPARATORS, challenge->opaque, sizeof(challenge->opaque));
	}

	read_word(at, SEPARATORS, value, sizeof(value));
	if (!strcasecmp(name, "algorithm"))
		return set_algorithm(challenge, value);
	if (!strcasecmp(name, "qop")) {
		challenge->has_qop = lists_word(value, "auth");
		return challenge->has_qop;
	}
	if (!strcasecmp(name, "stale"))
		challenge->stale = !strcasecmp(value, "true");
	return true;
}

static void consider(struct offer *offer, struct proxy_challenge *best, struct writer *others)
{
	struct proxy_challenge *challenge = &offer->challenge;

	if (!*offer->name)
		return;
	if (!strcasecmp(offer->name, "Basic")) {
		*challenge = (struct proxy_challenge){ .scheme = PROXY_SCHEME_BASIC };
	} else if (!strcasecmp(offer->name, "Digest") && !offer->unusable && *challenge->nonce) {
		challenge->scheme = challenge->scheme ?: PROXY_SCHEME_DIGEST_MD5;
	} else {
		write_texts(others, others->len ? " or " : "", offer->name, NULL);
		return;
	}
	if (challenge->scheme > best->scheme)
		*best = *challenge;
}

/* A word before "=" names a parameter, and any other begins the next challenge. */
void proxy_auth_parse(const char *value, struct proxy_challenge *best, struct writer *others)
{
	struct offer offer = {};

	while (*(value += strspn(value, SEPARATORS))) {
		char word[sizeof(offer.name)];

		read_word(&value, SEPARATORS "=", word, sizeof(word));
		value += strspn(value, " \t");
		if (*value == '=') {
			value += strspn(value, "= \t");
			offer.unusable |= !read_parameter(&offer.challenge, word, &value);
		} else {
			consider(&offer, best, others);
			offer = (struct offer){};
			snprintf(offer.name, sizeof(offer.name), "%s", word);
		}
	}
	consider(&offer, best, others);
}

static void write_basic(struct writer *w, const struct proxy_request *request)
{
	uint8_t plain[PROXY_MAX_REQUEST / 4 * 3], encoded[PROXY_MAX_REQUEST + 1];
	struct writer login = { plain, .size = sizeof(plain) };

	write_texts(&login, request->username, ":", request->password, NULL);
	write_texts(w, "Basic ", NULL);
	write_bytes(w, encoded, EVP_EncodeBlock(encoded, plain, (int)login.len));
	w->overrun |= login.overrun;
	explicit_bzero(plain, sizeof(plain));
	explicit_bzero(encoded, sizeof(encoded));
}

/* Hashes the @parts up to NULL, with colons between them. @digest may be one of them. */
static bool hash(const EVP_MD *type, struct hex_digest *digest, const char *const *parts)
{
	EVP_MD_CTX *ctx = EVP_MD_CTX_new();
	bool ok = ctx && EVP_DigestInit_ex(ctx, type, NULL);
	uint8_t bytes[EVP_MAX_MD_SIZE];
	unsigned int len = 0;

	for (; ok && *parts; parts++)
		ok = EVP_DigestUpdate(ctx, *parts, strlen(*parts)) &&
		     EVP_DigestUpdate(ctx, ":", !!parts[1]);
	ok = ok && EVP_DigestFinal_ex(ctx, bytes, &len);
	for (size_t i = 0; i < len; i++)
		snprintf(digest->s + 2 * i, 3, "%02x", bytes[i]);
	explicit_bzero(bytes, sizeof(bytes));
	EVP_MD_CTX_free(ctx);
	return ok;
}

#define HASH(type, digest, ...) hash(type, digest, (const char *[]){ __VA_ARGS__, NULL })

static bool compute_response(struct hex_digest *response, const struct proxy_request *request,
			     const char *uri)
{
	const struct proxy_challenge *challenge = &request->challenge;
	const EVP_MD *type = challenge->scheme == PROXY_SCHEME_DIGEST_MD5 ? EVP_md5() :
									    EVP_sha256();
	struct hex_digest secret = {}, target = {};
	bool ok;

	ok = HASH(type, &secret, request->username, challenge->realm, request->password) &&
	     HASH(type, &target, "CONNECT", uri);
	if (ok && challenge->session)
		ok = HASH(type, &secret, secret.s, challenge->nonce, request->client_nonce);
	if (ok && challenge->has_qop)
		ok = HASH(type, response, secret.s, challenge->nonce, NONCE_COUNT,
			  request->client_nonce, "auth", target.s);
	else if (ok)
		ok = HASH(type, response, secret.s, challenge->nonce, target.s);
	explicit_bzero(&secret, sizeof(secret));
	return ok;
}

static void write_quoted(struct writer *w, const char *prefix, const char *text)
{
	write_texts(w, prefix, "\"", NULL);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			write_texts(w, "\\", NULL);
		write_bytes(w, is_control_char(*text) ? " " : text, 1);
	}
	write_texts(w, "\"", NULL);
}

bool proxy_auth_write(struct writer *w, const struct proxy_request *request, const char *uri)
{
	const struct proxy_challenge *challenge = &request->challenge;
	struct hex_digest response = {};

	if (challenge->scheme == PROXY_SCHEME_BASIC) {
		write_basic(w, request);
		return true;
	}
	if (!compute_response(&response, request, uri))
		return false;

	write_quoted(w, "Digest username=", request->username);
	write_quoted(w, ", realm=", challenge->realm);
	write_quoted(w, ", nonce=", challenge->nonce);
	write_quoted(w, ", uri=", uri);
	write_quoted(w, ", response=", response.s);
	write_texts(w, ", algorithm=", algorithm_name(challenge->scheme, challenge->session), NULL);
	if (challenge->has_qop)
		write_texts(w, ", qop=auth, nc=" NONCE_COUNT, NULL);
	if (challenge->has_qop || challenge->session)
		write_quoted(w, ", cnonce=", request->client_nonce);
	if (challenge->has_opaque)
		write_quoted(w, ", opaque=", challenge->opaque);
	return true;
}
