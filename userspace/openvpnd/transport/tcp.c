// SPDX-License-Identifier: MIT
/*
 * Accepts and connects TCP streams, and carries length-prefixed control packets on them.
 * The data plane takes a stream over at a record boundary, so this code never reads past
 * the current record, and never leaves part of a record written.
 */
#include <errno.h>
#include <string.h>

#include "transport/tcp.h"
#include "util/log.h"

#define ACCEPT_PAUSE_MS	5000

static void resume_accepting(void *arg)
{
	struct transport *listener = arg;

	watch_set(listener->watch, UV_READABLE);
}

/* The listener stays readable, so trying again at once would spin. */
static void pause_accepting(struct transport *listener)
{
	log_warn("cannot accept connections for now: %m");
	if (!listener->pause)
		listener->pause = timer_new(listener->loop, resume_accepting,
					    listener);
	if (!listener->pause)
		return;
	watch_set(listener->watch, 0);
	timer_start(listener->pause, ACCEPT_PAUSE_MS);
}

void tcp_listener_ready(void *arg)
{
	struct transport *listener = arg;

	for (int i = 0; i < TRANSPORT_BUDGET; i++) {
		union ovpn_endpoint from = {};
		socklen_t len = sizeof(from);
		int fd = accept4(listener->fd, &from.sa, &len,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct transport *stream;

		if (fd < 0) {
			if (errno == EMFILE || errno == ENFILE ||
			    errno == ENOBUFS || errno == ENOMEM)
				pause_accepting(listener);
			return;
		}

		stream = transport_adopt(listener->loop, fd, listener->family,
					 tcp_stream_ready);
		if (!stream)
			return;
		stream->tcp = true;
		stream->reading = true;
		stream->path.remote = endpoint_from_sockaddr(&from.sa);
		listener->events->accepted(listener->owner, stream);
	}
}

void tcp_fail(struct transport *stream, const char *cause)
{
	stream->reading = false;
	watch_set(stream->watch, 0);
	stream->events->failed(stream->owner, cause);
}

static void finish_connecting(struct transport *stream)
{
	socklen_t len = sizeof(int);
	int err;

	if (getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &err, &len))
		err = errno;
	if (err) {
		tcp_fail(stream, strerror(err));
		return;
	}
	stream->connecting = false;
	stream->reading = true;
	watch_set(stream->watch, UV_READABLE);
	stream->events->connected(stream->owner);
}

static size_t announced_len(const struct transport *stream)
{
	return stream->record[0] << 8 | stream->record[1];
}

/* Reads more of the current record. Returns why the stream has ended, or NULL. */
static const char *read_step(struct transport *stream, bool *drained)
{
	size_t have = stream->record_have;
	size_t want = TCP_PREFIX_LEN + (have < TCP_PREFIX_LEN ? 0 : announced_len(stream));
	ssize_t got = recv(stream->fd, stream->record + have, want - have, 0);
	size_t len;

	if (!got)
		return "the peer closed the connection";
	if (got < 0) {
		*drained = true;
		return errno == EAGAIN || errno == EINTR ? NULL : strerror(errno);
	}

	stream->record_have += got;
	if (stream->record_have < TCP_PREFIX_LEN)
		return NULL;
	len = announced_len(stream);
	if (len < OVPN_MIN_CONTROL_LEN || len > PROTO_MAX_PACKET)
		return "bad record length; the peer does not speak OpenVPN";

	if (stream->record_have == TCP_PREFIX_LEN + len) {
		stream->record_have = 0;
		stream->events->packet(stream->owner, stream->record + TCP_PREFIX_LEN,
				       len, &stream->path);
	}
	return NULL;
}

void tcp_stream_ready(void *arg)
{
	struct transport *stream = arg;
	bool drained = false;

	if (stream->reader) {
		stream->reader(stream);
		return;
	}
	if (stream->connecting) {
		finish_connecting(stream);
		return;
	}

	for (int i = 0; i < TRANSPORT_BUDGET && stream->reading && !drained; i++) {
		const char *cause = read_step(stream, &drained);

		if (cause) {
			tcp_fail(stream, cause);
			return;
		}
	}
}

int tcp_send(struct transport *stream, const uint8_t *packet, size_t len)
{
	uint16_t prefix = htons(len);
	struct iovec iov[] = { { &prefix, TCP_PREFIX_LEN }, { (void *)packet, len } };
	struct msghdr message = { .msg_iov = iov, .msg_iovlen = ARRAY_SIZE(iov) };
	ssize_t sent = sendmsg(stream->fd, &message, MSG_NOSIGNAL | MSG_EOR);

	if (sent < 0)
		return -errno;
	if ((size_t)sent == TCP_PREFIX_LEN + len)
		return 0;

	/*
	 * A handshake only fills the buffer if the peer has stopped reading.
	 * The next read finds the stream closed, and tells the owner.
	 */
	shutdown(stream->fd, SHUT_RDWR);
	return -ENOBUFS;
}
