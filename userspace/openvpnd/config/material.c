// SPDX-License-Identifier: MIT
/* Loads certificates, keys and passwords from files and from inline blocks. */
#include <string.h>

#include "common/textfile.h"
#include "config/args.h"
#include "config/material.h"
#include "config/parser.h"

enum material_format {
	FORMAT_TEXT,
	FORMAT_DER,	/* base64 when inline */
	FORMAT_PASSWORD,	/* leading spaces are kept */
};

struct material_spec {
	const char *option;
	size_t member;
	enum material_format format;
	bool kept;	/* not wiped by config_wipe_material() */
};

static const struct material_spec control_keys[] = {
	{ "tls-auth", MEMBER(struct material, tls_auth) },
	{ "tls-crypt", MEMBER(struct material, tls_crypt) },
	{ "tls-crypt-v2", MEMBER(struct material, tls_crypt_v2) },
};

static const struct material_spec other_material[] = {
	{ "ca", MEMBER(struct material, ca) },
	{ "cert", MEMBER(struct material, cert) },
	{ "key", MEMBER(struct material, key) },
	{ "extra-certs", MEMBER(struct material, extra_certs) },
	{ "dh", MEMBER(struct material, dh) },
	{ "pkcs12", MEMBER(struct material, pkcs12), FORMAT_DER },
	{ "askpass", MEMBER(struct material, askpass), FORMAT_PASSWORD },
	{ "auth-gen-token-secret", MEMBER(struct material, auth_token_secret),
	  FORMAT_TEXT, true },
	{ "auth-user-pass", MEMBER(struct material, login), FORMAT_PASSWORD, true },
	{ "firewall-rules", MEMBER(struct material, firewall_rules), FORMAT_TEXT, true },
	{ "management", MEMBER(struct material, management_password),
	  FORMAT_PASSWORD, true },
};

static const struct material_spec inline_crl = {
	"crl-verify", MEMBER(struct material, crl), FORMAT_TEXT, true
};

/*
 * Only notes a file's name, since a later line may replace the option or change directory.
 * load_material() reads the file.
 */
void set_material(struct parser *p, char *const *args)
{
	struct material *material = option_member(p);

	*material = (struct material){ .origin = p->at };
	if (p->inline_text) {
		material->len = strlen(p->inline_text);
		material->text = parser_copy(p, p->inline_text, material->len, true);
	} else {
		material->path = parser_strdup(p, args[0]);
	}
}

void set_optional_material(struct parser *p, char *const *args)
{
	if (args[0] && strcmp(args[0], "stdin") != 0)
		set_material(p, args);
	else
		*(struct material *)option_member(p) = (struct material){ .origin = p->at };
}

/* Stores a copy of @bytes in @material, with its lines normalized unless it is DER. */
static void store_bytes(struct parser *p, const struct material_spec *spec,
			struct material *material, const char *bytes, size_t len)
{
	const char *problem;
	char *text = NULL;

	if (spec->format != FORMAT_DER) {
		text = spec->format == FORMAT_PASSWORD ?
		       textfile_normalize_password(bytes, len, &problem) :
		       textfile_normalize(bytes, len, &problem);
		if (!text) {
			parser_error(p, "cannot read '%s': %s",
				     material->path ?: "the block", problem);
			return;
		}
		bytes = text;
		len = strlen(text);
	}
	material->text = parser_copy(p, bytes, len, !spec->kept);
	material->len = material->text ? len : 0;
	textfile_free(text);
}

static void load_into(struct parser *p, struct material *material,
		      const struct material_spec *spec)
{
	const char *problem;
	char *bytes;
	size_t len;

	p->at = material->origin;
	p->name = spec->option;
	if (material->text && spec->format == FORMAT_DER) {
		if (!decode_in_place(material->text, &material->len))
			parser_error(p, "the block is not base64; fill it with the output of 'openssl base64 -in FILE'");
	} else if (material->text) {
		store_bytes(p, spec, material, material->text, material->len);
	} else if (material->path) {
		bytes = parser_read_bytes(p, material->path, &len, &problem);
		if (bytes)
			store_bytes(p, spec, material, bytes, len);
		else
			parser_error(p, "cannot read '%s': %s", material->path,
				     problem);
		textfile_free(bytes);
	}
}

static void load(struct parser *p, struct config *config,
		 const struct material_spec *spec)
{
	load_into(p, (void *)((char *)config + spec->member), spec);
}

void load_password(struct parser *p, struct material *material, const char *option)
{
	load_into(p, material,
		  &(struct material_spec){ option, .format = FORMAT_PASSWORD, .kept = true });
}

void load_control_keys(struct parser *p, struct config *config)
{
	for (size_t i = 0; i < ARRAY_SIZE(control_keys); i++)
		load(p, config, &control_keys[i]);
}

void load_material(struct parser *p)
{
	for (size_t i = 0; i < ARRAY_SIZE(other_material); i++)
		load(p, p->config, &other_material[i]);
	load_control_keys(p, p->config);
	/* credentials/ reads a CRL file itself, and again whenever the file changes. */
	if (p->config->crl.text)
		load(p, p->config, &inline_crl);
}
