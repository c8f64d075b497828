// SPDX-License-Identifier: MIT
/* auth-gen-token: what a client shows instead of its password, once it is in. */
#include <string.h>

#include "server/server.h"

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

static enum proto_token_state check(struct visitor *visitor)
{
	enum proto_token_state state;
	struct proto_token shown;

	state = proto_token_check(&shown, key_of(visitor), limits_of(visitor),
				  visitor->login.username, visitor->login.password, time(NULL));
	if (state == PROTO_TOKEN_INITIAL || state == PROTO_TOKEN_INVALID)
		return state;
	if (visitor->has_token && memcmp(shown.id, visitor->token.id, sizeof(shown.id)) != 0)
		return PROTO_TOKEN_INVALID;
	if (state == PROTO_TOKEN_VALID_EMPTY_USER || state == PROTO_TOKEN_EXPIRED_EMPTY_USER) {
		if (visitor->username && *visitor->username)
			return PROTO_TOKEN_INVALID;
		/* Nobody has vouched for the name that it came with. */
		*visitor->login.username = '\0';
	}
	visitor->token = shown;
	visitor->has_token = true;
	return state;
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
		if (!visitor->has_token)
			visitor->has_token = proto_token_start(&visitor->token, time(NULL));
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

/* Its token was judged before its own options were known. */
bool token_apply_own_limits(struct visitor *visitor)
{
	bool judge_was_skipped = visitor->config->auth_token_external &&
				 !visitor->server->daemon->config->auth_token_external;

	if (visitor->token_state != PROTO_TOKEN_VALID &&
	    visitor->token_state != PROTO_TOKEN_VALID_EMPTY_USER)
		return true;
	if (judge_was_skipped ||
	    proto_token_has_expired(&visitor->token, limits_of(visitor), time(NULL)))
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
	if (!visitor->has_token)
		visitor->has_token = proto_token_start(&visitor->token, time(NULL));
	if (!visitor->has_token ||
	    !proto_token_format(&visitor->token, key_of(visitor), visitor->username,
				time(NULL), text))
		return false;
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
