// SPDX-License-Identifier: MIT
/* Splits an OpenVPN config into options and inline blocks, and finds the files that they name. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "common/text.h"
#include "common/textfile.h"

#include "pki/config_file.h"

#define MAX_INCLUDES	100
/* The largest CRL that openvpnd reads. */
#define MAX_NAMED_FILE	(64 * TEXTFILE_MAX_SIZE)

static struct file_path resolve(const char *base, const char *name)
{
	struct file_path path;

	if (snprintf(path.s, sizeof(path.s), "%s%s%s", name[0] == '/' ? "" : base,
		     name[0] == '/' ? "" : "/", name) >= (int)sizeof(path.s))
		path.s[0] = '\0';
	return path;
}

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return *end ? end + 1 : end;
}

static const char *find_closing_tag(const char *line, const char *name)
{
	for (; *line; line = next_line(line)) {
		const char *rest = text_after(line + strspn(line, " \t"), "</");

		rest = rest ? text_after(rest, name) : NULL;
		if (rest && *rest == '>')
			return line;
	}
	return NULL;
}

/* Moves @end past a block. The lines of a <connection> are options like any other. */
static const char *parse_option(struct config_option *option, const char **end)
{
	const char *problem = lexer_split(option->line, &option->words), *closing;
	char *word = option->words.word[0];
	size_t len = word ? strlen(word) : 0;

	option->name = word ? text_after(word, "--") ?: word : "";
	if (problem || option->words.count != 1 || !len || word[0] != '<' ||
	    word[len - 1] != '>' || word[1] == '/' || !strcmp(word, "<connection>"))
		return problem;

	word[len - 1] = '\0';
	option->name = word + 1;
	closing = find_closing_tag(*end, option->name);
	if (!closing)
		return "the block is never closed";
	option->block = strndup(*end, closing - *end);
	*end = next_line(closing);
	return option->block ? NULL : strerror(ENOMEM);
}

static int parse(struct ctl *ctl, const char *path, const char *text, bool included,
		 struct config_option **options)
{
	unsigned int number = 1;

	while (*text) {
		const char *end = next_line(text), *problem;
		struct config_option *option = calloc(1, sizeof(*option) + (end - text) + 1);

		if (!option)
			return ctl_fail_errno(ctl, path);
		DL_APPEND(*options, option);
		memcpy(option->line, text, end - text);
		option->included = included;
		problem = parse_option(option, &end);
		if (problem)
			return ctl_fail(ctl, -EINVAL, "%s:%u: %s", path, number, problem);
		option->source = strndup(text, end - text);
		if (!option->source)
			return ctl_fail_errno(ctl, path);
		for (; text < end; text++)
			number += *text == '\n';
	}
	return 0;
}

/* Puts the options of @path after @place or, if that is NULL, makes them the list. */
static int read_options(struct ctl *ctl, struct config_file *file, const char *path,
			struct config_option *place)
{
	struct config_option *options = NULL, *option, *next;
	const char *problem;
	size_t len;
	char *bytes = textfile_read_raw(path, &len, &problem), *text;
	int err;

	if (!bytes)
		return ctl_fail(ctl, -errno, "%s: %s", path, problem);
	text = textfile_normalize_indented(bytes, len, &problem);
	textfile_free(bytes);
	if (!text)
		return ctl_fail(ctl, -EINVAL, "%s: %s", path, problem);
	err = parse(ctl, path, text, place, &options);
	textfile_free(text);
	DL_FOREACH_SAFE(options, option, next) {
		DL_APPEND_ELEM(file->options, place, option);
		place = option;
	}
	return err;
}

int config_file_read(struct ctl *ctl, const char *path, struct config_file *file)
{
	int includes = 0, err;

	*file = (struct config_file){ .path = path, .base = resolve(".", path) };
	if (!file->base.s[0])
		return ctl_fail(ctl, -ENAMETOOLONG, "the path is too long");
	*strrchr(file->base.s, '/') = '\0';

	err = read_options(ctl, file, path, NULL);
	for (struct config_option *option = file->options; !err && option; option = option->next) {
		const char *value = option->words.word[1];

		if (value && !strcmp(option->name, "cd"))
			file->base = resolve(file->base.s, value);
		if (!value || strcmp(option->name, "config") != 0)
			continue;
		if (++includes > MAX_INCLUDES)
			return ctl_fail(ctl, -ELOOP, "%s includes itself, or over %d files", path,
					MAX_INCLUDES);
		err = read_options(ctl, file, resolve(file->base.s, value).s, option);
	}
	return err;
}

void config_file_free(struct config_file *file)
{
	struct config_option *option, *next;

	DL_FOREACH_SAFE(file->options, option, next) {
		textfile_free(option->source);
		textfile_free(option->block);
		free(option);
	}
}

const struct config_option *config_file_find(const struct config_file *file, const char *name)
{
	const struct config_option *option, *last = NULL;

	DL_FOREACH(file->options, option)
		if (!strcmp(option->name, name))
			last = option;
	return last;
}

/* OpenVPN looks for the CRL inside its chroot. */
static struct file_path locate(const struct config_file *file, const struct config_option *option)
{
	const struct config_option *root = config_file_find(file, "chroot");
	const char *name = option->words.word[1];

	if (root && root->words.word[1] && !strcmp(option->name, "crl-verify")) {
		struct file_path inside = resolve(resolve(file->base.s, root->words.word[1]).s,
						  name + strspn(name, "/"));

		if (!access(inside.s, F_OK))
			return inside;
	}
	return resolve(file->base.s, name);
}

int config_file_load(struct ctl *ctl, const struct config_file *file,
		     const struct config_option *option, char **text)
{
	struct file_path path = { "" };
	const char *problem = "it names no file";

	*text = NULL;
	if (option->block) {
		*text = textfile_normalize(option->block, strlen(option->block), &problem);
	} else if (option->words.word[1]) {
		path = locate(file, option);
		*text = textfile_read_up_to(path.s, MAX_NAMED_FILE, &problem);
	}
	if (*text)
		return 0;
	return ctl_fail(ctl, -EINVAL, "%s: %s%s%s: %s", file->path, option->name,
			path.s[0] ? " " : "", path.s, problem);
}
