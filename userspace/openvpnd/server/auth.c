// SPDX-License-Identifier: MIT
/* User names and passwords, checked for every key. Each judge must agree. */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/textfile.h"
#include "server/server.h"

#define HOOK			"auth-user-pass-verify"
#define HOOK_DEFERRED		2
/* OpenVPN's limit for a name that stands in for a certificate's. */
#define MAX_COMMON_NAME		64

bool login_is_required(const struct config *config)
{
	return config->auth_user_pass_verify.argv || config->management_client_auth;
}

static void drop_files(struct visitor_login *login)
{
	script_file_drop(&login->control);
	script_file_drop(&login->pending);
	script_file_drop(&login->reason);
}

void login_end(struct visitor *visitor)
{
	struct visitor_login *login = &visitor->login;

	sequence_cancel(&login->sequence);
	hook_cancel(login->responder);
	login->responder = NULL;
	drop_files(login);
	if (login->password)
		explicit_bzero(login->password, strlen(login->password));
	free(login->password);
	login->password = NULL;
	free(login->username);
	login->username = NULL;
	login->challenged = false;
}

void login_deny(struct visitor *visitor, const char *reason, const char *client_reason)
{
	char words[PROTO_MAX_MESSAGE + 1] = "AUTH_FAILED";

	if (client_reason && *client_reason)
		snprintf(words, sizeof(words), "AUTH_FAILED,%.*s",
			 (int)strcspn(client_reason, "\r\n"), client_reason);
	text_sanitize(words);
	visitor_dismiss(visitor, words, "the login of user '%s' failed: %s",
			visitor->login.username, reason);
}

static void deny_for_hook(struct visitor *visitor, const char *reason)
{
	char *client_reason = script_file_read(visitor->login.reason);

	login_deny(visitor, reason, client_reason);
	textfile_free(client_reason);
}

static void hook_done(void *arg, int status, const char *outcome)
{
	struct visitor *visitor = arg;

	if (!status)
		drop_files(&visitor->login);
	else if (status != HOOK_DEFERRED)
		deny_for_hook(visitor, outcome);
}

static struct env *judge_env(const struct visitor *visitor)
{
	const char *certified = visitor->connection->identity.common_name;
	struct env *env = script_env(visitor);

	/* At a rekey as at first, whatever username-as-common-name has done since. */
	if (*certified)
		env_set(env, "common_name", "%s", certified);
	env_set(env, "username", "%s", visitor->login.username);
	return env;
}

/* Returns the environment of a hook that may answer through the three files. */
static struct env *offer_files(struct visitor *visitor, struct hook_spec *spec)
{
	const struct visitor_login *login = &visitor->login;
	struct env *env = judge_env(visitor);

	env_set(env, "auth_control_file", "%s", login->control->path);
	env_set(env, "auth_pending_file", "%s", login->pending->path);
	env_set(env, "auth_failed_reason_file", "%s", login->reason->path);
	spec->files[1] = login->control;
	spec->files[2] = login->pending;
	spec->files[3] = login->reason;
	spec->env = env;
	return env;
}

static struct tempfile *write_login(const struct visitor *visitor)
{
	struct tempfile *file;
	char *text;

	if (asprintf(&text, "%s\n%s\n", visitor->login.username, visitor->login.password) < 0)
		return NULL;
	file = script_file(visitor, "up", text);
	explicit_bzero(text, strlen(text));
	free(text);
	return file;
}

static bool run_hook(struct visitor *visitor)
{
	const struct config *config = visitor->server->daemon->config;
	struct visitor_login *login = &visitor->login;
	struct hook_spec spec = {
		.type = "user-pass-verify",
		.command = &config->auth_user_pass_verify,
		.for_stranger = !login->rekey,
		.done = hook_done,
	};
	struct env *env;

	if (!spec.command->argv)
		return true;
	login->control = script_file(visitor, "acf", NULL);
	login->pending = script_file(visitor, "apf", NULL);
	login->reason = script_file(visitor, "afr", NULL);
	if (config->auth_via_file)
		spec.files[0] = write_login(visitor);

	if (login->control && login->pending && login->reason &&
	    (spec.files[0] || !config->auth_via_file)) {
		env = offer_files(visitor, &spec);
		if (spec.files[0])
			spec.args[0] = spec.files[0]->path;
		else
			env_set(env, "password", "%s", login->password);
		sequence_run_hook(&login->sequence, spec);
		env_free(env);
	} else {
		login_deny(visitor, "the files for " HOOK " cannot be made", NULL);
	}
	tempfile_put(spec.files[0]);
	return true;
}

static bool knows_method(const struct visitor *visitor, const char *method)
{
	char methods[256];

	return proto_peer_info_get(visitor->connection->hello->peer_info, "IV_SSO",
				   methods, sizeof(methods)) &&
	       text_index(methods, ',', method) >= 0;
}

void login_challenge(struct visitor *visitor, unsigned int seconds, const char *info)
{
	visitor->login.challenged = true;
	connection_defer_login(visitor->connection, seconds, info);
}

/* The file has three lines: seconds, the method, and what to tell the user. */
static void announce_pending(struct visitor *visitor)
{
	char *text = script_file_read(visitor->login.pending), *rest = text;
	const char *timeout = strsep(&rest, "\n");
	const char *method = strsep(&rest, "\n");
	const char *info = strsep(&rest, "\n");
	char reason[128];
	uint64_t seconds;

	/* Else it is still being written, if it ever will be. */
	visitor->login.told_pending = rest;
	if (!rest) {
		textfile_free(text);
		return;
	}

	if (!text_to_u64(timeout, &seconds) || !seconds) {
		login_deny(visitor, "auth_pending_file does not begin with a time limit",
			   NULL);
	} else if (!knows_method(visitor, method)) {
		snprintf(reason, sizeof(reason),
			 "required pending auth method '%.64s' not supported", method);
		login_deny(visitor, reason, reason);
	} else {
		login_challenge(visitor, MIN(seconds, UINT_MAX), info);
	}
	textfile_free(text);
}

/* The connection ends a wait that outlasts hand-window. */
static bool await_hook(struct visitor *visitor)
{
	struct visitor_login *login = &visitor->login;
	char verdict;

	if (!login->control)
		return true;
	verdict = script_file_verdict(login->control);
	if (verdict == '1' && !login->responder) {
		drop_files(login);
		return true;
	}
	if (verdict && verdict != '1')
		deny_for_hook(visitor, HOOK " wrote a refusal to auth_control_file");
	else if (!login->told_pending)
		announce_pending(visitor);
	return visitor->gone || visitor_poll(visitor, &login->sequence);
}

static bool ask_management(struct visitor *visitor)
{
	struct visitor_login *login = &visitor->login;
	struct env *env;

	if (!visitor->server->daemon->config->management_client_auth)
		return true;
	login->challenged = false;
	env = judge_env(visitor);
	env_set(env, "password", "%s", login->password);
	sequence_hold(&login->sequence);
	roster_tell(visitor, (struct roster_notice){
		.event = login->rekey ? ROSTER_REAUTH : ROSTER_CONNECT,
		.env = env,
	});
	env_free(env);
	return true;
}

static bool approve(struct visitor *visitor)
{
	const struct config *config = visitor->server->daemon->config;
	char *username = visitor->login.username;
	bool rekey = visitor->login.rekey;

	if (username) {
		free(visitor->username);
		visitor->username = username;
		visitor->login.username = NULL;
	}
	login_end(visitor);
	token_approved(visitor);
	if (!rekey && config->username_as_common_name && username && *username)
		connection_rename(visitor->connection, username);
	connection_approve(visitor->connection);
	if (!rekey)
		return true;
	token_renew(visitor);
	if (config->ccd_exclusive)
		stay_review(visitor);
	return true;
}

static const step_fn by_password[] = {
	run_hook, await_hook, ask_management, approve, NULL
};

static const char *find_fault(const struct visitor *visitor, const char *username)
{
	const struct config *config = visitor->server->daemon->config;
	const char *known = visitor->username ?: "";

	if (*known && strcmp(known, username) != 0)
		return "it changed its user name at a rekey";
	if (!*username && !config->auth_user_pass_optional)
		return "it gave no user name and password (see auth-user-pass)";
	if (config->username_as_common_name && strlen(username) > MAX_COMMON_NAME)
		return "its user name is longer than 64 bytes";
	return NULL;
}

void login_check(void *owner, const struct proto_hello *hello, bool rekey)
{
	struct visitor *visitor = owner;
	const struct config *config = visitor->server->daemon->config;
	const char *fault = find_fault(visitor, hello->username);
	struct visitor_login *login = &visitor->login;
	enum token_verdict verdict;

	login_end(visitor);
	login->number++;
	login->rekey = rekey;
	login->told_pending = false;
	visitor->failure = ROSTER_FAILURE_LOGIN;
	if (!login_is_required(config)) {
		approve(visitor);
		return;
	}

	login->username = strdup(hello->username);
	login->password = strdup(hello->password);
	if (!login->username || !login->password)
		fault = "out of memory";
	if (fault) {
		visitor_dismiss(visitor, "AUTH_FAILED", "%s", fault);
		return;
	}

	verdict = token_judge(visitor);
	if (verdict == TOKEN_SUFFICES)
		approve(visitor);
	else if (verdict == TOKEN_UNDECIDED)
		sequence_start(&login->sequence, by_password);
}

static void responder_done(void *arg, int status, const char *outcome)
{
	struct visitor *visitor = arg;

	visitor->login.responder = NULL;
	if (status && status != HOOK_DEFERRED)
		deny_for_hook(visitor, outcome);
}

static void run_responder(struct visitor *visitor, const char *response)
{
	struct daemon *daemon = visitor->server->daemon;
	struct tempfile *file = script_file(visitor, "cr", response);
	struct hook_spec spec = {
		.type = "client-crresponse",
		.command = &daemon->config->client_crresponse,
		.files = { file },
		.for_stranger = !visitor->login.rekey,
		.done = responder_done,
		.arg = visitor,
	};
	struct env *env = offer_files(visitor, &spec);

	if (file) {
		spec.args[0] = file->path;
		visitor->login.responder = hook_start(daemon->loop, &spec);
	}
	if (!visitor->login.responder)
		login_deny(visitor, "client-crresponse cannot be started", NULL);
	env_free(env);
	tempfile_put(file);
}

void login_take_response(struct visitor *visitor, const char *response)
{
	const struct config *config = visitor->server->daemon->config;
	struct visitor_login *login = &visitor->login;

	/* Unasked, it could bring a verdict before the password has had one. */
	if (!login->challenged)
		return;
	login->challenged = false;

	if (login->sequence.held) {
		struct env *env = judge_env(visitor);

		roster_tell(visitor, (struct roster_notice){
			.event = ROSTER_CR_RESPONSE,
			.text = response,
			.env = env,
		});
		env_free(env);
	} else if (login->control && config->client_crresponse.argv) {
		run_responder(visitor, response);
	}
}
