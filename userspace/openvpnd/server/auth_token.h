/* SPDX-License-Identifier: MIT */
/* auth-gen-token: the token that a client sends in place of its password after a login. */
#ifndef OPENVPND_SERVER_AUTH_TOKEN_H
#define OPENVPND_SERVER_AUTH_TOKEN_H

#include "server/instance.h"

enum auth_token_verdict {
	AUTH_TOKEN_REFUSED,	/* the instance has been disconnected */
	AUTH_TOKEN_ACCEPTED,	/* the login needs no other check */
	AUTH_TOKEN_UNDECIDED,	/* the hook or the management interface decides */
};

struct auth_token_option {
	char text[sizeof("auth-token ") + PROTO_TOKEN_SIZE];
};

/* Checks whether the password in instance->auth is a valid token. */
enum auth_token_verdict auth_token_verify(struct instance *instance);
void auth_token_login_approved(struct instance *instance);
/* A step: checks the token again, against the auth-gen-token of the client's own config. */
enum step_result auth_token_check_own_limits(void *owner);
/* Adds session_id and session_state, for external-auth. */
void auth_token_fill_env(const struct instance *instance, struct env *env);
/* Makes a fresh token to push, and schedules its renewal. False if the client gets none. */
bool auth_token_issue(struct instance *instance, struct auth_token_option *option);
/* Pushes a fresh token to the instance @arg, if it has had its first PUSH_REPLY. */
void auth_token_renew(void *arg);

#endif
