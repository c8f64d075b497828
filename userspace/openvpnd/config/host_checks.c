// SPDX-License-Identifier: MIT
/* Whether the programs, folders and accounts that the options name exist. */
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/parser.h"
#include "util/text.h"

static bool sees_host(const struct parser *p)
{
	const struct config *config = p->config;

	return !p->again || !(config->chroot || config->user || config->group);
}

/* Where @path is now, if it will be opened after "chroot". */
static const char *in_chroot(const struct parser *p, const char *path,
			     struct line *buffer)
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

static void check_directory_of(struct parser *p, const char *option,
			       const char *path)
{
	struct line copy;

	if (!path || !parser_given(p, option))
		return;
	snprintf(copy.s, sizeof(copy.s), "%s", path);
	check_directory(p, dirname(copy.s));
}

static void check_hook(struct parser *p, const struct option_spec *option)
{
	const struct config *config = p->config;
	const struct command *command = (const void *)((const char *)config +
						       option->member);
	struct line buffer;
	struct stat status;
	const char *path;

	if (!command->argv || !parser_given(p, option->name))
		return;
	if (config->script_security < 2)
		parser_error(p, "hooks are not allowed; add 'script-security 2'");
	if (!sees_host(p))
		return;

	path = command->argv[0];
	/* As in OpenVPN, these two first run before the root changes. */
	if (command != &config->up && command != &config->route_up)
		path = in_chroot(p, path, &buffer);
	if (stat(path, &status))
		parser_error(p, "cannot run '%s': %m; give the program's whole path",
			     path);
	else if (!S_ISREG(status.st_mode) || access(path, X_OK))
		parser_error(p, "'%s' is not an executable file; try 'chmod +x'",
			     path);
}

static void check_accounts(struct parser *p, const char *user_option,
			   const char *user, const char *group_option,
			   const char *group)
{
	uint64_t id;

	if (user && !text_to_u64(user, &id) && !getpwnam(user) &&
	    parser_given(p, user_option))
		parser_error(p, "there is no user '%.40s'; create it, or name another",
			     user);
	if (group && !text_to_u64(group, &id) && !getgrnam(group) &&
	    parser_given(p, group_option))
		parser_error(p, "there is no group '%.40s'; create it, or name another (Debian calls nobody's group nogroup)",
			     group);
}

static void check_late_paths(struct parser *p)
{
	const struct config *config = p->config;
	struct line buffer;
	const char *path;

	if (config->capath && parser_given(p, "capath"))
		check_directory(p, in_chroot(p, config->capath, &buffer));
	if (config->tls_export_cert && parser_given(p, "tls-export-cert"))
		check_directory(p, in_chroot(p, config->tls_export_cert, &buffer));
	if (parser_given(p, "tmp-dir"))
		check_directory(p, in_chroot(p, config->tmp_dir, &buffer));
	if (config->client_config_dir && parser_given(p, "client-config-dir")) {
		path = in_chroot(p, config->client_config_dir, &buffer);
		if (check_directory(p, path) && config->check)
			check_client_files(p, path);
	}
}

void check_host(struct parser *p)
{
	const struct config *config = p->config;

	for (const struct option_spec *o = hook_options; o->name; o++)
		if (text_after(o->usage, "COMMAND"))
			check_hook(p, o);
	if (!sees_host(p))
		return;

	if (config->chroot && parser_given(p, "chroot") &&
	    !check_directory(p, config->chroot))
		return;
	check_directory_of(p, config->log_append ? "log-append" : "log",
			   config->log_path);
	check_directory_of(p, "writepid", config->writepid);
	check_directory_of(p, "status", config->status_path);
	check_directory_of(p, "ifconfig-pool-persist", config->pool_persist);
	if (config->management_unix)
		check_directory_of(p, "management", config->management);

	check_accounts(p, "user", config->user, "group", config->group);
	check_accounts(p, "management-client-user", config->management_client_user,
		       "management-client-group", config->management_client_group);

	check_late_paths(p);
}
