// SPDX-License-Identifier: MIT
/* Runs client-connect and client-disconnect, and reads what client-connect answers. */
#include <stdlib.h>

#include "common/textfile.h"
#include "server/client_connect.h"
#include "server/instance.h"
#include "server/script.h"

/* As in OpenVPN: plugins that answer in files, those that return a list, and then the script. */
static const struct round {
	enum hook_type type;
	enum hook_type poll_type;	/* asks a plugin again that has deferred its answer */
	unsigned int handlers;
	bool has_files;
} rounds[] = {
	{ HOOK_CLIENT_CONNECT, HOOK_CLIENT_CONNECT_DEFER, HOOK_PLUGINS, true },
	{ HOOK_CLIENT_CONNECT_V2, HOOK_CLIENT_CONNECT_DEFER_V2, HOOK_PLUGINS, false },
	{ HOOK_CLIENT_CONNECT, HOOK_CLIENT_CONNECT_DEFER, HOOK_SCRIPT, true },
};

bool client_connect_is_set(const struct config *config)
{
	return hook_is_set(HOOK_CLIENT_CONNECT, config) ||
	       hook_is_set(HOOK_CLIENT_CONNECT_V2, config);
}

static enum step_result refuse(struct instance *instance, const char *why)
{
	instance_disconnect(instance, "AUTH_FAILED", "%s %s",
			    hook_handler_name(instance->connect_hook.handler, "client-connect").s,
			    why);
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
	struct instance_connect_hook *hook = &instance->connect_hook;

	hook->deferred = status == PLUGIN_DEFERRED && hook->handler != HOOK_SCRIPT;
	if (!status || hook->deferred) {
		hook->disconnect_handlers |= hook->handler;
	} else {
		hook->disconnect_handlers &= ~hook->handler;
		instance_disconnect(instance, "AUTH_FAILED", "%s", outcome);
	}
}

static enum step_result run_hook(struct instance *instance, enum hook_type type)
{
	struct instance_connect_hook *hook = &instance->connect_hook;
	struct env *env = script_env(instance);
	struct hook_spec spec = {
		.type = type,
		.config = instance->config,
		.handlers = hook->handler,
		.env = env,
		.files = { hook->config_file, hook->deferred_file },
		.client = &instance->plugin_client,
		.options = &hook->returned,
		.done = on_connect_hook_done,
	};

	if (hook->config_file) {
		env_set(env, "client_connect_config_file", "%s", hook->config_file->path);
		env_set(env, "client_connect_deferred_file", "%s", hook->deferred_file->path);
		spec.args[0] = hook->config_file->path;
	}
	hook->poll_due = false;
	instance_run_hook(instance, spec);
	env_free(env);
	return instance_is_down(instance) ? STEP_FAIL : STEP_AGAIN;
}

static enum step_result ask_next_handler(struct instance *instance)
{
	struct instance_connect_hook *hook = &instance->connect_hook;

	for (; hook->round < ARRAY_SIZE(rounds); hook->round++, hook->handler = 0) {
		const struct round *round = &rounds[hook->round];

		hook->handler = hook_next_handler(hook_handlers(round->type, instance->config) &
						  round->handlers, hook->handler);
		if (!hook->handler)
			continue;
		if (!round->has_files)
			return run_hook(instance, round->type);

		hook->config_file = script_file_new(instance, "cc", NULL);
		hook->deferred_file = script_file_new(instance, "ccr", NULL);
		if (!hook->config_file || !hook->deferred_file ||
		    !script_file_backdate(hook->deferred_file))
			return refuse(instance, "cannot be given its files");
		return run_hook(instance, round->type);
	}
	hook->disconnect_handlers = HOOK_PLUGINS | HOOK_SCRIPT;
	return STEP_NEXT;
}

static bool append_lines(struct instance_connect_hook *hook, const char *more)
{
	char *lines;

	if (asprintf(&lines, "%s%s%s", hook->lines ?: "", hook->lines ? "\n" : "", more) < 0)
		return false;
	textfile_free(hook->lines);
	hook->lines = lines;
	return true;
}

static enum step_result take_options(struct instance *instance)
{
	struct instance_connect_hook *hook = &instance->connect_hook;
	char *written = hook->config_file ? script_file_read(hook->config_file) : NULL;
	const char *options = hook->config_file ? written : hook->returned ?: "";
	bool taken = options && (!*options || append_lines(hook, options));

	textfile_free(written);
	textfile_free(hook->returned);
	hook->returned = NULL;
	drop_files(hook);
	steps_forget_files(&instance->steps);
	return taken ? STEP_NEXT : refuse(instance, "left options that cannot be read");
}

/* The interface has no other way for a plugin to give this answer than to be asked again. */
static enum step_result poll_plugin(struct instance *instance, enum hook_type type)
{
	if (instance->connect_hook.poll_due)
		return run_hook(instance, type);
	instance->connect_hook.poll_due = true;
	return instance_poll(instance, &instance->steps);
}

/*
 * In client_connect_deferred_file, 1 accepts the client and 2 defers the verdict. An empty
 * file may be in the middle of a rewrite. hand-window ends the wait.
 */
static enum step_result await_verdict(struct instance *instance)
{
	struct instance_connect_hook *hook = &instance->connect_hook;
	enum hook_type poll_type = rounds[hook->round].poll_type;
	char verdict = hook->deferred ? '2' : '1';

	if (hook->deferred_file && !script_file_is_unused(hook->deferred_file))
		verdict = script_file_verdict(hook->deferred_file);
	if (verdict && verdict != '1' && verdict != '2') {
		hook->disconnect_handlers &= ~hook->handler;
		return refuse(instance, "wrote a refusal to client_connect_deferred_file");
	}
	if (hook->deferred && hook_handlers(poll_type, instance->config) & hook->handler)
		return poll_plugin(instance, poll_type);
	if (verdict == '1')
		return take_options(instance);
	if (!hook->deferred_file)
		return refuse(instance, "deferred its answer, but lacks CLIENT_CONNECT_DEFER_V2");

	if (!instance->steps.files && instance_watch_files(instance, &instance->steps))
		file_watch_add(instance->steps.files, hook->deferred_file->path);
	return steps_await_files(&instance->steps);
}

enum step_result client_connect_run_hooks(void *owner)
{
	struct instance *instance = owner;
	enum step_result result = STEP_NEXT;

	if (instance->connect_hook.handler)
		result = await_verdict(instance);
	return result == STEP_NEXT ? ask_next_handler(instance) : result;
}

enum step_result client_connect_report_address(void *owner)
{
	struct instance *instance = owner;
	const struct hook_address where = hook_address(&instance->connection->path.remote);

	return script_run(instance, (struct hook_spec){
		.type = HOOK_IPCHANGE,
		.args = { where.s },
		.done = script_warn,
	});
}

void client_disconnect_begin(struct instance *instance)
{
	struct instance_connect_hook *hook = &instance->connect_hook;

	hook->is_leaving = hook->disconnect_handlers & plugins_for(PLUGIN_CLIENT_DISCONNECT);
	hook->last_remote = instance->connection->path.remote;
	hook->final_traffic = instance->connection->traffic;
}

static void on_disconnect_hook_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;

	instance->connect_hook.is_leaving = false;
	script_warn(instance, status, outcome);
}

enum step_result client_disconnect_run_hook(void *owner)
{
	struct instance *instance = owner;
	struct instance_connect_hook *hook = &instance->connect_hook;

	drop_files(hook);
	textfile_free(hook->returned);
	hook->returned = NULL;
	/* A handler that was still running when the client left may have refused it since. */
	if (!(hook->disconnect_handlers & plugins_for(PLUGIN_CLIENT_DISCONNECT)))
		hook->is_leaving = false;
	if (!hook->disconnect_handlers)
		return STEP_NEXT;
	return script_run(instance, (struct hook_spec){
		.type = HOOK_CLIENT_DISCONNECT,
		.handlers = hook->disconnect_handlers,
		.client = &instance->plugin_client,
		.done = on_disconnect_hook_done,
	});
}
