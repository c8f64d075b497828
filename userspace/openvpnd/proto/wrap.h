/* SPDX-License-Identifier: MIT */
/* Protection of control packets: none, tls-auth, tls-crypt or tls-crypt-v2. */
#ifndef OPENVPND_PROTO_WRAP_H
#define OPENVPND_PROTO_WRAP_H

#include <openssl/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "common/errmsg.h"
#include "common/wrapped_key.h"
#include "proto/packet.h"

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

	/*
	 * Text of a tls-crypt-v2 key. A client's key overrides @mode and @key. A server
	 * that has one accepts clients without tls-crypt-v2 only if @mode is tls-auth
	 * or tls-crypt.
	 */
	const char *v2_key;
	bool force_cookie;
	unsigned int max_age_days;	/* 0 is any age */
};

/* Read-only once made, so any number of sessions can share one. */
struct proto_wrap {
	unsigned int references;
	enum proto_wrap_mode mode;
	enum proto_key_direction direction;
	EVP_MD *digest;
	uint8_t key[PROTO_KEY_BLOCK_LEN];

	/* A tls-crypt-v2 server's key, or a client's wrapped key. */
	bool v2_server, force_cookie;
	unsigned int max_age_days;
	bool of_v2_client;	/* on a server: @key was unwrapped */
	size_t v2_len;
	uint8_t v2_key[];
};

struct proto_wrap *proto_wrap_new(const struct proto_wrap_config *config,
				  struct errmsg *cause);
/* Reference counting, for the event loop's thread only. proto_wrap_put() accepts NULL. */
struct proto_wrap *proto_wrap_hold(const struct proto_wrap *wrap);
void proto_wrap_put(struct proto_wrap *wrap);

/* Whether "auth @name" names a digest. Letter case does not matter. */
bool proto_digest_exists(const char *name);
/* The NID of the digest that "auth @name" names, or NID_undef. NULL is SHA1. */
int proto_digest_nid(const char *name);
/* The length of a digest from proto_digest_nid(), or 0. */
int proto_digest_len(int nid);

int proto_static_key_parse(const char *text, uint8_t key[PROTO_KEY_BLOCK_LEN],
			   struct errmsg *cause);

/* Internal to proto/. */

/* A tls-crypt-v2 client whose packet counter starts here can resend its wrapped key. */
#define EARLY_NEGOTIATION_COUNTER	0x0f000000
#define EARLY_NEGOTIATION_MASK		0xff000000

/* The server's reset to such a client may carry TLVs: type (2), length (2), value. */
#define EARLY_TYPE_FLAGS		1
#define EARLY_FLAG_RESEND_KEY		1

/* The packet id of tls-auth and tls-crypt. Unlike a message id, it counts retransmissions. */
struct replay_id {
	uint32_t counter;
	uint32_t time;
};

struct replay_window {
	struct replay_id newest;
	uint64_t seen;		/* bit n: the counter n before the newest */
};

/* Dynamic tls-crypt: @exported from TLS, mixed with the key of @base. */
struct proto_wrap *wrap_new_dynamic(const struct proto_wrap *base, bool server,
				    const uint8_t exported[PROTO_KEY_BLOCK_LEN]);

static inline const char *wrap_mode_name(enum proto_wrap_mode mode)
{
	return mode == PROTO_WRAP_TLS_AUTH ? "tls-auth" : "tls-crypt";
}

static inline bool wrap_is_v2_client(const struct proto_wrap *wrap)
{
	return wrap->v2_len && !wrap->v2_server;
}

/*
 * The wrapping of the tls-crypt-v2 client that sent @wire, a packet with a
 * wrapped key. That the sender holds this key is for unwrap_packet() to show.
 */
struct proto_wrap *wrap_new_for_client(const struct proto_wrap *server,
				       const uint8_t *wire, size_t len,
				       time_t wall_clock,
				       struct proto_metadata *metadata,
				       struct errmsg *cause);

/* What wrap_packet() adds to a packet that has no wrapped key. */
size_t wrap_overhead(const struct proto_wrap *wrap);

/* Returns the length of @wire, or 0 if OpenSSL failed. */
size_t wrap_packet(const struct proto_wrap *wrap,
		   const struct control_packet *packet, struct replay_id id,
		   uint8_t wire[PROTO_MAX_SENT_PACKET]);

struct unwrapped_packet {
	struct control_packet packet;	/* its payload points into plain */
	struct replay_id id;
	uint8_t plain[PROTO_MAX_PACKET];
};

int unwrap_packet(const struct proto_wrap *wrap, const uint8_t *wire, size_t len,
		  struct unwrapped_packet *unwrapped, struct errmsg *cause);

/* Returns whether @id is new, and marks it as seen. */
bool replay_window_accept(struct replay_window *window, struct replay_id id);

#endif
