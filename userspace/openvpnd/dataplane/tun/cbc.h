/* SPDX-License-Identifier: MIT */
/*
 * One direction of AES-CBC with an HMAC. It works in place on the body of a record:
 *
 *   HMAC of all that follows | IV(16) | encrypted: packet id(4) | text | PKCS#7 padding
 */
#ifndef OPENVPND_DATAPLANE_TUN_CBC_H
#define OPENVPND_DATAPLANE_TUN_CBC_H

#include "proto/keys.h"

struct cbc;

struct cbc *cbc_new(const struct proto_data_key *material, bool encrypt);
/* Wipes the keys. Accepts NULL. */
void cbc_free(struct cbc *cbc);

/* The length of the body for a text of @text_len bytes. */
size_t cbc_len(const struct cbc *cbc, size_t text_len);
/* The longest text whose body fits into @len bytes, or 0. */
size_t cbc_room(const struct cbc *cbc, size_t len);
/* Where the text is in @body, before cbc_encrypt() and after cbc_decrypt(). */
uint8_t *cbc_text(const struct cbc *cbc, uint8_t *body);

/* Writes cbc_len() bytes. */
bool cbc_encrypt(struct cbc *cbc, uint8_t *body, uint32_t id, size_t text_len);
/*
 * Decrypts only once the HMAC has verified. So a forger changes nothing in @body, and can
 * learn nothing from the check of the padding.
 */
bool cbc_decrypt(struct cbc *cbc, uint8_t *body, size_t len, uint32_t *id, size_t *text_len);

#endif
