// SPDX-License-Identifier: MIT
/*
 * Checks a client's user name and password, for its first key and at every rekey. A
 * valid token is enough. Otherwise every plugin that checks logins, auth-user-pass-verify
 * and management-client-auth must all accept, if they are set.
 */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "common/textfile.h"
#include "server/auth.h"
#include "server/auth_token.h"
#include "server/connect.h"
#include "server/script.h"
#include "server/server.h"

#define VERIFY_HOOK		"auth-user-pass-verify"
/* The exit status of a hook that will write its verdict to auth_control_file. */
#define HOOK_DEFERRED		2
/* OpenVPN's limit on the user name with username-as-common-name. */
#define MAX_COMMON_NAME		64

/* Each handler has files of its own, so that none can answer for another. */
struct auth_answer {
	struct auth_answer *prev, *next;
	unsigned int handler;
	/* auth_control_file, auth_pending_file and auth_failed_reason_file */
	struct tempfile *control_file, *pending_file, *reason_file;
	bool pending_file_read;
	struct errmsg refusal;	/* empty unless the handler has refused at once */
};

bool auth_is_required(const struct config *config)
{
	return hook_is_set(HOOK_USER_PASS_VERIFY, config) || config->management_client_auth;
}

bool auth_config_is_safe(const struct config *config)
{
	const char *option = NULL;

	if (config->verify_client_cert != CLIENT_CERT_REQUIRE)
		option = "verify-client-cert";
	else if (config->username_as_common_name)
		option = "username-as-common-name";
	if (!option || auth_is_required(config))
		return true;
	log_error("'%s' needs logins to be checked, and no plugin does that; add one that does, 'auth-user-pass-verify' or 'management-client-auth'",
		  option);
	return false;
}

unsigned int auth_awaited_plugin(const struct instance *instance)
{
	return instance->auth.answers ? instance->auth.answers->handler & HOOK_PLUGINS : 0;
}

static void drop_answer(struct instance_auth *auth, struct auth_answer *answer)
{
	if (auth->challenger == answer)
		auth->challenger = NULL;
	DL_DELETE(auth->answers, answer);
	tempfile_put(answer->control_file);
	tempfile_put(answer->pending_file);
	tempfile_put(answer->reason_file);
	free(answer);
}

/* Returns NULL if the answer or one of its files cannot be made. */
static struct auth_answer *add_answer(struct instance *instance)
{
	struct auth_answer *answer = calloc(1, sizeof(*answer));

	if (!answer)
		return NULL;
	DL_APPEND(instance->auth.answers, answer);
	answer->handler = instance->auth.handler;
	answer->control_file = script_file_new(instance, "acf", NULL);
	answer->pending_file = script_file_new(instance, "apf", NULL);
	answer->reason_file = script_file_new(instance, "afr", NULL);
	return answer->control_file && answer->pending_file && answer->reason_file ? answer : NULL;
}

void auth_end(struct instance *instance)
{
	struct instance_auth *auth = &instance->auth;

	steps_cancel(&auth->steps);
	hook_cancel(auth->crresponse_hook);
	auth->crresponse_hook = NULL;
	while (auth->answers)
		drop_answer(auth, auth->answers);
	auth->handler = 0;
	if (auth->password)
		explicit_bzero(auth->password, strlen(auth->password));
	free(auth->password);
	auth->password = NULL;
	free(auth->username);
	auth->username = NULL;
	auth->challenged = false;
}

void auth_deny(struct instance *instance, const char *reason, const char *client_reason)
{
	char final_msg[PROTO_MAX_MESSAGE + 1] = "AUTH_FAILED";

	if (client_reason && *client_reason)
		snprintf(final_msg, sizeof(final_msg), "AUTH_FAILED,%.*s",
			 (int)strcspn(client_reason, "\r\n"), client_reason);
	text_sanitize(final_msg);
	instance_disconnect(instance, final_msg, "the login of user '%s' failed: %s",
			    instance->auth.username, reason);
}

static void deny_for_hook(struct instance *instance, const struct auth_answer *answer,
			  const char *reason)
{
	char *client_reason = answer ? script_file_read(answer->reason_file) : NULL;

	auth_deny(instance, reason, client_reason);
	textfile_free(client_reason);
}

static void on_verify_hook_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;
	struct auth_answer *answer = instance->auth.answers->prev;

	if (!status)
		drop_answer(&instance->auth, answer);
	else if (status != HOOK_DEFERRED)
		errmsg_set(&answer->refusal, "%s", outcome);
}

static struct env *auth_env(const struct instance *instance)
{
	const char *cert_name = instance->connection->identity.common_name;
	struct env *env = script_env(instance);

	/* The certificate's name, even at a rekey after username-as-common-name has applied. */
	if (*cert_name)
		env_set(env, "common_name", "%s", cert_name);
	if (instance->auth.username)
		env_set(env, "username", "%s", instance->auth.username);
	return env;
}

/* Gives @spec the files for its answer, and an environment. The caller frees the result. */
static struct env *attach_files(struct instance *instance, const struct auth_answer *answer,
				struct hook_spec *spec)
{
	struct env *env = auth_env(instance);

	env_set(env, "auth_control_file", "%s", answer->control_file->path);
	env_set(env, "auth_pending_file", "%s", answer->pending_file->path);
	env_set(env, "auth_failed_reason_file", "%s", answer->reason_file->path);
	spec->files[1] = answer->control_file;
	spec->files[2] = answer->pending_file;
	spec->files[3] = answer->reason_file;
	spec->client = &instance->plugin_client;
	spec->env = env;
	return env;
}

static struct tempfile *write_password_file(const struct instance *instance)
{
	struct tempfile *file;
	char *text;

	if (asprintf(&text, "%s\n%s\n", instance->auth.username, instance->auth.password) < 0)
		return NULL;
	file = script_file_new(instance, "up", text);
	explicit_bzero(text, strlen(text));
	free(text);
	return file;
}

static void ask_handler(struct instance *instance)
{
	const struct config *config = instance->server->daemon->config;
	struct instance_auth *auth = &instance->auth;
	bool via_file = config->auth_via_file && auth->handler == HOOK_SCRIPT;
	const struct auth_answer *answer = add_answer(instance);
	struct hook_spec spec = {
		.type = HOOK_USER_PASS_VERIFY,
		.config = config,
		.handlers = auth->handler,
		.files = { via_file ? write_password_file(instance) : NULL },
		.pre_auth = !auth->rekey,
		.done = on_verify_hook_done,
	};
	struct env *env;

	if (answer && (spec.files[0] || !via_file)) {
		env = attach_files(instance, answer, &spec);
		if (via_file)
			spec.args[0] = spec.files[0]->path;
		else
			env_set(env, "password", "%s", auth->password);
		steps_run_hook(&auth->steps, spec);
		env_free(env);
	} else {
		auth_deny(instance, "the files for " VERIFY_HOOK " cannot be made", NULL);
	}
	tempfile_put(spec.files[0]);
}

/* As in OpenVPN, every handler is asked, whatever the earlier ones have answered. */
static enum step_result run_verify_hooks(void *owner)
{
	struct instance *instance = owner;
	const struct config *config = instance->server->daemon->config;
	unsigned int handlers = hook_handlers(HOOK_USER_PASS_VERIFY, config);
	struct instance_auth *auth = &instance->auth;
	const struct auth_answer *answer;

	while ((auth->handler = hook_next_handler(handlers, auth->handler))) {
		ask_handler(instance);
		if (instance_is_down(instance))
			return STEP_FAIL;
		if (auth->steps.hook)
			return STEP_AGAIN;
	}
	DL_FOREACH(auth->answers, answer) {
		if (*answer->refusal.text) {
			deny_for_hook(instance, answer, answer->refusal.text);
			return STEP_FAIL;
		}
	}
	return STEP_NEXT;
}

static void on_tls_final_done(void *arg, int status, const char *outcome)
{
	if (status)
		instance_disconnect(arg, "AUTH_FAILED", "at the end of its handshake, %s", outcome);
}

static enum step_result run_tls_final(void *owner)
{
	struct instance *instance = owner;
	struct hook_spec spec = {
		.type = HOOK_TLS_FINAL,
		.config = instance->server->daemon->config,
		.client = &instance->plugin_client,
		.pre_auth = !instance->auth.rekey,
		.done = on_tls_final_done,
	};
	enum step_result result = STEP_FAIL;
	struct env *env;

	if (!hook_is_set(spec.type, spec.config))
		return STEP_NEXT;
	env = auth_env(instance);
	spec.env = env;
	if (connection_export_to_env(instance->connection, env))
		result = steps_run_hook(&instance->auth.steps, spec);
	else
		instance_disconnect(instance, "AUTH_FAILED",
				    "its keying material cannot be exported");
	env_free(env);
	return result;
}

static bool client_supports_method(const struct instance *instance, const char *method)
{
	char methods[256];

	return proto_peer_info_get(instance->connection->key_msg->peer_info, "IV_SSO",
				   methods, sizeof(methods)) &&
	       text_index(methods, ',', method) >= 0;
}

void auth_challenge(struct instance *instance, unsigned int seconds, const char *info)
{
	instance->auth.challenged = true;
	connection_defer_login(instance->connection, seconds, info);
}

/* auth_pending_file has three lines: seconds, the IV_SSO method, and the text for INFO_PRE. */
static void read_pending_file(struct instance *instance, struct auth_answer *answer)
{
	char *text = script_file_read(answer->pending_file), *rest = text;
	const char *timeout = strsep(&rest, "\n");
	const char *method = strsep(&rest, "\n");
	const char *info = strsep(&rest, "\n");
	char reason[128];
	uint64_t seconds;

	/*
	 * With fewer than three lines, the hook has not written the file or is still writing.
	 * A plugin writes it before it returns, and may leave out the last newline.
	 */
	answer->pending_file_read = rest || (answer->handler != HOOK_SCRIPT && info && *info);
	if (!answer->pending_file_read) {
		textfile_free(text);
		return;
	}

	if (!text_to_u64(timeout, &seconds) || !seconds) {
		auth_deny(instance, "auth_pending_file does not begin with a time limit",
			  NULL);
	} else if (!client_supports_method(instance, method)) {
		snprintf(reason, sizeof(reason),
			 "required pending auth method '%.64s' not supported", method);
		auth_deny(instance, reason, reason);
	} else {
		instance->auth.challenger = answer;
		auth_challenge(instance, MIN(seconds, UINT_MAX), info);
	}
	textfile_free(text);
}

static void read_deferred_answer(struct instance *instance, struct auth_answer *answer)
{
	char verdict = script_file_verdict(answer->control_file);
	struct errmsg reason;

	if (verdict == '1' && !instance->auth.crresponse_hook) {
		drop_answer(&instance->auth, answer);
	} else if (verdict && verdict != '1') {
		errmsg_set(&reason, "%s wrote a refusal to auth_control_file",
			   hook_handler_name(answer->handler, VERIFY_HOOK).s);
		deny_for_hook(instance, answer, reason.text);
	} else if (!answer->pending_file_read) {
		read_pending_file(instance, answer);
	}
}

/* The connection ends a wait that outlasts hand-window. */
static enum step_result await_deferred_verdicts(void *owner)
{
	struct instance *instance = owner;
	struct instance_auth *auth = &instance->auth;
	struct auth_answer *answer, *next;

	DL_FOREACH_SAFE(auth->answers, answer, next) {
		read_deferred_answer(instance, answer);
		if (instance_is_down(instance))
			return STEP_FAIL;
	}
	if (!auth->answers) {
		steps_forget_files(&auth->steps);
		return STEP_NEXT;
	}

	if (!auth->steps.files && instance_watch_files(instance, &auth->steps)) {
		DL_FOREACH(auth->answers, answer) {
			file_watch_add(auth->steps.files, answer->control_file->path);
			file_watch_add(auth->steps.files, answer->pending_file->path);
		}
	}
	return steps_await_files(&auth->steps);
}

/* The answer comes through client_list_allow(), client_list_deny() or client_list_pend(). */
static enum step_result ask_management(void *owner)
{
	struct instance *instance = owner;
	struct instance_auth *auth = &instance->auth;
	struct env *env;

	if (!instance->server->daemon->config->management_client_auth)
		return STEP_NEXT;
	auth->challenged = false;
	env = auth_env(instance);
	env_set(env, "password", "%s", auth->password);
	client_list_notify(instance, (struct client_event){
		.event = auth->rekey ? CLIENT_EVENT_REAUTH : CLIENT_EVENT_CONNECT,
		.env = env,
	});
	env_free(env);
	return steps_await_verdict(&auth->steps);
}

static enum step_result approve(void *owner)
{
	struct instance *instance = owner;
	const struct config *config = instance->server->daemon->config;
	char *username = instance->auth.username;
	bool rekey = instance->auth.rekey;

	if (username) {
		free(instance->username);
		instance->username = username;
		instance->auth.username = NULL;
	}
	auth_end(instance);
	auth_token_login_approved(instance);
	if (!rekey && config->username_as_common_name && username && *username)
		connection_rename(instance->connection, username);
	connection_approve(instance->connection);
	if (!rekey)
		return STEP_NEXT;
	if (instance->state == INSTANCE_ESTABLISHED)
		plugin_client_admit(&instance->plugin_client);
	auth_token_renew(instance);
	if (config->ccd_exclusive)
		connect_reload_ccd(instance);
	return STEP_NEXT;
}

static const step_fn password_steps[] = {
	run_verify_hooks,
	run_tls_final,
	await_deferred_verdicts,
	ask_management,
	approve,
	NULL
};

/* For a valid token, and where no login is required */
static const step_fn no_password_steps[] = {
	run_tls_final,
	approve,
	NULL
};

/* Returns why the login must be refused, or NULL. */
static const char *check_username(const struct instance *instance, const char *username)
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

void auth_check_login(void *owner, const struct key_method_msg *key_msg, bool rekey)
{
	struct instance *instance = owner;
	const struct config *config = instance->server->daemon->config;
	const char *problem = check_username(instance, key_msg->username);
	struct instance_auth *auth = &instance->auth;
	enum auth_token_verdict verdict;

	if (!rekey && drain_turns_away(instance))
		return;
	auth_end(instance);
	auth->number++;
	auth->rekey = rekey;
	instance->failure = CLIENT_FAILURE_LOGIN;
	if (!auth_is_required(config)) {
		steps_start(&auth->steps, no_password_steps);
		return;
	}

	auth->username = strdup(key_msg->username);
	auth->password = strdup(key_msg->password);
	if (!auth->username || !auth->password)
		problem = "out of memory";
	if (problem) {
		instance_disconnect(instance, "AUTH_FAILED", "%s", problem);
		return;
	}

	verdict = auth_token_verify(instance);
	if (verdict == AUTH_TOKEN_ACCEPTED)
		steps_start(&auth->steps, no_password_steps);
	else if (verdict == AUTH_TOKEN_UNDECIDED)
		steps_start(&auth->steps, password_steps);
}

static void on_crresponse_hook_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;

	instance->auth.crresponse_hook = NULL;
	if (status && status != HOOK_DEFERRED)
		deny_for_hook(instance, instance->auth.challenger, outcome);
	else
		steps_recheck_files(&instance->auth.steps);
}

/*
 * The handlers get the challenger's files. One that checks logins itself would take them
 * for its own, and so answer for the challenger.
 */
static unsigned int crresponse_handlers(const struct instance *instance)
{
	const struct config *config = instance->server->daemon->config;
	unsigned int others = hook_handlers(HOOK_USER_PASS_VERIFY, config) &
			      ~instance->auth.challenger->handler;

	return hook_handlers(HOOK_CLIENT_CRRESPONSE, config) & ~others;
}

static void run_crresponse_hook(struct instance *instance, const char *response)
{
	struct daemon *daemon = instance->server->daemon;
	struct tempfile *file = script_file_new(instance, "cr", response);
	struct hook_spec spec = {
		.type = HOOK_CLIENT_CRRESPONSE,
		.config = daemon->config,
		.handlers = crresponse_handlers(instance),
		.files = { file },
		.pre_auth = !instance->auth.rekey,
		.done = on_crresponse_hook_done,
		.arg = instance,
	};
	struct env *env = attach_files(instance, instance->auth.challenger, &spec);

	env_set(env, "crresponse", "%s", response);
	if (file) {
		spec.args[0] = file->path;
		instance->auth.crresponse_hook = hook_run(&spec);
	} else {
		auth_deny(instance, "client-crresponse cannot be started", NULL);
	}
	env_free(env);
	tempfile_put(file);
}

void auth_handle_cr_response(struct instance *instance, const char *response)
{
	struct instance_auth *auth = &instance->auth;

	/* The hook of an unsolicited CR_RESPONSE could approve an unchecked password. */
	if (!auth->challenged)
		return;
	auth->challenged = false;

	if (auth->steps.awaits_verdict) {
		struct env *env = auth_env(instance);

		client_list_notify(instance, (struct client_event){
			.event = CLIENT_EVENT_CR_RESPONSE,
			.text = response,
			.env = env,
		});
		env_free(env);
	} else if (auth->challenger && !auth->crresponse_hook && crresponse_handlers(instance)) {
		run_crresponse_hook(instance, response);
	}
}
