/* SPDX-License-Identifier: MIT */
/*
 * The connections of the management interface, metrics and ovpnctl: clients
 * send lines and are sent text. No call blocks. A client that does not read its
 * replies is not read from either. The process must ignore SIGPIPE.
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

/* No stream_*() call runs these callbacks, except that stream_server_free() runs closed(). */
struct stream_events {
	/* Returns the argument of line() and closed(), or NULL to hang up. */
	void *(*opened)(void *owner, struct stream *stream);
	/* @line has no line end. NULL stands for a line that is too long, and ends the input. */
	void (*line)(void *arg, char *line);
	/* Optional. The stream is gone when it returns. */
	void (*closed)(void *arg);
};

/* Takes over the listening socket @fd. Returns NULL if @fd is -1, or after logging an error. */
struct stream_server *stream_server_new(uv_loop_t *loop, int fd,
					const struct stream_events *events, void *owner);
/* Sends what can be sent at once, and closes every stream. Accepts NULL. */
void stream_server_free(struct stream_server *server);

/* Until this is called, a stream is closed after 30 seconds, or to admit a newer one. */
void stream_trust(struct stream *stream);
/* SO_PEERCRED of a Unix socket. */
bool stream_credentials(const struct stream *stream, struct ucred *credentials);
/* The client's user, over TCP too. -1 if the client's socket is not open on this host. */
uid_t stream_peer_user(const struct stream *stream);

/* Queues output. If memory runs out, the stream is aborted. */
void stream_write(struct stream *stream, const char *data, size_t len);
/* Like stream_write(), and adds CR and LF. */
void stream_line(struct stream *stream, const char *format, ...) __printf(2, 3);
/* The bytes that have been written, but not yet sent. */
size_t stream_backlog(const struct stream *stream);

/*
 * For a long answer: calls @fn once, in a later turn of the loop, when little is left to send.
 * It replaces an earlier such call. If the client hangs up first, @fn is not called.
 */
void stream_continue(struct stream *stream, event_fn fn, void *arg);

/* While a stream is paused, no lines are taken from it. */
void stream_pause(struct stream *stream, bool paused);
/* Takes no more lines, and closes once everything has been sent. */
void stream_finish(struct stream *stream);
/* Takes no more lines, and closes without sending the backlog. */
void stream_abort(struct stream *stream);

#endif
