/* SPDX-License-Identifier: MIT */
/* Finds the command that a command line names, and parses its arguments. */
#ifndef OVPNCTL_PARSE_H
#define OVPNCTL_PARSE_H

#include "commands.h"

/* The command that the NULL-terminated @words start with, or NULL. */
const struct command *command_find(char *const *words);
bool command_group_exists(const char *group);
/* The parameter that @word introduces, or P_NONE. */
enum param_id command_keyword(const struct command *command, const char *word);
/* The words after the command's name. */
char *const *command_skip_name(const struct command *command,
			       char *const *words);

/* @args points into @words. Fails with ctl_usage(). */
int args_parse(struct ctl *ctl, const struct command *command,
	       char *const *words, struct args *args);
/* Splits a line of a batch in place, ending @words with NULL. */
int args_split(struct ctl *ctl, char *line, char **words, size_t size);

#endif /* OVPNCTL_PARSE_H */
