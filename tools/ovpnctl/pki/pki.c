// SPDX-License-Identifier: MIT
/* Issues certificates and signs CRLs with OpenSSL. */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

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

static time_t seconds_of(const ASN1_TIME *when)
{
	struct tm parts;

	return ASN1_TIME_to_tm(when, &parts) ? timegm(&parts) : 0;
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

int pki_issue(struct ctl *ctl, const struct identity *issuer, enum pki_role role,
	      const char *name, int days, struct identity *issued)
{
	X509 *cert = X509_new();

	issued->cert = cert;
	issued->key = EVP_EC_gen("P-256");
	if (!cert || !issued->key)
		return pki_fail(ctl, "making a key");

	if (!X509_set_version(cert, X509_VERSION_3) ||
	    !X509_set_pubkey(cert, issued->key) || !set_random_serial(cert) ||
	    !set_names(cert, issuer->cert, name) ||
	    !set_validity(cert, issuer->cert, days) ||
	    !set_extensions(cert, issuer->cert, &role_extensions[role]) ||
	    !X509_sign(cert, issuer->key, EVP_sha256()))
		return pki_fail(ctl, "making a certificate");
	return 0;
}

void identity_release(struct identity *identity)
{
	X509_free(identity->cert);
	EVP_PKEY_free(identity->key);
}

struct cert_summary pki_summarize(const X509 *cert)
{
	BIGNUM *serial = ASN1_INTEGER_to_BN(X509_get0_serialNumber(cert), NULL);
	char *hex = serial ? BN_bn2hex(serial) : NULL;
	struct cert_summary summary = {
		.issued = seconds_of(X509_get0_notBefore(cert)) + BACKDATE_SECONDS,
		.expires = seconds_of(X509_get0_notAfter(cert)),
	};

	X509_NAME_get_text_by_NID(X509_get_subject_name(cert), NID_commonName,
				  summary.name, sizeof(summary.name));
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

int pki_add_revocation(struct ctl *ctl, X509_CRL *crl, X509 *cert, time_t when)
{
	ASN1_TIME *date = ASN1_TIME_set(NULL, when);
	X509_REVOKED *entry = X509_REVOKED_new();
	bool ok = date && entry && X509_REVOKED_set_revocationDate(entry, date) &&
		  X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(cert)) &&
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

/* Entries are never dropped, so their count serves as the CRL number. */
static bool set_crl_number(X509_CRL *crl)
{
	const STACK_OF(X509_REVOKED) *entries = X509_CRL_get_REVOKED(crl);
	ASN1_INTEGER *number = ASN1_INTEGER_new();
	bool ok = number &&
		  ASN1_INTEGER_set(number, entries ? sk_X509_REVOKED_num(entries) : 0) &&
		  X509_CRL_add1_ext_i2d(crl, NID_crl_number, number, 0,
					X509V3_ADD_REPLACE) == 1;

	ASN1_INTEGER_free(number);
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
		  X509_CRL_sign(crl, ca->key, EVP_sha256());

	ASN1_TIME_free(start);
	return ok ? 0 : pki_fail(ctl, "making the revocation list");
}

time_t pki_revoked_at(X509_CRL *crl, X509 *cert)
{
	X509_REVOKED *entry;

	if (X509_CRL_get0_by_cert(crl, &entry, cert) != 1)
		return 0;
	return seconds_of(X509_REVOKED_get0_revocationDate(entry));
}
