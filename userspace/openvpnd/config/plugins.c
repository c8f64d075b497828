// SPDX-License-Identifier: MIT
/* Parses the options for plugins, and looks for their files. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <utlist.h>

#include "common/lexer.h"
#include "common/text.h"
#include "config/args.h"
#include "config/plugins.h"

/* Debian puts the plugins that are not OpenVPN's own here. */
#define SECOND_DIRECTORY "/usr/lib/openvpn"

#define MIN_EXPORTER_LEN 16
#define MAX_EXPORTER_LEN 4095

void set_plugin(struct parser *p, char *const *args)
{
	struct plugin_option *plugin;
	char *const *rest = args + 1;
	unsigned int count;
	struct words words;

	DL_COUNT(p->config->plugins, plugin, count);
	if (count == CONFIG_MAX_PLUGINS) {
		parser_error(p, "past the limit of %d plugins; remove some", CONFIG_MAX_PLUGINS);
		return;
	}

	/* As in OpenVPN, a single argument is split into words as a configuration line is. */
	if (rest[0] && !rest[1]) {
		char *text = parser_strdup(p, rest[0]);
		const char *problem = text ? lexer_split(text, &words) : NULL;

		if (problem)
			parser_error(p, "%s", problem);
		if (!text || problem)
			return;
		rest = words.word;
	}

	plugin = parser_alloc(p, sizeof(*plugin) + (LEXER_MAX_WORDS + 2) * sizeof(char *));
	if (!plugin)
		return;
	plugin->origin = p->at;
	plugin->name = parser_strdup(p, args[0]);
	plugin->argv[0] = plugin->name;
	for (size_t i = 0; rest[i]; i++)
		plugin->argv[i + 1] = parser_strdup(p, rest[i]);
	if (plugin->name)
		DL_APPEND(p->config->plugins, plugin);
}

void set_exporter(struct parser *p, char *const *args)
{
	if (!text_after(args[0], "EXPORTER"))
		parser_error(p, "the label must begin with EXPORTER");
	else if (!strcmp(args[0], "EXPORTER-OpenVPN-datakeys"))
		parser_error(p, "that label gives the keys of the data channel; choose another");
	else if (arg_uint(p, args[1], MIN_EXPORTER_LEN, MAX_EXPORTER_LEN, &p->config->exporter_len))
		p->config->exporter_label = parser_strdup(p, args[0]);
}

/* Distributions put OpenVPN's plugins below the C library's directory, whose name varies. */
static void get_first_directory(char directory[PATH_MAX])
{
	char libc[PATH_MAX];
	Dl_info info;

	if (!dladdr(gnu_get_libc_version(), &info) || !realpath(info.dli_fname, libc))
		snprintf(libc, sizeof(libc), "/usr/lib/libc.so");
	snprintf(directory, PATH_MAX, "%.256s/openvpn/plugins", dirname(libc));
}

static bool is_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode);
}

static void find_plugin(struct parser *p, struct plugin_option *plugin)
{
	/* A config is often checked on a host that does not have the plugin's package yet. */
	void (*report)(struct parser *p, const char *format, ...) =
		p->config->check ? parser_warn : parser_error;
	char first[PATH_MAX], path[2 * PATH_MAX];
	const char *name = plugin->name;

	p->at = plugin->origin;
	p->name = "plugin";
	if (*name == '/' || text_after(name, "./") || text_after(name, "../")) {
		if (!is_file(name))
			report(p, "there is no file '%s'; the daemon cannot start until it is installed",
			       name);
		return;
	}

	get_first_directory(first);
	snprintf(path, sizeof(path), "%s/%s", first, name);
	if (!is_file(path))
		snprintf(path, sizeof(path), SECOND_DIRECTORY "/%s", name);
	if (is_file(path))
		plugin->argv[0] = parser_strdup(p, path);
	else
		report(p, "there is no '%s' in %s or %s; the daemon cannot start until it is installed",
		       name, first, SECOND_DIRECTORY);
}

void find_plugins(struct parser *p)
{
	struct plugin_option *plugin;

	DL_FOREACH(p->config->plugins, plugin)
		find_plugin(p, plugin);
}

bool config_has_same_plugins(const struct config *one, const struct config *other)
{
	const struct plugin_option *a = one->plugins, *b = other->plugins;

	for (; a && b; a = a->next, b = b->next) {
		if (!text_equal(a->name, b->name))
			return false;
		for (size_t i = 1; a->argv[i] || b->argv[i]; i++)
			if (!text_equal(a->argv[i], b->argv[i]))
				return false;
	}
	return !a && !b;
}
