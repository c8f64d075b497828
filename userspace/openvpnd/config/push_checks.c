// SPDX-License-Identifier: MIT
/* Checks that clients will understand the options in a server's "push" lines. */
#include <string.h>
#include <utlist.h>

#include "common/lexer.h"
#include "common/text.h"
#include "config/args.h"
#include "config/parser.h"
#include "config/validate.h"

/*
 * Options that every client parses as openvpnd does. For the rest, other clients may
 * accept arguments that openvpnd refuses.
 */
#define COMMON_SYNTAX \
	"ifconfig ifconfig-ipv6 redirect-gateway redirect-private route route-ipv6 topology"

/* Pushed options of the protocol itself, of OpenVPN 2.7 and of OpenVPN 3. */
#define OTHER_PUSHES \
	"block-ipv4 client-ip custom-control key-derivation peer-id protocol-flags " \
	"push-continuation redirect-dns"

/* Where keep_first_problem() stores its text, as a config_report_fn has no context argument. */
static _Thread_local char first_problem[1024];

static void keep_first_problem(bool fatal __always_unused, const char *text)
{
	if (!*first_problem)
		snprintf(first_problem, sizeof(first_problem), "%s", text_after(text, ": ") ?: text);
}

/* Parses @words as an openvpnd client would if they were pushed to it. Returns its complaint. */
static const char *find_problem(char *const *words)
{
	struct parser client = {
		.config = config_new(),
		.report = keep_first_problem,
		.scope = SCOPE_PUSHED,
		.at.source = "",
	};

	if (!client.config)
		return NULL;
	client.config->allow_pull_fqdn = true;
	*first_problem = '\0';
	parser_apply(&client, words, false);
	config_free(client.config);
	return client.errors ? first_problem : NULL;
}

static void check_arguments(struct parser *p, char *const *words)
{
	const char *problem = find_problem(words);

	if (!problem)
		return;
	if (text_index(COMMON_SYNTAX, ' ', words[0]) >= 0)
		parser_check_error(p, "clients will not understand it: %s", problem);
	else
		parser_warn(p, "openvpnd clients will not understand it: %s", problem);
}

const char *config_check_pushed(const char *option)
{
	const char *problem;
	struct words words;
	struct line_buf line;

	snprintf(line.s, sizeof(line.s), "%s", option);
	problem = lexer_split(line.s, &words);
	if (problem || !words.count || text_index(COMMON_SYNTAX, ' ', words.word[0]) < 0)
		return problem;
	return find_problem(words.word);
}

/* A name that resembles no pushable option may be meant for another implementation. */
static void check_unknown(struct parser *p, const char *name)
{
	struct option_name nearest = option_nearest(name);
	const struct option_spec *option = option_find(nearest.s);

	if (option && (option->flags & OPT_PUSHED))
		parser_check_error(p, "clients know no option '%.40s'; did you mean '%s'?",
				   name, nearest.s);
	else
		parser_warn(p, "'%.40s' is not an option of OpenVPN 2.6; check its spelling",
			    name);
}

static void check_push(struct parser *p, const char *text)
{
	const struct option_spec *option;
	const char *problem, *name;
	struct words words;
	struct line_buf line;

	snprintf(line.s, sizeof(line.s), "%s", text);
	problem = lexer_split(line.s, &words);
	if (problem) {
		parser_warn(p, "clients may not understand it: %s", problem);
		return;
	}
	if (!words.count)
		return;

	name = words.word[0];
	option = option_find(name);
	if (option && (option->flags & OPT_PUSHED))
		check_arguments(p, words.word);
	else if (option && (option->flags & OPT_SERVER))
		parser_warn(p, "'%s' is for the server, and clients ignore it; write it without 'push'",
			    name);
	else if (!option && !unimplemented_find(name) &&
		 text_index(OTHER_PUSHES, ' ', name) < 0)
		check_unknown(p, name);
}

void check_pushes(struct parser *p)
{
	const struct push_line *line;

	p->name = "push";
	DL_FOREACH(p->push_lines, line) {
		p->at = line->origin;
		check_push(p, line->item->text);
	}
	p->name = NULL;
}
