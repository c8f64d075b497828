// SPDX-License-Identifier: MIT
/* Options for one client of a server. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "config/parser.h"
#include "config/textfile.h"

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
	char *text = textfile_tidy(bytes, len, &problem);

	if (!text) {
		parser_error(&p, "%s", problem);
		return false;
	}
	parser_read_text(&p, text, p.at);
	textfile_free(text);

	if (p.pushes_framing)
		config->framing = p.pushed_framing;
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

/* A report function has no argument to carry the one that it passes on to. */
static _Thread_local config_report_fn outer_report;

/* A bad file keeps one client out, and does not stop the server. */
static void report_as_warning(bool fatal, const char *text)
{
	struct line line;

	snprintf(line.s, sizeof(line.s), "%s%s", text,
		 fatal ? " (this client would be refused)" : "");
	outer_report(false, line.s);
}

static void check_client_file(struct parser *p, const char *path)
{
	struct config *config = config_derive(p->config);
	const char *problem;
	size_t len;
	char *bytes = textfile_read_raw(path, &len, &problem);

	if (!bytes)
		parser_warn(p, "cannot read '%s': %s", path, problem);
	else if (config)
		config_apply_client(config, path, bytes, len, report_as_warning);
	textfile_free(bytes);
	config_free(config);
}

static int is_client_file(const struct dirent *entry)
{
	return entry->d_name[0] != '.' &&
	       (entry->d_type == DT_REG || entry->d_type == DT_LNK ||
		entry->d_type == DT_UNKNOWN);
}

void check_client_files(struct parser *p, const char *directory)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_client_file, alphasort);

	outer_report = p->report;
	for (int i = 0; i < count; i++) {
		struct line path;

		snprintf(path.s, sizeof(path.s), "%s/%s", directory,
			 entries[i]->d_name);
		check_client_file(p, path.s);
		free(entries[i]);
	}
	free(entries);
}
