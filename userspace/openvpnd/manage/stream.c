// SPDX-License-Identifier: MIT
/*
 * Line-based connections on libuv's streams.
 *
 * libuv's callbacks and the stream_*() calls only record what has happened and
 * call schedule(). process() then acts on it, once in a turn of the loop. So no
 * stream is closed under its user, the lines of one reply leave in one write,
 * and a client that sends without pause gets one buffer of lines in each turn.
 */
#include <errno.h>
#include <openssl/buffer.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "libovpn/socket_owner.h"
#include "manage/stream.h"
#include "util/log.h"

#define MAX_STREAMS		32
#define UNTRUSTED_MS		(30 * MSEC_PER_SEC)
#define ACCEPT_RETRY_MS		MSEC_PER_SEC
/* No more lines are taken while this much waits to be sent. */
#define READ_UNDER_BACKLOG	(64 << 10)

/* Input and output may hold passwords. A BUF_MEM is wiped when it grows or is freed. */
struct stream {
	struct stream *prev, *next;
	struct stream_server *server;
	void *arg;
	int fd;			/* owned by @socket */
	union {
		uv_handle_t handle;
		uv_stream_t stream;
		uv_pipe_t pipe;
		uv_tcp_t tcp;
	} socket;
	uv_idle_t idle;		/* runs process() */
	int open_handles;
	struct timer *deadline;	/* runs until stream_trust() */
	bool trusted, input_ended, paused, finishing, aborted;
	bool throttled;		/* process() has stopped taking lines */
	bool write_failed;
	event_fn continuation;	/* of stream_continue(), or NULL */
	void *continuation_arg;
	uv_write_t write;
	BUF_MEM *writing;	/* what @write is sending, or NULL */
	BUF_MEM *queued;	/* what the next write will send, or NULL */
	size_t input_len;
	char input[STREAM_MAX_LINE];
};

struct stream_server {
	uv_loop_t *loop;
	int fd;
	struct watch *watch;
	struct timer *retry;
	const struct stream_events *events;
	void *owner;
	struct stream *streams;		/* oldest first */
};

static void process(uv_idle_t *idle);

static void schedule(struct stream *stream)
{
	uv_idle_start(&stream->idle, process);
}

static void on_handle_closed(uv_handle_t *handle)
{
	struct stream *stream = handle->data;

	if (--stream->open_handles)
		return;
	BUF_MEM_free(stream->writing);
	BUF_MEM_free(stream->queued);
	explicit_bzero(stream, sizeof(*stream));
	free(stream);
}

/* The descriptor is closed at once. The memory lasts until libuv has let go of it. */
static void close_stream(void *arg)
{
	struct stream *stream = arg;

	stream->aborted = true;
	if (stream->arg && stream->server->events->closed)
		stream->server->events->closed(stream->arg);
	DL_DELETE(stream->server->streams, stream);
	timer_free(stream->deadline);
	uv_close((uv_handle_t *)&stream->idle, on_handle_closed);
	uv_close(&stream->socket.handle, on_handle_closed);
}

static void on_alloc(uv_handle_t *handle, size_t suggested __always_unused, uv_buf_t *buf)
{
	struct stream *stream = handle->data;

	*buf = uv_buf_init(stream->input + stream->input_len,
			   sizeof(stream->input) - stream->input_len);
}

static bool input_is_full(const struct stream *stream)
{
	return stream->input_len == sizeof(stream->input);
}

static void on_read(uv_stream_t *socket, ssize_t len, const uv_buf_t *buf __always_unused)
{
	struct stream *stream = socket->data;

	if (len < 0)
		stream->input_ended = true;
	else
		stream->input_len += len;
	if (stream->input_ended || input_is_full(stream))
		uv_read_stop(socket);
	schedule(stream);
}

static bool takes_lines(const struct stream *stream)
{
	return !stream->finishing && !stream->paused &&
	       stream_backlog(stream) < READ_UNDER_BACKLOG;
}

/* What follows the last line end may be half a command, and is never run. */
static void take_lines(struct stream *stream)
{
	const struct stream_events *events = stream->server->events;

	while (takes_lines(stream)) {
		char *end = memchr(stream->input, '\n', stream->input_len);
		size_t len;

		if (!end) {
			if (input_is_full(stream))
				events->line(stream->arg, NULL);
			stream->finishing |= input_is_full(stream) || stream->input_ended;
			return;
		}
		len = end + 1 - stream->input;
		if (end > stream->input && end[-1] == '\r')
			end--;
		*end = '\0';
		events->line(stream->arg, stream->input);
		stream->input_len -= len;
		memmove(stream->input, stream->input + len, stream->input_len);
		explicit_bzero(stream->input + stream->input_len, len);
		/* Keeps uv_run(UV_RUN_ONCE) from sleeping: it may have waited for this line. */
		schedule(stream);
	}
}

static void on_written(uv_write_t *write, int status)
{
	struct stream *stream = write->handle->data;

	if (uv_is_closing(&stream->socket.handle))
		return;
	BUF_MEM_free(stream->writing);
	stream->writing = NULL;
	if (status < 0) {
		stream->write_failed = true;
		/* libuv has dropped the backlog, which must not release the lines it held back. */
		stream->finishing |= stream->throttled;
	}
	schedule(stream);
}

/* Returns false if nothing more can be sent. */
static bool write_queued(struct stream *stream)
{
	uv_buf_t buf;

	if (stream->aborted || stream->write_failed)
		return false;
	if (stream->writing || !stream->queued)
		return true;
	stream->writing = stream->queued;
	stream->queued = NULL;
	buf = uv_buf_init(stream->writing->data, stream->writing->length);
	return !uv_write(&stream->write, &stream->socket.stream, &buf, 1, on_written);
}

static void run_continuation(struct stream *stream)
{
	event_fn fn = stream->continuation;

	if (!fn || stream->aborted || stream->write_failed ||
	    stream_backlog(stream) >= READ_UNDER_BACKLOG)
		return;
	stream->continuation = NULL;
	fn(stream->continuation_arg);
}

/*
 * Lines are taken before a failed write closes the stream, because a script may
 * send its command and hang up without reading the greeting.
 */
static void process(uv_idle_t *idle)
{
	struct stream *stream = idle->data;

	uv_idle_stop(idle);
	take_lines(stream);
	run_continuation(stream);
	stream->throttled = !takes_lines(stream);
	if (!write_queued(stream) ||
	    (stream->finishing && !stream->writing && !stream->continuation))
		close_stream(stream);
	else if (stream->throttled || stream->input_ended)
		uv_read_stop(&stream->socket.stream);
	else
		uv_read_start(&stream->socket.stream, on_alloc, on_read);
}

/* Adds @len bytes to the output, for the caller to fill. Returns NULL if it is not to. */
static char *extend_output(struct stream *stream, size_t len)
{
	if (stream->aborted || !len)
		return NULL;
	if (!stream->queued)
		stream->queued = BUF_MEM_new();
	if (!stream->queued || !BUF_MEM_grow_clean(stream->queued, stream->queued->length + len)) {
		stream_abort(stream);
		return NULL;
	}
	schedule(stream);
	return stream->queued->data + stream->queued->length - len;
}

void stream_write(struct stream *stream, const char *data, size_t len)
{
	char *out = extend_output(stream, len);

	if (out)
		memcpy(out, data, len);
}

void stream_line(struct stream *stream, const char *format, ...)
{
	va_list args;
	size_t len;
	char *out;

	va_start(args, format);
	len = vsnprintf(NULL, 0, format, args);
	va_end(args);
	out = extend_output(stream, len + 2);
	if (!out)
		return;
	va_start(args, format);
	vsnprintf(out, len + 1, format, args);
	va_end(args);
	out[len] = '\r';
	out[len + 1] = '\n';
}

size_t stream_backlog(const struct stream *stream)
{
	return uv_stream_get_write_queue_size(&stream->socket.stream) +
	       (stream->queued ? stream->queued->length : 0);
}

void stream_continue(struct stream *stream, event_fn fn, void *arg)
{
	stream->continuation = fn;
	stream->continuation_arg = arg;
	schedule(stream);
}

void stream_finish(struct stream *stream)
{
	stream->finishing = true;
	schedule(stream);
}

void stream_abort(struct stream *stream)
{
	stream->aborted = true;
	stream_finish(stream);
}

void stream_pause(struct stream *stream, bool paused)
{
	stream->paused = paused;
	schedule(stream);
}

void stream_trust(struct stream *stream)
{
	stream->trusted = true;
	timer_stop(stream->deadline);
}

bool stream_credentials(const struct stream *stream, struct ucred *credentials)
{
	socklen_t len = sizeof(*credentials);

	return !getsockopt(stream->fd, SOL_SOCKET, SO_PEERCRED, credentials, &len);
}

uid_t stream_peer_user(const struct stream *stream)
{
	union ovpn_endpoint local = {}, remote = {};
	socklen_t local_len = sizeof(local), remote_len = sizeof(remote);
	struct ucred who;

	if (getsockname(stream->fd, &local.sa, &local_len))
		return -1;
	if (local.sa.sa_family == AF_UNIX)
		return stream_credentials(stream, &who) ? who.uid : (uid_t)-1;
	if (getpeername(stream->fd, &remote.sa, &remote_len) ||
	    ovpn_tcp_socket_owner(&remote, &local, &who.uid))
		return -1;
	return who.uid;
}

/* At MAX_STREAMS, closes the oldest untrusted stream. Returns false if all are trusted. */
static bool evict_if_full(struct stream_server *server)
{
	struct stream *stream;
	int count;

	DL_COUNT(server->streams, stream, count);
	if (count < MAX_STREAMS)
		return true;
	DL_SEARCH_SCALAR(server->streams, stream, trusted, false);
	if (!stream)
		return false;
	close_stream(stream);
	return true;
}

/* Initialises both handles. Returns whether libuv has taken over the descriptor. */
static bool open_handles(struct stream *stream, sa_family_t family)
{
	uv_loop_t *loop = stream->server->loop;

	stream->idle.data = stream;
	stream->socket.handle.data = stream;
	stream->open_handles = 2;
	uv_idle_init(loop, &stream->idle);
	if (family == AF_UNIX) {
		uv_pipe_init(loop, &stream->socket.pipe, 0);
		return !uv_pipe_open(&stream->socket.pipe, stream->fd);
	}
	uv_tcp_init(loop, &stream->socket.tcp);
	return !uv_tcp_open(&stream->socket.tcp, stream->fd);
}

static void open_stream(struct stream_server *server, int fd, sa_family_t family)
{
	struct stream *stream = evict_if_full(server) ? calloc(1, sizeof(*stream)) : NULL;
	ssize_t len;

	if (!stream) {
		close(fd);
		return;
	}
	stream->server = server;
	stream->fd = fd;
	DL_APPEND(server->streams, stream);
	if (open_handles(stream, family))
		stream->deadline = timer_new(server->loop, close_stream, stream);
	else
		close(fd);
	if (stream->deadline) {
		timer_start(stream->deadline, UNTRUSTED_MS);
		stream->arg = server->events->opened(server->owner, stream);
	}
	if (!stream->arg) {
		close_stream(stream);
		return;
	}
	/* Lines that have arrived already are answered in one write with the greeting. */
	len = recv(fd, stream->input, sizeof(stream->input), 0);
	stream->input_len = MAX(len, 0);
	schedule(stream);
}

/*
 * When descriptors run out, uv_listen() would hang up on every client in the
 * listen queue, and it cannot be paused. Here they wait for a free descriptor.
 */
static void on_connection(void *arg)
{
	struct stream_server *server = arg;
	struct sockaddr address = {};
	socklen_t len = sizeof(address);
	int fd = accept4(server->fd, &address, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0) {
		open_stream(server, fd, address.sa_family);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		/* The socket stays readable, so the loop would spin. */
		watch_set(server->watch, 0);
		timer_start(server->retry, ACCEPT_RETRY_MS);
	}
}

static void accept_again(void *arg)
{
	struct stream_server *server = arg;

	watch_set(server->watch, UV_READABLE);
}

struct stream_server *stream_server_new(uv_loop_t *loop, int fd,
					const struct stream_events *events, void *owner)
{
	struct stream_server *server;

	if (fd < 0)
		return NULL;
	server = calloc(1, sizeof(*server));
	if (!server) {
		log_error("out of memory");
		close(fd);
		return NULL;
	}
	*server = (struct stream_server){
		.loop = loop, .fd = fd, .events = events, .owner = owner,
		.watch = watch_new(loop, fd, UV_READABLE, on_connection, server),
		.retry = timer_new(loop, accept_again, server),
	};
	if (server->watch && server->retry)
		return server;
	log_error("out of memory");
	stream_server_free(server);
	return NULL;
}

/* Sends as much of the backlog as the socket takes now, since uv_close() cancels the write. */
static void flush_before_close(struct stream *stream)
{
	size_t unsent = uv_stream_get_write_queue_size(&stream->socket.stream);
	const BUF_MEM *writing = stream->writing, *queued = stream->queued;
	struct iovec parts[2] = {};

	if (writing)
		parts[0] = (struct iovec){ writing->data + writing->length - unsent, unsent };
	if (queued)
		parts[1] = (struct iovec){ queued->data, queued->length };
	sendmsg(stream->fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_NOSIGNAL);
}

void stream_server_free(struct stream_server *server)
{
	struct stream *stream, *next;

	if (!server)
		return;
	DL_FOREACH_SAFE(server->streams, stream, next) {
		if (!stream->aborted)
			flush_before_close(stream);
		close_stream(stream);
	}
	timer_free(server->retry);
	watch_free(server->watch);
	close(server->fd);
	free(server);
}
