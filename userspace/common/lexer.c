// SPDX-License-Identifier: MIT
/* Splits a configuration line into words, with OpenVPN's quoting rules. */
#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "common/lexer.h"

static bool is_blank(char c)
{
	return isspace((unsigned char)c);
}

/* Unquotes the word at *@cursor in place, and moves *@cursor past it. */
static const char *take_word(char **cursor)
{
	char *in = *cursor, *out = *cursor;
	char quote = '\0';

	if (*in == '"' || *in == '\'')
		quote = *in++;

	while (*in && (quote ? *in != quote : !is_blank(*in))) {
		if (*in == '\\' && quote != '\'') {
			in++;
			if (*in != '\\' && *in != '"' && !is_blank(*in))
				return "stray backslash; write \\\\ for one, or use forward slashes in paths";
		}
		*out++ = *in++;
	}
	if (quote && !*in)
		return "a quote is never closed; close it on the same line";

	*cursor = *in ? in + 1 : in;
	*out = '\0';
	return NULL;
}

const char *lexer_split(char *line, struct words *words)
{
	memset(words, 0, sizeof(*words));

	for (;;) {
		const char *problem;

		while (is_blank(*line))
			line++;
		if (!*line || *line == '#' || *line == ';')
			return NULL;
		if (words->count == LEXER_MAX_WORDS)
			return "more than 16 words; put each option on a line of its own";

		words->word[words->count++] = line;
		problem = take_word(&line);
		if (problem)
			return problem;
	}
}
