// SPDX-License-Identifier: MIT
/* Options about private keys that are not in a file. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "config/args.h"
#include "config/keys.h"
#include "config/parser.h"

#define MAX_PRIVATE_MODE 0xf

#define PER_PROVIDER(name) \
	set_per_provider, .member = offsetof(struct config, pkcs11.name)

static bool check_provider_count(struct parser *p, char *const *args)
{
	size_t count = 0;

	while (args[count])
		count++;
	if (count > PKCS11_MAX_PROVIDERS)
		parser_error(p, "past the limit of %d providers; remove some",
			     PKCS11_MAX_PROVIDERS);
	return count <= PKCS11_MAX_PROVIDERS;
}

static void set_providers(struct parser *p, char *const *args)
{
	if (!check_provider_count(p, args))
		return;
	for (size_t i = 0; args[i]; i++)
		p->config->pkcs11.providers[i] = parser_strdup(p, args[i]);
}

static void set_per_provider(struct parser *p, char *const *args)
{
	bool *flags = option_member(p);

	if (!check_provider_count(p, args))
		return;
	for (size_t i = 0; args[i]; i++)
		flags[i] = arg_choice(p, args[i], "0|1") > 0;
}

static void set_private_mode(struct parser *p, char *const *args)
{
	if (!check_provider_count(p, args))
		return;
	for (size_t i = 0; args[i]; i++) {
		char *end;
		unsigned long mode = strtoul(args[i], &end, 16);

		if (*end || mode > MAX_PRIVATE_MODE)
			parser_error(p, "'%.40s' will not do; give a mask in hexadecimal, from 0 to f",
				     args[i]);
		p->config->pkcs11.private_mode[i] = mode;
	}
}

static void set_pin_cache(struct parser *p, char *const *args)
{
	struct pkcs11_options *options = &p->config->pkcs11;

	options->has_pin_cache = strcmp(args[0], "-1") != 0 &&
				 arg_uint(p, args[0], 0, INT_MAX, &options->pin_cache);
}

static void set_show_ids(struct parser *p, char *const *args)
{
	struct pkcs11_options *options = &p->config->pkcs11;
	bool has_provider = args[0] && (args[1] || choice_index(args[0], "0|1") < 0);

	*options = (struct pkcs11_options){ .show_ids = true };
	options->protected_authentication[0] = true;
	if (has_provider)
		options->providers[0] = parser_strdup(p, args[0]);
	if (args[has_provider])
		options->cert_private[0] = arg_choice(p, args[has_provider], "0|1") > 0;
}

static void set_external_key(struct parser *p, char *const *args)
{
	unsigned int abilities = 0;

	for (; *args; args++) {
		/* In the order of enum external_key_flags. */
		int bit = arg_choice(p, *args, "nopadding|pkcs1|pss|digest");

		if (bit >= 0)
			abilities |= 1U << bit;
	}
	if (!(abilities & ~EXTERNAL_KEY_DIGEST))
		abilities |= EXTERNAL_KEY_PKCS1;
	p->config->management_external_key = abilities;
}

static void check_pkcs11(struct parser *p, const char *option)
{
	static const char *const rivals[] = {
		"cert", "key", "pkcs12", "management-external-key", "management-external-cert",
	};

	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		parser_conflict(p, option, rivals[i]);
}

static void check_management_key(struct parser *p)
{
	const struct config *config = p->config;

	parser_conflict(p, "management-external-key", "key");
	parser_conflict(p, "management-external-key", "pkcs12");
	parser_conflict(p, "management-external-cert", "cert");
	if (!config->management_external_cert && !parser_given(p, "cert") &&
	    parser_given(p, "management-external-key"))
		parser_error(p, "needs a certificate; add 'cert FILE' or 'management-external-cert HINT'");
	if (!parser_given(p, "management-external-key"))
		return;
	if (!config->management)
		parser_error(p, "needs 'management'; add that, or remove this");
	else if (!config->management_unix && !strcmp(config->management, "tunnel"))
		parser_error(p, "'management tunnel' cannot be reached to sign; name an address or a socket");
}

bool check_external_key(struct parser *p)
{
	const struct config *config = p->config;

	parser_conflict(p, "pkcs11-id", "pkcs11-id-management");
	if (config_uses_pkcs11(config)) {
		check_pkcs11(p, config->pkcs11.id ? "pkcs11-id" : "pkcs11-id-management");
		return true;
	}
	if (parser_given(p, "pkcs11-providers"))
		parser_error(p, "needs 'pkcs11-id' or 'pkcs11-id-management'; add one, or remove this");
	if (config->management_external_key)
		check_management_key(p);
	else if (parser_given(p, "management-external-cert"))
		parser_error(p, "needs 'management-external-key'; add that, or remove this");
	return config->management_external_key;
}

const struct option_spec key_options[] = {
	OPTION("pkcs11-id", "ID", 0,
	       "Use this certificate and its key on a PKCS#11 token, instead of 'cert' and 'key'. Put ID in single quotes.",
	       STRING(set_string, pkcs11.id)),
	OPTION("pkcs11-id-management", "", 0,
	       "Ask the management client for that id.", FLAG(pkcs11.id_management)),
	OPTION("pkcs11-providers", "LIBRARY...", 0,
	       "The tokens' PKCS#11 modules (p11-kit-proxy.so).", set_providers),
	OPTION("pkcs11-cert-private", "0|1...", 0,
	       "For each provider: whether reading a certificate needs the PIN (0).",
	       PER_PROVIDER(cert_private)),
	OPTION("pkcs11-protected-authentication", "0|1...", 0,
	       "For each provider: whether the PIN is entered on the reader's own keypad (0).",
	       PER_PROVIDER(protected_authentication)),
	OPTION("pkcs11-private-mode", "HEX...", 0,
	       "For each provider: how its keys sign, as a mask of 1 sign, 2 sign with recovery, 4 decrypt and 8 unwrap. 0, the default, asks the key.",
	       set_private_mode),
	OPTION("pkcs11-pin-cache", "SECONDS", 0,
	       "Log out of the token after this long, so that the next handshake asks for the PIN again (never).",
	       set_pin_cache),
	OPTION("show-pkcs11-ids", "[LIBRARY] [0|1]", OPT_ARGV,
	       "Print the ids of the tokens' certificates, and exit. With 1, log in first.",
	       set_show_ids),
	OPTION("management-external-key", "[nopadding] [pkcs1] [pss] [digest]", 0,
	       "Ask the management client for signatures, instead of having 'key'. The words say what it can do: raw RSA, PKCS #1 v1.5 (the default), RSA-PSS, and hashing.",
	       set_external_key),
	OPTION("management-external-cert", "HINT", 0,
	       "Ask it for the certificate too, instead of having 'cert'. It is sent HINT.",
	       STRING(set_string, management_external_cert)),
	{}
};
