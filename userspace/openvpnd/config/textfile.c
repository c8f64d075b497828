// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/textfile.h"

#define UTF8_BOM	"\xef\xbb\xbf"
#define TOO_LARGE	"it is larger than the limit of 1 MiB"

static int open_directly(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static _Thread_local textfile_opener opener;

void textfile_set_opener(textfile_opener fn)
{
	opener = fn;
}

/* Not through stdio, whose buffer would keep a copy of a private key. */
static ssize_t read_at_most(const char *path, char *buf, size_t size)
{
	int fd = (opener ?: open_directly)(path);
	ssize_t len = 0, got;

	if (fd < 0)
		return fd;
	do {
		got = read(fd, buf + len, size - len);
		len = got < 0 ? -errno : len + got;
	} while (got > 0 && (size_t)len < size);
	close(fd);
	return len;
}

char *textfile_read_raw(const char *path, size_t *len, const char **problem)
{
	char *buffer = malloc(TEXTFILE_MAX_SIZE + 1);
	char *bytes = NULL;
	ssize_t got;
	int err = ENOMEM;

	got = buffer ? read_at_most(path, buffer, TEXTFILE_MAX_SIZE + 1) : -err;
	if (got < 0)
		err = (int)-got;
	else if ((size_t)got > TEXTFILE_MAX_SIZE)
		err = EFBIG;
	else
		bytes = calloc(1, got + 1);

	if (bytes) {
		memcpy(bytes, buffer, got);
		*len = got;
	}
	if (got > 0)
		explicit_bzero(buffer, got);
	free(buffer);
	if (!bytes) {
		*problem = err == EFBIG ? TOO_LARGE : strerror(err);
		errno = err;
	}
	return bytes;
}

/* @out needs room for two more bytes than there are up to @end. */
static void tidy_lines(char *out, const char *in, const char *end, bool indents)
{
	while (in < end) {
		/* On any line, since people join files with cat. */
		if (end - in >= 3 && !memcmp(in, UTF8_BOM, 3))
			in += 3;
		while (!indents && in < end && (*in == ' ' || *in == '\t'))
			in++;
		while (in < end && *in != '\r' && *in != '\n')
			*out++ = *in++;
		*out++ = '\n';
		/* CR CR LF is what converting a file twice leaves. */
		if (end - in >= 3 && !memcmp(in, "\r\r\n", 3))
			in++;
		in += in < end && *in == '\r';
		in += in < end && *in == '\n';
	}
	*out = '\0';
}

static char *tidy(const char *bytes, size_t len, bool indents,
		  const char **problem)
{
	char *text;

	if (len > TEXTFILE_MAX_SIZE) {
		*problem = TOO_LARGE;
		return NULL;
	}
	if (len && memchr(bytes, '\0', len)) {
		*problem = "it is binary or UTF-16; save it as UTF-8 text";
		return NULL;
	}
	text = malloc(len + 2);
	if (text)
		tidy_lines(text, bytes, bytes + len, indents);
	else
		*problem = strerror(ENOMEM);
	return text;
}

char *textfile_tidy(const char *bytes, size_t len, const char **problem)
{
	return tidy(bytes, len, false, problem);
}

char *textfile_tidy_indented(const char *bytes, size_t len, const char **problem)
{
	return tidy(bytes, len, true, problem);
}

char *textfile_tidy_password(const char *bytes, size_t len, const char **problem)
{
	char *text = tidy(bytes, len, true, problem);
	char *out = text;

	if (!text)
		return NULL;
	for (const char *in = text; *in; in++)
		if (*in != '\t')
			*out++ = *in;
	*out = '\0';
	return text;
}

char *textfile_read(const char *path, const char **problem)
{
	size_t len;
	char *bytes = textfile_read_raw(path, &len, problem);
	char *text = bytes ? textfile_tidy(bytes, len, problem) : NULL;

	textfile_free(bytes);
	return text;
}

void textfile_free(char *text)
{
	if (text)
		explicit_bzero(text, malloc_usable_size(text));
	free(text);
}
