/* SPDX-License-Identifier: MIT */
/* Certificates and revocation lists, in memory. */
#ifndef OVPNCTL_PKI_PKI_H
#define OVPNCTL_PKI_PKI_H

#include <openssl/x509.h>
#include <time.h>

#include "core/ctl.h"

#define PKI_CA_DAYS		7305
#define PKI_CLIENT_DAYS		3653
#define PKI_MIN_RSA_BITS	2048
/* In bytes: what OpenVPN takes as a common name. */
#define PKI_MAX_NAME		64

enum pki_role { PKI_CA, PKI_SERVER, PKI_CLIENT };

struct identity {
	X509 *cert;
	EVP_PKEY *key;
};

struct cert_summary {
	char name[PKI_MAX_NAME + 1];
	char serial[41];	/* hexadecimal */
	time_t issued, expires;
};

/* Fails with the reason that OpenSSL has for @what. */
int pki_fail(struct ctl *ctl, const char *what);

/*
 * Makes a certificate that does not outlast the @issuer's and, unless @issued has one, a key
 * of the issuer's kind. A CA is its own issuer. Release @issued even after a failure.
 */
int pki_issue(struct ctl *ctl, const struct identity *issuer, enum pki_role role,
	      const char *name, int days, struct identity *issued);
/* Gives @cert the whole subject of @model, and signs it again. */
int pki_copy_subject(struct ctl *ctl, const struct identity *ca, X509 *cert, const X509 *model);
/* Gives @cert a new serial number and signature, and makes it last as long as the CA. */
int pki_reissue(struct ctl *ctl, const struct identity *ca, X509 *cert);
/* A record for a client's certificate that is lost. Its key is thrown away. */
int pki_make_placeholder(struct ctl *ctl, const struct identity *ca, const char *name,
			 ASN1_INTEGER *serial, time_t expires, X509 **cert);
void identity_release(struct identity *identity);
struct cert_summary pki_summarize(const X509 *cert);
/* The common name, with _ for what another tool allows and a client's NAME does not. */
void pki_copy_name(char name[PKI_MAX_NAME + 1], const X509_NAME *subject);
/* 0 for NULL. */
time_t pki_seconds(const ASN1_TIME *when);

bool pki_has_issued(const struct identity *ca, X509 *cert);
bool pki_has_signed(const struct identity *ca, X509_CRL *crl);

/* After adding or merging, @crl needs pki_sign_crl(). */
int pki_add_revocation(struct ctl *ctl, X509_CRL *crl, ASN1_INTEGER *serial, time_t when);
int pki_merge_crl(struct ctl *ctl, X509_CRL *crl, X509_CRL *more);
int pki_sign_crl(struct ctl *ctl, const struct identity *ca, X509_CRL *crl);
/* When @cert was revoked, or 0. */
time_t pki_revoked_at(X509_CRL *crl, X509 *cert);

#endif /* OVPNCTL_PKI_PKI_H */
