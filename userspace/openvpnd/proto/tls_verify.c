// SPDX-License-Identifier: MIT
/* Verifies a peer's certificate: its chain, the options that restrict it, and the CRLs. */
#include "proto/tls_verify.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <utlist.h>

/* The outcome of verifying @crl with @key, to which it has a reference. */
struct proto_crl_signature {
	struct proto_crl_signature *next;
	const X509_CRL *crl;
	EVP_PKEY *key;
	bool valid;
};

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

/* As is_signed_by(), but remembers the answer. @ca is from a chain that has been verified. */
static bool has_signed(const X509 *ca, X509_CRL *crl, struct proto_crls *crls)
{
	EVP_PKEY *key = X509_get0_pubkey(ca);
	struct proto_crl_signature *known;
	bool valid;

	if (!key || !is_in_name_of(crl, ca))
		return false;
	LL_FOREACH(crls->signatures, known)
		if (known->crl == crl && EVP_PKEY_eq(known->key, key) == 1)
			return known->valid;

	ERR_clear_error();
	valid = X509_CRL_verify(crl, key) == 1;
	/* A lack of memory must not make a list void for good. */
	if (!valid && (ERR_FATAL_ERROR(ERR_peek_error()) || ERR_FATAL_ERROR(ERR_peek_last_error())))
		return false;
	known = malloc(sizeof(*known));
	if (known && EVP_PKEY_up_ref(key)) {
		*known = (struct proto_crl_signature){ .crl = crl, .key = key, .valid = valid };
		LL_PREPEND(crls->signatures, known);
	} else {
		free(known);
	}
	return valid;
}

void proto_crls_clear(struct proto_crls *crls)
{
	struct proto_crl_signature *known, *next;

	LL_FOREACH_SAFE(crls->signatures, known, next) {
		EVP_PKEY_free(known->key);
		free(known);
	}
	sk_X509_CRL_free(crls->lists);
	*crls = (struct proto_crls){};
}

bool proto_crls_name_any(const struct proto_crls *crls, STACK_OF(X509) *certs)
{
	X509_REVOKED *entry;

	for (int i = 0; i < sk_X509_CRL_num(crls->lists); i++)
		for (int j = 0; j < sk_X509_num(certs); j++)
			if (X509_CRL_get0_by_cert(sk_X509_CRL_value(crls->lists, i), &entry,
						  sk_X509_value(certs, j)) == 1)
				return true;
	return false;
}

bool proto_crls_name_trusted(const struct proto_crls *crls, const struct proto_tls *tls)
{
	STACK_OF(X509) *trusted = X509_STORE_get1_all_certs(SSL_CTX_get_cert_store(tls->ctx));
	bool named = !trusted || proto_crls_name_any(crls, trusted);

	sk_X509_pop_free(trusted, X509_free);
	return named;
}

/*
 * Without @ca there is no key to verify a CRL with, and a partial CRL may have its own
 * signer. Trusting such a CRL unverified is safe: it can only refuse a peer.
 */
static bool is_revoked(X509 *cert, const X509 *ca, struct proto_crls *crls)
{
	X509_REVOKED *entry;

	for (int i = 0; i < sk_X509_CRL_num(crls->lists); i++) {
		X509_CRL *crl = sk_X509_CRL_value(crls->lists, i);

		if (X509_CRL_get0_by_cert(crl, &entry, cert) == 1 &&
		    (!ca || is_partial(crl) || has_signed(ca, crl, crls)))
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
static const char *find_defect(const X509 *ca, struct proto_crls *crls)
{
	bool has_full = false, has_any = false, partial_in_date = false;

	for (int i = 0; i < sk_X509_CRL_num(crls->lists); i++) {
		X509_CRL *crl = sk_X509_CRL_value(crls->lists, i);

		if (!has_signed(ca, crl, crls))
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
		return has_crl_in_name_of(ca, crls->lists) ? "the CRL is not signed by its CA" :
							     NULL;
	return has_full || !partial_in_date ? "the CRL has expired; issue a new one" : NULL;
}

static X509 *issuer_in(STACK_OF(X509) *chain, int depth)
{
	return sk_X509_value(chain, depth + 1) ?: sk_X509_value(chain, depth);
}

/*
 * Checks @chain against @crls. X509_verify_cert() would consult one list for each
 * certificate, chosen by name and date. It misses a revocation in a list that is dated
 * ahead or has a scope, and confuses two CAs of the same name.
 */
static int check_chain_against_crls(const struct proto_tls *tls, STACK_OF(X509) *chain,
				    struct proto_crls *crls, bool connected, struct errmsg *cause)
{
	X509 *leaf = sk_X509_value(chain, 0);

	if (!crls)
		return 0;
	for (int i = 0; i < sk_X509_num(chain); i++) {
		X509 *cert = sk_X509_value(chain, i);

		if (is_revoked(cert, tls->has_ca ? issuer_in(chain, i) : NULL, crls))
			return proto_cert_refuse(cause, leaf, cert, PROTO_REVOKED);
	}
	if (!tls->has_ca || !crls->lists)
		return 0;

	for (int i = 1; !connected && i < sk_X509_num(chain); i++) {
		const char *defect = find_defect(sk_X509_value(chain, i), crls);

		if (defect)
			return proto_cert_refuse(cause, leaf, sk_X509_value(chain, i - 1), defect);
	}
	/* As in OpenVPN, a CA need not have a CRL. */
	if (has_crl_in_name_of(issuer_in(chain, 0), crls->lists))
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

/* The first certificate of a chain that is out of date, if any. */
struct date_error {
	int error;
	X509 *cert;
};

/* OpenSSL checks these extensions only where they are present. */
static bool has_role(X509 *cert, enum proto_remote_cert role)
{
	const uint32_t needed = EXFLAG_KUSAGE | EXFLAG_XKUSAGE;
	uint32_t usage = role == PROTO_REMOTE_CERT_SERVER ? XKU_SSL_SERVER :
							    XKU_SSL_CLIENT;

	return (X509_get_extension_flags(cert) & needed) == needed &&
	       X509_get_extended_key_usage(cert) & usage;
}

/* As in OpenVPN, a certificate without that extension may pass by its usages. */
static bool has_netscape_type(X509 *cert, enum proto_remote_cert type)
{
	bool server = type == PROTO_REMOTE_CERT_SERVER;
	ASN1_BIT_STRING *bits;
	bool has;

	if (X509_check_purpose(cert, server ? X509_PURPOSE_SSL_SERVER :
					      X509_PURPOSE_SSL_CLIENT, 0) == 1)
		return true;
	bits = X509_get_ext_d2i(cert, NID_netscape_cert_type, NULL, NULL);
	has = bits && ASN1_STRING_length(bits) &&
	      *ASN1_STRING_get0_data(bits) & (server ? NS_SSL_SERVER : NS_SSL_CLIENT);
	ASN1_BIT_STRING_free(bits);
	return has;
}

static bool has_usage(X509 *cert, const unsigned int *usages)
{
	if (!(X509_get_extension_flags(cert) & EXFLAG_KUSAGE))
		return false;
	for (size_t i = 0; usages[i]; i++)
		if ((X509_get_key_usage(cert) & usages[i]) == usages[i])
			return true;
	return !usages[0];
}

static bool has_extended_usage(const X509 *cert, const char *name)
{
	EXTENDED_KEY_USAGE *usages = X509_get_ext_d2i(cert, NID_ext_key_usage,
						      NULL, NULL);
	ASN1_OBJECT *wanted = OBJ_txt2obj(name, 0);
	bool has = false;

	for (int i = 0; wanted && i < sk_ASN1_OBJECT_num(usages); i++)
		has |= !OBJ_cmp(wanted, sk_ASN1_OBJECT_value(usages, i));
	ASN1_OBJECT_free(wanted);
	EXTENDED_KEY_USAGE_free(usages);
	return has;
}

static bool has_subject(const X509 *cert, const char *wanted)
{
	char *subject = proto_cert_subject(cert);
	bool has = subject && !strcmp(subject, wanted);

	OPENSSL_free(subject);
	return has;
}

static bool is_listed(const struct proto_peer_rules *rules,
		      const struct proto_identity *peer)
{
	for (size_t i = 0; i < rules->fingerprint_count; i++)
		if (!memcmp(rules->fingerprints[i], peer->fingerprint,
			    PROTO_FINGERPRINT_LEN))
			return true;
	return false;
}

/* Returns why @cert breaks one of @rules, or NULL. */
static const char *broken_rule(const struct proto_peer_rules *rules, X509 *cert,
			       const struct proto_identity *peer)
{
	const char *prefix = rules->name_prefix;

	if (rules->remote_cert && !has_role(cert, rules->remote_cert))
		return "it lacks the key usage that remote-cert-tls demands";
	if (rules->ns_cert_type && !has_netscape_type(cert, rules->ns_cert_type))
		return "it is not of the type that ns-cert-type demands";
	if (rules->needs_usage && !has_usage(cert, rules->usages))
		return "it lacks the key usage that remote-cert-ku demands";
	if (rules->extended_usage && !has_extended_usage(cert, rules->extended_usage))
		return "it lacks the extended key usage that remote-cert-eku demands";
	if ((rules->subject && !has_subject(cert, rules->subject)) ||
	    (rules->name && strcmp(peer->common_name, rules->name) != 0) ||
	    (prefix && strncmp(peer->common_name, prefix, strlen(prefix)) != 0))
		return "it does not have the name that verify-x509-name demands";
	return NULL;
}

static int check_leaf(const struct proto_peer_rules *rules, X509 *cert,
		      struct errmsg *cause)
{
	char hex[3 * PROTO_FINGERPRINT_LEN] = "", why[sizeof(hex) + 64];
	struct proto_identity peer;
	const char *broken;

	if (proto_identify(cert, rules->name_fields, &peer, cause))
		return -1;
	if (rules->fingerprint_count && !is_listed(rules, &peer)) {
		OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, peer.fingerprint,
				      PROTO_FINGERPRINT_LEN, ':');
		snprintf(why, sizeof(why), "peer-fingerprint does not list %s", hex);
		return proto_cert_refuse(cause, cert, NULL, why);
	}
	broken = broken_rule(rules, cert, &peer);
	return broken ? proto_cert_refuse(cause, cert, NULL, broken) : 0;
}

int tls_check_rules(const struct proto_peer_rules *rules, struct errmsg *cause)
{
	const char *name = rules->extended_usage;
	ASN1_OBJECT *usage = name ? OBJ_txt2obj(name, 0) : NULL;
	bool unknown = name && !usage;

	ASN1_OBJECT_free(usage);
	if (unknown)
		return errmsg_set(cause, "remote-cert-eku: '%s' is neither an OID nor a name such as 'TLS Web Server Authentication'",
				  name);
	return proto_check_name_fields(rules->name_fields, cause);
}

static const char *verify_error_text(const struct proto_tls *tls, int error)
{
	switch (error) {
	case X509_V_ERR_INVALID_PURPOSE:
		return tls->server ? "it is not a client certificate" :
				     "it is not a server certificate";
	case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
	case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
	case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
	case X509_V_ERR_CERT_SIGNATURE_FAILURE:
		return "it is not signed by a CA that we trust";
	default:
		return X509_verify_cert_error_string(error);
	}
}

/* Whether a CA whose clock is a little ahead of ours may have just issued @cert. */
static bool begins_soon(const X509 *cert)
{
	return X509_cmp_time(X509_get0_notBefore(cert),
			     &(time_t){ time(NULL) + PROTO_CLOCK_SKEW }) < 0;
}

static int defer_date_errors(int good, X509_STORE_CTX *store)
{
	struct date_error *dates = X509_STORE_CTX_get_app_data(store);
	X509 *cert = X509_STORE_CTX_get_current_cert(store);
	int error = X509_STORE_CTX_get_error(store);

	if (good || (error != X509_V_ERR_CERT_HAS_EXPIRED &&
		     error != X509_V_ERR_CERT_NOT_YET_VALID))
		return good;
	if (!dates->error && (error == X509_V_ERR_CERT_HAS_EXPIRED || !begins_soon(cert)))
		*dates = (struct date_error){ error, cert };
	X509_STORE_CTX_set_error(store, X509_V_OK);
	return 1;
}

/* Verifies everything but the dates, whose first error it leaves in @dates, and the CRLs. */
static int verify_chain(const struct proto_tls *tls, X509_STORE_CTX *store,
			struct date_error *dates, struct errmsg *cause)
{
	X509 *leaf = X509_STORE_CTX_get0_cert(store);

	X509_STORE_CTX_set_verify_cb(store, defer_date_errors);
	if (tls->has_ca && (!X509_STORE_CTX_set_app_data(store, dates) ||
			    X509_verify_cert(store) != 1))
		return proto_cert_refuse(cause, leaf,
					 X509_STORE_CTX_get_current_cert(store),
					 verify_error_text(tls, X509_STORE_CTX_get_error(store)));
	return check_leaf(&tls->peer, leaf, cause);
}

static int refuse_for_date(const X509 *leaf, const struct date_error *dates,
			   struct errmsg *cause)
{
	return proto_cert_refuse(cause, leaf, dates->cert,
				 X509_verify_cert_error_string(dates->error));
}

int tls_verify_handshake(X509_STORE_CTX *store, void *arg)
{
	SSL *ssl = X509_STORE_CTX_get_ex_data(store,
					      SSL_get_ex_data_X509_STORE_CTX_idx());
	struct tls_peer_check *check = SSL_get_app_data(ssl);
	const X509 *leaf = X509_STORE_CTX_get0_cert(store), *known = check->known;
	struct errmsg *refusal = &check->refusal;
	const struct proto_tls *tls = arg;
	struct date_error dates = {};

	if (verify_chain(tls, store, &dates, refusal)) {
		if (X509_STORE_CTX_get_error(store) == X509_V_OK)
			X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
		return 0;
	}
	if (!dates.error || (known && !X509_cmp(known, leaf)))
		return 1;
	if (!known || tls->server)
		refuse_for_date(leaf, &dates, refusal);
	X509_STORE_CTX_set_error(store, dates.error);
	return 0;
}

static int verify_with_crls(const struct proto_tls *tls, X509_STORE_CTX *store,
			    STACK_OF(X509) *presented, struct proto_crls *crls, bool connected,
			    struct errmsg *cause)
{
	struct date_error dates = {};

	X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(store),
					 SSL_CTX_get_security_level(tls->ctx));
	if (verify_chain(tls, store, &dates, cause))
		return -1;
	if (dates.error && !connected)
		return refuse_for_date(sk_X509_value(presented, 0), &dates, cause);
	return check_chain_against_crls(tls, X509_STORE_CTX_get0_chain(store) ?: presented, crls,
					connected, cause);
}

int proto_tls_verify(const struct proto_tls *tls, STACK_OF(X509) *chain,
		     struct proto_crls *crls, bool connected, struct errmsg *cause)
{
	X509 *leaf = sk_X509_value(chain, 0);
	X509_STORE_CTX *store;
	int result;

	if (!leaf && tls->cert_required)
		return errmsg_set(cause, "the peer has no certificate");
	if (!leaf)
		return 0;

	store = X509_STORE_CTX_new();
	if (store &&
	    X509_STORE_CTX_init(store, SSL_CTX_get_cert_store(tls->ctx), leaf, chain) &&
	    X509_STORE_CTX_set_default(store, tls->server ? "ssl_client" : "ssl_server"))
		result = verify_with_crls(tls, store, chain, crls, connected, cause);
	else
		result = errmsg_set(cause, "out of memory");
	X509_STORE_CTX_free(store);
	ERR_clear_error();
	return result;
}
