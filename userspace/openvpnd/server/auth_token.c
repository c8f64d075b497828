// SPDX-License-Identifier: MIT
/* auth-gen-token: what a client shows instead of its password, once it is in. */
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"
#include "server/server.h"

/* Less than this many seconds may be rounding. */
#define CLOCK_STEP 3

static const struct proto_token_key *key_of(const struct instance *instance)
{
	return &instance->server->daemon->credentials.token_key;
}

static struct proto_token_limits limits_of(const struct instance *instance)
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
static time_t follow_clock(struct instance *instance)
{
	struct proto_token *token = &instance->token;
	time_t now = time(NULL), step;
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	step = now - uptime.tv_sec - instance->token_boot_time;
	if (!instance->has_token || llabs(step) >= CLOCK_STEP) {
		instance->token_boot_time += step;
		token->started = MAX(token->started + step, 0);
		token->issued = MAX(token->issued + step, 0);
	}
	/* It may come from a server whose clock is ahead. */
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
	struct proto_token_key *keys = instance->token_keys;

	if (instance->token_key_count && !memcmp(keys, key_of(instance), sizeof(*keys)))
		return;
	memmove(keys + 1, keys, sizeof(instance->token_keys) - sizeof(*keys));
	keys[0] = *key_of(instance);
	if (instance->token_key_count < ARRAY_SIZE(instance->token_keys))
		instance->token_key_count++;
}

static void start(struct instance *instance)
{
	const struct proto_identity *peer = &instance->connection->identity;

	if (instance->has_token)
		return;
	instance->has_token = proto_token_start(&instance->token, follow_clock(instance)) &&
			      (!*peer->common_name || proto_token_bind(&instance->token, peer));
}

static enum proto_token_state read_token(struct instance *instance,
					 struct proto_token *shown, time_t now)
{
	const struct instance_auth *login = &instance->login;

	/* A reload may have changed the secret. */
	for (unsigned int i = 0; i < instance->token_key_count; i++) {
		enum proto_token_state state;

		state = proto_token_check(shown, &instance->token_keys[i], limits_of(instance),
					  login->username, login->password, now);
		if (state == PROTO_TOKEN_INVALID)
			continue;
		/* The client has replaced every token under an older key. */
		if (state != PROTO_TOKEN_INITIAL)
			instance->token_key_count = i + 1;
		return state;
	}
	return proto_token_check(shown, key_of(instance), limits_of(instance),
				 login->username, login->password, now);
}

static bool is_its_own(const struct instance *instance, const struct proto_token *shown)
{
	if (instance->has_token)
		return !memcmp(shown->id, instance->token.id, sizeof(shown->id));
	return proto_token_matches_peer(shown, &instance->connection->identity);
}

/*
 * Only the lifetime limits the token of this connection. A stalled rekey holds up
 * its renewals, and the dates in it may be from before a step of the clock.
 */
static bool has_expired_here(struct instance *instance, time_t now)
{
	instance->token.issued = now;
	return proto_token_has_expired(&instance->token, limits_of(instance), now);
}

static enum proto_token_state check(struct instance *instance)
{
	time_t now = follow_clock(instance);
	enum proto_token_state state;
	struct proto_token shown;
	bool nameless;

	state = read_token(instance, &shown, now);
	if (state == PROTO_TOKEN_INITIAL || state == PROTO_TOKEN_INVALID)
		return state;
	if (!is_its_own(instance, &shown))
		return PROTO_TOKEN_INVALID;
	nameless = state == PROTO_TOKEN_VALID_EMPTY_USER || state == PROTO_TOKEN_EXPIRED_EMPTY_USER;
	if (nameless) {
		if (instance->username && *instance->username)
			return PROTO_TOKEN_INVALID;
		/* Nobody has vouched for the name that it came with. */
		*instance->login.username = '\0';
	}
	if (!instance->has_token) {
		instance->token = shown;
		remember_key(instance);
		instance->has_token = true;
		return state;
	}
	if (has_expired_here(instance, now))
		return nameless ? PROTO_TOKEN_EXPIRED_EMPTY_USER : PROTO_TOKEN_EXPIRED;
	return nameless ? PROTO_TOKEN_VALID_EMPTY_USER : PROTO_TOKEN_VALID;
}

enum token_verdict auth_token_verify(struct instance *instance)
{
	const struct config *config = instance_config(instance);
	enum proto_token_state state;
	bool expired;

	if (!config->auth_gen_token)
		return TOKEN_UNDECIDED;
	state = check(instance);
	instance->token_state = state;

	if (state == PROTO_TOKEN_INITIAL || config->auth_token_external) {
		start(instance);
		return TOKEN_UNDECIDED;
	}
	if (state == PROTO_TOKEN_VALID)
		return TOKEN_SUFFICES;

	expired = state == PROTO_TOKEN_EXPIRED;
	instance_disconnect(instance,
			    expired ? PROTO_TOKEN_EXPIRED_MSG : PROTO_TOKEN_INVALID_MSG,
			    "the token of user '%s' %s", instance->login.username,
			    expired ? "has expired" : "is not valid");
	return TOKEN_REFUSED;
}

/* A login that did not rest on a valid token begins the lifetime anew. */
void token_approved(struct instance *instance)
{
	if (instance->has_token && !is_valid(instance->token_state))
		instance->token.started = follow_clock(instance);
}

/* Its token was judged before its own options were known. */
bool token_apply_own_limits(struct instance *instance)
{
	bool judge_was_skipped = instance->config->auth_token_external &&
				 !instance->server->daemon->config->auth_token_external;

	if (!is_valid(instance->token_state))
		return true;
	if (judge_was_skipped ||
	    proto_token_has_expired(&instance->token, limits_of(instance), follow_clock(instance)))
		instance_disconnect(instance, PROTO_TOKEN_EXPIRED_MSG,
				    "the token of user '%s' is not enough for its own auth-gen-token",
				    instance->username);
	return true;
}

void token_fill_env(const struct instance *instance, struct env *env)
{
	char id[PROTO_TOKEN_ID_SIZE];

	if (!instance->has_token || !instance_config(instance)->auth_token_external)
		return;
	proto_token_id_text(&instance->token, id);
	env_set(env, "session_id", "%s", id);
	env_set(env, "session_state", "%s", proto_token_state_name(instance->token_state));
}

bool token_issue(struct instance *instance, struct token_option *option)
{
	const struct config *config = instance_config(instance);
	char text[PROTO_TOKEN_SIZE];

	if (!config->auth_gen_token || !instance->username)
		return false;
	/* Its own config may be the first to ask for tokens. */
	start(instance);
	if (!instance->has_token ||
	    !proto_token_format(&instance->token, key_of(instance), instance->username,
				follow_clock(instance), text))
		return false;
	remember_key(instance);
	snprintf(option->text, sizeof(option->text), "auth-token %s", text);
	explicit_bzero(text, sizeof(text));

	if (!instance->token_timer)
		instance->token_timer = timer_new(instance->server->daemon->loop,
						  token_renew, instance);
	if (instance->token_timer && config->auth_token_renewal)
		timer_start(instance->token_timer, config->auth_token_renewal * MSEC_PER_SEC);
	return true;
}

void token_renew(void *arg)
{
	struct instance *instance = arg;
	struct token_option option;

	if (!instance->gone && instance->pushed && token_issue(instance, &option))
		connection_push(instance->connection, &(const char *){ option.text }, 1);
	explicit_bzero(&option, sizeof(option));
}
