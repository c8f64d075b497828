// SPDX-License-Identifier: MIT
/* Reads a client's client-config-dir file, and applies its own options to its config. */
#include <string.h>

#include "common/textfile.h"
#include "server/ccd.h"
#include "server/instance.h"
#include "server/server.h"

static void refuse(struct instance *instance, const char *what, const char *why)
{
	instance_disconnect(instance, "AUTH_FAILED", "%s %s", what, why);
}

/* A mistake in its options refuses a new client. An admitted one keeps its old options. */
static void reject_options(struct instance *instance, const char *what, const char *why)
{
	if (instance_is_admitted(instance))
		log_warn("%s: keeps its options, since %s %s", instance->connection->label,
			 what, why);
	else
		refuse(instance, what, why);
}

static bool apply_options(struct instance *instance, struct config *config, const char *source,
			  const char *bytes, size_t len)
{
	if (!config_apply_client(config, source, bytes, len, log_report)) {
		reject_options(instance, source, "has an error");
		return false;
	}
	if (config->disable)
		refuse(instance, source, "says 'disable'");
	return !config->disable;
}

static bool apply_lines(struct instance *instance, struct config *config)
{
	const char *hook = instance->connect_hook.lines, *mgmt = instance->ccd.mgmt_lines;

	if (hook && !apply_options(instance, config, "client-connect's output", hook, strlen(hook)))
		return false;
	return !mgmt || apply_options(instance, config, "client-auth", mgmt, strlen(mgmt));
}

enum step_result ccd_apply_hook_and_mgmt_lines(void *owner)
{
	struct instance *instance = owner;

	return apply_lines(instance, instance->config) ? STEP_NEXT : STEP_FAIL;
}

/* Replaces instance->config with the server's current config plus @bytes, which may be NULL. */
static void rebuild_config(struct instance *instance, const char *source, const char *bytes,
			   size_t len)
{
	struct config *config = config_derive(instance->server->daemon->config);

	if (!config) {
		reject_options(instance, "the server", "is out of memory");
		return;
	}
	if ((bytes && !apply_options(instance, config, source, bytes, len)) ||
	    (instance_is_admitted(instance) && !apply_lines(instance, config))) {
		config_free(config);
		return;
	}
	config_free(instance->config);
	instance->config = config;
}

/* Slashes, "." and ".." are replaced, so that no common name leads out of the directory. */
static void format_path(const struct instance *instance, char path[PATH_MAX])
{
	const char *directory = instance->server->daemon->config->client_config_dir;
	const char *name = instance->ccd.tried_default ? "DEFAULT" : instance_name(instance);
	bool is_dots = !strcmp(name, ".") || !strcmp(name, "..");
	size_t start;

	snprintf(path, PATH_MAX, "%s/", directory ?: "");
	start = strlen(path);
	snprintf(path + start, PATH_MAX - start, "%s", name);
	for (char *c = path + start; *c; c++)
		if (*c == '/' || is_dots)
			*c = '_';
}

static enum step_result read_file(struct instance *instance);

static void on_file_read(void *arg, const struct file_content *content)
{
	struct instance *instance = arg;
	char path[PATH_MAX], why[256];

	format_path(instance, path);
	if (content->bytes) {
		rebuild_config(instance, path, content->bytes, content->len);
	} else if (!content->missing) {
		snprintf(why, sizeof(why), "cannot be read: %s", content->problem);
		reject_options(instance, path, why);
	} else if (instance->server->daemon->config->ccd_exclusive) {
		refuse(instance, path, "does not exist (ccd-exclusive)");
	} else if (instance->ccd.tried_default) {
		rebuild_config(instance, NULL, NULL, 0);
	} else {
		instance->ccd.tried_default = true;
		read_file(instance);
	}
}

static enum step_result read_file(struct instance *instance)
{
	char path[PATH_MAX];

	if (!instance->server->daemon->config->client_config_dir) {
		rebuild_config(instance, NULL, NULL, 0);
		return STEP_NEXT;
	}
	format_path(instance, path);
	return steps_read_file(&instance->steps, path, on_file_read);
}

enum step_result ccd_read(void *owner)
{
	struct instance *instance = owner;
	enum step_result result;

	instance->ccd.reload_due = false;
	instance->ccd.tried_default = false;
	result = read_file(instance);
	return instance_is_down(instance) ? STEP_FAIL : result;
}
