// SPDX-License-Identifier: MIT
/* Filters and applies the options that a server pushes to a client. */
#include <string.h>
#include <utlist.h>

#include "common/lexer.h"
#include "common/text.h"
#include "config/args.h"
#include "config/parser.h"

enum pull_action config_filter_pushed(const struct config *config,
				      const char *option)
{
	const struct pull_filter *filter;
	struct line_buf line, plain = {};
	const struct option_spec *spec = NULL;
	struct words words;

	/* Match the unquoted form too, or quotes and extra blanks would evade a filter. */
	if (memccpy(line.s, option, '\0', sizeof(line.s)) && !lexer_split(line.s, &words)) {
		join_args(&plain, words.word);
		if (config->route_nopull && words.count)
			spec = option_find(words.word[0]);
	}

	option += strspn(option, " \t");
	DL_FOREACH(config->pull_filters, filter)
		if (text_after(option, filter->prefix) || text_after(plain.s, filter->prefix))
			break;

	explicit_bzero(&line, sizeof(line));
	explicit_bzero(&plain, sizeof(plain));
	if (filter && filter->action != PULL_ACCEPT)
		return filter->action;
	return spec && (spec->flags & OPT_ROUTE) ? PULL_IGNORE : PULL_ACCEPT;
}

char *config_pushed_echo(const char *option)
{
	struct line_buf line, text = {};
	struct words words;
	bool is_echo = memccpy(line.s, option, '\0', sizeof(line.s)) &&
		       !lexer_split(line.s, &words) && words.count &&
		       !strcmp(words.word[0], "echo");

	if (is_echo)
		join_args(&text, words.word + 1);
	explicit_bzero(&line, sizeof(line));
	return is_echo ? strdup(text.s) : NULL;
}

bool config_apply_pushed(struct config *config, const char *option,
			 config_report_fn report)
{
	struct parser p = {
		.config = config,
		.report = report,
		.scope = SCOPE_PUSHED,
		.at.source = "pushed option",
	};
	const char *problem = "it is too long";
	struct words words = {};
	struct line_buf line;

	if (memccpy(line.s, option, '\0', sizeof(line.s)))
		problem = lexer_split(line.s, &words);
	if (problem)
		parser_warn(&p, "ignored: %s", problem);
	else if (words.count)
		parser_apply(&p, words.word, false);

	/* The line may have held an "auth-token". */
	explicit_bzero(&line, sizeof(line));
	return !p.out_of_memory;
}
