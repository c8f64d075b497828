// SPDX-License-Identifier: MIT
/* Reads whole files within size and time limits, and normalizes their lines. */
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

struct read_state {
	size_t limit;
	enum textfile_wait wait;
	char *bytes;
	size_t len, capacity;	/* @bytes holds @capacity bytes and a NUL */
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

/* Avoids realloc(), which could leave a copy of a private key in freed memory. */
static bool grow(struct read_state *state, size_t capacity)
{
	char *bytes = calloc(1, capacity + 1);

	if (!bytes)
		return false;
	if (state->bytes)
		memcpy(bytes, state->bytes, state->len);
	textfile_free(state->bytes);
	state->bytes = bytes;
	state->capacity = capacity;
	return true;
}

/* Standard input, or a pipe without a name such as the shell's <(COMMAND). */
static bool is_stdin_or_pipe(int fd, const struct stat *status)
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
	if (wait == TEXTFILE_WAIT_INTERACTIVE && is_stdin_or_pipe(fd, status))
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
 * Avoids stdio, whose buffer would keep a copy of a private key. The buffer starts at the
 * file's size: one as large as the limit would leave a hole of that size in the heap each
 * time that a hook's result file is read.
 */
static int read_to_end(struct read_state *state, int fd)
{
	bool lacks_writer;
	struct stat status;
	uint64_t deadline;

	if (fstat(fd, &status))
		return -errno;
	if ((uint64_t)status.st_size > state->limit)
		return -EFBIG;
	if (!grow(state, status.st_size + 1))
		return -ENOMEM;
	deadline = deadline_for(state->wait, fd, &status);
	/* A FIFO reads as empty until a writer has opened it. */
	lacks_writer = S_ISFIFO(status.st_mode);

	for (;;) {
		ssize_t got = read(fd, state->bytes + state->len,
				   state->capacity - state->len);

		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		if (!got && !lacks_writer)
			return 0;
		if (got <= 0 && !await_input(fd, deadline))
			return -ETIME;
		lacks_writer = false;

		state->len += MAX(got, 0);
		if (state->len > state->limit)
			return -EFBIG;
		if (state->len == state->capacity && !grow(state, 2 * state->capacity))
			return -ENOMEM;
	}
}

static char *read_file(const char *path, struct read_state state, size_t *len,
		       const char **problem)
{
	int fd = (opener ?: open_directly)(path);
	int err = fd < 0 ? fd : read_to_end(&state, fd);

	if (fd >= 0)
		close(fd);
	if (!err) {
		*len = state.len;
		return state.bytes;
	}

	textfile_free(state.bytes);
	if (err == -EFBIG)
		*problem = too_large(state.limit);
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
	return read_file(path, (struct read_state){ .limit = TEXTFILE_MAX_SIZE, .wait = wait },
			 len, problem);
}

char *textfile_read_raw(const char *path, size_t *len, const char **problem)
{
	return textfile_read_waiting(path, TEXTFILE_WAIT_NEVER, len, problem);
}

/* @out must hold two bytes more than the input, for a last LF and the NUL. */
static void normalize_lines(char *out, const char *in, const char *end, bool indents)
{
	while (in < end) {
		/* Skip a byte-order mark on any line, since files get joined with cat. */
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

static char *normalize(const char *bytes, size_t len, size_t limit, bool indents,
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
		normalize_lines(text, bytes, bytes + len, indents);
	else
		*problem = strerror(ENOMEM);
	return text;
}

char *textfile_normalize(const char *bytes, size_t len, const char **problem)
{
	return normalize(bytes, len, TEXTFILE_MAX_SIZE, false, problem);
}

char *textfile_normalize_indented(const char *bytes, size_t len, const char **problem)
{
	return normalize(bytes, len, TEXTFILE_MAX_SIZE, true, problem);
}

char *textfile_normalize_password(const char *bytes, size_t len, const char **problem)
{
	char *text = normalize(bytes, len, TEXTFILE_MAX_SIZE, true, problem);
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
	char *bytes = read_file(path, (struct read_state){ .limit = limit }, &len, problem);
	char *text = bytes ? normalize(bytes, len, limit, false, problem) : NULL;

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
