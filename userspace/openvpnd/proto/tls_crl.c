// SPDX-License-Identifier: MIT
/*
 * Checks @chain against @crls. X509_verify_cert() would consult one list for each
 * certificate, chosen by name and date. It misses a revocation in a list that is dated
 * ahead or has a scope, and confuses two CAs of the same name.
 */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "proto/tls.h"

bool proto_crl_has_expired(const X509_CRL *crl)
{
	const ASN1_TIME *end = X509_CRL_get0_nextUpdate(crl);

	return end && X509_cmp_current_time(end) <= 0;
}

static bool is_partial(const X509_CRL *crl)
{
	return X509_CRL_get_ext_by_NID(crl, NID_issuing_distribution_point, -1) >= 0 ||
	       X509_CRL_get_ext_by_NID(crl, NID_delta_crl, -1) >= 0;
}

static bool is_in_name_of(const X509_CRL *crl, const X509 *ca)
{
	return !X509_NAME_cmp(X509_CRL_get_issuer(crl), X509_get_subject_name(ca));
}

static bool is_signed_by(X509_CRL *crl, const X509 *ca)
{
	return is_in_name_of(crl, ca) && X509_CRL_verify(crl, X509_get0_pubkey(ca)) == 1;
}

/*
 * Without @ca there is no key to verify a CRL with, and a partial CRL may have its own
 * signer. Trusting such a CRL unverified is safe: it can only refuse a peer.
 */
static bool is_revoked(X509 *cert, const X509 *ca, STACK_OF(X509_CRL) *crls)
{
	X509_REVOKED *entry;

	for (int i = 0; i < sk_X509_CRL_num(crls); i++) {
		X509_CRL *crl = sk_X509_CRL_value(crls, i);

		if (X509_CRL_get0_by_cert(crl, &entry, cert) == 1 &&
		    (!ca || is_partial(crl) || is_signed_by(crl, ca)))
			return true;
	}
	return false;
}

static bool has_crl_in_name_of(const X509 *ca, STACK_OF(X509_CRL) *crls)
{
	for (int i = 0; i < sk_X509_CRL_num(crls); i++)
		if (is_in_name_of(sk_X509_CRL_value(crls, i), ca))
			return true;
	return false;
}

/* Why the CRLs issued in the name of @ca are not good enough to accept a new peer, or NULL. */
static const char *find_defect(const X509 *ca, STACK_OF(X509_CRL) *crls)
{
	bool has_full = false, has_any = false, partial_in_date = false;

	for (int i = 0; i < sk_X509_CRL_num(crls); i++) {
		X509_CRL *crl = sk_X509_CRL_value(crls, i);

		if (!is_signed_by(crl, ca))
			continue;
		has_any = true;
		if (is_partial(crl))
			partial_in_date |= !proto_crl_has_expired(crl);
		else if (proto_crl_has_expired(crl))
			has_full = true;
		else
			return NULL;
	}
	if (!has_any)
		return has_crl_in_name_of(ca, crls) ? "the CRL is not signed by its CA" : NULL;
	return has_full || !partial_in_date ? "the CRL has expired; issue a new one" : NULL;
}

static X509 *issuer_in(STACK_OF(X509) *chain, int depth)
{
	return sk_X509_value(chain, depth + 1) ?: sk_X509_value(chain, depth);
}

int check_chain_against_crls(const struct proto_tls *tls, STACK_OF(X509) *chain,
			     STACK_OF(X509_CRL) *crls, bool connected, struct errmsg *cause)
{
	X509 *leaf = sk_X509_value(chain, 0);

	for (int i = 0; i < sk_X509_num(chain); i++) {
		X509 *cert = sk_X509_value(chain, i);

		if (is_revoked(cert, tls->has_ca ? issuer_in(chain, i) : NULL, crls))
			return proto_cert_refuse(cause, leaf, cert, PROTO_REVOKED);
	}
	if (!tls->has_ca || !crls)
		return 0;

	for (int i = 1; !connected && i < sk_X509_num(chain); i++) {
		const char *defect = find_defect(sk_X509_value(chain, i), crls);

		if (defect)
			return proto_cert_refuse(cause, leaf, sk_X509_value(chain, i - 1), defect);
	}
	/* As in OpenVPN, a CA need not have a CRL. */
	if (has_crl_in_name_of(issuer_in(chain, 0), crls))
		return 0;
	errmsg_set(cause, "crl-verify: there is no CRL from the CA of this certificate, so it cannot be revoked");
	return 1;
}

/* Whether a CA that has the name of @ca has signed one of @crls. */
static bool name_has_signed(const X509 *ca, STACK_OF(X509) *trusted,
			    STACK_OF(X509_CRL) *crls)
{
	for (int i = 0; i < sk_X509_num(trusted); i++) {
		const X509 *same_name = sk_X509_value(trusted, i);

		if (X509_subject_name_cmp(same_name, ca))
			continue;
		for (int j = 0; j < sk_X509_CRL_num(crls); j++)
			if (is_signed_by(sk_X509_CRL_value(crls, j), same_name))
				return true;
	}
	return false;
}

int proto_tls_check_crls(const struct proto_tls *tls, STACK_OF(X509_CRL) *crls,
			 struct errmsg *cause)
{
	STACK_OF(X509) *trusted = X509_STORE_get1_all_certs(SSL_CTX_get_cert_store(tls->ctx));
	int err = 0;

	for (int i = 0; !err && i < sk_X509_num(trusted); i++) {
		const X509 *ca = sk_X509_value(trusted, i);
		char *subject;

		if (!has_crl_in_name_of(ca, crls) || name_has_signed(ca, trusted, crls))
			continue;
		subject = proto_cert_subject(ca);
		err = errmsg_set(cause, "it is not signed by the CA '%.127s', whose name it bears",
				 subject ?: "");
		OPENSSL_free(subject);
	}
	sk_X509_pop_free(trusted, X509_free);
	ERR_clear_error();
	return err;
}

static bool have_same_key_id(const X509_CRL *a, const X509_CRL *b)
{
	AUTHORITY_KEYID *x = X509_CRL_get_ext_d2i(a, NID_authority_key_identifier, NULL, NULL);
	AUTHORITY_KEYID *y = X509_CRL_get_ext_d2i(b, NID_authority_key_identifier, NULL, NULL);
	bool same = !x || !y || !x->keyid || !y->keyid ||
		    !ASN1_OCTET_STRING_cmp(x->keyid, y->keyid);

	AUTHORITY_KEYID_free(x);
	AUTHORITY_KEYID_free(y);
	return same;
}

/* Unlike a listing of the store, this finds the CAs in capath too. */
static STACK_OF(X509) *trusted_by_name(const struct proto_tls *tls, const X509_NAME *name)
{
	X509_STORE_CTX *ctx = tls ? X509_STORE_CTX_new() : NULL;
	STACK_OF(X509) *found = NULL;

	if (ctx && X509_STORE_CTX_init(ctx, SSL_CTX_get_cert_store(tls->ctx), NULL, NULL))
		found = X509_STORE_CTX_get1_certs(ctx, name);
	X509_STORE_CTX_free(ctx);
	return found;
}

bool proto_crls_have_same_signer(const struct proto_tls *tls, X509_CRL *a, X509_CRL *b)
{
	bool signed_a = false, signed_b = false;
	STACK_OF(X509) *named;

	if (X509_NAME_cmp(X509_CRL_get_issuer(a), X509_CRL_get_issuer(b)))
		return false;
	named = trusted_by_name(tls, X509_CRL_get_issuer(a));
	for (int i = 0; !signed_a && !signed_b && i < sk_X509_num(named); i++) {
		EVP_PKEY *key = X509_get0_pubkey(sk_X509_value(named, i));

		signed_a = key && X509_CRL_verify(a, key) > 0;
		signed_b = key && X509_CRL_verify(b, key) > 0;
	}
	sk_X509_pop_free(named, X509_free);
	ERR_clear_error();
	return signed_a || signed_b ? signed_a && signed_b : have_same_key_id(a, b);
}
