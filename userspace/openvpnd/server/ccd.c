// SPDX-License-Identifier: MIT
/* A client's own options: client-config-dir, client-connect and management. */
#include <string.h>

#include "common/textfile.h"
#include "server/server.h"

#define HOOK "client-connect"

static void refuse(struct visitor *visitor, const char *what, const char *why)
{
	visitor_dismiss(visitor, "AUTH_FAILED", "%s %s", what, why);
}

/* A mistake in a file keeps a client out, but does not put one out. */
static void distrust(struct visitor *visitor, const char *what, const char *why)
{
	if (visitor->admitted)
		log_warn("%s: keeps its options, since %s %s", visitor->connection->label,
			 what, why);
	else
		refuse(visitor, what, why);
}

static bool apply(struct visitor *visitor, struct config *config, const char *source,
		  const char *bytes, size_t len)
{
	if (!config_apply_client(config, source, bytes, len, log_report)) {
		distrust(visitor, source, "has an error");
		return false;
	}
	if (config->disable)
		refuse(visitor, source, "says 'disable'");
	return !config->disable;
}

static bool apply_lines(struct visitor *visitor, struct config *config)
{
	const char *hook = visitor->hook_lines, *managed = visitor->managed_lines;

	return (!hook || apply(visitor, config, HOOK "'s output", hook, strlen(hook))) &&
	       (!managed || apply(visitor, config, "client-auth", managed, strlen(managed)));
}

bool profile_apply_lines(struct visitor *visitor)
{
	apply_lines(visitor, visitor->config);
	return true;
}

/* Gives the visitor the server's config of today, and then @bytes. */
static void rebuild(struct visitor *visitor, const char *source, const char *bytes,
		    size_t len)
{
	struct config *config = config_derive(visitor->server->daemon->config);

	if (!config) {
		distrust(visitor, "the server", "is out of memory");
		return;
	}
	if ((bytes && !apply(visitor, config, source, bytes, len)) ||
	    (visitor->admitted && !apply_lines(visitor, config))) {
		config_free(config);
		return;
	}
	config_free(visitor->config);
	visitor->config = config;
}

/* Whatever the name is, the file is in the directory itself. */
static void format_path(const struct visitor *visitor, char path[PATH_MAX])
{
	const char *directory = visitor->server->daemon->config->client_config_dir;
	const char *name = visitor->tried_default ? "DEFAULT" : visitor_name(visitor);
	bool is_dots = !strcmp(name, ".") || !strcmp(name, "..");
	size_t start;

	snprintf(path, PATH_MAX, "%s/", directory ?: "");
	start = strlen(path);
	snprintf(path + start, PATH_MAX - start, "%s", name);
	for (char *c = path + start; *c; c++)
		if (*c == '/' || is_dots)
			*c = '_';
}

static void read_file(struct visitor *visitor);

static void file_done(void *arg, const struct file_content *content)
{
	struct visitor *visitor = arg;
	char path[PATH_MAX], why[256];

	format_path(visitor, path);
	if (content->bytes) {
		rebuild(visitor, path, content->bytes, content->len);
	} else if (!content->missing) {
		snprintf(why, sizeof(why), "cannot be read: %s", content->problem);
		distrust(visitor, path, why);
	} else if (visitor->server->daemon->config->ccd_exclusive) {
		refuse(visitor, path, "does not exist (ccd-exclusive)");
	} else if (visitor->tried_default) {
		rebuild(visitor, NULL, NULL, 0);
	} else {
		visitor->tried_default = true;
		read_file(visitor);
	}
}

static void read_file(struct visitor *visitor)
{
	char path[PATH_MAX];

	if (!visitor->server->daemon->config->client_config_dir) {
		rebuild(visitor, NULL, NULL, 0);
		return;
	}
	format_path(visitor, path);
	sequence_read_file(&visitor->stay, path, file_done);
}

bool profile_read(struct visitor *visitor)
{
	visitor->review_due = false;
	visitor->tried_default = false;
	read_file(visitor);
	return true;
}

static void connect_hook_done(void *arg, int status, const char *outcome)
{
	struct visitor *visitor = arg;

	visitor->owes_disconnect = !status;
	if (status)
		visitor_dismiss(visitor, "AUTH_FAILED", "%s", outcome);
}

bool profile_run_connect_hook(struct visitor *visitor)
{
	struct hook_spec spec = {
		.type = HOOK,
		.command = &visitor->config->client_connect,
		.done = connect_hook_done,
	};
	struct env *env;

	if (!spec.command->argv) {
		visitor->owes_disconnect = true;
		return true;
	}
	visitor->hook_output = script_file(visitor, "cc", NULL);
	visitor->hook_verdict = script_file(visitor, "ccr", NULL);
	if (!visitor->hook_output || !visitor->hook_verdict ||
	    !script_file_backdate(visitor->hook_verdict)) {
		refuse(visitor, HOOK, "cannot be given its files");
		return true;
	}

	env = script_env(visitor);
	env_set(env, "client_connect_config_file", "%s", visitor->hook_output->path);
	env_set(env, "client_connect_deferred_file", "%s", visitor->hook_verdict->path);
	spec.env = env;
	spec.args[0] = visitor->hook_output->path;
	spec.files[0] = visitor->hook_output;
	spec.files[1] = visitor->hook_verdict;
	sequence_run_hook(&visitor->stay, spec);
	env_free(env);
	return true;
}

bool profile_await_connect_hook(struct visitor *visitor)
{
	char verdict = '1';

	if (!visitor->hook_verdict)
		return true;
	if (!script_file_is_unused(visitor->hook_verdict))
		verdict = script_file_verdict(visitor->hook_verdict);
	/* With none, it may be being rewritten. hand-window ends the wait. */
	if (!verdict || verdict == '2')
		return visitor_poll(visitor, &visitor->stay);
	if (verdict != '1') {
		visitor->owes_disconnect = false;
		refuse(visitor, HOOK, "wrote a refusal to client_connect_deferred_file");
		return true;
	}

	visitor->hook_lines = script_file_read(visitor->hook_output);
	script_file_drop(&visitor->hook_output);
	script_file_drop(&visitor->hook_verdict);
	if (!visitor->hook_lines)
		refuse(visitor, HOOK, "left a file that cannot be read");
	return true;
}

bool profile_run_disconnect_hook(struct visitor *visitor)
{
	const struct command *command = &visitor_config(visitor)->client_disconnect;
	struct env *env;

	script_file_drop(&visitor->hook_output);
	script_file_drop(&visitor->hook_verdict);
	if (!visitor->owes_disconnect || !command->argv)
		return true;
	env = script_env(visitor);
	sequence_run_hook(&visitor->stay, (struct hook_spec){
		.type = "client-disconnect",
		.command = command,
		.env = env,
		.done = script_warn,
	});
	env_free(env);
	return true;
}
