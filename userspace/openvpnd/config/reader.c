// SPDX-License-Identifier: MIT
/* Splits files and the command line into options and inline blocks, for parser_apply(). */
#include <string.h>
#include <sys/stat.h>

#include "common/lexer.h"
#include "common/text.h"
#include "common/textfile.h"
#include "config/ccd.h"
#include "config/parser.h"

/* The unread text of a file, in which every line ends with LF, and the current line number. */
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

static size_t indent_of(const char *line)
{
	return strspn(line, " \t");
}

static bool closes_block(const char *line, const char *name)
{
	line = text_after(line + indent_of(line), "</");
	if (line)
		line = text_after(line, name);
	return line && *line == '>';
}

/*
 * Reads an inline block. Each line loses only the @indent of the opening tag, since a
 * password may begin with blanks.
 */
static void read_block(struct parser *p, struct cursor *cursor, char *name,
		       size_t indent)
{
	char *words[] = { name, "[inline]", NULL };
	char *text = cursor->rest, *end = text;
	char *line;

	while ((line = next_line(cursor))) {
		size_t len;

		if (closes_block(line, name)) {
			*end = '\0';
			p->inline_text = text;
			parser_apply(p, words, false);
			p->inline_text = NULL;
			return;
		}
		line += MIN(indent, indent_of(line));
		len = strlen(line);
		memmove(end, line, len);
		end += len;
		*end++ = '\n';
	}
	/* An unclosed block hides the rest of the file, so the error cannot be skipped. */
	p->may_skip = false;
	parser_error(p, "<%.40s> is never closed; end the block with </%.40s>",
		     name, name);
	p->incomplete = true;
}

/* Text pasted from a web page may have curly quotes or no-break spaces, which are hard to see. */
static void warn_of_typography(struct parser *p, const struct words *words)
{
	for (int i = 0; i < words->count; i++) {
		const char *word = words->word[i];

		if (text_after(word, "\u201c") || text_after(word, "\u2018")) {
			parser_warn(p, "a curly quote is ordinary text; type \" instead");
			return;
		}
		if (strstr(word, "\u00a0")) {
			parser_warn(p, "a no-break space does not part words; type a space instead");
			return;
		}
	}
}

static void read_line(struct parser *p, struct cursor *cursor, char *line)
{
	size_t indent = indent_of(line);
	const char *problem;
	struct words words;
	size_t len;

	if (strlen(line) > CONFIG_MAX_LINE) {
		parser_error(p, "the line is longer than the limit of %d bytes",
			     CONFIG_MAX_LINE);
		return;
	}
	/* Going on would quote the lines of a secret in error messages. */
	if (text_after(line + indent, "-----BEGIN")) {
		p->may_skip = false;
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
	warn_of_typography(p, &words);

	line = words.word[0];
	len = strlen(line);
	if (words.count == 1 && text_after(line, "</")) {
		parser_error(p, "%.40s closes no block; remove it, or open the block above",
			     line);
	} else if (words.count == 1 && line[0] == '<' && line[len - 1] == '>') {
		line[len - 1] = '\0';
		read_block(p, cursor, line + 1, indent);
	} else {
		if (text_after(line, "--"))
			words.word[0] += 2;
		parser_apply(p, words.word, false);
	}
}

void parser_read_text(struct parser *p, char *text, struct origin start)
{
	struct cursor cursor = { .rest = text, .line = start.line };
	char *line;

	p->name = NULL;
	while (p->errors < CONFIG_MAX_ERRORS && (line = next_line(&cursor))) {
		p->at = (struct origin){ start.source, cursor.line };
		p->may_skip = p->scope == SCOPE_CCD && !line_controls_access(line);
		read_line(p, &cursor, line);
	}
	p->may_skip = false;
}

char *parser_read_bytes(struct parser *p, const char *path, size_t *len,
			const char **problem)
{
	enum textfile_wait wait = p->reloading ? TEXTFILE_WAIT_BRIEFLY : TEXTFILE_WAIT_INTERACTIVE;

	/* Per-client options are parsed on the event loop, which must not wait. */
	if (p->scope == SCOPE_CCD)
		wait = TEXTFILE_WAIT_NEVER;
	return textfile_read_waiting(path, wait, len, problem);
}

static char *open_file(struct parser *p, const char *path)
{
	const char *problem;
	struct stat status;
	char *bytes, *text;
	size_t len;

	if (p->depth == CONFIG_MAX_DEPTH || p->files == CONFIG_MAX_FILES) {
		parser_error(p, "past the limit of %d files, nested %d deep; does '%s' include itself?",
			     CONFIG_MAX_FILES, CONFIG_MAX_DEPTH, path);
		return NULL;
	}
	/* Reading a FIFO would block a running server. */
	if (p->scope == SCOPE_CCD && !stat(path, &status) && !S_ISREG(status.st_mode)) {
		parser_error(p, "'%s' is not a regular file; name one", path);
		return NULL;
	}
	p->files++;
	bytes = parser_read_bytes(p, path, &len, &problem);
	text = bytes ? textfile_normalize_indented(bytes, len, &problem) : NULL;
	if (!text)
		parser_error(p, "cannot read '%s': %s", path, problem);
	textfile_free(bytes);
	return text;
}

void parser_read_file(struct parser *p, const char *path)
{
	const char *source = parser_strdup(p, path);
	char *text = NULL;

	if (source)
		text = open_file(p, strcmp(path, "stdin") != 0 ? path : "/dev/stdin");
	if (!text) {
		p->incomplete = true;
		return;
	}

	p->first_file = p->first_file ?: source;
	p->depth++;
	parser_read_text(p, text, (struct origin){ source, 0 });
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
	/* "--genkey --secret FILE" is the older syntax, which most guides still show. */
	if (argc == 3 && !strcmp(argv[0], "--genkey") && !strcmp(argv[1], "--secret")) {
		parser_apply(p, (char *[]){ "genkey", "secret", argv[2], NULL }, false);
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
