// SPDX-License-Identifier: MIT
/* Hands each option to its setter, and words the complaints. */
#include <stdarg.h>
#include <string.h>
#include <utlist.h>

#include "config/parser.h"
#include "util/text.h"

static void report_at(config_report_fn report, bool fatal,
		      const struct origin *origin, const char *name,
		      const char *text)
{
	char line[1024], number[16] = "";

	if (origin->line)
		snprintf(number, sizeof(number), ":%u", origin->line);
	snprintf(line, sizeof(line), "%s%s: %.40s%s%s", origin->source, number,
		 name ?: "", name ? ": " : "", text);
	text_sanitize(line);
	report(fatal, line);
}

void config_report(config_report_fn report, const struct origin *origin,
		   const char *text)
{
	report_at(report, true, origin, NULL, text);
}

__printf(3, 0)
static void complain(struct parser *p, bool fatal, const char *format,
		     va_list args)
{
	char text[640];

	if (p->errors >= CONFIG_MAX_ERRORS)
		return;
	vsnprintf(text, sizeof(text), format, args);
	report_at(p->report, fatal, &p->at, p->name, text);
	p->errors += fatal;
	if (p->errors == CONFIG_MAX_ERRORS)
		p->report(true, "too many errors; the rest are not shown");
}

void parser_error(struct parser *p, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(p, !p->pushed, format, args);
	va_end(args);
}

void parser_warn(struct parser *p, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(p, false, format, args);
	va_end(args);
}

void *parser_alloc(struct parser *p, size_t size)
{
	void *memory = config_alloc(p->config, size);

	if (!memory)
		parser_error(p, "out of memory");
	return memory;
}

char *parser_strdup(struct parser *p, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = parser_alloc(p, size);

	return copy ? memcpy(copy, text, size) : NULL;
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

bool parser_given(struct parser *p, const char *name)
{
	const struct origin *seen = &p->seen[option_find(name) - option_table];

	if (!seen->source)
		return false;
	p->at = *seen;
	p->name = name;
	return true;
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

static void apply_other(struct parser *p, bool optional)
{
	const struct other_options *other = other_options_find(p->name);

	if (other) {
		if (other->verdict != VERDICT_HARMLESS)
			parser_error(p, "%s", other->remedy);
	} else if (optional || may_be_unknown(p, p->name)) {
		parser_warn(p, "unknown option, ignored");
	} else {
		parser_error(p, "unknown option; check its spelling against 'openvpnd --help', or remove it");
	}
}

void parser_apply(struct parser *p, char *const *words, bool optional)
{
	const struct option_spec *option = option_find(words[0]);

	p->name = words[0];
	p->option = option;
	if (!option) {
		apply_other(p, optional);
		goto out;
	}

	p->seen[option - option_table] = p->at;
	if ((option->flags & OPT_ARGV) && p->at.line)
		parser_error(p, "belongs on the command line; remove it here");
	else if (p->inline_text && !(option->flags & OPT_INLINE))
		parser_error(p, "cannot be an inline block; write '%s %s'",
			     option->name, option->usage);
	else if (!fits_usage(option->usage, words + 1))
		parser_error(p, "wrong number of arguments; write '%s%s%s'",
			     option->name, *option->usage ? " " : "",
			     option->usage);
	else
		option->set(p, words + 1);
out:
	p->name = NULL;
}
