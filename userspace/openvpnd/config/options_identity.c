// SPDX-License-Identifier: MIT
/* Options about the local certificate and key, and about verifying the peer's certificate. */
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/objects.h>
#include <stdlib.h>
#include <string.h>

#include "config/args.h"
#include "config/material.h"
#include "config/parser.h"

#define MATERIAL(name) MATERIAL_BY(set_material, name)

static void set_crl_verify(struct parser *p, char *const *args)
{
	set_material(p, args);
	p->config->crl_is_dir = args[1] && !arg_choice(p, args[1], "dir");
}

static void add_fingerprint(struct parser *p, const char *text)
{
	struct config *config = p->config;
	size_t count = config->peer_fingerprint_count;
	uint8_t (*all)[CONFIG_FINGERPRINT_LEN] = (void *)config->peer_fingerprints;
	size_t len;

	if (count == p->fingerprint_capacity) {
		all = parser_alloc(p, (2 * count + 1) * sizeof(*all));
		if (!all)
			return;
		if (count)
			memcpy(all, config->peer_fingerprints, count * sizeof(*all));
		config->peer_fingerprints = (const void *)all;
		p->fingerprint_capacity = 2 * count + 1;
	}
	if (OPENSSL_hexstr2buf_ex(all[count], sizeof(*all), &len, text, ':') &&
	    len == sizeof(*all))
		config->peer_fingerprint_count++;
	else
		parser_error(p, "'%.100s' will not do; give the 32 bytes that 'openssl x509 -noout -fingerprint -sha256' prints",
			     text);
}

static void set_peer_fingerprint(struct parser *p, char *const *args)
{
	unsigned int errors = p->errors;
	struct origin tag = p->at;

	if (!p->inline_text) {
		add_fingerprint(p, args[0]);
		return;
	}
	for (char *rest = p->inline_text; rest;) {
		char *line = strsep(&rest, "\n");

		p->at.line++;
		line += strspn(line, " \t");
		line[strcspn(line, " \t#;")] = '\0';
		if (*line)
			add_fingerprint(p, line);
	}
	p->at = tag;
	/* An empty list must not come to mean that anyone may connect. */
	if (!p->config->peer_fingerprint_count && p->errors == errors)
		parser_error(p, "the block is empty; list a fingerprint on each line");
}

static void set_cert_role(struct parser *p, char *const *args)
{
	*(enum proto_remote_cert *)option_member(p) =
		arg_choice(p, args[0], p->option->usage) ?
		PROTO_REMOTE_CERT_SERVER : PROTO_REMOTE_CERT_CLIENT;
}

static void set_remote_cert_ku(struct parser *p, char *const *args)
{
	unsigned int *usage = p->config->remote_cert_ku;

	p->config->require_key_usage = true;
	for (; *args; args++) {
		char *end;
		unsigned long bits = strtoul(*args, &end, 16);

		if (*end || !bits || bits > UINT16_MAX)
			parser_error(p, "'%.40s' will not do; give bits in hexadecimal, such as a0",
				     *args);
		else
			*usage++ = bits;
	}
	*usage = 0;
}

static void set_verify_x509_name(struct parser *p, char *const *args)
{
	/* In the order of enum name_match. */
	int match = arg_choice(p, args[1] ?: "subject", "subject|name|name-prefix");

	if (!*args[0])
		parser_error(p, "the name is empty; give one");
	parser_conflict(p, "verify-x509-name", "tls-remote");
	p->config->verify_x509_name = parser_strdup(p, args[0]);
	p->config->verify_x509_match = MAX(match, 0);
}

/* "tls-remote" writes a subject as /C=NL/CN=name, and "verify-x509-name" as C=NL, CN=name. */
static void set_tls_remote(struct parser *p, char *const *args)
{
	const char *in = args[0];
	bool slashes = *in == '/';
	char *name = parser_alloc(p, 2 * strlen(in) + 1);
	char *out = name;

	if (!name)
		return;
	for (in += slashes; *in; in++) {
		if (slashes && *in == '/')
			out = stpcpy(out, ", ");
		else
			*out++ = *in;
	}
	set_verify_x509_name(p, (char *[]){
		name, strchr(name, '=') ? "subject" : "name-prefix", NULL });
}

static void set_x509_track(struct parser *p, char *const *args)
{
	if (OBJ_txt2nid(args[0] + (*args[0] == '+')) == NID_undef)
		parser_warn(p, "there is no attribute '%.40s'; give a name such as CN, subjectAltName or SHA256",
			    args[0]);
	else
		parser_append(p, &p->config->x509_track, args[0]);
	ERR_clear_error();
}

static void set_tls_cert_profile(struct parser *p, char *const *args)
{
	/* In the order of OpenSSL's security levels. */
	int level = arg_choice(p, args[0], p->option->usage);

	if (level >= 0)
		p->config->tls_security_level = level;
}

const struct option_spec identity_options[] = {
	OPTION("cert", "FILE", OPT_INLINE,
	       "Our certificate, then any intermediates.", MATERIAL(cert)),
	OPTION("key", "FILE", OPT_INLINE,
	       "Our private key.", MATERIAL(key)),
	OPTION("extra-certs", "FILE", OPT_INLINE,
	       "Intermediates to send along with our certificate.",
	       MATERIAL(extra_certs)),
	OPTION("pkcs12", "FILE", OPT_INLINE,
	       "Our certificate and key, and the authorities unless there is 'ca'. An inline block is in base64.",
	       MATERIAL(pkcs12)),
	OPTION("askpass", "[FILE]", 0,
	       "The password of 'key' or 'pkcs12' is the first line of FILE, or is asked for, as it is without this option.",
	       MATERIAL_BY(set_optional_material, askpass)),
	OPTION("ca", "FILE", OPT_INLINE | OPT_ACCESS,
	       "The authorities that sign the peer's certificate.", MATERIAL(ca)),
	OPTION("capath", "DIR", OPT_ACCESS,
	       "A directory of authorities and their CRLs, as 'openssl rehash' leaves it. Its CRLs are watched like that of 'crl-verify'.",
	       STRING(set_string, capath)),
	OPTION("peer-fingerprint", "SHA256", OPT_INLINE | OPT_ACCESS,
	       "Admit only certificates with one of these fingerprints, which needs no 'ca'. An inline block has one on each line.",
	       set_peer_fingerprint),
	OPTION("crl-verify", "PATH [dir]", OPT_INLINE | OPT_ACCESS,
	       "Refuse the certificates that a CRL lists, or with dir those whose decimal serial number names a file. Changes take effect without a restart.",
	       MATERIAL_BY(set_crl_verify, crl)),
	OPTION("remote-cert-tls", "client|server", OPT_ACCESS,
	       "Demand a certificate that was issued for this role.",
	       set_cert_role, MEMBER(enum proto_remote_cert, remote_cert)),
	OPTION("ns-cert-type", "client|server", OPT_ACCESS,
	       "The older way to demand that. As in OpenVPN, a certificate that names no role passes.",
	       set_cert_role, MEMBER(enum proto_remote_cert, ns_cert_type)),
	OPTION("remote-cert-ku", "[HEX...]", OPT_ACCESS,
	       "Demand a key usage, with all the bits of one of these values.",
	       set_remote_cert_ku),
	OPTION("remote-cert-eku", "NAME|OID", OPT_ACCESS,
	       "Demand this extended key usage.",
	       STRING(set_string, remote_cert_eku)),
	OPTION("verify-x509-name", "NAME [subject|name|name-prefix]", OPT_ACCESS,
	       "Demand this subject (the default), common name, or start of one.",
	       set_verify_x509_name),
	OPTION("tls-remote", "NAME", OPT_ACCESS,
	       "The older way to demand a subject, or the start of a common name.",
	       set_tls_remote),
	OPTION("x509-username-field", "FIELD...", OPT_ACCESS,
	       "Take the common name from these fields of the certificate (CN).",
	       STRING(set_words, x509_username_field)),
	OPTION("x509-track", "ATTRIBUTE", 0,
	       "Give hooks this extension of the peer's certificate, or its SHA1 or SHA256, as X509_0_ATTRIBUTE; with a '+' before it, that of the whole chain. They always get the subject's fields.",
	       set_x509_track),
	OPTION("verify-client-cert", "require|optional|none",
	       OPT_SERVER | OPT_ROLE_WARN | OPT_ACCESS,
	       "Whether a client needs a certificate (require).",
	       CHOICE(verify_client_cert)),
	OPTION("tls-cert-profile", "insecure|legacy|preferred|suiteb", OPT_ACCESS,
	       "Set OpenSSL's security level to 0, 1, 2 or 3.",
	       set_tls_cert_profile),
	{}
};
