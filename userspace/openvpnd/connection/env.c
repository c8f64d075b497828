// SPDX-License-Identifier: MIT
/* The hook variables that describe a peer, under OpenVPN's names. */
#include <openssl/evp.h>
#include <openssl/x509v3.h>
#include <utlist.h>

#include "common/text.h"
#include "connection/connection.h"

#define PEER_INFO_LINE_SIZE 2048

/* Sets NAME_DEPTH, and frees @text, which OpenSSL allocated. */
static void set_and_free(struct env *env, const char *name, int depth, char *text)
{
	env_set_nth(env, name, depth, "%s", text ?: "");
	OPENSSL_free(text);
}

static void set_digest(struct env *env, const char *name, int depth,
		       const X509 *cert, const EVP_MD *type)
{
	uint8_t digest[EVP_MAX_MD_SIZE];
	unsigned int len;

	if (X509_digest(cert, type, digest, &len))
		set_and_free(env, name, depth, proto_hex_text(digest, len));
}

static const char *field_name(const X509_NAME *subject, int index)
{
	const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, index);

	return OBJ_nid2sn(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)));
}

/* Sets X509_DEPTH_FIELD. A repeated field is numbered: the second OU is X509_0_OU_1. */
static void set_field(struct env *env, int depth, const X509_NAME *subject, int index)
{
	const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, index);
	const char *field = field_name(subject, index);
	unsigned int repeats = 0;
	unsigned char *value;
	char name[128];
	int len;

	len = ASN1_STRING_to_UTF8(&value, X509_NAME_ENTRY_get_data(entry));
	if (len < 0)
		return;
	/* A value that was cut off at an embedded NUL could pass for another peer's. */
	for (int i = 0; i < len; i++)
		value[i] = value[i] ?: '_';
	for (int i = 0; i < index; i++)
		repeats += !strcmp(field_name(subject, i), field);

	snprintf(name, sizeof(name), "X509_%d_%s", depth, field);
	if (repeats)
		env_set_nth(env, name, repeats, "%.*s", len, value);
	else
		env_set(env, name, "%.*s", len, value);
	OPENSSL_free(value);
}

static void set_certificate(struct env *env, int depth, const X509 *cert)
{
	const X509_NAME *subject = X509_get_subject_name(cert);

	set_and_free(env, "tls_id", depth, proto_cert_subject(cert));
	set_and_free(env, "tls_serial", depth, proto_cert_serial(cert, false));
	set_and_free(env, "tls_serial_hex", depth, proto_cert_serial(cert, true));
	set_digest(env, "tls_digest", depth, cert, EVP_sha1());
	set_digest(env, "tls_digest_sha256", depth, cert, EVP_sha256());
	for (int i = 0; i < X509_NAME_entry_count(subject); i++)
		set_field(env, depth, subject, i);
}

/* Writes the extension @nid of @cert as text. Returns false if @cert has none. */
static bool print_extension(BIO *out, const X509 *cert, int nid)
{
	X509_EXTENSION *extension = X509_get_ext(cert, X509_get_ext_by_NID(cert, nid, -1));

	return extension && X509V3_EXT_print(out, extension, 0, 0) > 0;
}

static bool print_fingerprint(BIO *out, const X509 *cert, const EVP_MD *type)
{
	uint8_t digest[EVP_MAX_MD_SIZE];
	unsigned int len;
	char *text = X509_digest(cert, type, digest, &len) ? OPENSSL_buf2hexstr(digest, len) : NULL;
	bool printed = text && BIO_puts(out, text) > 0;

	OPENSSL_free(text);
	return printed;
}

/* Sets X509_DEPTH_ATTRIBUTE for "x509-track". set_field() has set those of the subject. */
static void set_tracked(struct env *env, int depth, const X509 *cert, const char *attribute)
{
	BIO *out = BIO_new(BIO_s_mem());
	int nid = OBJ_txt2nid(attribute);
	char name[128], *text;

	if (out && (nid == NID_sha1 || nid == NID_sha256 ?
		    print_fingerprint(out, cert, EVP_get_digestbynid(nid)) :
		    print_extension(out, cert, nid))) {
		int len = (int)BIO_get_mem_data(out, &text);

		for (int i = 0; i < len; i++)
			text[i] = text[i] ?: '_';
		snprintf(name, sizeof(name), "X509_%d_%s", depth, attribute);
		env_set(env, name, "%.*s", len, len ? text : "");
	}
	BIO_free(out);
}

static void set_all_tracked(struct env *env, const struct config *config, STACK_OF(X509) *chain)
{
	const struct text_item *item;

	DL_FOREACH(config->x509_track, item) {
		bool whole_chain = *item->text == '+';

		for (int i = 0; i < sk_X509_num(chain) && (whole_chain || !i); i++)
			set_tracked(env, i, sk_X509_value(chain, i), item->text + whole_chain);
	}
}

/* Replaces shell metacharacters as OpenVPN does, for scripts that do not quote variables. */
static void set_shell_safe(struct env *env, const char *name, const char *value)
{
	char safe[PEER_INFO_LINE_SIZE], *c = safe;

	snprintf(safe, sizeof(safe), "%s", value);
	while ((c = strpbrk(c, " $(`")))
		*c = '_';
	env_set(env, name, "%s", safe);
}

/* Only IV_ and UV_ names are taken, so that a peer cannot set PATH or common_name. */
static void set_peer_info(struct env *env, const char *info)
{
	for (; *info; info += strspn(info, "\r\n")) {
		int len = (int)strcspn(info, "\r\n");
		char line[PEER_INFO_LINE_SIZE], *value = line;

		snprintf(line, sizeof(line), "%.*s", len, info);
		strsep(&value, "=");
		if (value && (text_after(line, "IV_") || text_after(line, "UV_")))
			set_shell_safe(env, line, value);
		info += len;
	}
}

void connection_fill_env(const struct connection *connection, struct env *env)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	const struct key_method_msg *key_msg = connection->key_msg;

	env_set_endpoint(env, "untrusted", &connection->path.remote);
	if (*connection->identity.common_name)
		env_set(env, "common_name", "%s", connection->identity.common_name);
	for (int i = 0; i < sk_X509_num(chain); i++)
		set_certificate(env, i, sk_X509_value(chain, i));
	set_all_tracked(env, connection->ctx->config, chain);
	if (key_msg)
		set_peer_info(env, key_msg->peer_info);
}

bool connection_export_to_env(const struct connection *connection, struct env *env)
{
	const struct config *config = connection->ctx->config;
	size_t len = config->exporter_len, size = len + 2 * len + 1;
	uint8_t *bytes;
	bool exported;

	if (!config->exporter_label)
		return true;
	bytes = OPENSSL_malloc(size);
	exported = bytes &&
		   proto_session_export(connection->session, config->exporter_label, bytes, len);
	if (exported) {
		char *hex = (char *)bytes + len;

		for (size_t i = 0; i < len; i++)
			snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
		env_set(env, "exported_keying_material", "%s", hex);
	}
	OPENSSL_clear_free(bytes, size);
	return exported;
}
