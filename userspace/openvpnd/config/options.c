// SPDX-License-Identifier: MIT
/* Looks up options by name, suggests a name for a typo, and prints --help. */
#include <ctype.h>
#include <string.h>

#include "common/text.h"
#include "config/options.h"

#define NAME_SIZE	sizeof(struct option_name)
#define PAGE_WIDTH	79

const struct option_group option_groups[] = {
	{ "The process", process_options },
	{ "The transport", transport_options },
	{ "The device", device_options },
	{ "Routes", route_options },
	{ "Name resolution", dns_options },
	{ "Certificates", identity_options },
	{ "Keys that are not in a file", key_options },
	{ "The control channel", control_options },
	{ "The data channel", data_options },
	{ "A server", server_options },
	{ "Gateways and groups", firewall_options },
	{ "A client", client_options },
	{ "Proxies", proxy_options },
	{ "Hooks", hook_options },
	{ "Status and management", manage_options },
	{}
};

/* A client's file is parsed on the loop, and a long one has the same option in each line. */
const struct option_spec *option_find(const char *name)
{
	static _Thread_local const struct option_spec *last;

	if (last && !strcmp(last->name, name))
		return last;
	for_each_option(o) {
		if (*o->name == *name && !strcmp(o->name, name)) {
			last = o;
			return o;
		}
	}
	return NULL;
}

const struct unimplemented_options *unimplemented_find(const char *name)
{
	for (const struct unimplemented_options *o = unimplemented_options; o->names; o++)
		if (text_index(o->names, ' ', name) >= 0)
			return o;
	return NULL;
}

/* The insertions, deletions, changes and swaps that turn @typo into @name. */
static size_t edit_distance(const char *typo, const char *name)
{
	size_t rows = strlen(typo), columns = strlen(name);
	size_t d[NAME_SIZE][NAME_SIZE];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				d[i][j] = i + j;
				continue;
			}
			d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1,
				      d[i - 1][j - 1] + (typo[i - 1] != name[j - 1]));
			if (i > 1 && j > 1 && typo[i - 1] == name[j - 2] &&
			    typo[i - 2] == name[j - 1])
				d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
		}
	}
	return d[rows][columns];
}

struct search {
	struct option_name typo, best;
	size_t distance;
};

static void consider_names(struct search *search, const char *names)
{
	while (*names) {
		int len = strcspn(names, " ");
		struct option_name name;
		size_t distance;

		snprintf(name.s, sizeof(name.s), "%.*s", len, names);
		distance = edit_distance(search->typo.s, name.s);
		if (distance < search->distance) {
			search->distance = distance;
			search->best = name;
		}
		names += len + (names[len] == ' ');
	}
}

struct option_name option_nearest(const char *typo)
{
	struct search search = {};
	size_t len;

	for (len = 0; typo[len] && len < NAME_SIZE - 1; len++)
		search.typo.s[len] = tolower((unsigned char)typo[len]);
	/* Suggest nothing if more than a third of the name would have to change. */
	search.distance = len / 3 + 1;

	for_each_option(o)
		consider_names(&search, o->name);
	for (const struct unimplemented_options *o = unimplemented_options; o->names; o++)
		consider_names(&search, o->names);
	return search.best;
}

void print_wrapped(FILE *out, const char *indent, const char *text)
{
	size_t width = PAGE_WIDTH - strlen(indent);

	while (*text) {
		size_t len = strlen(text);
		const char *blank = len > width ? memrchr(text, ' ', width + 1) : NULL;

		if (blank)
			len = blank - text;
		fprintf(out, "%s%.*s\n", indent, (int)len, text);
		text += len + !!blank;
	}
}

void config_print_help(FILE *out)
{
	fputs("Usage: openvpnd --config FILE [--OPTION [ARGUMENT]...]...\n"
	      "\n"
	      "An OpenVPN client and server whose data channel runs in the kernel.\n"
	      "In a file, options stand one on a line, without the dashes.\n", out);
	for (const struct option_group *g = option_groups; g->title; g++) {
		fprintf(out, "\n%s:\n", g->title);
		for (const struct option_spec *o = g->options; o->name; o++) {
			fprintf(out, "--%s%s%s\n", o->name, *o->usage ? " " : "",
				o->usage);
			print_wrapped(out, "    ", o->help);
		}
	}
}
