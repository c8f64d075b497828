// SPDX-License-Identifier: MIT
/* Options that come from a server, which is trusted with few of them. */
#include <string.h>
#include <utlist.h>

#include "config/lexer.h"
#include "config/parser.h"
#include "util/text.h"

enum pull_action config_filter_pushed(const struct config *config,
				      const char *option)
{
	const struct pull_filter *filter;

	option += strspn(option, " \t");
	DL_FOREACH(config->pull_filters, filter)
		if (text_after(option, filter->prefix))
			return filter->action;
	return PULL_ACCEPT;
}

static bool apply_words(struct parser *p, char *const *words)
{
	const struct other_options *other = other_options_find(words[0]);
	const struct option_spec *option = option_find(words[0]);

	p->name = words[0];
	if (option && !(option->flags & OPT_PUSHED)) {
		parser_warn(p, "a server may not set this; ignored");
	} else if (option) {
		if (!(option->flags & OPT_ROUTE) || !p->config->route_nopull)
			parser_apply(p, words, false);
	} else if (!other) {
		parser_warn(p, "unknown, and ignored");
	} else if (other->verdict == VERDICT_REFUSED) {
		parser_warn(p, "not supported by this version, and ignored");
	} else if (other->verdict == VERDICT_LEAKS && !p->config->route_nopull) {
		p->pushed = false;
		parser_error(p, "not supported by this version, and without it traffic would bypass the tunnel; to connect all the same, add 'pull-filter ignore %s'",
			     words[0]);
		return false;
	}
	return true;
}

bool config_apply_pushed(struct config *config, const char *option,
			 config_report_fn report)
{
	struct parser p = {
		.config = config,
		.report = report,
		.pushed = true,
		.at.source = "pushed option",
	};
	const char *problem = "it is too long";
	char line[CONFIG_MAX_LINE + 1];
	struct words words = {};

	if (memccpy(line, option, '\0', sizeof(line)))
		problem = lexer_split(line, &words);
	if (problem) {
		parser_warn(&p, "ignored: %s", problem);
		return true;
	}
	return !words.count || apply_words(&p, words.word);
}
