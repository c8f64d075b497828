/* SPDX-License-Identifier: MIT */
/*
 * Verification of a peer's certificate. Any thread may call proto_tls_verify() and the
 * functions that take CRLs, but only one at a time with the same struct proto_crls.
 */
#ifndef OPENVPND_PROTO_TLS_VERIFY_H
#define OPENVPND_PROTO_TLS_VERIFY_H

#include "proto/tls.h"

/*
 * A set of CRLs, and which CAs have been found to have signed them. Verifying the signature
 * of a long CRL takes milliseconds, too long to be done again for each peer.
 */
struct proto_crls {
	STACK_OF(X509_CRL) *lists;
	struct proto_crl_signature *signatures;
};

/* Empties @crls. It has no references to the CRLs in @crls->lists, which may be gone already. */
void proto_crls_clear(struct proto_crls *crls);
/* Whether one of @crls names one of @certs. It verifies no signature. */
bool proto_crls_name_any(const struct proto_crls *crls, STACK_OF(X509) *certs);
/* The same for the CAs of @tls. Without memory, this is true. */
bool proto_crls_name_trusted(const struct proto_crls *crls, const struct proto_tls *tls);

/*
 * Verifies @chain as a handshake would, and against @crls unless that is NULL. For a
 * peer that is already @connected, dates and defective CRLs are ignored. Returns 0, -1,
 * or 1 with a warning in @cause if the chain passes but @crls has no list from its
 * issuer.
 */
int proto_tls_verify(const struct proto_tls *tls, STACK_OF(X509) *chain,
		     struct proto_crls *crls, bool connected, struct errmsg *cause);
/* Fails if @crls name a trusted CA that has signed none of them. */
int proto_tls_check_crls(const struct proto_tls *tls, STACK_OF(X509_CRL) *crls,
			 struct errmsg *cause);
/* Compares issuer name and key identifier if neither signer is trusted, or @tls is NULL. */
bool proto_crls_have_same_signer(const struct proto_tls *tls, X509_CRL *a, X509_CRL *b);
bool proto_crl_has_expired(const X509_CRL *crl);

/* The application data of an SSL object while its handshake runs. */
struct tls_peer_check {
	/*
	 * The peer's certificate from an earlier handshake of the session, or NULL. It passes
	 * again whatever its dates. If a server presents another that is out of date, TLS
	 * fails without a refusal, so that the old key stays in use.
	 */
	X509 *known;
	struct errmsg refusal;	/* receives the reason if the peer's certificate is refused */
};

/* Fails if remote-cert-eku or x509-username-field has a name that OpenSSL does not know. */
int tls_check_rules(const struct proto_peer_rules *rules, struct errmsg *cause);

/* For SSL_CTX_set_cert_verify_callback(); @arg is the struct proto_tls. It consults no CRL. */
int tls_verify_handshake(X509_STORE_CTX *store, void *arg);

#endif
