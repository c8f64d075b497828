/* SPDX-License-Identifier: MIT */
/*
 * The grammar of the command line. One table of parameters and one of commands
 * drive parsing, help and completion alike.
 */
#ifndef OVPNCTL_COMMANDS_H
#define OVPNCTL_COMMANDS_H

#include "core/args.h"
#include "core/ctl.h"

#define MAX_POSITIONALS	3

enum param_type {
	TYPE_TEXT,
	TYPE_PATH,
	TYPE_NUMBER,
	TYPE_CHOICE,		/* value.number is the word's index in @syntax */
	TYPE_SWITCH,		/* 1 for the first word of @syntax, else 0 */
	TYPE_IP,
	TYPE_IPV4_OR_NONE,
	TYPE_IPV6_OR_NONE,
	TYPE_PREFIX,		/* may be repeated */
	TYPE_IPV4_NETWORK,	/* value.number is the prefix length */
	TYPE_IPV6_NETWORK,
	TYPE_REMOTE_ENDPOINT,
	TYPE_LOCAL_ENDPOINT,
};

struct param {
	const char *keyword;	/* NULL for a positional */
	const char *syntax;
	enum param_type type;
	const char *help;
	uint64_t min, max;
};

struct command {
	const char *group;
	const char *verb;		/* NULL for a command of one word */
	enum param_id positionals[MAX_POSITIONALS + 1];
	int optional;			/* how many trailing positionals may be left out */
	uint64_t keywords;
	/* Returns what is wrong with the arguments as a whole, or NULL. */
	const char *(*check)(const struct args *args);
	int (*run)(struct ctl *ctl, const struct args *args);
	const char *summary;
	const char *details;
};

extern const struct param ctl_params[PARAM_COUNT];
/* Ends with an entry that has no group. */
extern const struct command ctl_commands[];

/* help and complete are not in ctl_commands: they take any words, up to a NULL. */
int cmd_help(struct ctl *ctl, char *const *words);
int cmd_complete(struct ctl *ctl, char *const *words);

#endif /* OVPNCTL_COMMANDS_H */
