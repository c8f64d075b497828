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

static void drop_files(struct instance_auth *login)
{
	script_file_drop(&login->control);
	script_file_drop(&login->pending);
	script_file_drop(&login->reason);
}

void login_end(struct instance *instance)
{
	struct instance_auth *login = &instance->login;

	sequence_cancel(&login->old_sequence);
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

void login_deny(struct instance *instance, const char *reason, const char *client_reason)
{
	char words[PROTO_MAX_MESSAGE + 1] = "AUTH_FAILED";

	if (client_reason && *client_reason)
		snprintf(words, sizeof(words), "AUTH_FAILED,%.*s",
			 (int)strcspn(client_reason, "\r\n"), client_reason);
	text_sanitize(words);
	instance_disconnect(instance, words, "the login of user '%s' failed: %s",
			    instance->login.username, reason);
}

static void deny_for_hook(struct instance *instance, const char *reason)
{
	char *client_reason = script_file_read(instance->login.reason);

	login_deny(instance, reason, client_reason);
	textfile_free(client_reason);
}

static void hook_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;

	if (!status)
		drop_files(&instance->login);
	else if (status != HOOK_DEFERRED)
		deny_for_hook(instance, outcome);
}

static struct env *auth_env(const struct instance *instance)
{
	const char *certified = instance->connection->identity.common_name;
	struct env *env = script_env(instance);

	/* At a rekey as at first, whatever username-as-common-name has done since. */
	if (*certified)
		env_set(env, "common_name", "%s", certified);
	env_set(env, "username", "%s", instance->login.username);
	return env;
}

/* Returns the environment of a hook that may answer through the three files. */
static struct env *offer_files(struct instance *instance, struct hook_spec *spec)
{
	const struct instance_auth *login = &instance->login;
	struct env *env = auth_env(instance);

	env_set(env, "auth_control_file", "%s", login->control->path);
	env_set(env, "auth_pending_file", "%s", login->pending->path);
	env_set(env, "auth_failed_reason_file", "%s", login->reason->path);
	spec->files[1] = login->control;
	spec->files[2] = login->pending;
	spec->files[3] = login->reason;
	spec->env = env;
	return env;
}

static struct tempfile *write_login(const struct instance *instance)
{
	struct tempfile *file;
	char *text;

	if (asprintf(&text, "%s\n%s\n", instance->login.username, instance->login.password) < 0)
		return NULL;
	file = script_file(instance, "up", text);
	explicit_bzero(text, strlen(text));
	free(text);
	return file;
}

static bool run_hook(struct instance *instance)
{
	const struct config *config = instance->server->daemon->config;
	struct instance_auth *login = &instance->login;
	struct hook_spec spec = {
		.type = HOOK_USER_PASS_VERIFY,
		.config = config,
		.pre_auth = !login->rekey,
		.done = hook_done,
	};
	struct env *env;

	if (!hook_is_set(spec.type, spec.config))
		return true;
	login->control = script_file(instance, "acf", NULL);
	login->pending = script_file(instance, "apf", NULL);
	login->reason = script_file(instance, "afr", NULL);
	if (config->auth_via_file)
		spec.files[0] = write_login(instance);

	if (login->control && login->pending && login->reason &&
	    (spec.files[0] || !config->auth_via_file)) {
		env = offer_files(instance, &spec);
		if (spec.files[0])
			spec.args[0] = spec.files[0]->path;
		else
			env_set(env, "password", "%s", login->password);
		sequence_run_hook(&login->old_sequence, spec);
		env_free(env);
	} else {
		login_deny(instance, "the files for " HOOK " cannot be made", NULL);
	}
	tempfile_put(spec.files[0]);
	return true;
}

static bool knows_method(const struct instance *instance, const char *method)
{
	char methods[256];

	return proto_peer_info_get(instance->connection->key_msg->peer_info, "IV_SSO",
				   methods, sizeof(methods)) &&
	       text_index(methods, ',', method) >= 0;
}

void login_challenge(struct instance *instance, unsigned int seconds, const char *info)
{
	instance->login.challenged = true;
	connection_defer_login(instance->connection, seconds, info);
}

/* The file has three lines: seconds, the method, and what to tell the user. */
static void announce_pending(struct instance *instance)
{
	char *text = script_file_read(instance->login.pending), *rest = text;
	const char *timeout = strsep(&rest, "\n");
	const char *method = strsep(&rest, "\n");
	const char *info = strsep(&rest, "\n");
	char reason[128];
	uint64_t seconds;

	/* Else it is still being written, if it ever will be. */
	instance->login.told_pending = rest;
	if (!rest) {
		textfile_free(text);
		return;
	}

	if (!text_to_u64(timeout, &seconds) || !seconds) {
		login_deny(instance, "auth_pending_file does not begin with a time limit",
			   NULL);
	} else if (!knows_method(instance, method)) {
		snprintf(reason, sizeof(reason),
			 "required pending auth method '%.64s' not supported", method);
		login_deny(instance, reason, reason);
	} else {
		login_challenge(instance, MIN(seconds, UINT_MAX), info);
	}
	textfile_free(text);
}

/* The connection ends a wait that outlasts hand-window. */
static bool await_hook(struct instance *instance)
{
	struct instance_auth *login = &instance->login;
	char verdict;

	if (!login->control)
		return true;
	verdict = script_file_verdict(login->control);
	if (verdict == '1' && !login->responder) {
		drop_files(login);
		return true;
	}
	if (verdict && verdict != '1')
		deny_for_hook(instance, HOOK " wrote a refusal to auth_control_file");
	else if (!login->told_pending)
		announce_pending(instance);
	return instance->gone || instance_poll(instance, &login->old_sequence);
}

static bool ask_management(struct instance *instance)
{
	struct instance_auth *login = &instance->login;
	struct env *env;

	if (!instance->server->daemon->config->management_client_auth)
		return true;
	login->challenged = false;
	env = auth_env(instance);
	env_set(env, "password", "%s", login->password);
	sequence_hold(&login->old_sequence);
	client_list_notify(instance, (struct client_event){
		.event = login->rekey ? CLIENT_EVENT_REAUTH : CLIENT_EVENT_CONNECT,
		.env = env,
	});
	env_free(env);
	return true;
}

static bool approve(struct instance *instance)
{
	const struct config *config = instance->server->daemon->config;
	char *username = instance->login.username;
	bool rekey = instance->login.rekey;

	if (username) {
		free(instance->username);
		instance->username = username;
		instance->login.username = NULL;
	}
	login_end(instance);
	token_approved(instance);
	if (!rekey && config->username_as_common_name && username && *username)
		connection_rename(instance->connection, username);
	connection_approve(instance->connection);
	if (!rekey)
		return true;
	token_renew(instance);
	if (config->ccd_exclusive)
		instance_reload_ccd(instance);
	return true;
}

static const old_step_fn by_password[] = {
	run_hook, await_hook, ask_management, approve, NULL
};

static const char *find_fault(const struct instance *instance, const char *username)
{
	const struct config *config = instance->server->daemon->config;
	const char *known = instance->username ?: "";

	if (*known && strcmp(known, username) != 0)
		return "it changed its user name at a rekey";
	if (!*username && !config->auth_user_pass_optional)
		return "it gave no user name and password (see auth-user-pass)";
	if (config->username_as_common_name && strlen(username) > MAX_COMMON_NAME)
		return "its user name is longer than 64 bytes";
	return NULL;
}

void login_check(void *owner, const struct key_method_msg *key_msg, bool rekey)
{
	struct instance *instance = owner;
	const struct config *config = instance->server->daemon->config;
	const char *fault = find_fault(instance, key_msg->username);
	struct instance_auth *login = &instance->login;
	enum token_verdict verdict;

	login_end(instance);
	login->number++;
	login->rekey = rekey;
	login->told_pending = false;
	instance->failure = CLIENT_FAILURE_LOGIN;
	if (!login_is_required(config)) {
		approve(instance);
		return;
	}

	login->username = strdup(key_msg->username);
	login->password = strdup(key_msg->password);
	if (!login->username || !login->password)
		fault = "out of memory";
	if (fault) {
		instance_disconnect(instance, "AUTH_FAILED", "%s", fault);
		return;
	}

	verdict = auth_token_verify(instance);
	if (verdict == TOKEN_SUFFICES)
		approve(instance);
	else if (verdict == TOKEN_UNDECIDED)
		old_sequence_start(&login->old_sequence, by_password);
}

static void responder_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;

	instance->login.responder = NULL;
	if (status && status != HOOK_DEFERRED)
		deny_for_hook(instance, outcome);
}

static void run_responder(struct instance *instance, const char *response)
{
	struct daemon *daemon = instance->server->daemon;
	struct tempfile *file = script_file(instance, "cr", response);
	struct hook_spec spec = {
		.type = HOOK_CLIENT_CRRESPONSE,
		.config = daemon->config,
		.files = { file },
		.pre_auth = !instance->login.rekey,
		.done = responder_done,
		.arg = instance,
	};
	struct env *env = offer_files(instance, &spec);

	if (file) {
		spec.args[0] = file->path;
		instance->login.responder = hook_run(&spec);
	} else {
		login_deny(instance, "client-crresponse cannot be started", NULL);
	}
	env_free(env);
	tempfile_put(file);
}

void login_take_response(struct instance *instance, const char *response)
{
	const struct config *config = instance->server->daemon->config;
	struct instance_auth *login = &instance->login;

	/* Unasked, it could bring a verdict before the password has had one. */
	if (!login->challenged)
		return;
	login->challenged = false;

	if (login->old_sequence.held) {
		struct env *env = auth_env(instance);

		client_list_notify(instance, (struct client_event){
			.event = CLIENT_EVENT_CR_RESPONSE,
			.text = response,
			.env = env,
		});
		env_free(env);
	} else if (login->control && config->client_crresponse.argv) {
		run_responder(instance, response);
	}
}
