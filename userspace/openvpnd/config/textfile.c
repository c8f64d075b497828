// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/textfile.h"
#include "util/text.h"

#define UTF8_BOM "\xef\xbb\xbf"

/* Not through stdio, whose buffer would keep a copy of a private key. */
static ssize_t read_at_most(const char *path, char *buf, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = 0, got;

	if (fd < 0)
		return -errno;
	do {
		got = read(fd, buf + len, size - len);
		len = got < 0 ? -errno : len + got;
	} while (got > 0 && (size_t)len < size);
	close(fd);
	return len;
}

/* @out needs room for one more byte than @in has. */
static void tidy_lines(char *out, const char *in)
{
	in = text_after(in, UTF8_BOM) ?: in;

	while (*in) {
		size_t len;

		in += strspn(in, " \t");
		len = strcspn(in, "\r\n");
		out = mempcpy(out, in, len);
		*out++ = '\n';
		in += len;
		in += *in == '\r';
		in += *in == '\n';
	}
	*out = '\0';
}

char *textfile_read(const char *path, const char **problem)
{
	char *raw = calloc(1, TEXTFILE_MAX_SIZE + 2);
	char *text = NULL;
	ssize_t len;

	*problem = "out of memory";
	if (!raw)
		return NULL;

	len = read_at_most(path, raw, TEXTFILE_MAX_SIZE + 1);
	if (len < 0)
		*problem = strerror((int)-len);
	else if ((size_t)len > TEXTFILE_MAX_SIZE)
		*problem = "it is larger than the limit of 1 MiB";
	else if (memchr(raw, '\0', len))
		*problem = "it is binary or UTF-16; save it as UTF-8 text";
	else
		text = malloc(len + 2);

	if (text)
		tidy_lines(text, raw);
	explicit_bzero(raw, len < 0 ? TEXTFILE_MAX_SIZE : (size_t)len);
	free(raw);
	return text;
}

void textfile_free(char *text)
{
	if (text)
		explicit_bzero(text, malloc_usable_size(text));
	free(text);
}
