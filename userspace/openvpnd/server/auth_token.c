// SPDX-License-Identifier: MIT
/* auth-gen-token: what a client shows instead of its password, once it is in. */
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"
#include "server/server.h"

/* Less than this many seconds may be rounding. */
#define CLOCK_STEP 3

static const struct proto_token_key *key_of(const struct visitor *visitor)
{
	return &visitor->server->daemon->credentials.token_key;
}

static struct proto_token_limits limits_of(const struct visitor *visitor)
{
	const struct config *config = visitor_config(visitor);

	return (struct proto_token_limits){
		config->auth_token_lifetime, config->auth_token_renewal
	};
}

/*
 * Returns the time, after moving the dates of the client's token by any step
 * that the wall clock has taken. A token thus ages by the time that has passed.
 */
static time_t follow_clock(struct visitor *visitor)
{
	struct proto_token *token = &visitor->token;
	time_t now = time(NULL), step;
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	step = now - uptime.tv_sec - visitor->token_boot_time;
	if (!visitor->has_token || llabs(step) >= CLOCK_STEP) {
		visitor->token_boot_time += step;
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
static void remember_key(struct visitor *visitor)
{
	struct proto_token_key *keys = visitor->token_keys;

	if (visitor->token_key_count && !memcmp(keys, key_of(visitor), sizeof(*keys)))
		return;
	memmove(keys + 1, keys, sizeof(visitor->token_keys) - sizeof(*keys));
	keys[0] = *key_of(visitor);
	if (visitor->token_key_count < ARRAY_SIZE(visitor->token_keys))
		visitor->token_key_count++;
}

static void start(struct visitor *visitor)
{
	const struct proto_identity *peer = &visitor->connection->identity;

	if (visitor->has_token)
		return;
	visitor->has_token = proto_token_start(&visitor->token, follow_clock(visitor)) &&
			     (!*peer->common_name || proto_token_bind(&visitor->token, peer));
}

static enum proto_token_state read_token(struct visitor *visitor,
					 struct proto_token *shown, time_t now)
{
	const struct visitor_login *login = &visitor->login;

	/* A reload may have changed the secret. */
	for (unsigned int i = 0; i < visitor->token_key_count; i++) {
		enum proto_token_state state;

		state = proto_token_check(shown, &visitor->token_keys[i], limits_of(visitor),
					  login->username, login->password, now);
		if (state == PROTO_TOKEN_INVALID)
			continue;
		/* The client has replaced every token under an older key. */
		if (state != PROTO_TOKEN_INITIAL)
			visitor->token_key_count = i + 1;
		return state;
	}
	return proto_token_check(shown, key_of(visitor), limits_of(visitor),
				 login->username, login->password, now);
}

static bool is_its_own(const struct visitor *visitor, const struct proto_token *shown)
{
	if (visitor->has_token)
		return !memcmp(shown->id, visitor->token.id, sizeof(shown->id));
	return proto_token_fits(shown, &visitor->connection->identity);
}

/*
 * Only the lifetime limits the token of this connection. A stalled rekey holds up
 * its renewals, and the dates in it may be from before a step of the clock.
 */
static bool has_expired_here(struct visitor *visitor, time_t now)
{
	visitor->token.issued = now;
	return proto_token_has_expired(&visitor->token, limits_of(visitor), now);
}

static enum proto_token_state check(struct visitor *visitor)
{
	time_t now = follow_clock(visitor);
	enum proto_token_state state;
	struct proto_token shown;
	bool nameless;

	state = read_token(visitor, &shown, now);
	if (state == PROTO_TOKEN_INITIAL || state == PROTO_TOKEN_INVALID)
		return state;
	if (!is_its_own(visitor, &shown))
		return PROTO_TOKEN_INVALID;
	nameless = state == PROTO_TOKEN_VALID_EMPTY_USER || state == PROTO_TOKEN_EXPIRED_EMPTY_USER;
	if (nameless) {
		if (visitor->username && *visitor->username)
			return PROTO_TOKEN_INVALID;
		/* Nobody has vouched for the name that it came with. */
		*visitor->login.username = '\0';
	}
	if (!visitor->has_token) {
		visitor->token = shown;
		remember_key(visitor);
		visitor->has_token = true;
		return state;
	}
	if (has_expired_here(visitor, now))
		return nameless ? PROTO_TOKEN_EXPIRED_EMPTY_USER : PROTO_TOKEN_EXPIRED;
	return nameless ? PROTO_TOKEN_VALID_EMPTY_USER : PROTO_TOKEN_VALID;
}

enum token_verdict token_judge(struct visitor *visitor)
{
	const struct config *config = visitor_config(visitor);
	enum proto_token_state state;
	bool expired;

	if (!config->auth_gen_token)
		return TOKEN_UNDECIDED;
	state = check(visitor);
	visitor->token_state = state;

	if (state == PROTO_TOKEN_INITIAL || config->auth_token_external) {
		start(visitor);
		return TOKEN_UNDECIDED;
	}
	if (state == PROTO_TOKEN_VALID)
		return TOKEN_SUFFICES;

	expired = state == PROTO_TOKEN_EXPIRED;
	visitor_dismiss(visitor,
			expired ? PROTO_TOKEN_EXPIRED_WORDS : PROTO_TOKEN_INVALID_WORDS,
			"the token of user '%s' %s", visitor->login.username,
			expired ? "has expired" : "is not valid");
	return TOKEN_REFUSED;
}

/* A login that did not rest on a valid token begins the lifetime anew. */
void token_approved(struct visitor *visitor)
{
	if (visitor->has_token && !is_valid(visitor->token_state))
		visitor->token.started = follow_clock(visitor);
}

/* Its token was judged before its own options were known. */
bool token_apply_own_limits(struct visitor *visitor)
{
	bool judge_was_skipped = visitor->config->auth_token_external &&
				 !visitor->server->daemon->config->auth_token_external;

	if (!is_valid(visitor->token_state))
		return true;
	if (judge_was_skipped ||
	    proto_token_has_expired(&visitor->token, limits_of(visitor), follow_clock(visitor)))
		visitor_dismiss(visitor, PROTO_TOKEN_EXPIRED_WORDS,
				"the token of user '%s' is not enough for its own auth-gen-token",
				visitor->username);
	return true;
}

void token_fill_env(const struct visitor *visitor, struct env *env)
{
	char id[PROTO_TOKEN_ID_SIZE];

	if (!visitor->has_token || !visitor_config(visitor)->auth_token_external)
		return;
	proto_token_id_text(&visitor->token, id);
	env_set(env, "session_id", "%s", id);
	env_set(env, "session_state", "%s", proto_token_state_name(visitor->token_state));
}

bool token_issue(struct visitor *visitor, struct token_option *option)
{
	const struct config *config = visitor_config(visitor);
	char text[PROTO_TOKEN_SIZE];

	if (!config->auth_gen_token || !visitor->username)
		return false;
	/* Its own config may be the first to ask for tokens. */
	start(visitor);
	if (!visitor->has_token ||
	    !proto_token_format(&visitor->token, key_of(visitor), visitor->username,
				follow_clock(visitor), text))
		return false;
	remember_key(visitor);
	snprintf(option->text, sizeof(option->text), "auth-token %s", text);
	explicit_bzero(text, sizeof(text));

	if (!visitor->token_timer)
		visitor->token_timer = timer_new(visitor->server->daemon->loop,
						 token_renew, visitor);
	if (visitor->token_timer && config->auth_token_renewal)
		timer_start(visitor->token_timer, config->auth_token_renewal * MSEC_PER_SEC);
	return true;
}

void token_renew(void *arg)
{
	struct visitor *visitor = arg;
	struct token_option option;

	if (!visitor->gone && visitor->pushed && token_issue(visitor, &option))
		connection_push(visitor->connection, &(const char *){ option.text }, 1);
	explicit_bzero(&option, sizeof(option));
}
