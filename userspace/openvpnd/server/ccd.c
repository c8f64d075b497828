// SPDX-License-Identifier: MIT
/* A client's own options: client-config-dir, client-connect and management. */
#include <string.h>

#include "common/textfile.h"
#include "server/server.h"

#define HOOK "client-connect"

static void refuse(struct instance *instance, const char *what, const char *why)
{
	instance_disconnect(instance, "AUTH_FAILED", "%s %s", what, why);
}

/* A mistake in a file keeps a client out, but does not put one out. */
static void distrust(struct instance *instance, const char *what, const char *why)
{
	if (instance->admitted)
		log_warn("%s: keeps its options, since %s %s", instance->connection->label,
			 what, why);
	else
		refuse(instance, what, why);
}

static bool apply(struct instance *instance, struct config *config, const char *source,
		  const char *bytes, size_t len)
{
	if (!config_apply_client(config, source, bytes, len, log_report)) {
		distrust(instance, source, "has an error");
		return false;
	}
	if (config->disable)
		refuse(instance, source, "says 'disable'");
	return !config->disable;
}

static bool apply_lines(struct instance *instance, struct config *config)
{
	const char *hook = instance->hook_lines, *managed = instance->managed_lines;

	return (!hook || apply(instance, config, HOOK "'s output", hook, strlen(hook))) &&
	       (!managed || apply(instance, config, "client-auth", managed, strlen(managed)));
}

bool client_connect_apply_lines(struct instance *instance)
{
	apply_lines(instance, instance->config);
	return true;
}

/* Gives the visitor the server's config of today, and then @bytes. */
static void rebuild(struct instance *instance, const char *source, const char *bytes,
		    size_t len)
{
	struct config *config = config_derive(instance->server->daemon->config);

	if (!config) {
		distrust(instance, "the server", "is out of memory");
		return;
	}
	if ((bytes && !apply(instance, config, source, bytes, len)) ||
	    (instance->admitted && !apply_lines(instance, config))) {
		config_free(config);
		return;
	}
	config_free(instance->config);
	instance->config = config;
}

/* Whatever the name is, the file is in the directory itself. */
static void format_path(const struct instance *instance, char path[PATH_MAX])
{
	const char *directory = instance->server->daemon->config->client_config_dir;
	const char *name = instance->tried_default ? "DEFAULT" : instance_name(instance);
	bool is_dots = !strcmp(name, ".") || !strcmp(name, "..");
	size_t start;

	snprintf(path, PATH_MAX, "%s/", directory ?: "");
	start = strlen(path);
	snprintf(path + start, PATH_MAX - start, "%s", name);
	for (char *c = path + start; *c; c++)
		if (*c == '/' || is_dots)
			*c = '_';
}

static void read_file(struct instance *instance);

static void file_done(void *arg, const struct file_content *content)
{
	struct instance *instance = arg;
	char path[PATH_MAX], why[256];

	format_path(instance, path);
	if (content->bytes) {
		rebuild(instance, path, content->bytes, content->len);
	} else if (!content->missing) {
		snprintf(why, sizeof(why), "cannot be read: %s", content->problem);
		distrust(instance, path, why);
	} else if (instance->server->daemon->config->ccd_exclusive) {
		refuse(instance, path, "does not exist (ccd-exclusive)");
	} else if (instance->tried_default) {
		rebuild(instance, NULL, NULL, 0);
	} else {
		instance->tried_default = true;
		read_file(instance);
	}
}

static void read_file(struct instance *instance)
{
	char path[PATH_MAX];

	if (!instance->server->daemon->config->client_config_dir) {
		rebuild(instance, NULL, NULL, 0);
		return;
	}
	format_path(instance, path);
	sequence_read_file(&instance->stay, path, file_done);
}

bool ccd_read(struct instance *instance)
{
	instance->review_due = false;
	instance->tried_default = false;
	read_file(instance);
	return true;
}

static void connect_hook_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;

	instance->need_disconnect_hook = !status;
	if (status)
		instance_disconnect(instance, "AUTH_FAILED", "%s", outcome);
}

bool client_connect_run_hook(struct instance *instance)
{
	struct hook_spec spec = {
		.type = HOOK_CLIENT_CONNECT,
		.config = instance->config,
		.done = connect_hook_done,
	};
	struct env *env;

	if (!hook_is_set(spec.type, spec.config)) {
		instance->need_disconnect_hook = true;
		return true;
	}
	instance->hook_output = script_file(instance, "cc", NULL);
	instance->hook_verdict = script_file(instance, "ccr", NULL);
	if (!instance->hook_output || !instance->hook_verdict ||
	    !script_file_backdate(instance->hook_verdict)) {
		refuse(instance, HOOK, "cannot be given its files");
		return true;
	}

	env = script_env(instance);
	env_set(env, "client_connect_config_file", "%s", instance->hook_output->path);
	env_set(env, "client_connect_deferred_file", "%s", instance->hook_verdict->path);
	spec.env = env;
	spec.args[0] = instance->hook_output->path;
	spec.files[0] = instance->hook_output;
	spec.files[1] = instance->hook_verdict;
	sequence_run_hook(&instance->stay, spec);
	env_free(env);
	return true;
}

bool client_connect_await_hook(struct instance *instance)
{
	char verdict = '1';

	if (!instance->hook_verdict)
		return true;
	if (!script_file_is_unused(instance->hook_verdict))
		verdict = script_file_verdict(instance->hook_verdict);
	/* With none, it may be being rewritten. hand-window ends the wait. */
	if (!verdict || verdict == '2')
		return instance_poll(instance, &instance->stay);
	if (verdict != '1') {
		instance->need_disconnect_hook = false;
		refuse(instance, HOOK, "wrote a refusal to client_connect_deferred_file");
		return true;
	}

	instance->hook_lines = script_file_read(instance->hook_output);
	script_file_drop(&instance->hook_output);
	script_file_drop(&instance->hook_verdict);
	if (!instance->hook_lines)
		refuse(instance, HOOK, "left a file that cannot be read");
	return true;
}

bool client_disconnect_run_hook(struct instance *instance)
{
	const struct config *config = instance_config(instance);
	struct env *env;

	script_file_drop(&instance->hook_output);
	script_file_drop(&instance->hook_verdict);
	if (!instance->need_disconnect_hook || !hook_is_set(HOOK_CLIENT_DISCONNECT, config))
		return true;
	env = script_env(instance);
	sequence_run_hook(&instance->stay, (struct hook_spec){
		.type = HOOK_CLIENT_DISCONNECT,
		.config = config,
		.env = env,
		.done = script_warn,
	});
	env_free(env);
	return true;
}
