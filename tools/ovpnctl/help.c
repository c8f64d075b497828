// SPDX-License-Identifier: MIT
/* The command `help`, which prints from the tables in commands.c. */
#include <string.h>

#include "parse.h"

#define HELP_COLUMN 29

static const char options_help[] =
	"Options:\n"
	"  -j, --json                 print JSON\n"
	"  -n, --netns NAME           work in this network namespace\n"
	"      --color auto|always|never\n"
	"  -b, --batch FILE           run one command a line; - is standard input\n"
	"  -f, --force                go on with a batch after a failure\n"
	"  -h, --help                 describe the command\n"
	"  -V, --version              print the version\n";

/* Prints @text in the second column of a line that has @used characters. */
static void print_beside(int used, const char *text)
{
	if (used > HELP_COLUMN - 2) {
		putchar('\n');
		used = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - used, "", text);
}

static int print_name(const struct command *command)
{
	return printf("%s%s%s", command->group, command->verb ? " " : "",
		      command->verb ?: "");
}

static void list_commands(const char *group)
{
	printf("Usage: ovpnctl [OPTION]... %s [ARGUMENT]...\n\nCommands:\n",
	       group ? "COMMAND" : "[COMMAND]");
	for (const struct command *command = ctl_commands; command->group;
	     command++) {
		if (group && strcmp(group, command->group) != 0)
			continue;
		fputs("  ", stdout);
		printf("%*s%s\n", 16 - print_name(command), "",
		       command->summary);
	}
	printf("\n%s\nRun 'ovpnctl help COMMAND' for a command's arguments.\n",
	       options_help);
}

static void describe(const struct command *command)
{
	int count = 0;

	while (command->positionals[count])
		count++;

	fputs("Usage: ovpnctl ", stdout);
	print_name(command);
	for (int i = 0; i < count; i++)
		printf(" %s%s", i >= count - command->optional ? "[" : "",
		       ctl_params[command->positionals[i]].syntax);
	printf("%.*s%s\n\n%s.\n", command->optional, "]]]",
	       command->keywords ? " [SETTING]..." : "", command->summary);
	if (command->details)
		printf("\n%s\n", command->details);

	if (command->keywords)
		puts("\nSettings:");
	for (int id = 0; id < PARAM_COUNT; id++) {
		const struct param *param = &ctl_params[id];

		if (command->keywords & PARAM(id))
			print_beside(printf("  %s %s", param->keyword,
					    param->syntax),
				     param->help);
	}
}

int cmd_help(struct ctl *ctl, char *const *words)
{
	const struct command *command = command_find(words);

	if (words[0] && !command_group_exists(words[0]))
		return ctl_usage(ctl, "unknown command '%s'", words[0]);

	if (command)
		describe(command);
	else
		list_commands(words[0]);
	ctl->printed = true;
	return 0;
}
