/* SPDX-License-Identifier: MIT */
/* Splits one line of OpenVPN's configuration syntax into words. */
#ifndef COMMON_LEXER_H
#define COMMON_LEXER_H

#define LEXER_MAX_WORDS 16

struct words {
	int count;
	char *word[LEXER_MAX_WORDS + 1];	/* ends with NULL */
};

/*
 * Splits @line in place, by OpenVPN's rules for quotes, backslashes and comments. Returns
 * NULL, or an error message.
 */
const char *lexer_split(char *line, struct words *words);

#endif
