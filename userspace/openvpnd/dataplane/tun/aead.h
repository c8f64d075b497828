/* SPDX-License-Identifier: MIT */
/* One direction of an AEAD cipher. It is keyed once, and takes a nonce for each packet. */
#ifndef OPENVPND_DATAPLANE_TUN_AEAD_H
#define OPENVPND_DATAPLANE_TUN_AEAD_H

#include "proto/ncp.h"

#define AEAD_NONCE_LEN		12
#define AEAD_TAG_LEN		16
#define AEAD_MAX_KEY_LEN	32

struct aead;

/* @in and @out are the same or do not overlap. */
struct aead_job {
	uint8_t nonce[AEAD_NONCE_LEN];
	const uint8_t *aad;
	size_t aad_len;
	const uint8_t *in;
	uint8_t *out;
	size_t len;
	uint8_t *tag;
};

struct aead *aead_new(const struct proto_cipher *cipher, const uint8_t *key,
		      bool encrypt);
/* Wipes the key. Accepts NULL. */
void aead_free(struct aead *aead);

bool aead_encrypt(struct aead *aead, const struct aead_job *job);
/* If the tag does not verify, this returns false and the output must not be used. */
bool aead_decrypt(struct aead *aead, const struct aead_job *job);

#endif
