// SPDX-License-Identifier: MIT
#include <errno.h>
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
/* No more lines are taken while this much waits to be sent. */
#define READ_UNDER_BACKLOG	(64 << 10)
#define CHUNKS_PER_SEND		256

/* Lines may hold passwords, so they are never moved and always wiped. */
struct chunk {
	struct chunk *prev, *next;
	size_t len, sent;
	char data[];
};

struct stream {
	struct stream *prev, *next;
	struct stream_server *server;
	void *arg;
	int fd;
	struct watch *watch;
	struct timer *deadline;
	bool trusted, input_ended, finishing, aborted;
	struct chunk *output;
	size_t backlog;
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

static void drop_chunk(struct stream *stream)
{
	struct chunk *chunk = stream->output;

	DL_DELETE(stream->output, chunk);
	explicit_bzero(chunk->data, chunk->len);
	free(chunk);
}

static void destroy(void *arg)
{
	struct stream *stream = arg;

	stream->aborted = true;
	if (stream->arg && stream->server->events->closed)
		stream->server->events->closed(stream->arg);
	DL_DELETE(stream->server->streams, stream);
	while (stream->output)
		drop_chunk(stream);
	timer_free(stream->deadline);
	watch_free(stream->watch);
	close(stream->fd);
	explicit_bzero(stream, sizeof(*stream));
	free(stream);
}

static bool takes_lines(const struct stream *stream)
{
	return !stream->finishing && stream->backlog < READ_UNDER_BACKLOG;
}

static char *line_end(struct stream *stream)
{
	return memchr(stream->input, '\n', stream->input_len);
}

/* A socket that is writable also brings us back for work that is left. */
static void update_watch(struct stream *stream)
{
	bool busy = stream->backlog || stream->finishing || line_end(stream);
	bool reading = takes_lines(stream) && !stream->input_ended;

	watch_set(stream->watch, (busy ? UV_WRITABLE : 0) | (reading ? UV_READABLE : 0));
}

/* Returns whether the socket took any. */
static bool send_some(struct stream *stream)
{
	struct iovec parts[CHUNKS_PER_SEND];
	struct msghdr message = { .msg_iov = parts };
	struct chunk *chunk = stream->output;
	ssize_t sent;

	if (!chunk || stream->aborted)
		return false;
	for (; chunk && message.msg_iovlen < CHUNKS_PER_SEND; chunk = chunk->next)
		parts[message.msg_iovlen++] = (struct iovec){
			chunk->data + chunk->sent, chunk->len - chunk->sent
		};
	sent = sendmsg(stream->fd, &message, MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		stream_abort(stream);
	if (sent <= 0)
		return false;

	while (sent > 0 && stream->output) {
		size_t part = MIN((size_t)sent, stream->output->len - stream->output->sent);

		sent -= part;
		stream->backlog -= part;
		stream->output->sent += part;
		if (stream->output->sent == stream->output->len)
			drop_chunk(stream);
	}
	return true;
}

static void receive_some(struct stream *stream)
{
	size_t room = sizeof(stream->input) - stream->input_len;
	ssize_t len;

	if (!room || stream->input_ended)
		return;
	len = recv(stream->fd, stream->input + stream->input_len, room, 0);
	if (len > 0)
		stream->input_len += len;
	else if (!len || (errno != EAGAIN && errno != EINTR))
		stream->input_ended = true;
}

/* What follows the last line end may be half a command, and is never run. */
static void take_lines(struct stream *stream)
{
	const struct stream_events *events = stream->server->events;

	while (takes_lines(stream)) {
		char *end = line_end(stream);
		size_t len;

		if (!end) {
			bool too_long = stream->input_len == sizeof(stream->input);

			if (too_long)
				events->line(stream->arg, NULL);
			stream->finishing |= too_long || stream->input_ended;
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
	}
}

/* Lines come first: a script may send its command and hang up unanswered. */
static void on_ready(void *arg)
{
	struct stream *stream = arg;

	if (takes_lines(stream))
		receive_some(stream);
	take_lines(stream);
	/* One turn of the loop can add many more chunks than one send takes. */
	while (send_some(stream))
		;
	if (stream->aborted || (stream->finishing && !stream->backlog))
		destroy(stream);
	else
		update_watch(stream);
}

static struct chunk *add_chunk(struct stream *stream, size_t len)
{
	struct chunk *chunk;

	if (stream->aborted || !len)
		return NULL;
	chunk = calloc(1, sizeof(*chunk) + len);
	if (!chunk) {
		stream_abort(stream);
		return NULL;
	}
	chunk->len = len;
	DL_APPEND(stream->output, chunk);
	stream->backlog += len;
	if (stream->backlog == len)
		update_watch(stream);
	return chunk;
}

void stream_write(struct stream *stream, const char *data, size_t len)
{
	struct chunk *chunk = add_chunk(stream, len);

	if (chunk)
		memcpy(chunk->data, data, len);
}

void stream_line(struct stream *stream, const char *format, ...)
{
	struct chunk *chunk;
	va_list args;
	size_t len;

	va_start(args, format);
	len = vsnprintf(NULL, 0, format, args);
	va_end(args);
	chunk = add_chunk(stream, len + 2);
	if (!chunk)
		return;
	va_start(args, format);
	vsnprintf(chunk->data, len + 1, format, args);
	va_end(args);
	chunk->data[len] = '\r';
	chunk->data[len + 1] = '\n';
}

size_t stream_backlog(const struct stream *stream)
{
	return stream->backlog;
}

void stream_finish(struct stream *stream)
{
	stream->finishing = true;
	update_watch(stream);
}

void stream_abort(struct stream *stream)
{
	stream->finishing = true;
	stream->aborted = true;
	timer_start(stream->deadline, 0);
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

static bool make_room(struct stream_server *server)
{
	struct stream *stream;
	int count;

	DL_COUNT(server->streams, stream, count);
	if (count < MAX_STREAMS)
		return true;
	DL_SEARCH_SCALAR(server->streams, stream, trusted, false);
	if (!stream)
		return false;
	destroy(stream);
	return true;
}

static void open_stream(struct stream_server *server, int fd)
{
	struct stream *stream = make_room(server) ? calloc(1, sizeof(*stream)) : NULL;

	if (!stream) {
		close(fd);
		return;
	}
	stream->server = server;
	stream->fd = fd;
	DL_APPEND(server->streams, stream);
	stream->watch = watch_new(server->loop, fd, UV_READABLE, on_ready, stream);
	stream->deadline = timer_new(server->loop, destroy, stream);
	if (stream->watch && stream->deadline) {
		timer_start(stream->deadline, UNTRUSTED_MS);
		stream->arg = server->events->opened(server->owner, stream);
	}
	if (!stream->arg)
		destroy(stream);
}

static void on_connection(void *arg)
{
	struct stream_server *server = arg;
	int fd = accept4(server->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0) {
		open_stream(server, fd);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		/* Out of descriptors: the connection stays, and we would spin. */
		watch_set(server->watch, 0);
		timer_start(server->retry, MSEC_PER_SEC);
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

void stream_server_free(struct stream_server *server)
{
	struct stream *stream, *next;

	if (!server)
		return;
	DL_FOREACH_SAFE(server->streams, stream, next) {
		send_some(stream);
		destroy(stream);
	}
	timer_free(server->retry);
	watch_free(server->watch);
	close(server->fd);
	free(server);
}
