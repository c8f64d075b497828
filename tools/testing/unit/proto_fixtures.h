/* SPDX-License-Identifier: MIT */
/* Certificates, keys and assertions for the tests of the control protocol. */
#ifndef TESTING_PROTO_FIXTURES_H
#define TESTING_PROTO_FIXTURES_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "proto/push.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define assert_contains(text, part)                                     \
	do {                                                            \
		if (!strstr(text, part))                                \
			fail_msg("'%s' is not in '%s'", part, text);    \
	} while (0)

struct credential {
	char cert[16384];	/* PEM */
	char key[512];
};

struct credential_spec {
	const char *name;
	const struct credential *issuer;	/* NULL: self-signed */
	const char *usage;	/* "CA", "serverAuth", "clientAuth" or NULL */
	bool expired;
	size_t padding;		/* bytes, to spread it over many packets */
};

void credential_make(struct credential *made, struct credential_spec spec);

/* A static key file with the bytes @first, @first + 1... Valid until the next call. */
const char *static_key_text(uint8_t first);
struct proto_wrap *wrap_make_from(struct proto_wrap_config config, uint8_t first);
struct proto_wrap *wrap_make(enum proto_wrap_mode mode, bool server,
			     uint8_t first);

/* Spaces in @hex are skipped. */
size_t from_hex(uint8_t *bytes, size_t size, const char *hex);
void assert_hex(const uint8_t *bytes, size_t len, const char *hex);

#endif
