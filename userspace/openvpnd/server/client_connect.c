// SPDX-License-Identifier: MIT
/* Runs client-connect and client-disconnect, and reads what client-connect answers. */
#include "server/client_connect.h"
#include "server/instance.h"
#include "server/script.h"

static enum step_result refuse(struct instance *instance, const char *why)
{
	instance_disconnect(instance, "AUTH_FAILED", "client-connect %s", why);
	return STEP_FAIL;
}

static void drop_files(struct instance_connect_hook *hook)
{
	script_file_drop(&hook->config_file);
	script_file_drop(&hook->deferred_file);
}

/* This also runs if the client has disconnected meanwhile, before its disconnect steps. */
static void on_connect_hook_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;

	instance->connect_hook.need_disconnect_hook = !status;
	if (status)
		instance_disconnect(instance, "AUTH_FAILED", "%s", outcome);
}

enum step_result client_connect_run_hook(void *owner)
{
	struct instance *instance = owner;
	struct instance_connect_hook *hook = &instance->connect_hook;
	struct hook_spec spec = {
		.type = HOOK_CLIENT_CONNECT,
		.config = instance->config,
		.done = on_connect_hook_done,
	};
	enum step_result result;
	struct env *env;

	if (!hook_is_set(spec.type, spec.config)) {
		hook->need_disconnect_hook = true;
		return STEP_NEXT;
	}
	hook->config_file = script_file_new(instance, "cc", NULL);
	hook->deferred_file = script_file_new(instance, "ccr", NULL);
	if (!hook->config_file || !hook->deferred_file ||
	    !script_file_backdate(hook->deferred_file))
		return refuse(instance, "cannot be given its files");

	env = script_env(instance);
	env_set(env, "client_connect_config_file", "%s", hook->config_file->path);
	env_set(env, "client_connect_deferred_file", "%s", hook->deferred_file->path);
	spec.env = env;
	spec.args[0] = hook->config_file->path;
	spec.files[0] = hook->config_file;
	spec.files[1] = hook->deferred_file;
	result = instance_run_hook(instance, spec);
	env_free(env);
	return result;
}

/* In client_connect_deferred_file, 1 accepts the client and 2 defers the verdict. */
enum step_result client_connect_await_verdict(void *owner)
{
	struct instance *instance = owner;
	struct instance_connect_hook *hook = &instance->connect_hook;
	char verdict = '1';

	if (!hook->deferred_file)
		return STEP_NEXT;
	if (!script_file_is_unused(hook->deferred_file))
		verdict = script_file_verdict(hook->deferred_file);
	/* An empty file may be in the middle of a rewrite. hand-window ends the wait. */
	if (!verdict || verdict == '2')
		return instance_poll(instance, &instance->steps);
	if (verdict != '1') {
		hook->need_disconnect_hook = false;
		return refuse(instance, "wrote a refusal to client_connect_deferred_file");
	}

	hook->lines = script_file_read(hook->config_file);
	drop_files(hook);
	return hook->lines ? STEP_NEXT : refuse(instance, "left a file that cannot be read");
}

enum step_result client_disconnect_run_hook(void *owner)
{
	struct instance *instance = owner;
	struct hook_spec spec = {
		.type = HOOK_CLIENT_DISCONNECT,
		.config = instance_config(instance),
		.done = script_warn,
	};
	enum step_result result;
	struct env *env;

	drop_files(&instance->connect_hook);
	if (!instance->connect_hook.need_disconnect_hook || !hook_is_set(spec.type, spec.config))
		return STEP_NEXT;
	env = script_env(instance);
	spec.env = env;
	result = instance_run_hook(instance, spec);
	env_free(env);
	return result;
}
