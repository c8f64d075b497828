/* SPDX-License-Identifier: MIT */
/* OpenVPN's key files: base64 between a BEGIN and an END line, with any white space. */
#ifndef COMMON_KEY_FILE_H
#define COMMON_KEY_FILE_H

#include <stdint.h>
#include <sys/types.h>

#include "common/errmsg.h"

/* The static key of tls-auth and tls-crypt is in hexadecimal, not base64. */
#define STATIC_KEY_BEGIN	"-----BEGIN OpenVPN Static key V1-----"
#define STATIC_KEY_END		"-----END OpenVPN Static key V1-----"

#define KEY_FILE_V2_SERVER	"OpenVPN tls-crypt-v2 server key"
#define KEY_FILE_V2_CLIENT	"OpenVPN tls-crypt-v2 client key"
#define KEY_FILE_AUTH_TOKEN	"OpenVPN auth-token server key"

/* The length of a tls-crypt-v2 or auth-token server key: a cipher key, then an HMAC key. */
#define KEY_FILE_SERVER_LEN	128

/* Returns the decoded length, or -1 if @text is not base64 or exceeds @size. Skips white space. */
ssize_t base64_decode(uint8_t *bytes, size_t size, const char *text, size_t len);

/* The BEGIN line of the first block called @name, or NULL. */
const char *key_file_find(const char *text, const char *name);

/* Decodes the block called @name. Returns its length, from @min_len to @max_len, or -1. */
ssize_t key_file_read(const char *text, const char *name, uint8_t *bytes,
		      size_t min_len, size_t max_len, struct errmsg *err);
void key_file_write(char *text, size_t size, const char *name,
		    const uint8_t *bytes, size_t len);

#endif
