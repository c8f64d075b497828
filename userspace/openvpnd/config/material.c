// SPDX-License-Identifier: MIT
/* Certificates, keys and passwords, from files and from inline blocks. */
#include <string.h>

#include "common/textfile.h"
#include "config/parser.h"

enum form {
	FORM_TEXT,
	FORM_DER,	/* base64 when inline */
	FORM_PASSWORD,	/* every space counts */
};

struct source {
	const char *option;
	size_t member;
	enum form form;
	bool kept;	/* by config_wipe_material() */
};

static const struct source control_keys[] = {
	{ "tls-auth", MEMBER(struct material, tls_auth) },
	{ "tls-crypt", MEMBER(struct material, tls_crypt) },
	{ "tls-crypt-v2", MEMBER(struct material, tls_crypt_v2) },
};

static const struct source others[] = {
	{ "ca", MEMBER(struct material, ca) },
	{ "cert", MEMBER(struct material, cert) },
	{ "key", MEMBER(struct material, key) },
	{ "extra-certs", MEMBER(struct material, extra_certs) },
	{ "dh", MEMBER(struct material, dh) },
	{ "pkcs12", MEMBER(struct material, pkcs12), FORM_DER },
	{ "askpass", MEMBER(struct material, askpass), FORM_PASSWORD },
	{ "auth-gen-token-secret", MEMBER(struct material, auth_token_secret),
	  FORM_TEXT, true },
	{ "auth-user-pass", MEMBER(struct material, login), FORM_PASSWORD, true },
	{ "management", MEMBER(struct material, management_password),
	  FORM_PASSWORD, true },
};

static const struct source inline_crl = {
	"crl-verify", MEMBER(struct material, crl), FORM_TEXT, true
};

/* A file is read at the end: a later line may replace it, or change directory. */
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

/* Leaves in @material what the @len @bytes stand for. */
static void take_bytes(struct parser *p, const struct source *source,
		       struct material *material, const char *bytes, size_t len)
{
	const char *problem;
	char *text = NULL;

	if (source->form != FORM_DER) {
		text = source->form == FORM_PASSWORD ?
		       textfile_tidy_password(bytes, len, &problem) :
		       textfile_tidy(bytes, len, &problem);
		if (!text) {
			parser_error(p, "cannot read '%s': %s",
				     material->path ?: "the block", problem);
			return;
		}
		bytes = text;
		len = strlen(text);
	}
	material->text = parser_copy(p, bytes, len, !source->kept);
	material->len = material->text ? len : 0;
	textfile_free(text);
}

static void load(struct parser *p, struct config *config,
		 const struct source *source)
{
	struct material *material = (void *)((char *)config + source->member);
	const char *problem;
	char *bytes;
	size_t len;

	p->at = material->origin;
	p->name = source->option;
	if (material->text && source->form == FORM_DER) {
		if (!decode_in_place(material->text, &material->len))
			parser_error(p, "the block is not base64; fill it with the output of 'openssl base64 -in FILE'");
	} else if (material->text) {
		take_bytes(p, source, material, material->text, material->len);
	} else if (material->path) {
		bytes = parser_read_bytes(p, material->path, &len, &problem);
		if (bytes)
			take_bytes(p, source, material, bytes, len);
		else
			parser_error(p, "cannot read '%s': %s", material->path,
				     problem);
		textfile_free(bytes);
	}
}

void load_control_keys(struct parser *p, struct config *config)
{
	for (size_t i = 0; i < ARRAY_SIZE(control_keys); i++)
		load(p, config, &control_keys[i]);
}

void load_material(struct parser *p)
{
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		load(p, p->config, &others[i]);
	load_control_keys(p, p->config);
	/* A file is read by whoever uses it, and again whenever it changes. */
	if (p->config->crl.text)
		load(p, p->config, &inline_crl);
}
