// SPDX-License-Identifier: MIT
/* Gets the user name, the password and challenge responses from the file or the user. */
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "client/auth.h"
#include "common/key_file.h"
#include "common/text.h"
#include "common/textfile.h"
#include "privsep/file.h"
#include "util/log.h"

/* What OpenVPN sends for "auth-user-pass username-only". */
#define BLANK_PASSWORD "[[BLANK]]"

/* The fields of "CRV1:FLAGS:STATE:NAME:TEXT"; the name is in base64. */
enum { CRV1_FLAGS = 1, CRV1_STATE, CRV1_NAME, CRV1_TEXT };

/* Wipes and frees *@slot, and takes ownership of @text, which may be NULL. */
static void replace(char **slot, char *text)
{
	textfile_free(*slot);
	*slot = text;
}

static void forget_password(struct client_auth *auth)
{
	replace(&auth->password, NULL);
	auth->complete = false;
}

static void forget_token(struct client_auth *auth)
{
	replace(&auth->token, NULL);
	replace(&auth->token_user, NULL);
}

void client_auth_forget(struct client_auth *auth)
{
	forget_password(auth);
	forget_token(auth);
	replace(&auth->username, NULL);
}

void client_auth_free(struct client_auth *auth)
{
	client_auth_cancel(auth);
	client_auth_forget(auth);
	replace(&auth->challenge, NULL);
}

void client_auth_set_token(struct client_auth *auth, const struct config *config)
{
	if (config->auth_token)
		replace(&auth->token, strdup(config->auth_token));
	if (config->auth_token_user)
		replace(&auth->token_user, strdup(config->auth_token_user));
}

void client_auth_split(const char *text, char **username, char **password)
{
	char **slots[] = { username, password };

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		size_t len = strcspn(text, "\n");

		*slots[i] = len ? strndup(text, len) : NULL;
		text += len + (text[len] == '\n');
	}
}

/* Parses an auth-user-pass file. The user is asked for what it lacks. */
static void parse_user_pass(struct client_auth *auth, const char *text)
{
	textfile_free(auth->username);
	textfile_free(auth->password);
	client_auth_split(text, &auth->username, &auth->password);
}

void client_auth_configure(struct client_auth *auth)
{
	const struct config *config = auth->daemon->config;
	const struct material *file = &config->login;
	const char *second_line = file->text ? strchrnul(file->text, '\n') : "";
	bool has_password = second_line[0] && second_line[1] && second_line[1] != '\n';

	if (!config->auth_user_pass || has_password)
		client_auth_forget(auth);
	client_auth_set_token(auth, config);
	auth->file_just_read = file->text && !auth->username;
	if (auth->file_just_read)
		parse_user_pass(auth, file->text);
	if (file->text && file->path && config->auth_nocache)
		explicit_bzero(file->text, file->len);
}

static void finish(struct client_auth *auth, bool ok)
{
	client_auth_fn fn = auth->fn;

	auth->fn = NULL;
	auth->complete = ok;
	fn(auth->arg, ok);
}

/* Returns the start of field @number and sets @len, or returns NULL if there is none. */
static const char *crv1_field(const char *challenge, unsigned int number, int *len)
{
	while (challenge && number--) {
		challenge = strchr(challenge, ':');
		challenge += !!challenge;
	}
	if (challenge)
		*len = (int)strcspn(challenge, ":");
	return challenge;
}

static char *to_base64(const char *text)
{
	char *encoded = malloc(strlen(text) / 3 * 4 + 5);

	if (encoded)
		EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)text, (int)strlen(text));
	return encoded;
}

static char *from_base64(const char *encoded, int len)
{
	char *text = calloc(1, len + 1);

	if (text && base64_decode((uint8_t *)text, len, encoded, len) < 0)
		*text = '\0';
	return text;
}

static char *encode_static_response(const struct client_auth *auth, const char *response)
{
	char *password = to_base64(auth->password), *encoded = to_base64(response);
	char *answer = NULL;
	int len = -1;

	if (auth->daemon->config->static_challenge_concat)
		len = asprintf(&answer, "%s%s", auth->password, response);
	else if (password && encoded)
		len = asprintf(&answer, "SCRV1:%s:%s", password, encoded);
	textfile_free(password);
	textfile_free(encoded);
	return len < 0 ? NULL : answer;
}

static char *encode_dynamic_response(struct client_auth *auth, const char *response)
{
	int state_len = 0, name_len = 0;
	const char *state = crv1_field(auth->challenge, CRV1_STATE, &state_len);
	const char *name = crv1_field(auth->challenge, CRV1_NAME, &name_len);
	char *answer;

	replace(&auth->username, from_base64(name, name_len));
	if (asprintf(&answer, "CRV1::%.*s::%s", state_len, state, response) < 0)
		return NULL;
	return answer;
}

static void on_answered(void *arg, const char *const *parts)
{
	struct client_auth *auth = arg;
	const char *response;

	if (!parts) {
		finish(auth, false);
		return;
	}
	if (parts[ANSWER_USERNAME])
		replace(&auth->username, strdup(parts[ANSWER_USERNAME]));
	if (parts[ANSWER_PASSWORD])
		replace(&auth->password, strdup(parts[ANSWER_PASSWORD]));

	response = parts[ANSWER_RESPONSE];
	if (response && auth->challenge)
		replace(&auth->password, encode_dynamic_response(auth, response));
	else if (response && auth->password)
		replace(&auth->password, encode_static_response(auth, response));
	replace(&auth->challenge, NULL);

	if (!auth->username || !auth->password)
		log_error("the login has no name or no password");
	finish(auth, auth->username && auth->password);
}

static void query_missing(struct client_auth *auth)
{
	const struct config *config = auth->daemon->config;
	struct auth_query query = {
		.realm = "Auth",
		.wants_username = !auth->username || auth->challenge,
		.wants_password = !auth->password || auth->challenge,
		.challenge = config->static_challenge,
		.echo = config->static_challenge_echo,
		.dynamic = auth->challenge,
		.answered = on_answered,
		.arg = auth,
	};
	int len = 0;

	if (auth->challenge) {
		const char *flags = crv1_field(auth->challenge, CRV1_FLAGS, &len);

		query.echo = flags && memchr(flags, 'E', len);
		query.challenge = crv1_field(auth->challenge, CRV1_TEXT, &len);
	}
	if (query.wants_username || query.wants_password || query.challenge)
		auth_query_start(auth->daemon, &query);
	else
		finish(auth, true);
}

static void on_file_read(void *arg, const struct file_content *content)
{
	const char *problem = content->problem;
	struct client_auth *auth = arg;
	char *text = NULL;

	auth->read = NULL;
	if (content->bytes)
		text = textfile_normalize_password(content->bytes, content->len, &problem);
	if (text)
		parse_user_pass(auth, text);
	else
		log_warn("cannot read '%s' again: %s", auth->daemon->config->login.path,
			 problem);
	textfile_free(text);
	query_missing(auth);
}

static bool has_usable_token(const struct client_auth *auth)
{
	return auth->token && (auth->token_user || auth->username);
}

void client_auth_prepare(struct client_auth *auth, client_auth_fn fn, void *arg)
{
	const struct config *config = auth->daemon->config;

	client_auth_cancel(auth);
	if (!config->auth_user_pass || auth->complete || has_usable_token(auth)) {
		fn(arg, true);
		return;
	}

	auth->fn = fn;
	auth->arg = arg;
	if (!auth->password && !auth->challenge && !auth->file_just_read) {
		if (config->login.path)
			auth->read = file_read_start(auth->daemon->loop, config->login.path,
						     on_file_read, auth);
		else
			parse_user_pass(auth, config->login.text ?: "");
	}
	auth->file_just_read = false;
	if (config->username_only && !auth->password)
		auth->password = strdup(BLANK_PASSWORD);
	if (!auth->read)
		query_missing(auth);
}

void client_auth_cancel(struct client_auth *auth)
{
	if (auth->fn)
		auth_query_cancel(auth->daemon);
	file_read_cancel(auth->read);
	auth->read = NULL;
	auth->fn = NULL;
}

void client_auth_send(struct client_auth *auth, struct connection *connection)
{
	if (has_usable_token(auth))
		connection_send_login(connection, auth->token_user ?: auth->username,
				      auth->token);
	else
		connection_send_login(connection, auth->username, auth->password);
	if (auth->daemon->config->auth_nocache)
		forget_password(auth);
}

bool client_auth_failed(struct client_auth *auth, const char *reason)
{
	enum auth_retry retry = auth->daemon->auth_retry;
	int len;

	/* A token may have expired, or the server restarted: try the password next. */
	if (has_usable_token(auth)) {
		forget_token(auth);
		return true;
	}

	daemon_notify(auth->daemon, "PASSWORD", "Verification Failed: 'Auth'%s%s%s",
		      *reason ? " ['" : "", reason, *reason ? "']" : "");
	if (retry == AUTH_RETRY_INTERACT) {
		client_auth_forget(auth);
		if (text_after(reason, "CRV1:") && crv1_field(reason, CRV1_TEXT, &len))
			replace(&auth->challenge, strdup(reason));
	}
	return retry != AUTH_RETRY_NONE;
}
