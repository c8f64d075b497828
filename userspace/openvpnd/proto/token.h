/* SPDX-License-Identifier: MIT */
/* The tokens of auth-gen-token, which OpenVPN's servers accept too. */
#ifndef OPENVPND_PROTO_TOKEN_H
#define OPENVPND_PROTO_TOKEN_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "proto/identity.h"

#define PROTO_TOKEN_SIZE	92	/* of its text, with the NUL */
#define PROTO_TOKEN_ID_SIZE	17

/* What to tell a client whose token is refused, so that it logs in again. */
#define PROTO_TOKEN_EXPIRED_MSG "AUTH_FAILED,SESSION: token expired"
#define PROTO_TOKEN_INVALID_MSG "AUTH_FAILED,SESSION: token invalid"

struct proto_token_key {
	uint8_t bytes[32];
};

/* All the tokens of one login share @id and @started. */
struct proto_token {
	uint8_t id[12];
	time_t started;
	time_t issued;		/* of the one that was checked */
};

enum proto_token_state {
	PROTO_TOKEN_INITIAL,		/* the password is not a token */
	PROTO_TOKEN_INVALID,
	PROTO_TOKEN_VALID,
	PROTO_TOKEN_EXPIRED,
	/* Signed for the empty user name, which proves nothing of the name that was sent. */
	PROTO_TOKEN_VALID_EMPTY_USER,
	PROTO_TOKEN_EXPIRED_EMPTY_USER,
};

/* In seconds; 0 is no limit. A token lasts twice @renewal. */
struct proto_token_limits {
	unsigned int lifetime, renewal;
};

/* @text is that of an auth-gen-token-secret file. */
int proto_token_key_parse(struct proto_token_key *key, const char *text,
			  struct errmsg *cause);

/* Starts a new token id, after a login by password. Fails only if OpenSSL does. */
bool proto_token_start(struct proto_token *token, time_t now);
/* Binds the id of a new token to the certificate of @peer. Fails only if OpenSSL does. */
bool proto_token_bind(struct proto_token *token, const struct proto_identity *peer);

/* Writes a token issued at @now, to push as "auth-token TEXT". Fails only if OpenSSL does. */
bool proto_token_format(const struct proto_token *token,
			const struct proto_token_key *key, const char *username,
			time_t now, char text[PROTO_TOKEN_SIZE]);

/*
 * Fills in @token unless the state is INITIAL or INVALID. At a rekey, refuse a
 * token whose id is not the connection's.
 */
enum proto_token_state proto_token_check(struct proto_token *token,
					 const struct proto_token_key *key,
					 struct proto_token_limits limits,
					 const char *username,
					 const char *password, time_t now);

/* False if @token is bound to a certificate, and @peer has another or none. */
bool proto_token_matches_peer(const struct proto_token *token, const struct proto_identity *peer);

/* Applies @limits to a token that proto_token_check() has filled in. */
bool proto_token_has_expired(const struct proto_token *token,
			     struct proto_token_limits limits, time_t now);

/* For external-auth: $session_state and $session_id. */
const char *proto_token_state_name(enum proto_token_state state);
void proto_token_id_text(const struct proto_token *token,
			 char text[PROTO_TOKEN_ID_SIZE]);

#endif
