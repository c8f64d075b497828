// SPDX-License-Identifier: MIT
/* Options that come from a server, which is trusted with few of them. */
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "config/lexer.h"
#include "config/parser.h"

enum pull_action config_filter_pushed(const struct config *config,
				      const char *option)
{
	const struct pull_filter *filter;
	struct line line, plain = {};
	struct words words;

	/* Or quotes and extra blanks would take an option past its filter. */
	if (memccpy(line.s, option, '\0', sizeof(line.s)) && !lexer_split(line.s, &words))
		join_args(&plain, words.word);

	option += strspn(option, " \t");
	DL_FOREACH(config->pull_filters, filter)
		if (text_after(option, filter->prefix) || text_after(plain.s, filter->prefix))
			break;

	explicit_bzero(&line, sizeof(line));
	explicit_bzero(&plain, sizeof(plain));
	return filter ? filter->action : PULL_ACCEPT;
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
	struct line line;

	if (memccpy(line.s, option, '\0', sizeof(line.s)))
		problem = lexer_split(line.s, &words);
	if (problem)
		parser_warn(&p, "ignored: %s", problem);
	else if (words.count)
		parser_apply(&p, words.word, false);

	/* It may have been a token. */
	explicit_bzero(&line, sizeof(line));
	return !p.out_of_memory;
}
