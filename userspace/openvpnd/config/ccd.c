// SPDX-License-Identifier: MIT
/* Applies per-client options, and checks the files of "client-config-dir" for --check. */
#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "common/textfile.h"
#include "config/args.h"
#include "config/ccd.h"
#include "config/parser.h"
#include "config/server.h"
#include "config/validate.h"

/*
 * Options that control a client's access, besides those with OPT_ACCESS. "config" may
 * include any of them, and firewall rules often depend on a client's fixed address.
 */
#define ACCESS_OPTIONS \
	"auth-gen-token config disable ifconfig-ipv6-push ifconfig-push " \
	"ifconfig-push-constraint member-of opt-verify session-timeout verify-hash"

static bool is_access_option(const char *name)
{
	return text_index(ACCESS_OPTIONS, ' ', name) >= 0;
}

/* Takes the next word that could be an option's name, skipping quotes and other punctuation. */
static struct option_name next_name(const char **rest)
{
	struct option_name name = {};
	size_t len = 0;

	while (**rest && !isalnum((unsigned char)**rest))
		++*rest;
	for (; isalnum((unsigned char)**rest) || **rest == '-' || **rest == '_'; ++*rest)
		if (len < sizeof(name.s) - 1)
			name.s[len++] = **rest;
	return name;
}

/* This avoids lexer_split(), since the line's error may be one of quoting. */
bool line_controls_access(const char *line)
{
	const struct option_spec *option;
	struct option_name name;

	if (strchr("#;", *line))
		return false;
	name = next_name(&line);
	if (!strcmp(name.s, "setenv") && !strcmp(next_name(&line).s, "opt"))
		name = next_name(&line);
	option = option_find(name.s);
	if (is_access_option(name.s) || (option && (option->flags & OPT_ACCESS)))
		return true;
	/* A misspelt "disable" must not let the client in. */
	return !option && is_access_option(option_nearest(name.s).s);
}

bool config_apply_client(struct config *config, const char *source,
			 const char *bytes, size_t len, config_report_fn report)
{
	struct parser p = {
		.config = config,
		.report = report,
		.scope = SCOPE_CCD,
		.at.source = source,
	};
	const char *problem;
	char *text = textfile_normalize(bytes, len, &problem);

	if (!text) {
		parser_error(&p, "%s", problem);
		return false;
	}
	parser_read_text(&p, text, p.at);
	textfile_free(text);
	check_pushes(&p);

	if (p.pushes_framing)
		config->compression.framing = p.pushed_framing;
	if (config->keepalive_timeout && parser_given(&p, "keepalive")) {
		remove_pushes(config, "ping ");
		remove_pushes(config, "ping-restart ");
		expand_keepalive(&p);
	}
	if (config->topology == TOPOLOGY_SUBNET &&
	    config->ifconfig_push_local.family &&
	    ip_netmask_len(&config->ifconfig_push_peer_or_mask) < 0 &&
	    parser_given(&p, "ifconfig-push"))
		parser_warn(&p, "with 'topology subnet', the client expects a netmask such as 255.255.255.0");
	return !p.errors;
}

/* Where report_as_warning() sends its text, as a config_report_fn has no context argument. */
static _Thread_local config_report_fn outer_report;

/* A bad file keeps one client out, and does not stop the server. */
static void report_as_warning(bool fatal, const char *text)
{
	struct line_buf line;

	snprintf(line.s, sizeof(line.s), "%s%s", text,
		 fatal ? " (this client would be refused)" : "");
	outer_report(false, line.s);
}

/* Saves the fork() of user_is_denied() for most files of a large directory. */
static bool is_world_readable(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && S_ISREG(status.st_mode) &&
	       (status.st_mode & 0444) == 0444;
}

static void check_client_file(struct parser *p, const char *path)
{
	struct config *config = config_derive(p->config);
	const char *problem;
	size_t len;
	char *bytes = textfile_read_raw(path, &len, &problem);

	if (!bytes)
		parser_warn(p, "cannot read '%s': %s (this client would be refused)", path,
			    problem);
	else if (config)
		config_apply_client(config, path, bytes, len, report_as_warning);
	textfile_free(bytes);
	config_free(config);
}

static int is_client_file(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && entry->d_type != DT_DIR;
}

void check_client_files(struct parser *p, const char *directory)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_client_file, alphasort);

	outer_report = p->report;
	for (int i = 0; i < count; i++) {
		struct line_buf path, inside;

		snprintf(path.s, sizeof(path.s), "%s/%s", directory,
			 entries[i]->d_name);
		check_client_file(p, path.s);

		snprintf(inside.s, sizeof(inside.s), "%s/%s", p->config->client_config_dir,
			 entries[i]->d_name);
		if (!is_world_readable(path.s) && user_is_denied(p->config, inside.s, R_OK))
			parser_warn(p, "user '%.40s' may not read '%s' (this client would be refused)",
				    p->config->user, path.s);
		free(entries[i]);
	}
	free(entries);
}
