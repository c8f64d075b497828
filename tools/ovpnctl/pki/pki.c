// SPDX-License-Identifier: MIT
/* Issues certificates and signs CRLs with OpenSSL. */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/rsa.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/text.h"

#include "pki/pki.h"

#define SERIAL_BITS	127
/* Certificates and CRLs are valid at once, even on a host whose clock is this far behind. */
#define BACKDATE_SECONDS (24L * 60 * 60)

static const struct extensions {
	const char *constraints, *usage, *purpose;
} role_extensions[] = {
	[PKI_CA] = { "critical,CA:TRUE,pathlen:0", "critical,keyCertSign,cRLSign", NULL },
	[PKI_SERVER] = { "critical,CA:FALSE", "critical,digitalSignature", "serverAuth" },
	[PKI_CLIENT] = { "critical,CA:FALSE", "critical,digitalSignature", "clientAuth" },
};

int pki_fail(struct ctl *ctl, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());

	ERR_clear_error();
	return ctl_fail(ctl, -EINVAL, "%s: %s", what, reason ?: "OpenSSL failed");
}

time_t pki_seconds(const ASN1_TIME *when)
{
	struct tm parts;

	return when && ASN1_TIME_to_tm(when, &parts) ? timegm(&parts) : 0;
}

static bool set_random_serial(X509 *cert)
{
	BIGNUM *number = BN_new();
	bool ok = number &&
		  BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
		  BN_to_ASN1_INTEGER(number, X509_get_serialNumber(cert));

	BN_free(number);
	return ok;
}

static bool set_names(X509 *cert, const X509 *issuer, const char *name)
{
	return X509_NAME_add_entry_by_NID(X509_get_subject_name(cert),
					  NID_commonName, MBSTRING_UTF8,
					  (const unsigned char *)name, -1, -1, 0) &&
	       X509_set_issuer_name(cert, X509_get_subject_name(issuer));
}

static bool set_validity(X509 *cert, const X509 *issuer, int days)
{
	if (!X509_gmtime_adj(X509_getm_notBefore(cert), -BACKDATE_SECONDS) ||
	    !X509_time_adj_ex(X509_getm_notAfter(cert), days, 0, NULL))
		return false;
	return ASN1_TIME_compare(X509_get0_notAfter(cert),
				 X509_get0_notAfter(issuer)) <= 0 ||
	       X509_set1_notAfter(cert, X509_get0_notAfter(issuer));
}

static bool add_extension(X509 *cert, X509 *issuer, int nid, const char *value)
{
	X509_EXTENSION *extension;
	X509V3_CTX context;
	bool ok;

	if (!value)
		return true;
	X509V3_set_ctx(&context, issuer, cert, NULL, NULL, 0);
	extension = X509V3_EXT_nconf_nid(NULL, &context, nid, value);
	ok = extension && X509_add_ext(cert, extension, -1);
	X509_EXTENSION_free(extension);
	return ok;
}

static bool set_extensions(X509 *cert, X509 *issuer, const struct extensions *extensions)
{
	return add_extension(cert, issuer, NID_basic_constraints, extensions->constraints) &&
	       add_extension(cert, issuer, NID_key_usage, extensions->usage) &&
	       add_extension(cert, issuer, NID_ext_key_usage, extensions->purpose) &&
	       add_extension(cert, issuer, NID_subject_key_identifier, "hash") &&
	       add_extension(cert, issuer, NID_authority_key_identifier,
			     cert == issuer ? NULL : "keyid");
}

/* A server whose tls-groups or tls-cert-profile suit its CA accepts such a key too. */
static EVP_PKEY *generate_like(EVP_PKEY *model)
{
	EVP_PKEY_CTX *context;
	EVP_PKEY *key = NULL;

	if (!model)
		return EVP_EC_gen("P-256");
	if (EVP_PKEY_is_a(model, "RSA"))
		return EVP_RSA_gen(EVP_PKEY_get_bits(model) > PKI_MIN_RSA_BITS ?
				   EVP_PKEY_get_bits(model) : PKI_MIN_RSA_BITS);
	context = EVP_PKEY_CTX_new_from_pkey(NULL, model, NULL);
	if (context && EVP_PKEY_keygen_init(context) > 0)
		EVP_PKEY_generate(context, &key);
	EVP_PKEY_CTX_free(context);
	return key;
}

/* EdDSA has its digest built in. */
static const EVP_MD *digest_for(const EVP_PKEY *key)
{
	if (EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448"))
		return NULL;
	return EVP_PKEY_get_security_bits(key) > 128 ? EVP_sha384() : EVP_sha256();
}

int pki_issue(struct ctl *ctl, const struct identity *issuer, enum pki_role role,
	      const char *name, int days, struct identity *issued)
{
	X509 *cert = X509_new();

	issued->cert = cert;
	issued->key = issued->key ?: generate_like(issuer->key);
	if (!cert || !issued->key)
		return pki_fail(ctl, "making a key");

	if (!X509_set_version(cert, X509_VERSION_3) ||
	    !X509_set_pubkey(cert, issued->key) || !set_random_serial(cert) ||
	    !set_names(cert, issuer->cert, name) ||
	    !set_validity(cert, issuer->cert, days) ||
	    !set_extensions(cert, issuer->cert, &role_extensions[role]) ||
	    !X509_sign(cert, issuer->key, digest_for(issuer->key)))
		return pki_fail(ctl, "making a certificate");
	return 0;
}

int pki_reissue(struct ctl *ctl, const struct identity *ca, X509 *cert)
{
	if (set_random_serial(cert) &&
	    X509_gmtime_adj(X509_getm_notBefore(cert), -BACKDATE_SECONDS) &&
	    X509_set1_notAfter(cert, X509_get0_notAfter(ca->cert)) &&
	    X509_sign(cert, ca->key, digest_for(ca->key)))
		return 0;
	return pki_fail(ctl, "making a certificate");
}

int pki_make_placeholder(struct ctl *ctl, const struct identity *ca, const char *name,
			 ASN1_INTEGER *serial, time_t expires, X509 **cert)
{
	struct identity made = { .key = generate_like(NULL) };
	int err = pki_issue(ctl, ca, PKI_CLIENT, name, 1, &made);

	if (!err && !(X509_set_serialNumber(made.cert, serial) &&
		      ASN1_TIME_set(X509_getm_notAfter(made.cert), expires) &&
		      X509_sign(made.cert, ca->key, digest_for(ca->key))))
		err = pki_fail(ctl, "making a certificate");
	EVP_PKEY_free(made.key);
	*cert = made.cert;
	return err;
}

void identity_release(struct identity *identity)
{
	X509_free(identity->cert);
	EVP_PKEY_free(identity->key);
}

/* easy-rsa does not backdate, and unlike us it leaves the basic constraints uncritical. */
static bool is_backdated(const X509 *cert)
{
	int at = X509_get_ext_by_NID(cert, NID_basic_constraints, -1);

	return at >= 0 && X509_EXTENSION_get_critical(X509_get_ext(cert, at));
}

int pki_copy_subject(struct ctl *ctl, const struct identity *ca, X509 *cert, const X509 *model)
{
	if (!X509_set_subject_name(cert, X509_get_subject_name(model)) ||
	    !X509_sign(cert, ca->key, digest_for(ca->key)))
		return pki_fail(ctl, "making the certificate");
	return 0;
}

void pki_copy_name(char name[PKI_MAX_NAME + 1], const X509_NAME *subject)
{
	int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
	unsigned char *text = NULL;
	int len = at < 0 ? 0 :
		  ASN1_STRING_to_UTF8(&text,
				      X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));

	snprintf(name, PKI_MAX_NAME + 1, "%s", len > 0 && text[0] ? (char *)text : "_");
	OPENSSL_free(text);
	text_sanitize(name);
	for (char *c = name; *c; c++)
		if (*c == '/' || (c == name && strchr(".- ", *c)) || (*c == ' ' && !c[1]))
			*c = '_';
}

struct cert_summary pki_summarize(const X509 *cert)
{
	BIGNUM *serial = ASN1_INTEGER_to_BN(X509_get0_serialNumber(cert), NULL);
	char *hex = serial ? BN_bn2hex(serial) : NULL;
	struct cert_summary summary = {
		.issued = pki_seconds(X509_get0_notBefore(cert)) +
			  (is_backdated(cert) ? BACKDATE_SECONDS : 0),
		.expires = pki_seconds(X509_get0_notAfter(cert)),
	};

	pki_copy_name(summary.name, X509_get_subject_name(cert));
	snprintf(summary.serial, sizeof(summary.serial), "%s", hex ?: "");
	OPENSSL_free(hex);
	BN_free(serial);
	return summary;
}

bool pki_has_issued(const struct identity *ca, X509 *cert)
{
	return X509_verify(cert, X509_get0_pubkey(ca->cert)) == 1;
}

bool pki_has_signed(const struct identity *ca, X509_CRL *crl)
{
	return X509_CRL_verify(crl, X509_get0_pubkey(ca->cert)) == 1;
}

int pki_add_revocation(struct ctl *ctl, X509_CRL *crl, ASN1_INTEGER *serial, time_t when)
{
	ASN1_TIME *date = ASN1_TIME_set(NULL, when);
	X509_REVOKED *entry = X509_REVOKED_new();
	bool ok = date && entry && X509_REVOKED_set_revocationDate(entry, date) &&
		  X509_REVOKED_set_serialNumber(entry, serial) &&
		  X509_CRL_add0_revoked(crl, entry);

	if (!ok)
		X509_REVOKED_free(entry);
	ASN1_TIME_free(date);
	return ok ? 0 : pki_fail(ctl, "making the revocation list");
}

int pki_merge_crl(struct ctl *ctl, X509_CRL *crl, X509_CRL *more)
{
	const STACK_OF(X509_REVOKED) *entries = X509_CRL_get_REVOKED(more);

	for (int i = 0; i < sk_X509_REVOKED_num(entries); i++) {
		const X509_REVOKED *entry = sk_X509_REVOKED_value(entries, i);
		X509_REVOKED *copy;

		if (X509_CRL_get0_by_serial(crl, &copy, X509_REVOKED_get0_serialNumber(entry)))
			continue;
		copy = X509_REVOKED_dup(entry);
		if (!copy || !X509_CRL_add0_revoked(crl, copy)) {
			X509_REVOKED_free(copy);
			return pki_fail(ctl, "making the revocation list");
		}
	}
	return 0;
}

/* Entries are never dropped, so their count keeps the number up when an older CRL is restored. */
static bool set_crl_number(X509_CRL *crl)
{
	ASN1_INTEGER *last = X509_CRL_get_ext_d2i(crl, NID_crl_number, NULL, NULL), *number = NULL;
	BIGNUM *value = last ? ASN1_INTEGER_to_BN(last, NULL) : BN_new();
	int count = sk_X509_REVOKED_num(X509_CRL_get_REVOKED(crl));
	bool ok = value && BN_add_word(value, 1);

	if (ok && count > 0 && BN_get_word(value) < (BN_ULONG)count)
		ok = BN_set_word(value, count);
	if (ok)
		number = BN_to_ASN1_INTEGER(value, NULL);
	ok = number &&
	     X509_CRL_add1_ext_i2d(crl, NID_crl_number, number, 0, X509V3_ADD_REPLACE) == 1;
	ASN1_INTEGER_free(number);
	ASN1_INTEGER_free(last);
	BN_free(value);
	return ok;
}

int pki_sign_crl(struct ctl *ctl, const struct identity *ca, X509_CRL *crl)
{
	ASN1_TIME *start = X509_gmtime_adj(NULL, -BACKDATE_SECONDS);
	/* An expired CRL refuses every client, so the CRL lasts as long as the CA. */
	bool ok = start && X509_CRL_set_version(crl, X509_CRL_VERSION_2) &&
		  X509_CRL_set_issuer_name(crl, X509_get_subject_name(ca->cert)) &&
		  X509_CRL_set1_lastUpdate(crl, start) &&
		  X509_CRL_set1_nextUpdate(crl, X509_get0_notAfter(ca->cert)) &&
		  set_crl_number(crl) && X509_CRL_sort(crl) &&
		  X509_CRL_sign(crl, ca->key, digest_for(ca->key));

	ASN1_TIME_free(start);
	return ok ? 0 : pki_fail(ctl, "making the revocation list");
}

time_t pki_revoked_at(X509_CRL *crl, X509 *cert)
{
	X509_REVOKED *entry;

	if (X509_CRL_get0_by_cert(crl, &entry, cert) != 1)
		return 0;
	return pki_seconds(X509_REVOKED_get0_revocationDate(entry));
}
