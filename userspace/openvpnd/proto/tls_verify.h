/* SPDX-License-Identifier: MIT */
/*
 * Verification of a peer's certificate. Any thread may call proto_tls_verify() and the
 * functions that take CRLs.
 */
#ifndef OPENVPND_PROTO_TLS_VERIFY_H
#define OPENVPND_PROTO_TLS_VERIFY_H

#include "proto/tls.h"

/*
 * Verifies @chain as a handshake would, and against @crls unless that is NULL. For a
 * peer that is already @connected, dates and defective CRLs are ignored. Returns 0, -1,
 * or 1 with a warning in @cause if the chain passes but @crls has no list from its
 * issuer.
 */
int proto_tls_verify(const struct proto_tls *tls, STACK_OF(X509) *chain,
		     STACK_OF(X509_CRL) *crls, bool connected, struct errmsg *cause);
/* Fails if @crls name a trusted CA that has signed none of them. */
int proto_tls_check_crls(const struct proto_tls *tls, STACK_OF(X509_CRL) *crls,
			 struct errmsg *cause);
/* Compares issuer name and key identifier if neither signer is trusted, or @tls is NULL. */
bool proto_crls_have_same_signer(const struct proto_tls *tls, X509_CRL *a, X509_CRL *b);
bool proto_crl_has_expired(const X509_CRL *crl);

/*
 * *@chain is the peer's from an earlier handshake of the session, or NULL, and must
 * outlive @ssl. That certificate passes again whatever its dates. If a server presents
 * another that is out of date, TLS fails without a refusal, so that the old key stays
 * in use.
 */
void proto_tls_set_previous_chain(SSL *ssl, STACK_OF(X509) **chain);

/* Fails if remote-cert-eku or x509-username-field has a name that OpenSSL does not know. */
int tls_check_rules(const struct proto_peer_rules *rules, struct errmsg *cause);

/* For SSL_CTX_set_cert_verify_callback(); @arg is the struct proto_tls. It consults no CRL. */
int tls_verify_handshake(X509_STORE_CTX *store, void *arg);

#endif
