// SPDX-License-Identifier: MIT
/* TLS versions, cipher suites and groups, by the names that OpenVPN takes. */
#include <ctype.h>
#include <openssl/ssl.h>

#include "common/bytes.h"
#include "common/macros.h"
#include "proto/tls.h"

/* For TLS 1.2: certificates and forward secrecy, as OpenVPN demands. */
#define DEFAULT_CIPHERS	"DEFAULT:!LOW:!MEDIUM:!DSS:!PSK:!SRP:!kRSA"
#define SUITE_B_CIPHERS	"SUITEB128"
#define SUITE_B_LEVEL	3
#define LEGACY_LEVEL	1

#define NAME_SIZE	128
#define LIST_SIZE	4096

/* Returns OpenSSL's name for @name, which it may change, or NULL. */
typedef const char *(*translate_fn)(SSL_CTX *ctx, char *name);

static void recase(char *name, int (*convert)(int))
{
	for (; *name; name++)
		*name = convert((unsigned char)*name);
}

static void dashes_to_underscores(char *name)
{
	while ((name = strchr(name, '-')))
		*name = '_';
}

/* Translates IANA names. Any other name is OpenSSL's own, and may be a rule such as "!kRSA". */
static const char *translate_cipher(SSL_CTX *ctx, char *name)
{
	size_t sign = *name && strchr("!+-", *name);
	char upper[NAME_SIZE];
	const char *known;

	snprintf(upper, sizeof(upper), "%s", name + sign);
	recase(upper, toupper);
	if (!strncmp(upper, "TLS-", 4) || !strncmp(upper, "TLS_", 4)) {
		dashes_to_underscores(upper);
		known = OPENSSL_cipher_name(upper);
		if (!strcmp(known, "(NONE)"))
			return NULL;
	} else if (strchr(upper, '-') && SSL_CTX_set_cipher_list(ctx, upper)) {
		known = upper;
	} else {
		return name;
	}
	snprintf(name + sign, NAME_SIZE - sign, "%s", known);
	return name;
}

static const char *translate_suite(SSL_CTX *ctx, char *name)
{
	dashes_to_underscores(name);
	recase(name, toupper);
	return SSL_CTX_set_ciphersuites(ctx, name) ? name : NULL;
}

static const char *translate_group(SSL_CTX *ctx, char *name)
{
	if (SSL_CTX_set1_groups_list(ctx, name))
		return name;
	recase(name, toupper);
	if (SSL_CTX_set1_groups_list(ctx, name))
		return name;
	recase(name, tolower);
	return SSL_CTX_set1_groups_list(ctx, name) ? name : NULL;
}

static int set_groups(SSL_CTX *ctx, const char *list)
{
	return (int)SSL_CTX_set1_groups_list(ctx, list);
}

struct list_option {
	const char *name;
	translate_fn translate;
	int (*set)(SSL_CTX *ctx, const char *list);
};

/* As in OpenVPN, a name that this OpenSSL lacks is left out. */
static int set_list(SSL_CTX *ctx, const struct list_option *option,
		    const char *list, struct errmsg *warning,
		    struct errmsg *cause)
{
	char translated[LIST_SIZE] = "", name[NAME_SIZE];
	struct writer w = { .data = (uint8_t *)translated, .size = LIST_SIZE - 1 };

	for (const char *at = list; *at; at += *at == ':') {
		int len = (int)strcspn(at, ":");
		const char *known;

		snprintf(name, sizeof(name), "%.*s", len, at);
		known = len ? option->translate(ctx, name) : NULL;
		if (known) {
			write_bytes(&w, ":", w.len > 0);
			write_bytes(&w, known, strlen(known));
		} else if (len && warning) {
			errmsg_set(warning, "%s: left out '%.*s', which OpenSSL does not have",
				   option->name, len, at);
		}
		at += len;
	}
	if (!w.len || w.overrun || !option->set(ctx, translated))
		return errmsg_set(cause, "%s: OpenSSL can use nothing of '%.200s'",
				  option->name, list);
	return 0;
}

int set_algorithms(SSL_CTX *ctx, const struct proto_tls_config *config,
		   struct errmsg *cause)
{
	static const struct list_option options[] = {
		{ "tls-cipher", translate_cipher, SSL_CTX_set_cipher_list },
		{ "tls-ciphersuites", translate_suite, SSL_CTX_set_ciphersuites },
		{ "tls-groups", translate_group, set_groups },
	};
	int level = config->has_security_level ? config->security_level : LEGACY_LEVEL;
	const char *lists[] = {
		config->ciphers ?: level == SUITE_B_LEVEL ? SUITE_B_CIPHERS :
							    DEFAULT_CIPHERS,
		config->suites,
		config->groups,
	};

	SSL_CTX_set_security_level(ctx, level);
	if (!SSL_CTX_set_min_proto_version(ctx, config->min_version ?: TLS1_2_VERSION) ||
	    !SSL_CTX_set_max_proto_version(ctx, config->max_version))
		return errmsg_set_openssl(cause, "tls-version-min: unusable version");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (lists[i] &&
		    set_list(ctx, &options[i], lists[i], config->warning, cause))
			return -1;
	return 0;
}
