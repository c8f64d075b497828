// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <uv.h>

#include "common/macros.h"
#include "common/textfile.h"

#define UTF8_BOM	"\xef\xbb\xbf"
#define NO_DEADLINE	UINT64_MAX

struct reading {
	size_t limit;
	enum textfile_wait wait;
	char *bytes;
	size_t len, room;	/* @bytes has @room and one more, for a NUL */
};

/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
static int open_directly(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static _Thread_local textfile_opener opener;

void textfile_set_opener(textfile_opener fn)
{
	opener = fn;
}

static const char *too_large(size_t limit)
{
	static _Thread_local char text[64];

	snprintf(text, sizeof(text), "it is larger than the limit of %zu MiB", limit >> 20);
	return text;
}

/* Not by realloc(), which would leave a copy of a private key behind. */
static bool grow(struct reading *reading, size_t room)
{
	char *bytes = calloc(1, room + 1);

	if (!bytes)
		return false;
	if (reading->bytes)
		memcpy(bytes, reading->bytes, reading->len);
	textfile_free(reading->bytes);
	reading->bytes = bytes;
	reading->room = room;
	return true;
}

/* Standard input, or a pipe without a name such as the shell's <(COMMAND). */
static bool is_from_caller(int fd, const struct stat *status)
{
	struct statfs filesystem;
	struct stat input;

	if (!fstatfs(fd, &filesystem) && filesystem.f_type == PIPEFS_MAGIC)
		return true;
	return !fstat(STDIN_FILENO, &input) && input.st_dev == status->st_dev &&
	       input.st_ino == status->st_ino;
}

static uint64_t now_ms(void)
{
	return uv_hrtime() / 1000000;
}

static uint64_t deadline_for(enum textfile_wait wait, int fd, const struct stat *status)
{
	if (wait == TEXTFILE_WAIT_NEVER)
		return 0;
	if (wait == TEXTFILE_WAIT_FOR_CALLER && is_from_caller(fd, status))
		return NO_DEADLINE;
	return now_ms() + TEXTFILE_WAIT_SECONDS * 1000ULL;
}

static bool await_input(int fd, uint64_t deadline)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };
	uint64_t now = now_ms();

	return now < deadline &&
	       TEMP_FAILURE_RETRY(poll(&input, 1, deadline == NO_DEADLINE ?
						  -1 : (int)(deadline - now))) > 0;
}

/*
 * Not through stdio, whose buffer would keep a copy of a private key. The buffer
 * is as large as the file: one as large as the limit would leave a hole of that
 * size in the heap each time that a hook's verdict is read.
 */
static int read_to_end(struct reading *reading, int fd)
{
	bool lacks_writer;
	struct stat status;
	uint64_t deadline;

	if (fstat(fd, &status))
		return -errno;
	if ((uint64_t)status.st_size > reading->limit)
		return -EFBIG;
	if (!grow(reading, status.st_size + 1))
		return -ENOMEM;
	deadline = deadline_for(reading->wait, fd, &status);
	/* A FIFO reads as empty until its writer has come. */
	lacks_writer = S_ISFIFO(status.st_mode);

	for (;;) {
		ssize_t got = read(fd, reading->bytes + reading->len,
				   reading->room - reading->len);

		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		if (!got && !lacks_writer)
			return 0;
		if (got <= 0 && !await_input(fd, deadline))
			return -ETIME;
		lacks_writer = false;

		reading->len += MAX(got, 0);
		if (reading->len > reading->limit)
			return -EFBIG;
		if (reading->len == reading->room && !grow(reading, 2 * reading->room))
			return -ENOMEM;
	}
}

static char *read_file(const char *path, struct reading reading, size_t *len,
		       const char **problem)
{
	int fd = (opener ?: open_directly)(path);
	int err = fd < 0 ? fd : read_to_end(&reading, fd);

	if (fd >= 0)
		close(fd);
	if (!err) {
		*len = reading.len;
		return reading.bytes;
	}

	textfile_free(reading.bytes);
	if (err == -EFBIG)
		*problem = too_large(reading.limit);
	else if (err == -ETIME)
		*problem = "it is a FIFO or a device, and its text does not come; name a regular file";
	else
		*problem = strerror(-err);
	errno = -err;
	return NULL;
}

char *textfile_read_waiting(const char *path, enum textfile_wait wait, size_t *len,
			    const char **problem)
{
	return read_file(path, (struct reading){ .limit = TEXTFILE_MAX_SIZE, .wait = wait },
			 len, problem);
}

char *textfile_read_raw(const char *path, size_t *len, const char **problem)
{
	return textfile_read_waiting(path, TEXTFILE_WAIT_NEVER, len, problem);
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

static char *tidy(const char *bytes, size_t len, size_t limit, bool indents,
		  const char **problem)
{
	char *text;

	if (len > limit) {
		*problem = too_large(limit);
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
	return tidy(bytes, len, TEXTFILE_MAX_SIZE, false, problem);
}

char *textfile_tidy_indented(const char *bytes, size_t len, const char **problem)
{
	return tidy(bytes, len, TEXTFILE_MAX_SIZE, true, problem);
}

char *textfile_tidy_password(const char *bytes, size_t len, const char **problem)
{
	char *text = tidy(bytes, len, TEXTFILE_MAX_SIZE, true, problem);
	char *out = text;

	if (!text)
		return NULL;
	for (const char *in = text; *in; in++)
		if (*in != '\t')
			*out++ = *in;
	*out = '\0';
	return text;
}

char *textfile_read_up_to(const char *path, size_t limit, const char **problem)
{
	size_t len;
	char *bytes = read_file(path, (struct reading){ .limit = limit }, &len, problem);
	char *text = bytes ? tidy(bytes, len, limit, false, problem) : NULL;

	textfile_free(bytes);
	return text;
}

char *textfile_read(const char *path, const char **problem)
{
	return textfile_read_up_to(path, TEXTFILE_MAX_SIZE, problem);
}

void textfile_free(char *text)
{
	if (text)
		explicit_bzero(text, malloc_usable_size(text));
	free(text);
}
