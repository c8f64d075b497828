/* SPDX-License-Identifier: MIT */
/* Protection of control packets: none, tls-auth or tls-crypt. */
#ifndef OPENVPND_PROTO_WRAP_H
#define OPENVPND_PROTO_WRAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/cause.h"

#define PROTO_KEY_BLOCK_LEN 256

enum proto_wrap_mode {
	PROTO_WRAP_NONE,
	PROTO_WRAP_TLS_AUTH,
	PROTO_WRAP_TLS_CRYPT,
};

enum proto_key_direction {
	PROTO_KEY_DIRECTION_NONE,
	PROTO_KEY_DIRECTION_0,
	PROTO_KEY_DIRECTION_1,
};

struct proto_wrap_config {
	enum proto_wrap_mode mode;
	bool server;
	const char *key;	/* text of a static key file; not kept */
	enum proto_key_direction direction;	/* tls-auth only */
	const char *digest;	/* tls-auth only: "auth"; NULL is SHA1 */
};

/* Read-only once made, so any number of sessions can share one. */
struct proto_wrap;

struct proto_wrap *proto_wrap_new(const struct proto_wrap_config *config,
				  struct proto_cause *cause);
void proto_wrap_free(struct proto_wrap *wrap);

/* Whether "auth @name" names a digest. Letter case does not matter. */
bool proto_digest_exists(const char *name);

int proto_static_key_parse(const char *text, uint8_t key[PROTO_KEY_BLOCK_LEN],
			   struct proto_cause *cause);

#endif
