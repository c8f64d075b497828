/* SPDX-License-Identifier: MIT */
/* Base64 between a BEGIN and an END line, however an editor has saved it. */
#ifndef COMMON_KEY_FILE_H
#define COMMON_KEY_FILE_H

#include <stdint.h>
#include <sys/types.h>

#include "common/errmsg.h"

/* The one kind of key that is in hexadecimal. */
#define STATIC_KEY_BEGIN	"-----BEGIN OpenVPN Static key V1-----"
#define STATIC_KEY_END		"-----END OpenVPN Static key V1-----"

#define KEY_FILE_V2_SERVER	"OpenVPN tls-crypt-v2 server key"
#define KEY_FILE_V2_CLIENT	"OpenVPN tls-crypt-v2 client key"
#define KEY_FILE_AUTH_TOKEN	"OpenVPN auth-token server key"

/* Of a server's key of either kind: a cipher key, then an HMAC key. */
#define KEY_FILE_SERVER_LEN	128

/* White space is skipped. -1 if it is not base64, or more than @size bytes. */
ssize_t base64_decode(uint8_t *bytes, size_t size, const char *text, size_t len);

/* The BEGIN line of the first block called @name, or NULL. */
const char *key_file_find(const char *text, const char *name);

/* Returns the length of that block, which is from @least to @most, or -1. */
ssize_t key_file_read(const char *text, const char *name, uint8_t *bytes,
		      size_t least, size_t most, struct errmsg *cause);
void key_file_write(char *text, size_t size, const char *name,
		    const uint8_t *bytes, size_t len);

#endif
