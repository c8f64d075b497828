// SPDX-License-Identifier: MIT
/* Options about TLS, keys and the format of data packets. */
#include <openssl/evp.h>
#include <openssl/prov_ssl.h>
#include <string.h>

#include "config/parser.h"

#define REPLAY_WINDOW 2048

/* A file is read at the end: a later line may replace it, or change directory. */
void set_material(struct parser *p, char *const *args)
{
	struct material *material = option_member(p);

	if (material->text)
		explicit_bzero(material->text, strlen(material->text));
	*material = (struct material){ .origin = p->at };
	if (p->inline_text)
		material->text = parser_strdup(p, p->inline_text);
	else
		material->path = parser_strdup(p, args[0]);
}

void set_dh(struct parser *p, char *const *args)
{
	if (!strcmp(args[0], "none"))
		p->config->dh = (struct material){};
	else
		set_material(p, args);
}

void set_key_direction(struct parser *p, char *const *args)
{
	/* In the order of enum proto_key_direction. */
	int direction = arg_choice(p, args[0], "bidirectional|0|1");

	if (direction >= 0)
		p->config->key_direction = direction;
}

void set_tls_auth(struct parser *p, char *const *args)
{
	set_material(p, args);
	if (args[1])
		set_key_direction(p, args + 1);
}

void set_auth(struct parser *p, char *const *args)
{
	if (!strcasecmp(args[0], "none") || proto_digest_exists(args[0]))
		set_string(p, args);
	else
		parser_error(p, "there is no digest '%.40s'; give one such as SHA256",
			     args[0]);
}

void set_remote_cert_tls(struct parser *p, char *const *args)
{
	if (arg_choice(p, args[0], p->option->usage))
		p->config->remote_cert = PROTO_REMOTE_CERT_SERVER;
	else
		p->config->remote_cert = PROTO_REMOTE_CERT_CLIENT;
}

void set_tls_version_min(struct parser *p, char *const *args)
{
	int minor;

	if (args[1] && arg_choice(p, args[1], "or-highest"))
		return;
	if (args[1] && strverscmp(args[0], "1.3") > 0) {
		p->config->tls_version_min = TLS1_3_VERSION;
		return;
	}

	minor = arg_choice(p, args[0], "1.0|1.1|1.2|1.3");
	if (minor == 0 || minor == 1)
		parser_warn(p, "TLS %s is never used; the minimum stays 1.2",
			    args[0]);
	p->config->tls_version_min = minor == 3 ? TLS1_3_VERSION : TLS1_2_VERSION;
}

void set_tls_version_max(struct parser *p, char *const *args)
{
	if (arg_choice(p, args[0], p->option->usage))
		p->config->tls_version_max = TLS1_3_VERSION;
	else
		p->config->tls_version_max = TLS1_2_VERSION;
}

void set_reneg_sec(struct parser *p, char *const *args)
{
	struct config *config = p->config;

	config->reneg_sec_min = CONFIG_UNSET;
	if (arg_uint(p, args[0], 0, INT_MAX, &config->reneg_sec) && args[1])
		arg_uint(p, args[1], 0, config->reneg_sec, &config->reneg_sec_min);
}

static void add_cipher(struct parser *p, const char *name)
{
	const struct proto_cipher **slot = p->config->ciphers;
	const struct proto_cipher *cipher;
	bool optional = *name == '?';

	name += optional;
	cipher = proto_cipher_find(name);
	if (cipher) {
		while (*slot && *slot != cipher)
			slot++;
		*slot = cipher;
	} else if (EVP_get_cipherbyname(name) || !strcasecmp(name, "none")) {
		parser_warn(p, "%s is left out: only AES-GCM and ChaCha20-Poly1305 are supported",
			    name);
	} else if (*name && !optional) {
		parser_error(p, "there is no cipher '%.40s'; use a list such as %s",
			     name, PROTO_DEFAULT_CIPHERS);
	}
}

void add_default_ciphers(struct parser *p)
{
	char list[] = PROTO_DEFAULT_CIPHERS;

	for (char *rest = list; rest;)
		add_cipher(p, strsep(&rest, ":"));
}

void set_data_ciphers(struct parser *p, char *const *args)
{
	char *rest = parser_strdup(p, args[0]);
	unsigned int errors = p->errors;

	memset(p->config->ciphers, 0, sizeof(p->config->ciphers));
	while (rest) {
		const char *name = strsep(&rest, ":");

		if (!strcasecmp(name, "DEFAULT"))
			add_default_ciphers(p);
		else
			add_cipher(p, name);
	}
	if (!p->config->ciphers[0] && p->errors == errors)
		parser_error(p, "no supported cipher is left; add AES-256-GCM on both ends");
}

void set_comp_lzo(struct parser *p, char *const *args)
{
	if (args[0] && !strcmp(args[0], "no"))
		p->config->framing = OVPN_FRAMING_LZO_STUB;
	else
		parser_error(p, "compression is not supported; use 'comp-lzo no' on both ends, or remove it from both");
}

void set_compress(struct parser *p, char *const *args)
{
	if (!args[0] || !strcmp(args[0], "stub"))
		p->config->framing = OVPN_FRAMING_STUB;
	else if (!strcmp(args[0], "stub-v2"))
		p->config->framing = OVPN_FRAMING_STUB_V2;
	else if (!strcmp(args[0], "migrate"))
		p->config->framing = OVPN_FRAMING_NONE;
	else
		parser_error(p, "compression is not supported; use 'compress stub-v2' on both ends, or remove it from both");
}

void set_replay_window(struct parser *p, char *const *args)
{
	unsigned int size;

	if (arg_uint(p, args[0], 0, INT_MAX, &size) && size > REPLAY_WINDOW)
		parser_warn(p, "the window is fixed, and may be as small as %d packets",
			    REPLAY_WINDOW);
}
