// SPDX-License-Identifier: MIT
/* Finds the options in a file or on the command line. */
#include <string.h>

#include "config/lexer.h"
#include "config/parser.h"
#include "config/textfile.h"
#include "util/text.h"

/* The text of a file, whose every line ends with LF, and how far we are. */
struct cursor {
	char *rest;
	unsigned int line;
};

static char *next_line(struct cursor *cursor)
{
	if (!*cursor->rest)
		return NULL;
	cursor->line++;
	return strsep(&cursor->rest, "\n");
}

static bool closes_block(const char *line, const char *name)
{
	line = text_after(line, "</");
	if (line)
		line = text_after(line, name);
	return line && *line == '>';
}

static void read_block(struct parser *p, struct cursor *cursor, char *name)
{
	char *words[] = { name, "[inline]", NULL };
	char *text = cursor->rest;

	for (char *line; (line = next_line(cursor)); cursor->rest[-1] = '\n') {
		if (!closes_block(line, name))
			continue;
		*line = '\0';
		p->inline_text = text;
		parser_apply(p, words, false);
		p->inline_text = NULL;
		return;
	}
	parser_error(p, "<%.40s> is never closed; end the block with </%.40s>",
		     name, name);
	p->incomplete = true;
}

static void read_line(struct parser *p, struct cursor *cursor, char *line)
{
	const char *problem;
	struct words words;
	size_t len;

	if (strlen(line) > CONFIG_MAX_LINE) {
		parser_error(p, "the line is longer than the limit of %d bytes",
			     CONFIG_MAX_LINE);
		return;
	}
	/* Going on would quote the lines of a secret in error messages. */
	if (text_after(line, "-----BEGIN")) {
		parser_error(p, "a key or certificate stands outside an inline block; put it between tags such as <key> and </key>");
		cursor->rest += strlen(cursor->rest);
		p->incomplete = true;
		return;
	}

	problem = lexer_split(line, &words);
	if (problem) {
		parser_error(p, "%s", problem);
		return;
	}
	if (!words.count)
		return;

	line = words.word[0];
	len = strlen(line);
	if (words.count == 1 && text_after(line, "</")) {
		parser_error(p, "%.40s closes no block; remove it, or open the block above",
			     line);
	} else if (words.count == 1 && line[0] == '<' && line[len - 1] == '>') {
		line[len - 1] = '\0';
		read_block(p, cursor, line + 1);
	} else {
		if (text_after(line, "--"))
			words.word[0] += 2;
		parser_apply(p, words.word, false);
	}
}

static char *open_file(struct parser *p, const char *path)
{
	const char *problem;
	char *text;

	if (p->depth == CONFIG_MAX_DEPTH || p->files == CONFIG_MAX_FILES) {
		parser_error(p, "past the limit of %d files, nested %d deep; does '%s' include itself?",
			     CONFIG_MAX_FILES, CONFIG_MAX_DEPTH, path);
		return NULL;
	}
	p->files++;
	text = textfile_read(path, &problem);
	if (!text)
		parser_error(p, "cannot read '%s': %s", path, problem);
	return text;
}

void parser_read_file(struct parser *p, const char *path)
{
	const char *source = parser_strdup(p, path);
	char *text = source ? open_file(p, path) : NULL;
	struct cursor cursor = { .rest = text };
	char *line;

	if (!text) {
		p->incomplete = true;
		return;
	}

	p->name = NULL;
	p->first_file = p->first_file ?: source;
	p->depth++;
	while (p->errors < CONFIG_MAX_ERRORS && (line = next_line(&cursor))) {
		p->at = (struct origin){ source, cursor.line };
		read_line(p, &cursor, line);
	}
	p->depth--;
	textfile_free(text);
}

void parser_read_argv(struct parser *p, int argc, char *const *argv)
{
	const struct origin command_line = { .source = "command line" };

	p->at = command_line;
	if (argc == 1 && argv[0][0] != '-') {
		parser_apply(p, (char *[]){ "config", argv[0], NULL }, false);
		return;
	}

	for (int first = 0, end = 1; first < argc; first = end++) {
		char *words[LEXER_MAX_WORDS + 1] = {};

		while (end < argc && !text_after(argv[end], "--"))
			end++;

		p->at = command_line;
		if (!text_after(argv[first], "--")) {
			parser_error(p, "'%s' is not an option; see 'openvpnd --help'",
				     argv[first]);
			p->incomplete = true;
		} else if (end - first > LEXER_MAX_WORDS) {
			parser_error(p, "%s has more than %d arguments",
				     argv[first], LEXER_MAX_WORDS - 1);
		} else {
			memcpy(words, argv + first, (end - first) * sizeof(char *));
			words[0] += 2;
			parser_apply(p, words, false);
		}
	}
}
