// SPDX-License-Identifier: MIT
/*
 * Checks that the manual's option reference matches the table of options. Run it from the
 * top of the checkout; with --update, it rewrites the page.
 */
#include <stdlib.h>

#include "common/textfile.h"
#include "config/options.h"
#include "daemon_fixtures.h"

#define PAGE	"Documentation/options.rst"
/* What follows this line of the page is generated. */
#define MARKER	".. Generated from here on, by build/unit/test_config_reference --update\n"

static void print_title(FILE *out, const char *title)
{
	fprintf(out, "\n%s\n", title);
	for (size_t i = strlen(title); i; i--)
		fputc('=', out);
	fputs("\n\n", out);
}

/* Turns 'words in quotes' into literals, and leaves apostrophes alone. */
static void print_prose(FILE *out, const char *text)
{
	char marked[2048], *end = marked;
	bool quoted = false;

	assert_true(2 * strlen(text) < sizeof(marked));
	for (const char *c = text; *c; c++) {
		if (*c == '\'' && (quoted || c == text || strchr(" (", c[-1]))) {
			end = stpcpy(end, "``");
			quoted = !quoted;
		} else {
			*end++ = *c;
		}
	}
	*end = '\0';
	print_wrapped(out, "    ", marked);
}

static void print_scopes(FILE *out, unsigned int flags)
{
	static const struct {
		unsigned int set, clear;
		const char *name;
	} scopes[] = {
		{ OPT_ARGV, 0, "command line only" },
		{ OPT_SERVER, OPT_CCD_ONLY, "server only" },
		{ OPT_CLIENT, 0, "not on a server" },
		{ OPT_CCD_ONLY, 0, "per client only" },
		{ OPT_CCD, OPT_CCD_ONLY, "per client" },
		{ OPT_CONNECTION, 0, "per remote" },
		{ OPT_PUSHED, 0, "pushable" },
		{ OPT_INLINE, 0, "inline" },
	};
	bool any = false;

	for (size_t i = 0; i < COUNT_OF(scopes); i++) {
		if (!(flags & scopes[i].set) || (flags & scopes[i].clear))
			continue;
		fprintf(out, "%s%s", any ? ", " : "    *(", scopes[i].name);
		any = true;
	}
	if (any)
		fputs(")*\n", out);
}

static void print_group(FILE *out, const struct option_group *group)
{
	print_title(out, group->title);
	for (const struct option_spec *o = group->options; o->name; o++) {
		fprintf(out, "``%s%s%s``\n", o->name, *o->usage ? " " : "", o->usage);
		print_prose(out, o->help);
		print_scopes(out, o->flags);
	}
}

static void print_unimplemented(FILE *out, const char *title, enum unimplemented_action action)
{
	print_title(out, title);
	for (const struct unimplemented_options *o = unimplemented_options; o->names; o++) {
		char text[1024];

		if (o->action != action)
			continue;
		fputs("-\n", out);
		snprintf(text, sizeof(text), "'%s': %s.", o->names, o->reason);
		print_prose(out, text);
	}
}

/* The page as it should be, given what it is now. */
static char *generate(const char *page)
{
	const char *marker = strstr(page, MARKER);
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	assert_non_null(marker);
	assert_non_null(out);
	fprintf(out, "%.*s" MARKER, (int)(marker - page), page);
	for (const struct option_group *g = option_groups; g->title; g++)
		print_group(out, g);
	print_unimplemented(out, "Accepted, with nothing to change", UNIMPL_ACCEPT);
	print_unimplemented(out, "Ignored, with a warning", UNIMPL_IGNORE);
	print_unimplemented(out, "Refused", UNIMPL_REFUSE);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void the_reference_matches_the_table(void **state)
{
	const bool *update = *state;
	const char *problem;
	char *page, *wanted;
	size_t len;

	page = textfile_read_raw(PAGE, &len, &problem);
	assert_non_null(page);
	wanted = generate(page);
	if (*update)
		write_file(PAGE, wanted);
	else if (strcmp(page, wanted) != 0)
		fail_msg(PAGE " is out of date; run this test with --update");
	free(wanted);
	textfile_free(page);
}

int main(int argc, char **argv)
{
	bool update = argc == 2 && !strcmp(argv[1], "--update");
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(the_reference_matches_the_table, &update),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
