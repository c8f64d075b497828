// SPDX-License-Identifier: MIT
/* Makes certificates and keys for the tests of the control protocol. */
#include "proto_fixtures.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#define DAY (24L * 60 * 60)

static void add_extension(X509 *cert, int nid, const char *value)
{
	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, nid, value);

	assert_true(X509_add_ext(cert, extension, -1));
	X509_EXTENSION_free(extension);
}

static void add_extensions(X509 *cert, const struct credential_spec *spec)
{
	char comment[8192] = "";

	if (spec->usage && !strcmp(spec->usage, "CA")) {
		add_extension(cert, NID_basic_constraints, "critical,CA:TRUE");
	} else if (spec->usage) {
		add_extension(cert, NID_key_usage, "digitalSignature");
		add_extension(cert, NID_ext_key_usage, spec->usage);
	}
	if (spec->padding) {
		assert_true(spec->padding < sizeof(comment));
		memset(comment, 'x', spec->padding);
		add_extension(cert, NID_netscape_comment, comment);
	}
}

static void sign(X509 *cert, const struct credential *issuer)
{
	BIO *cert_pem = BIO_new_mem_buf(issuer->cert, -1);
	BIO *key_pem = BIO_new_mem_buf(issuer->key, -1);
	X509 *parent = PEM_read_bio_X509(cert_pem, NULL, NULL, NULL);
	EVP_PKEY *key = PEM_read_bio_PrivateKey(key_pem, NULL, NULL, NULL);

	X509_set_issuer_name(cert, X509_get_subject_name(parent ? parent : cert));
	assert_true(X509_sign(cert, key, EVP_sha256()));
	EVP_PKEY_free(key);
	X509_free(parent);
	BIO_free(key_pem);
	BIO_free(cert_pem);
}

void credential_make(struct credential *made, struct credential_spec spec)
{
	EVP_PKEY *key = EVP_EC_gen("P-256");
	BIO *pem = BIO_new(BIO_s_mem());
	X509 *cert = X509_new();

	memset(made, 0, sizeof(*made));
	assert_true(PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL));
	BIO_read(pem, made->key, sizeof(made->key) - 1);

	X509_set_version(cert, X509_VERSION_3);
	X509_gmtime_adj(X509_getm_notBefore(cert), -2 * DAY);
	X509_gmtime_adj(X509_getm_notAfter(cert), spec.expired ? -DAY : DAY);
	assert_true(X509_NAME_add_entry_by_txt(X509_get_subject_name(cert), "CN",
					       MBSTRING_UTF8,
					       (const uint8_t *)spec.name, -1, -1,
					       0));
	X509_set_pubkey(cert, key);
	add_extensions(cert, &spec);
	sign(cert, spec.issuer ? spec.issuer : made);
	assert_true(PEM_write_bio_X509(pem, cert));
	BIO_read(pem, made->cert, sizeof(made->cert) - 1);

	X509_free(cert);
	BIO_free(pem);
	EVP_PKEY_free(key);
}

const char *static_key_text(uint8_t first)
{
	static char text[1024];
	char *at = stpcpy(text, "#\n# 2048 bit OpenVPN static key\n#\n-----BEGIN OpenVPN Static key V1-----\n");

	for (int i = 0; i < PROTO_KEY_BLOCK_LEN; i++)
		at += snprintf(at, 4, "%02x%s", (first + i) & 0xff,
			       i % 16 == 15 ? "\n" : "");
	stpcpy(at, "-----END OpenVPN Static key V1-----\n");
	return text;
}

struct proto_wrap *wrap_make_from(struct proto_wrap_config config, uint8_t first)
{
	struct errmsg cause;
	struct proto_wrap *wrap;

	config.key = static_key_text(first);
	config.direction = config.server ? PROTO_KEY_DIRECTION_0 : PROTO_KEY_DIRECTION_1;
	wrap = proto_wrap_new(&config, &cause);
	if (!wrap)
		fail_msg("%s", cause.text);
	return wrap;
}

struct proto_wrap *wrap_make(enum proto_wrap_mode mode, bool server,
			     uint8_t first)
{
	return wrap_make_from((struct proto_wrap_config){ .mode = mode, .server = server },
			      first);
}

size_t from_hex(uint8_t *bytes, size_t size, const char *hex)
{
	size_t len;

	assert_true(OPENSSL_hexstr2buf_ex(bytes, size, &len, hex, ' '));
	return len;
}

void assert_hex(const uint8_t *bytes, size_t len, const char *hex)
{
	uint8_t expected[PROTO_KEY_BLOCK_LEN];

	assert_int_equal(from_hex(expected, sizeof(expected), hex), len);
	assert_memory_equal(bytes, expected, len);
}
