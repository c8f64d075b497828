// SPDX-License-Identifier: MIT
/* Issues, renews and verifies the tokens of auth-gen-token. */
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"
#include "server/auth_token.h"
#include "server/server.h"

/* In seconds. A smaller change of the wall clock against the boot time may be rounding. */
#define MIN_CLOCK_STEP 3

static const struct proto_token_key *server_key(const struct instance *instance)
{
	return &instance->server->daemon->credentials.token_key;
}

static struct proto_token_limits token_limits(const struct instance *instance)
{
	const struct config *config = instance_config(instance);

	return (struct proto_token_limits){
		config->auth_token_lifetime, config->auth_token_renewal
	};
}

/*
 * Returns the time, after moving the dates of the client's token by any step
 * that the wall clock has taken. A token thus ages by the time that has passed.
 */
static time_t adjust_to_clock(struct instance *instance)
{
	struct proto_token *token = &instance->token.current;
	time_t now = time(NULL), step;
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	step = now - uptime.tv_sec - instance->token.boot_time;
	if (!instance->token.has_current || llabs(step) >= MIN_CLOCK_STEP) {
		instance->token.boot_time += step;
		token->started = MAX(token->started + step, 0);
		token->issued = MAX(token->issued + step, 0);
	}
	/* The token may come from a server whose clock is ahead. */
	token->started = MIN(token->started, now);
	return now;
}

static bool is_valid(enum proto_token_state state)
{
	return state == PROTO_TOKEN_VALID || state == PROTO_TOKEN_VALID_EMPTY_USER;
}

/* A renewed token may not reach the client before its next login, so older keys stay. */
static void remember_key(struct instance *instance)
{
	struct proto_token_key *keys = instance->token.keys;

	if (instance->token.key_count && !memcmp(keys, server_key(instance), sizeof(*keys)))
		return;
	memmove(keys + 1, keys, sizeof(instance->token.keys) - sizeof(*keys));
	keys[0] = *server_key(instance);
	if (instance->token.key_count < ARRAY_SIZE(instance->token.keys))
		instance->token.key_count++;
}

/* Begins a token session, bound to the client's certificate, unless there is one. */
static void start_token(struct instance *instance)
{
	const struct proto_identity *peer = &instance->connection->identity;
	struct instance_token *token = &instance->token;

	if (token->has_current)
		return;
	token->has_current = proto_token_start(&token->current, adjust_to_clock(instance)) &&
			     (!*peer->common_name || proto_token_bind(&token->current, peer));
}

static enum proto_token_state read_token(struct instance *instance,
					 struct proto_token *received, time_t now)
{
	const struct instance_auth *auth = &instance->auth;

	/* A reload may have changed the secret. */
	for (unsigned int i = 0; i < instance->token.key_count; i++) {
		enum proto_token_state state;

		state = proto_token_check(received, &instance->token.keys[i],
					  token_limits(instance), auth->username, auth->password,
					  now);
		if (state == PROTO_TOKEN_INVALID)
			continue;
		/* The client has replaced every token under an older key. */
		if (state != PROTO_TOKEN_INITIAL)
			instance->token.key_count = i + 1;
		return state;
	}
	return proto_token_check(received, server_key(instance), token_limits(instance),
				 auth->username, auth->password, now);
}

static bool belongs_to_client(const struct instance *instance, const struct proto_token *received)
{
	if (instance->token.has_current)
		return !memcmp(received->id, instance->token.current.id, sizeof(received->id));
	return proto_token_matches_peer(received, &instance->connection->identity);
}

/*
 * Only the lifetime limits the token of this connection, and not the renewal time: a
 * stalled rekey holds up renewals, and the dates in the client's copy may be from
 * before a step of the clock.
 */
static bool own_token_has_expired(struct instance *instance, time_t now)
{
	instance->token.current.issued = now;
	return proto_token_has_expired(&instance->token.current, token_limits(instance), now);
}

static enum proto_token_state check_token(struct instance *instance)
{
	time_t now = adjust_to_clock(instance);
	enum proto_token_state state;
	struct proto_token received;
	bool empty_user;

	state = read_token(instance, &received, now);
	if (state == PROTO_TOKEN_INITIAL || state == PROTO_TOKEN_INVALID)
		return state;
	if (!belongs_to_client(instance, &received))
		return PROTO_TOKEN_INVALID;
	empty_user = state == PROTO_TOKEN_VALID_EMPTY_USER ||
		     state == PROTO_TOKEN_EXPIRED_EMPTY_USER;
	if (empty_user) {
		if (instance->username && *instance->username)
			return PROTO_TOKEN_INVALID;
		/* The token does not cover the user name that the client sent with it. */
		*instance->auth.username = '\0';
	}
	if (!instance->token.has_current) {
		instance->token.current = received;
		remember_key(instance);
		instance->token.has_current = true;
		return state;
	}
	if (own_token_has_expired(instance, now))
		return empty_user ? PROTO_TOKEN_EXPIRED_EMPTY_USER : PROTO_TOKEN_EXPIRED;
	return empty_user ? PROTO_TOKEN_VALID_EMPTY_USER : PROTO_TOKEN_VALID;
}

enum auth_token_verdict auth_token_verify(struct instance *instance)
{
	const struct config *config = instance_config(instance);
	enum proto_token_state state;
	bool expired;

	if (!config->auth_gen_token)
		return AUTH_TOKEN_UNDECIDED;
	state = check_token(instance);
	instance->token.state = state;

	if (state == PROTO_TOKEN_INITIAL || config->auth_token_external) {
		start_token(instance);
		return AUTH_TOKEN_UNDECIDED;
	}
	if (state == PROTO_TOKEN_VALID)
		return AUTH_TOKEN_ACCEPTED;

	expired = state == PROTO_TOKEN_EXPIRED;
	instance_disconnect(instance,
			    expired ? PROTO_TOKEN_EXPIRED_MSG : PROTO_TOKEN_INVALID_MSG,
			    "the token of user '%s' %s", instance->auth.username,
			    expired ? "has expired" : "is not valid");
	return AUTH_TOKEN_REFUSED;
}

/* A login that did not rest on a valid token begins the lifetime anew. */
void auth_token_login_approved(struct instance *instance)
{
	if (instance->token.has_current && !is_valid(instance->token.state))
		instance->token.current.started = adjust_to_clock(instance);
}

/* A valid token skips the management client, and so would shed the groups that it gives. */
static bool skips_groups(const struct config *config)
{
	return config->client_groups && config->management_client_auth &&
	       !config->auth_token_external;
}

/* The login was checked against the server's config, before the client's own was known. */
enum step_result auth_token_check_own_limits(void *owner)
{
	struct instance *instance = owner;
	bool external_auth_skipped = instance->config->auth_token_external &&
				     !instance->server->daemon->config->auth_token_external;

	if (!is_valid(instance->token.state))
		return STEP_NEXT;
	if (skips_groups(instance->server->daemon->config)) {
		instance_disconnect(instance, PROTO_TOKEN_EXPIRED_MSG,
				    "user '%s' must log in again to get its groups, as auth-gen-token lacks external-auth",
				    instance->username);
		return STEP_FAIL;
	}
	if (!external_auth_skipped &&
	    !proto_token_has_expired(&instance->token.current, token_limits(instance),
				     adjust_to_clock(instance)))
		return STEP_NEXT;
	instance_disconnect(instance, PROTO_TOKEN_EXPIRED_MSG,
			    "the token of user '%s' is not enough for its own auth-gen-token",
			    instance->username);
	return STEP_FAIL;
}

void auth_token_fill_env(const struct instance *instance, struct env *env)
{
	char id[PROTO_TOKEN_ID_SIZE];

	if (!instance->token.has_current || !instance_config(instance)->auth_token_external)
		return;
	proto_token_id_text(&instance->token.current, id);
	env_set(env, "session_id", "%s", id);
	env_set(env, "session_state", "%s", proto_token_state_name(instance->token.state));
}

bool auth_token_issue(struct instance *instance, struct auth_token_option *option)
{
	const struct config *config = instance_config(instance);
	struct instance_token *token = &instance->token;
	char text[PROTO_TOKEN_SIZE];

	if (!config->auth_gen_token || !instance->username)
		return false;
	/* auth-gen-token may be set only in the client's own config, which its login preceded. */
	start_token(instance);
	if (!token->has_current ||
	    !proto_token_format(&token->current, server_key(instance), instance->username,
				adjust_to_clock(instance), text))
		return false;
	remember_key(instance);
	snprintf(option->text, sizeof(option->text), "auth-token %s", text);
	explicit_bzero(text, sizeof(text));

	if (!token->renewal_timer)
		token->renewal_timer = timer_new(instance->server->daemon->loop,
						 auth_token_renew, instance);
	if (token->renewal_timer && config->auth_token_renewal)
		timer_start(token->renewal_timer, config->auth_token_renewal * MSEC_PER_SEC);
	return true;
}

void auth_token_renew(void *arg)
{
	struct instance *instance = arg;
	struct auth_token_option option;

	if (instance_is_down(instance) || !instance->push.sent)
		return;
	if (auth_token_issue(instance, &option))
		connection_push(instance->connection, &(const char *){ option.text }, 1);
	explicit_bzero(&option, sizeof(option));
}
