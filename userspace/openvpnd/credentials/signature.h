/* SPDX-License-Identifier: MIT */
/* The encodings in which tokens and management clients take data and return signatures. */
#ifndef OPENVPND_CREDENTIALS_SIGNATURE_H
#define OPENVPND_CREDENTIALS_SIGNATURE_H

#include <stdbool.h>

#include "proto/external_key.h"

/* Enough for RSA with 16384 bits, which is OpenSSL's limit. */
#define SIGNATURE_MAX 2048

/* A signature, or what is to be signed. */
struct sign_block {
	size_t len;
	uint8_t data[SIGNATURE_MAX];
};

/*
 * What a signer takes that pads but does not hash: the digest, inside a DigestInfo for
 * PKCS #1 v1.5. EdDSA has no digest, and takes the message.
 */
bool signature_digest_input(const struct proto_sign_request *request, struct sign_block *input);
/* What raw RSA takes: the digest with its padding. */
bool signature_padded_input(const struct proto_sign_request *request, struct sign_block *input);

/* Converts an ECDSA signature from PKCS#11's form, r and then s, to DER. */
bool signature_ecdsa_to_der(struct sign_block *signature);

bool signature_is_valid(const struct proto_sign_request *request,
			const struct sign_block *signature);

#endif
