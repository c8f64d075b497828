/* SPDX-License-Identifier: MIT */
#ifndef OPENVPND_CONFIG_LEXER_H
#define OPENVPND_CONFIG_LEXER_H

#define LEXER_MAX_WORDS 16

struct words {
	int count;
	char *word[LEXER_MAX_WORDS + 1];	/* ends with NULL */
};

/*
 * Splits @line in place, by OpenVPN's rules for quotes, backslashes and
 * comments. Returns NULL, or what is wrong with the line and how to mend it.
 */
const char *lexer_split(char *line, struct words *words);

#endif
