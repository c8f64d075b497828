/* SPDX-License-Identifier: MIT */
/*
 * A private key that is held elsewhere, by a PKCS#11 token or a management client.
 *
 * OpenSSL expects a signature at once. So a handshake with such a key runs as an OpenSSL
 * async job (SSL_MODE_ASYNC), which pauses until the signature has been supplied.
 */
#ifndef OPENVPND_PROTO_EXTERNAL_KEY_H
#define OPENVPND_PROTO_EXTERNAL_KEY_H

#include <openssl/types.h>
#include <stddef.h>
#include <stdint.h>

#include "common/errmsg.h"

enum proto_sign_scheme {
	PROTO_SIGN_PKCS1,
	PROTO_SIGN_PSS,		/* with MGF1, and a salt as long as the digest */
	PROTO_SIGN_ECDSA,	/* the signature is in DER */
	PROTO_SIGN_EDDSA,
};

struct proto_sign_request {
	enum proto_sign_scheme scheme;
	EVP_PKEY *public_key;
	int digest;		/* a NID; NID_undef for EdDSA */
	const uint8_t *message;	/* not hashed yet */
	size_t len;
};

enum signing_state {
	SIGNING_NONE,
	SIGNING_WANTED,		/* the handshake has paused */
	SIGNING_REQUESTED,	/* and the session's owner has been asked */
};

/* The signature of one handshake. */
struct signing {
	enum signing_state state;
	struct proto_sign_request request;
	uint8_t *signature;	/* OpenSSL's buffer */
	size_t size, len;
	struct errmsg failure;	/* empty unless there will be no signature */
};

struct external_key;

/* Returns NULL if @public_key is not of RSA, EC or EdDSA, or without memory. */
struct external_key *external_key_new(EVP_PKEY *public_key);
/* Accepts NULL. Whatever has used external_key_pkey() must be freed first. */
void external_key_free(struct external_key *key);

/* What stands for the private key in an SSL_CTX. */
EVP_PKEY *external_key_pkey(const struct external_key *key);
/* Call this before each SSL_do_handshake(), with that handshake's @signing. */
void external_key_select(struct external_key *key, struct signing *signing);

/* Lets the handshake go on at its next call. With a NULL @signature it fails, for @why. */
void signing_answer(struct signing *signing, const uint8_t *signature, size_t len,
		    const char *why);

#endif
