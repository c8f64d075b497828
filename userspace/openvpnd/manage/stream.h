/* SPDX-License-Identifier: MIT */
/*
 * Connections that send lines and are sent text. Nothing here waits for the
 * other end: one that does not read its answers is not read from either.
 */
#ifndef OPENVPND_MANAGE_STREAM_H
#define OPENVPND_MANAGE_STREAM_H

#include <stdbool.h>
#include <sys/socket.h>

#include "common/macros.h"
#include "util/event.h"

#define STREAM_MAX_LINE 8192

struct stream;
struct stream_server;

/* These never run inside a stream_*() call, but for stream_server_free(). */
struct stream_events {
	/* Returns the argument of the other two, or NULL to hang up. */
	void *(*opened)(void *owner, struct stream *stream);
	/* @line has no line end. It is NULL if too long, and then the last. */
	void (*line)(void *arg, char *line);
	/* Optional. The stream is gone when it returns. */
	void (*closed)(void *arg);
};

/* Takes over the listening socket @fd. Fails if that is -1, or logs why. */
struct stream_server *stream_server_new(uv_loop_t *loop, int fd,
					const struct stream_events *events, void *owner);
/* Sends what can be sent at once, and closes every stream. Accepts NULL. */
void stream_server_free(struct stream_server *server);

/* Until this is called, a stream has little time, and yields to newer ones. */
void stream_trust(struct stream *stream);
/* Who is at the other end of a Unix socket. */
bool stream_credentials(const struct stream *stream, struct ucred *credentials);
/* The user alone, but for TCP too. -1 if the other end is not open on this host. */
uid_t stream_peer_user(const struct stream *stream);

/* Without the memory for it, these end the stream. */
void stream_write(struct stream *stream, const char *data, size_t len);
/* Adds CR and LF. */
void stream_line(struct stream *stream, const char *format, ...) __printf(2, 3);
/* The bytes that have been written, but not yet sent. */
size_t stream_backlog(const struct stream *stream);

/* Takes no more lines, and closes once everything has been sent. */
void stream_finish(struct stream *stream);
/* The same, but forgets what has not been sent. */
void stream_abort(struct stream *stream);

#endif
