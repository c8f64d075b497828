// SPDX-License-Identifier: MIT
/* Checks that the programs, directories and accounts that the options name can be used. */
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "common/textfile.h"
#include "config/args.h"
#include "config/ccd.h"
#include "config/parser.h"
#include "config/plugins.h"
#include "config/validate.h"

/* After "user", "group" or "chroot", a reload no longer sees the host as start-up did. */
static bool can_check_host(const struct parser *p)
{
	const struct config *config = p->config;

	return !p->reloading || !(config->chroot || config->user || config->group);
}

/* The present name of @path, a file that will be opened after "chroot". */
static const char *in_chroot(const struct parser *p, const char *path,
			     struct line_buf *buffer)
{
	if (!p->config->chroot)
		return path;
	snprintf(buffer->s, sizeof(buffer->s), "%s/%s", p->config->chroot,
		 path + (*path == '/'));
	return buffer->s;
}

static bool check_directory(struct parser *p, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		parser_error(p, "cannot use the directory '%s': %m", path);
	else if (!S_ISDIR(status.st_mode))
		parser_error(p, "'%s' is not a directory; name one", path);
	else
		return true;
	return false;
}

/* Checks a file that the daemon creates or replaces. Returns whether the file exists. */
static bool check_output(struct parser *p, const char *option, const char *path,
			 struct stat *status)
{
	struct line_buf copy;

	if (!path || !parser_given(p, option))
		return false;
	snprintf(copy.s, sizeof(copy.s), "%s", path);
	if (!check_directory(p, dirname(copy.s)) || stat(path, status))
		return false;
	if (S_ISDIR(status->st_mode))
		parser_check_error(p, "'%s' is a directory; name a file", path);
	return !S_ISDIR(status->st_mode);
}

static void check_pool_file(struct parser *p)
{
	const char *path = p->config->pool_persist, *problem;
	char *text = textfile_read_up_to(path, CONFIG_MAX_POOL_FILE, &problem);

	if (!text)
		parser_error(p, "cannot read '%s': %s", path, problem);
	textfile_free(text);
}

static void check_outputs(struct parser *p)
{
	const struct config *config = p->config;
	struct stat status;

	check_output(p, config->log_append ? "log-append" : "log", config->log_path, &status);
	check_output(p, "writepid", config->writepid, &status);
	check_output(p, "status", config->status_path, &status);
	if (check_output(p, "ifconfig-pool-persist", config->pool_persist, &status) &&
	    config->check)
		check_pool_file(p);
	if (config->management_unix &&
	    check_output(p, "management", config->management, &status) &&
	    !S_ISSOCK(status.st_mode))
		parser_check_error(p, "'%s' is there and is not a socket; name another path",
				   config->management);
}

/* Returns whether "user" has the access @mode to @path. @verb names @mode in the message. */
static bool check_user_may(struct parser *p, const char *verb, const char *path, int mode)
{
	if (!user_is_denied(p->config, path, mode))
		return true;
	parser_check_error(p, "user '%.40s' may not %s '%s'; change its permissions, or those of the directories above it",
			   p->config->user, verb, path);
	return false;
}

static void check_hook(struct parser *p, const struct option_spec *option)
{
	const struct config *config = p->config;
	const struct command *command = (const void *)((const char *)config +
						       option->member);
	struct line_buf buffer;
	struct stat status;
	const char *path;
	bool runs_unprivileged;

	if (!command->argv || !parser_given(p, option->name))
		return;
	if (config->script_security < 2)
		parser_error(p, "hooks are not allowed; add 'script-security 2'");
	if (!can_check_host(p))
		return;

	path = command->argv[0];
	/* As in OpenVPN, "up" and "route-up" first run before "chroot" and "user" apply. */
	runs_unprivileged = command != &config->up && command != &config->route_up;
	if (runs_unprivileged)
		path = in_chroot(p, path, &buffer);
	if (stat(path, &status))
		parser_error(p, "cannot run '%s': %m; give the program's whole path",
			     path);
	else if (!S_ISREG(status.st_mode) || access(path, X_OK))
		parser_error(p, "'%s' is not an executable file; try 'chmod +x'",
			     path);
	else if (runs_unprivileged)
		check_user_may(p, "run", command->argv[0], X_OK);
}

static void check_accounts(struct parser *p, const char *user_option,
			   const char *user, const char *group_option,
			   const char *group)
{
	if (user && !getpwnam(user) && parser_given(p, user_option))
		parser_error(p, "there is no user '%.40s'; create it, or name another",
			     user);
	if (group && !getgrnam(group) && parser_given(p, group_option))
		parser_error(p, "there is no group '%.40s'; create it, or name another (Debian calls nobody's group nogroup)",
			     group);
}

/* For a directory that is used after "chroot" and "user". */
static bool check_runtime_dir(struct parser *p, const char *path, int mode)
{
	const char *verb = mode & W_OK ? "write in" : mode & R_OK ? "list" : "enter";
	struct line_buf buffer;

	return check_directory(p, in_chroot(p, path, &buffer)) &&
	       check_user_may(p, verb, path, mode);
}

/* Without "tmp-dir", the message names a hook that gets its files in the default directory. */
static void check_tmp_dir(struct parser *p)
{
	const struct config *config = p->config;
	bool is_used = parser_given(p, "auth-user-pass-verify") ||
		       (config->is_server && parser_given(p, "plugin")) ||
		       parser_given(p, "client-connect") ||
		       parser_given(p, "client-crresponse") ||
		       parser_given(p, "tls-crypt-v2-verify");
	struct line_buf buffer;

	if (!config->tmp_dir)
		return;
	if (parser_given(p, "tmp-dir"))
		check_runtime_dir(p, config->tmp_dir, is_used ? W_OK | X_OK : F_OK);
	else if (is_used && access(in_chroot(p, config->tmp_dir, &buffer), F_OK))
		parser_check_error(p, "there is no directory '%s' for its files; make it, or add 'tmp-dir'",
				   in_chroot(p, config->tmp_dir, &buffer));
	else if (is_used)
		check_user_may(p, "write in", config->tmp_dir, W_OK | X_OK);
}

/* Checks only the CRL's type and access. credentials/ reports a missing or malformed CRL. */
static void check_crl(struct parser *p)
{
	const char *path = p->config->crl.path;
	struct line_buf buffer;
	struct stat status;

	if (!path || !parser_given(p, "crl-verify"))
		return;
	if (p->config->crl_is_dir)
		check_user_may(p, "enter", path, X_OK);
	else if ((!stat(in_chroot(p, path, &buffer), &status) || !stat(path, &status)) &&
		 !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		parser_error(p, "'%s' is not a regular file; name one", path);
}

static void check_runtime_paths(struct parser *p)
{
	const struct config *config = p->config;
	struct line_buf buffer;

	if (config->capath && parser_given(p, "capath"))
		check_runtime_dir(p, config->capath, R_OK | X_OK);
	if (config->tls_export_cert && parser_given(p, "tls-export-cert"))
		check_runtime_dir(p, config->tls_export_cert,
				  config->tls_verify.argv ? W_OK | X_OK : F_OK);
	check_tmp_dir(p);
	check_crl(p);
	if (config->client_config_dir && parser_given(p, "client-config-dir") &&
	    check_runtime_dir(p, config->client_config_dir, X_OK) && config->check)
		check_client_files(p, in_chroot(p, config->client_config_dir, &buffer));
}

void check_host(struct parser *p)
{
	const struct config *config = p->config;

	for (const struct option_spec *o = hook_options; o->name; o++)
		if (text_after(o->usage, "COMMAND"))
			check_hook(p, o);
	if (!p->reloading)
		find_plugins(p);
	if (!can_check_host(p))
		return;

	if (config->chroot && parser_given(p, "chroot") &&
	    !check_directory(p, config->chroot))
		return;
	check_outputs(p);
	check_accounts(p, "user", config->user, "group", config->group);
	check_accounts(p, "management-client-user", config->management_client_user,
		       "management-client-group", config->management_client_group);

	check_runtime_paths(p);
}
