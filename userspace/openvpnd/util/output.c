// SPDX-License-Identifier: MIT
/* A bounded queue of lines in front of a descriptor, and a pipe for the output of hooks. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

#include "common/macros.h"
#include "util/event.h"
#include "util/output.h"

#define EXIT_WAIT_MS	1000
#define NSEC_PER_MS	1000000
/* Enough reads of PIPE_BUF bytes to empty a pipe of the default size. */
#define MAX_PIPE_READS	32

struct queued_line {
	struct queued_line *prev, *next;
	size_t len, written;
	char text[];
};

struct output {
	int fd;
	bool owns_fd, is_socket, is_syslog;
	bool can_stall;		/* it has a reader, unlike a file or /dev/null */
	bool nul_terminated;	/* a syslog stream, where a zero byte ends each line */

	struct queued_line *queue;
	size_t queued;
	/* Dropped lines not yet reported, and the count in the report that is being written. */
	unsigned long dropped, reporting;
	output_dropped_fn report;

	/*
	 * The loop watches this epoll descriptor instead of @fd, because libuv would set
	 * O_NONBLOCK on @fd, which other processes share.
	 */
	int epoll;
	struct watch *watch;
	bool waiting;	/* @fd is in @epoll, for EPOLLOUT */

	int child_pipe[2];
	size_t child_len;
	char child_text[PIPE_BUF];
};

static struct output *allocate(output_dropped_fn dropped)
{
	struct output *output = malloc(sizeof(*output));

	if (output)
		*output = (struct output){
			.fd = -1, .report = dropped, .epoll = -1, .child_pipe = { -1, -1 },
		};
	return output;
}

static void poll_writable(struct output *output, bool wait)
{
	struct epoll_event event = { .events = EPOLLOUT };

	if (output->watch && wait != output->waiting &&
	    !epoll_ctl(output->epoll, wait ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, output->fd, &event))
		output->waiting = wait;
}

static void replace_fd(struct output *output, int fd, bool owned)
{
	poll_writable(output, false);
	if (output->owns_fd)
		close(output->fd);
	output->fd = fd;
	output->owns_fd = owned;
}

void output_set_fd(struct output *output, int fd)
{
	struct stat status = {};
	char path[32];
	int own = -1;

	fstat(fd, &status);
	output->is_socket = S_ISSOCK(status.st_mode);
	output->can_stall = output->is_socket || S_ISFIFO(status.st_mode) || isatty(fd);

	/* Reopening gives a separate open file, so O_NONBLOCK affects no other process. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (output->can_stall && !output->is_socket)
		own = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	replace_fd(output, own >= 0 ? own : fd, own >= 0);
}

struct output *output_new(int fd, output_dropped_fn dropped)
{
	struct output *output = allocate(dropped);

	if (output)
		output_set_fd(output, fd);
	return output;
}

static bool connect_syslog(struct output *output)
{
	static const struct sockaddr_un name = { AF_UNIX, "/dev/log" };
	static const int types[] = { SOCK_DGRAM, SOCK_STREAM };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		int fd = socket(AF_UNIX, types[i] | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		if (fd < 0)
			return false;
		if (connect(fd, (const struct sockaddr *)&name, sizeof(name))) {
			close(fd);
			continue;
		}
		replace_fd(output, fd, true);
		output->nul_terminated = types[i] == SOCK_STREAM;
		return true;
	}
	return false;
}

struct output *output_new_syslog(output_dropped_fn dropped)
{
	struct output *output = allocate(dropped);

	if (!output)
		return NULL;
	output->is_syslog = true;
	output->is_socket = true;
	output->can_stall = true;
	connect_syslog(output);
	return output;
}

/* Returns 0 once all of @line is out, or -errno. */
static int write_rest(struct output *output, struct queued_line *line)
{
	struct pollfd writable = { .fd = output->fd, .events = POLLOUT };
	size_t len = line->len + output->nul_terminated;

	while (line->written < len) {
		const char *rest = line->text + line->written;
		ssize_t done;

		if (output->is_socket)
			done = send(output->fd, rest, len - line->written,
				    MSG_DONTWAIT | MSG_NOSIGNAL);
		else if (output->can_stall && !output->owns_fd && !poll(&writable, 1, 0))
			return -EAGAIN;
		else
			done = write(output->fd, rest, len - line->written);
		if (done < 0 && errno != EINTR)
			return -errno;
		if (done > 0)
			line->written += done;
	}
	return 0;
}

static void remove_first(struct output *output)
{
	struct queued_line *line = output->queue;

	DL_DELETE(output->queue, line);
	output->queued -= line->len;
	free(line);
}

static void write_queue(struct output *output)
{
	while (output->queue) {
		int err = write_rest(output, output->queue);

		if (err && err != -EAGAIN && output->is_syslog && connect_syslog(output)) {
			output->queue->written = 0;
			err = write_rest(output, output->queue);
		}
		if (err == -EAGAIN)
			break;
		/* If the lost line was a report of dropped lines, carry its count over. */
		if (err)
			output->dropped += output->reporting ?: 1;
		output->reporting = 0;
		remove_first(output);
	}
	poll_writable(output, output->queue);
}

static void flush(struct output *output)
{
	write_queue(output);
	if (output->queue || !output->dropped)
		return;
	output->reporting = output->dropped;
	output->dropped = 0;
	output->report(output, output->reporting);
}

void output_write(struct output *output, const char *text, size_t len)
{
	struct queued_line *line = NULL;

	if (output->queue || output->dropped)
		flush(output);
	/* Keep dropping until the queue is empty, so that the report appears where the gap is. */
	if (!output->dropped && output->queued + len <= OUTPUT_MAX_QUEUED)
		line = calloc(1, sizeof(*line) + len + 1);
	if (!line) {
		output->dropped++;
		return;
	}
	line->len = len;
	memcpy(line->text, text, len);
	DL_APPEND(output->queue, line);
	output->queued += len;
	write_queue(output);
}

static void write_child_lines(struct output *output)
{
	char *text = output->child_text, *end;

	while ((end = memchr(text, '\n', output->child_len))) {
		output_write(output, text, end + 1 - text);
		output->child_len -= end + 1 - text;
		text = end + 1;
	}
	memmove(output->child_text, text, output->child_len);
}

static void end_child_line(struct output *output)
{
	output->child_text[output->child_len++] = '\n';
	write_child_lines(output);
}

static void read_child_pipe(struct output *output)
{
	const size_t longest = sizeof(output->child_text) - 1;

	for (int i = 0; i < MAX_PIPE_READS && output->child_pipe[0] >= 0; i++) {
		ssize_t got = read(output->child_pipe[0], output->child_text + output->child_len,
				   longest - output->child_len);

		if (got <= 0)
			break;
		output->child_len += got;
		write_child_lines(output);
		if (output->child_len == longest)
			end_child_line(output);
	}
}

void output_read_children(struct output *output)
{
	read_child_pipe(output);
	if (output->child_len)
		end_child_line(output);
}

static void on_ready(void *arg)
{
	flush(arg);
	read_child_pipe(arg);
}

void output_attach(struct output *output, uv_loop_t *loop)
{
	if (!output->can_stall || output->epoll >= 0)
		return;
	output->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (output->epoll >= 0)
		output->watch = watch_new(loop, output->epoll, UV_READABLE, on_ready, output);
	flush(output);
}

int output_child_fd(struct output *output)
{
	struct epoll_event event = { .events = EPOLLIN };
	int ends[2];

	if (!output->watch || output->child_pipe[1] >= 0 || pipe2(ends, O_CLOEXEC))
		return output->child_pipe[1];
	/* The mode lets a hook open /dev/stdout after "user" has taken effect. */
	if (fchmod(ends[1], 0622) || fcntl(ends[0], F_SETFL, O_NONBLOCK) ||
	    epoll_ctl(output->epoll, EPOLL_CTL_ADD, ends[0], &event)) {
		close(ends[0]);
		close(ends[1]);
		return -1;
	}
	memcpy(output->child_pipe, ends, sizeof(ends));
	return ends[1];
}

static void wait_for_reader(struct output *output)
{
	int64_t deadline = (int64_t)(uv_hrtime() / NSEC_PER_MS) + EXIT_WAIT_MS;
	int64_t left = EXIT_WAIT_MS;

	for (flush(output); output->queue && left > 0; flush(output)) {
		poll(&(struct pollfd){ .fd = output->fd, .events = POLLOUT }, 1, (int)left);
		left = deadline - (int64_t)(uv_hrtime() / NSEC_PER_MS);
	}
}

void output_free(struct output *output)
{
	if (!output)
		return;
	output_read_children(output);
	wait_for_reader(output);
	while (output->queue)
		remove_first(output);
	watch_free(output->watch);
	if (output->epoll >= 0)
		close(output->epoll);
	if (output->child_pipe[0] >= 0) {
		close(output->child_pipe[0]);
		close(output->child_pipe[1]);
	}
	if (output->owns_fd)
		close(output->fd);
	free(output);
}
