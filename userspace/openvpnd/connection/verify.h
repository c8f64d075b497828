/* SPDX-License-Identifier: MIT */
/* The asynchronous checks of a peer: tls-crypt-v2-verify, crl-verify and tls-verify. */
#ifndef OPENVPND_CONNECTION_VERIFY_H
#define OPENVPND_CONNECTION_VERIFY_H

struct connection;
struct proto_metadata;

/* @refusal says why the peer is refused, or is NULL if the peer has passed. */
typedef void (*verify_fn)(struct connection *connection, const char *refusal);

/* The check that is under way. A connection has at most one at a time. */
struct verify {
	struct crl_check *crl_check;
	struct hook *hook;
	int depth;	/* in the chain, of the certificate that tls-verify is checking */
	verify_fn done;
};

/* Runs tls-crypt-v2-verify, if it is set. @done may run before this returns. */
void verify_metadata(struct connection *connection, const struct proto_metadata *metadata,
		     verify_fn done);
/*
 * Checks the session's certificate chain against the CRL, then runs tls-verify for each
 * certificate. @done may run before this returns.
 */
void verify_certificate(struct connection *connection, verify_fn done);
/* ->done() will not run. Does nothing if no check is under way. */
void verify_cancel(struct verify *verify);

#endif
