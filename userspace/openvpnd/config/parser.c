// SPDX-License-Identifier: MIT
/*
 * Looks up each option, checks its scope and argument count, calls its setter and reports
 * errors.
 */
#include <stdarg.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "config/overrides.h"
#include "config/parser.h"

struct report_line {
	char s[1024];
};

static struct report_line format_at(const struct origin *origin, const char *name,
				    const char *text)
{
	struct report_line line;
	char number[16] = "";

	if (origin->line)
		snprintf(number, sizeof(number), ":%u", origin->line);
	snprintf(line.s, sizeof(line.s), "%s%s: %.40s%s%s", origin->source, number,
		 name ?: "", name ? ": " : "", text);
	text_sanitize(line.s);
	return line;
}

static void emit(struct parser *p, bool fatal, const char *line)
{
	const struct option_spec *option = p->may_be_overridden ? p->setting : NULL;

	if (!p->held || !held_reports_add(p->held, option, fatal, line))
		p->report(fatal, line);
}

void config_report(config_report_fn report, const struct origin *origin,
		   const char *text)
{
	report(true, format_at(origin, NULL, text).s);
}

void config_report_cause(const struct config *config, config_report_fn report,
			 const char *cause)
{
	for (const struct given_option *given = config->given; given && given->option; given++) {
		const struct option_spec *option = given->option;
		const char *rest = text_after(cause, option->name);

		if (rest && *rest == ':') {
			config_report(report, &given->origin, cause);
			return;
		}
	}
	report(true, cause);
}

static void report_skipped(struct parser *p, const char *problem)
{
	char text[704];

	if (++p->skipped > CONFIG_MAX_ERRORS)
		return;
	snprintf(text, sizeof(text), "%s (the line is skipped%s)", problem,
		 p->skipped == CONFIG_MAX_ERRORS ? "; any more are not shown" : "");
	emit(p, false, format_at(&p->at, p->name, text).s);
}

__printf(3, 0)
static void report_problem(struct parser *p, bool fatal, const char *format,
			   va_list args)
{
	char text[640];

	if (p->errors >= CONFIG_MAX_ERRORS)
		return;
	vsnprintf(text, sizeof(text), format, args);
	if (fatal && p->may_skip) {
		report_skipped(p, text);
		return;
	}
	/* A bad pushed option is skipped, and is not fatal to the client. */
	emit(p, fatal && p->scope != SCOPE_PUSHED, format_at(&p->at, p->name, text).s);
	p->errors += fatal;
	if (p->errors == CONFIG_MAX_ERRORS) {
		p->may_be_overridden = false;
		emit(p, true, "too many errors; the rest are not shown");
	}
}

void parser_error(struct parser *p, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_problem(p, true, format, args);
	va_end(args);
}

void parser_warn(struct parser *p, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_problem(p, false, format, args);
	va_end(args);
}

void parser_check_error(struct parser *p, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	report_problem(p, p->config->check && p->scope == SCOPE_MAIN, format, args);
	va_end(args);
}

static void *allocate(struct parser *p, size_t size, bool wipe_early)
{
	void *memory = config_alloc(p->config, size, wipe_early);

	if (!memory) {
		p->may_skip = false;
		p->may_be_overridden = false;
		parser_error(p, "out of memory");
		p->out_of_memory = true;
		p->incomplete = true;
	}
	return memory;
}

void *parser_alloc(struct parser *p, size_t size)
{
	return allocate(p, size, false);
}

void *parser_copy(struct parser *p, const void *data, size_t size, bool wipe_early)
{
	void *copy = allocate(p, size + 1, wipe_early);

	return copy ? memcpy(copy, data, size) : NULL;
}

char *parser_strdup(struct parser *p, const char *text)
{
	return parser_copy(p, text, strlen(text), false);
}

void parser_append(struct parser *p, struct text_item **list, const char *text)
{
	struct text_item *item = parser_alloc(p, sizeof(*item));

	if (!item)
		return;
	item->text = parser_strdup(p, text);
	if (item->text)
		DL_APPEND(*list, item);
}

/* The entry of @option, or else the first free one. */
static struct given_option *find_given(struct parser *p, const struct option_spec *option)
{
	struct given_option *given = p->given;

	while (given->option && given->option != option)
		given++;
	return given;
}

bool parser_given(struct parser *p, const char *name)
{
	const struct given_option *given = find_given(p, option_find(name));

	if (!given->option)
		return false;
	p->at = given->origin;
	p->name = given->option->name;
	return true;
}

void parser_conflict(struct parser *p, const char *one, const char *other)
{
	if (find_given(p, option_find(other))->option && parser_given(p, one))
		parser_error(p, "cannot be used with '%s'; remove one of them",
			     other);
}

static bool fits_usage(const char *usage, char *const *args)
{
	while (*usage) {
		size_t len = strcspn(usage, " ");

		if (!*args)
			return *usage == '[';
		if (memmem(usage, len, "...", 3))
			return true;
		args++;
		usage += len + (usage[len] == ' ');
	}
	return !*args;
}

static bool may_be_unknown(const struct parser *p, const char *name)
{
	const struct text_item *item;

	DL_FOREACH(p->ignore_unknown, item)
		if (!strcmp(item->text, name))
			return true;
	return p->ignore_all_unknown;
}

static void apply_unknown(struct parser *p, bool optional)
{
	struct option_name nearest;

	if (optional || may_be_unknown(p, p->name) || p->scope == SCOPE_PUSHED) {
		parser_warn(p, "unknown option, ignored");
		return;
	}
	nearest = option_nearest(p->name);
	if (*nearest.s)
		parser_error(p, "unknown option; did you mean '%s'?", nearest.s);
	else
		parser_error(p, "unknown option; check its spelling against 'openvpnd --help', or remove it");
}

static void apply_unimplemented(struct parser *p, bool optional)
{
	const struct unimplemented_options *other = unimplemented_find(p->name);

	if (!other)
		apply_unknown(p, optional);
	else if (other->action == UNIMPL_IGNORE)
		parser_warn(p, "ignored: %s", other->reason);
	else if (other->action == UNIMPL_REFUSE)
		parser_error(p, "%s", other->reason);
}

/* Whether an option with @flags is allowed in p->scope. If not, reports why. */
static bool in_scope(struct parser *p, unsigned int flags)
{
	switch (p->scope) {
	case SCOPE_MAIN:
		if (flags & OPT_CCD_ONLY)
			parser_error(p, "is about one client; move it to that client's file in 'client-config-dir'");
		else if ((flags & OPT_ARGV) && p->at.line)
			parser_error(p, "belongs on the command line; remove it here");
		else
			return true;
		break;
	case SCOPE_CONNECTION:
		if (flags & OPT_CONNECTION)
			return true;
		parser_error(p, "cannot differ between remotes; move it out of the <connection> block");
		break;
	case SCOPE_CCD:
		if (flags & OPT_CCD)
			return true;
		if (flags & OPT_ACCESS)
			parser_error(p, "cannot be set for one client; move it to the server's config");
		else
			parser_warn(p, "cannot be set for one client, and is ignored; push it, or move it to the server's config");
		break;
	case SCOPE_PUSHED:
		if (flags & OPT_PUSHED)
			return !(flags & OPT_ROUTE) || !p->config->route_nopull;
		parser_warn(p, "a server may not set this; ignored");
		break;
	}
	return false;
}

static void run_setter(struct parser *p, const struct option_spec *option, char *const *args)
{
	const struct option_spec *outer = p->setting;
	/* "push" checks some options with their setters, but sets none. */
	bool in_push = outer && !strcmp(outer->name, "push");

	p->setting = option;
	p->may_be_overridden = p->held && p->scope == SCOPE_MAIN && !in_push &&
			       p->errors < CONFIG_MAX_ERRORS && option_overrides(option);
	if (p->may_be_overridden)
		p->errors -= held_reports_override(p->held, option);
	option->set(p, args);
	p->may_be_overridden = false;
	p->setting = outer;
}

static void apply_option(struct parser *p, const struct option_spec *option,
			 char *const *args)
{
	struct given_option *given = find_given(p, option);

	p->given_count += !given->option;
	*given = (struct given_option){ option, p->at, p->connections };

	if (p->inline_text && !(option->flags & OPT_INLINE))
		parser_error(p, "cannot be an inline block; write '%s %s'",
			     option->name, option->usage);
	else if (p->inline_text || fits_usage(option->usage, args))
		run_setter(p, option, args);
	else
		parser_error(p, "wrong number of arguments; write '%s%s%s'%s",
			     option->name, *option->usage ? " " : "", option->usage,
			     text_after(option->usage, "COMMAND") ?
			     ", with quotes around a command that has arguments" : "");
}

void parser_apply(struct parser *p, char *const *words, bool optional)
{
	p->name = words[0];
	p->option = option_find(words[0]);
	if (!p->option)
		apply_unimplemented(p, optional);
	else if (in_scope(p, p->option->flags))
		apply_option(p, p->option, words + 1);
	p->name = NULL;
}
