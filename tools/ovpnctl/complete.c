// SPDX-License-Identifier: MIT
/*
 * `ovpnctl complete -- WORD...` prints what may follow these words, one a line,
 * for completion.bash. The line <files> asks the shell for file names.
 */
#include <dirent.h>
#include <glob.h>
#include <string.h>

#include "daemon/commands.h"
#include "device/inventory.h"
#include "device/netns.h"
#include "parse.h"
#include "pki/server_dir.h"

#define FILES		"<files>"
#define MAX_WORDS	128

static void print_choices(const char *choices)
{
	for (; *choices; choices++)
		putchar(*choices == '|' ? '\n' : *choices);
	putchar('\n');
}

static void print_directory(const char *path)
{
	const struct dirent *entry;
	DIR *dir = opendir(path);

	if (!dir)
		return;
	while ((entry = readdir(dir)))
		if (entry->d_name[0] != '.')
			puts(entry->d_name);
	closedir(dir);
}

/* Lists the default server's clients, since `server` and `dir` follow the client's name. */
static void print_clients(void)
{
	glob_t found;

	if (glob(SERVER_DIR_DEFAULT_PARENT "/" SERVER_DIR_DEFAULT_NAME "/"
		 SERVER_DIR_CLIENTS "/*.crt", 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = basename(found.gl_pathv[i]);

		printf("%.*s\n", (int)(strlen(name) - strlen(".crt")), name);
	}
	globfree(&found);
}

/* The peers of @device or, if that is NULL, the devices. */
static void print_inventory(struct ctl *ctl, const char *device)
{
	struct inventory inventory = { 0 };

	if (inventory_open(ctl, device, &inventory.daemons) ||
	    inventory_load_devices(ctl, &inventory) ||
	    (device && inventory_load_peers(ctl, &inventory)))
		goto out;

	for (size_t i = 0; i < inventory.count; i++) {
		const struct device_entry *entry = &inventory.devices[i];

		if (!device)
			puts(entry->info.name);
		for (size_t j = 0; j < entry->peer_count; j++)
			printf("%u\n", entry->peers[j].id);
	}
out:
	inventory_free(&inventory);
}

static void print_values(struct ctl *ctl, enum param_id id, const char *device)
{
	const struct param *param = &ctl_params[id];

	if (id == P_DEV || id == P_PEER)
		print_inventory(ctl, id == P_PEER ? device : NULL);
	else if (id == P_CONNECTED)
		print_connected_names(ctl);
	else if (id == P_BIND_DEV)
		print_directory("/sys/class/net");
	else if (id == P_SOCKET_NETNS)
		print_directory(NETNS_DIR);
	else if (id == P_CLIENT)
		print_clients();
	else if (param->type == TYPE_PATH)
		puts(FILES);
	else if (param->type == TYPE_CHOICE || param->type == TYPE_SWITCH)
		print_choices(param->syntax);
}

static void print_arguments(struct ctl *ctl, const struct command *command,
			    char *const *words)
{
	const char *device = words[0];
	uint64_t left = command->keywords;

	for (const enum param_id *id = command->positionals; *id;
	     id++, words++) {
		if (*words && command->optional &&
		    command_keyword(command, *words))
			break;
		if (*words)
			continue;
		print_values(ctl, *id, device);
		if (!command->optional)
			return;
		break;
	}

	for (; *words; words += 2) {
		enum param_id id = command_keyword(command, *words);

		if (!words[1]) {
			print_values(ctl, id, device);
			return;
		}
		if (ctl_params[id].type != TYPE_PREFIX)
			left &= ~PARAM(id);
	}

	for (int id = 0; id < PARAM_COUNT; id++)
		if (left & PARAM(id))
			puts(ctl_params[id].keyword);
}

/* The verbs of @group or, if that is NULL, the groups. */
static void print_commands(const char *group)
{
	const char *previous = "";

	for (const struct command *command = ctl_commands; command->group;
	     command++) {
		if (!group && strcmp(command->group, previous) != 0)
			puts(command->group);
		if (group && command->verb && !strcmp(command->group, group))
			puts(command->verb);
		previous = command->group;
	}
}

static bool is_option(const char *word, const char *letter, const char *name)
{
	return !strcmp(word, letter) || !strcmp(word, name);
}

/*
 * Copies the words that are not options to @plain. If the last word is an option
 * that needs a value, prints the values and returns false.
 */
static bool strip_options(struct ctl *ctl, char *const *words, char **plain)
{
	for (int count = 0; *words && count < MAX_WORDS; words++) {
		bool netns = is_option(*words, "-n", "--netns");
		bool batch = is_option(*words, "-b", "--batch");

		if (!netns && !batch && strcmp(*words, "--color") != 0) {
			if (words[0][0] != '-' || !words[0][1])
				plain[count++] = *words;
			continue;
		}

		if (*++words) {
			if (netns)
				netns_enter(ctl, *words);
			continue;
		}
		if (netns)
			print_directory(NETNS_DIR);
		else
			print_choices(batch ? FILES : "auto|always|never");
		return false;
	}
	return true;
}

int cmd_complete(struct ctl *ctl, char *const *words)
{
	char *plain[MAX_WORDS + 1] = { NULL };
	const struct command *command;
	bool help;

	ctl->printed = true;
	if (!strip_options(ctl, words, plain))
		return 0;

	if (!plain[0])
		puts("help");
	help = plain[0] && !strcmp(plain[0], "help");
	words = plain + help;
	command = command_find(words);
	if (command && !help)
		print_arguments(ctl, command,
				command_skip_name(command, words));
	else if (!words[0] || !words[1])
		print_commands(words[0]);
	return 0;
}
