// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <openssl/crypto.h>
#include <string.h>

#include "proto/wrap.h"

#define KEY_DIGITS ((size_t)PROTO_KEY_BLOCK_LEN * 2)

int proto_static_key_parse(const char *text, uint8_t key[PROTO_KEY_BLOCK_LEN],
			   struct errmsg *cause)
{
	const char *at = strstr(text, STATIC_KEY_BEGIN);
	const char *end = at ? strstr(at + strlen(STATIC_KEY_BEGIN), STATIC_KEY_END) : NULL;
	size_t digits = 0;

	if (!at)
		return errmsg_set(cause, "not a static key: there is no line %s",
				  STATIC_KEY_BEGIN);
	if (!end)
		return errmsg_set(cause, "the key is cut short: there is no line %s",
				  STATIC_KEY_END);

	memset(key, 0, PROTO_KEY_BLOCK_LEN);
	for (at += strlen(STATIC_KEY_BEGIN); at < end; at++) {
		int value = OPENSSL_hexchar2int(*at);

		if (isspace((unsigned char)*at))
			continue;
		if (*at == '#' || *at == ';') {
			at += strcspn(at, "\n") - 1;
			continue;
		}
		if (value < 0)
			return errmsg_set(cause, "the key has a character that is not hexadecimal after %zu digits",
					  digits);
		if (digits < KEY_DIGITS)
			key[digits / 2] |= digits % 2 ? value : value << 4;
		digits++;
	}
	if (digits != KEY_DIGITS)
		return errmsg_set(cause, "the key has %zu hexadecimal digits and needs %zu",
				  digits, KEY_DIGITS);
	return 0;
}
