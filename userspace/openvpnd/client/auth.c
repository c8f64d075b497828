// SPDX-License-Identifier: MIT
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "client/auth.h"
#include "common/key_file.h"
#include "common/text.h"
#include "common/textfile.h"
#include "privsep/file.h"
#include "util/log.h"

/* The fields of "CRV1:FLAGS:STATE:NAME:TEXT"; the name is in base64. */
enum { CRV1_FLAGS = 1, CRV1_STATE, CRV1_NAME, CRV1_TEXT };

/* Takes over @text, which may be NULL. */
static void replace(char **slot, char *text)
{
	textfile_free(*slot);
	*slot = text;
}

static void forget_password(struct login *login)
{
	replace(&login->password, NULL);
	login->complete = false;
}

static void forget_token(struct login *login)
{
	replace(&login->token, NULL);
	replace(&login->token_user, NULL);
}

void login_forget(struct login *login)
{
	forget_password(login);
	forget_token(login);
	replace(&login->username, NULL);
}

void login_free(struct login *login)
{
	login_cancel(login);
	login_forget(login);
	replace(&login->challenge, NULL);
}

void login_take_token(struct login *login, const struct config *config)
{
	if (config->auth_token)
		replace(&login->token, strdup(config->auth_token));
	if (config->auth_token_user)
		replace(&login->token_user, strdup(config->auth_token_user));
}

/* A line that is missing or empty is asked for. */
static void take_lines(struct login *login, const char *text)
{
	char **slots[] = { &login->username, &login->password };

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		size_t len = strcspn(text, "\n");

		replace(slots[i], len ? strndup(text, len) : NULL);
		text += len + (text[len] == '\n');
	}
}

void login_configure(struct login *login)
{
	const struct config *config = login->daemon->config;
	const struct material *file = &config->login;
	const char *second_line = file->text ? strchrnul(file->text, '\n') : "";
	bool has_password = second_line[0] && second_line[1] && second_line[1] != '\n';

	if (!config->auth_user_pass || has_password)
		login_forget(login);
	login_take_token(login, config);
	login->fresh_from_file = file->text && !login->username;
	if (login->fresh_from_file)
		take_lines(login, file->text);
	if (file->text && file->path && config->auth_nocache)
		explicit_bzero(file->text, file->len);
}

static void finish(struct login *login, bool ok)
{
	login_fn fn = login->fn;

	login->fn = NULL;
	login->complete = ok;
	fn(login->arg, ok);
}

/* NULL if @challenge has no such field. */
static const char *field_of(const char *challenge, unsigned int number, int *len)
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

static char *answer_static(const struct login *login, const char *response)
{
	char *password = to_base64(login->password), *encoded = to_base64(response);
	char *answer = NULL;
	int len = -1;

	if (login->daemon->config->static_challenge_concat)
		len = asprintf(&answer, "%s%s", login->password, response);
	else if (password && encoded)
		len = asprintf(&answer, "SCRV1:%s:%s", password, encoded);
	textfile_free(password);
	textfile_free(encoded);
	return len < 0 ? NULL : answer;
}

static char *answer_dynamic(struct login *login, const char *response)
{
	int state_len = 0, name_len = 0;
	const char *state = field_of(login->challenge, CRV1_STATE, &state_len);
	const char *name = field_of(login->challenge, CRV1_NAME, &name_len);
	char *answer;

	replace(&login->username, from_base64(name, name_len));
	if (asprintf(&answer, "CRV1::%.*s::%s", state_len, state, response) < 0)
		return NULL;
	return answer;
}

static void on_answered(void *arg, const char *const *parts)
{
	struct login *login = arg;
	const char *response;

	if (!parts) {
		finish(login, false);
		return;
	}
	if (parts[ANSWER_USERNAME])
		replace(&login->username, strdup(parts[ANSWER_USERNAME]));
	if (parts[ANSWER_PASSWORD])
		replace(&login->password, strdup(parts[ANSWER_PASSWORD]));

	response = parts[ANSWER_RESPONSE];
	if (response && login->challenge)
		replace(&login->password, answer_dynamic(login, response));
	else if (response && login->password)
		replace(&login->password, answer_static(login, response));
	replace(&login->challenge, NULL);

	if (!login->username || !login->password)
		log_error("the login has no name or no password");
	finish(login, login->username && login->password);
}

static void ask_for_the_rest(struct login *login)
{
	const struct config *config = login->daemon->config;
	struct auth_query auth_query = {
		.realm = "Auth",
		.wants_username = !login->username || login->challenge,
		.wants_password = !login->password || login->challenge,
		.challenge = config->static_challenge,
		.echo = config->static_challenge_echo,
		.dynamic = login->challenge,
		.answered = on_answered,
		.arg = login,
	};
	int len = 0;

	if (login->challenge) {
		const char *flags = field_of(login->challenge, CRV1_FLAGS, &len);

		auth_query.echo = flags && memchr(flags, 'E', len);
		auth_query.challenge = field_of(login->challenge, CRV1_TEXT, &len);
	}
	if (auth_query.wants_username || auth_query.wants_password || auth_query.challenge)
		auth_query_start(login->daemon, &auth_query);
	else
		finish(login, true);
}

static void on_file_read(void *arg, const struct file_content *content)
{
	const char *problem = content->problem;
	struct login *login = arg;
	char *text = NULL;

	login->read = NULL;
	if (content->bytes)
		text = textfile_normalize_password(content->bytes, content->len, &problem);
	if (text)
		take_lines(login, text);
	else
		log_warn("cannot read '%s' again: %s", login->daemon->config->login.path,
			 problem);
	textfile_free(text);
	ask_for_the_rest(login);
}

static bool token_serves(const struct login *login)
{
	return login->token && (login->token_user || login->username);
}

void login_gather(struct login *login, login_fn fn, void *arg)
{
	const struct config *config = login->daemon->config;

	login_cancel(login);
	if (!config->auth_user_pass || login->complete || token_serves(login)) {
		fn(arg, true);
		return;
	}

	login->fn = fn;
	login->arg = arg;
	if (!login->password && !login->challenge && !login->fresh_from_file) {
		if (config->login.path)
			login->read = file_read_start(login->daemon->loop, config->login.path,
						      on_file_read, login);
		else
			take_lines(login, config->login.text ?: "");
	}
	login->fresh_from_file = false;
	if (!login->read)
		ask_for_the_rest(login);
}

void login_cancel(struct login *login)
{
	if (login->fn)
		auth_query_cancel(login->daemon);
	file_read_cancel(login->read);
	login->read = NULL;
	login->fn = NULL;
}

void login_send(struct login *login, struct connection *connection)
{
	if (token_serves(login))
		connection_send_login(connection, login->token_user ?: login->username,
				      login->token);
	else
		connection_send_login(connection, login->username, login->password);
	if (login->daemon->config->auth_nocache)
		forget_password(login);
}

bool login_refused(struct login *login, const char *reason)
{
	enum auth_retry retry = login->daemon->config->auth_retry;
	int len;

	/* Tokens expire, and are lost when a server restarts. */
	if (token_serves(login)) {
		forget_token(login);
		return true;
	}

	daemon_notify(login->daemon, "PASSWORD", "Verification Failed: 'Auth'%s%s%s",
		      *reason ? " ['" : "", reason, *reason ? "']" : "");
	if (retry == AUTH_RETRY_INTERACT) {
		login_forget(login);
		if (text_after(reason, "CRV1:") && field_of(reason, CRV1_TEXT, &len))
			replace(&login->challenge, strdup(reason));
	}
	return retry != AUTH_RETRY_NONE;
}
