// SPDX-License-Identifier: MIT
/* Options about the process, and about reading options. */
#include <string.h>
#include <unistd.h>

#include "config/parser.h"

void set_config(struct parser *p, char *const *args)
{
	parser_read_file(p, args[0]);
}

/* At once, as OpenVPN does: a later "config" is relative to it. */
void set_cd(struct parser *p, char *const *args)
{
	if (chdir(args[0]))
		parser_error(p, "cannot change to '%s': %m", args[0]);
}

void set_log(struct parser *p, char *const *args)
{
	p->config->log_path = parser_strdup(p, args[0]);
	p->config->log_append = false;
}

void set_log_append(struct parser *p, char *const *args)
{
	set_log(p, args);
	p->config->log_append = true;
}

/* Other variables only reach scripts and push-peer-info, which are refused. */
void set_setenv(struct parser *p, char *const *args)
{
	if (!strcmp(args[0], "opt") && args[1])
		parser_apply(p, args + 1, true);
	else if (!strcmp(args[0], "FORWARD_COMPATIBLE"))
		p->ignore_all_unknown = args[1] && !strcmp(args[1], "1");
}

void set_ignore_unknown(struct parser *p, char *const *args)
{
	while (*args)
		parser_append(p, &p->ignore_unknown, *args++);
}
