// SPDX-License-Identifier: MIT
/*
 * Carries length-prefixed records on TCP. When the socket is full, control packets are
 * sent before the queued data records.
 */
#include <errno.h>
#include <stdlib.h>

#include "dataplane/tun/tun.h"

#define READ_LEN	(256 * 1024)
#define BACKLOG_LIMIT	(512 * 1024)
#define URGENT_LIMIT	(128 * 1024)
/* Limits the unsent bytes in the socket, since a control packet has to wait behind them. */
#define UNSENT_LIMIT	(128 * 1024)

/* A byte queue. It grows as needed and never shrinks. */
struct byte_queue {
	uint8_t *data;
	size_t len, size;
};

struct tun_stream {
	struct byte_queue partial;	/* the start of a record that is being received */
	struct byte_queue urgent;	/* the rest of a partly sent record, then control packets */
	struct byte_queue backlog;	/* whole data records */
	bool blocked;
};

static bool queue_append(struct byte_queue *queue, const uint8_t *data, size_t len)
{
	if (!len)
		return true;
	if (len > queue->size - queue->len) {
		size_t size = MAX(queue->len + len, 2 * queue->size);
		uint8_t *larger = realloc(queue->data, size);

		if (!larger)
			return false;
		queue->data = larger;
		queue->size = size;
	}
	memcpy(queue->data + queue->len, data, len);
	queue->len += len;
	return true;
}

static void queue_consume(struct byte_queue *queue, size_t len)
{
	queue->len -= len;
	if (len)
		memmove(queue->data, queue->data + len, queue->len);
}

static void stream_fail(struct tun_peer *peer, enum ovpn_del_peer_reason reason)
{
	watch_set(peer->base.spec.transport->watch, 0);
	tun_peer_expire(peer, reason);
}

/* Returns how many bytes the socket took. The next read reports any error. */
static size_t write_some(struct tun_peer *peer, const uint8_t *data, size_t len)
{
	ssize_t sent = len ? send(peer->base.spec.transport->fd, data, len, MSG_NOSIGNAL) : 0;

	return MAX(sent, 0);
}

/*
 * Returns how many bytes of @records are done with, which is always whole records: the
 * rest of a partly sent record is moved to ->urgent.
 */
static size_t write_records(struct tun_peer *peer, const uint8_t *records, size_t len)
{
	size_t sent = write_some(peer, records, len), boundary = 0;

	if (sent == len)
		return len;
	while (boundary < sent)
		boundary += TCP_PREFIX_LEN + get_be16(records + boundary);
	if (!queue_append(&peer->stream->urgent, records + sent, boundary - sent))
		stream_fail(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
	return boundary;
}

static bool write_urgent(struct tun_peer *peer)
{
	struct byte_queue *urgent = &peer->stream->urgent;

	queue_consume(urgent, write_some(peer, urgent->data, urgent->len));
	return !urgent->len;
}

static void update_watch(struct tun_peer *peer)
{
	struct tun_stream *stream = peer->stream;
	bool blocked = stream->urgent.len || stream->backlog.len;

	if (blocked != stream->blocked && !peer->base.gone)
		watch_set(peer->base.spec.transport->watch,
			  UV_READABLE | (blocked ? UV_WRITABLE : 0));
	stream->blocked = blocked;
}

static void write_queued(struct tun_peer *peer)
{
	struct byte_queue *backlog = &peer->stream->backlog;

	if (write_urgent(peer) && backlog->len)
		queue_consume(backlog, write_records(peer, backlog->data, backlog->len));
	update_watch(peer);
}

bool tun_tcp_is_congested(const struct tun_peer *peer)
{
	return peer->stream->backlog.len >= BACKLOG_LIMIT;
}

enum ovpn_drop tun_tcp_send(struct tun_tx_batch *batch)
{
	struct tun_peer *peer = batch->peer;
	struct tun_stream *stream = peer->stream;
	size_t done = 0;
	bool kept;

	/* Pings bypass tun_tcp_is_congested(), and must not grow the backlog without limit. */
	if (stream->backlog.len >= BACKLOG_LIMIT + TUN_BUFFER_LEN)
		return OVPN_DROP_TX_QUEUE_FULL;
	if (!stream->blocked)
		done = write_records(peer, batch->data, batch->len);
	kept = queue_append(&stream->backlog, batch->data + done, batch->len - done);
	update_watch(peer);
	return kept ? 0 : OVPN_DROP_TX_NO_MEMORY;
}

int tun_tcp_send_control(struct tun_peer *peer, const uint8_t *packet, size_t len)
{
	uint8_t record[TCP_PREFIX_LEN + PROTO_MAX_PACKET];
	struct byte_queue *urgent = &peer->stream->urgent;

	if (len > PROTO_MAX_PACKET)
		return -EMSGSIZE;
	put_be16(record, len);
	memcpy(record + TCP_PREFIX_LEN, packet, len);
	if (urgent->len >= URGENT_LIMIT || !queue_append(urgent, record, TCP_PREFIX_LEN + len))
		return -ENOBUFS;
	write_queued(peer);
	return 0;
}

/* Returns how many bytes it consumed. Stops at a bad length, or if the peer is deleted. */
static size_t receive_records(struct tun_peer *peer, uint8_t *data, size_t len)
{
	struct transport *transport = peer->base.spec.transport;
	struct tun *tun = peer->tun;
	size_t at = 0;

	while (tun->reading && len - at >= TCP_PREFIX_LEN) {
		size_t size = get_be16(data + at);
		uint8_t *record = data + at + TCP_PREFIX_LEN;

		if (size < OVPN_MIN_CONTROL_LEN) {
			stream_fail(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
			return len;
		}
		if (len - at < TCP_PREFIX_LEN + size)
			break;
		at += TCP_PREFIX_LEN + size;
		if (record_is_data(record, size))
			tun_rx_record(peer, record, size, NULL);
		else
			tun_rx_control(tun, peer, transport, record, size, &transport->path);
	}
	return at;
}

static void receive(struct tun_peer *peer)
{
	struct byte_queue *partial = &peer->stream->partial;
	struct tun *tun = peer->tun;
	uint8_t *data = (uint8_t *)tun->buffers;
	ssize_t got = recv(peer->base.spec.transport->fd, data + partial->len, READ_LEN, 0);
	size_t len, used;

	if (!got)
		stream_fail(peer, OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT);
	else if (got < 0 && errno != EAGAIN && errno != EINTR)
		stream_fail(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
	if (got <= 0)
		return;

	if (partial->len)
		memcpy(data, partial->data, partial->len);
	len = partial->len + got;
	partial->len = 0;

	tun->reading = peer;
	used = receive_records(peer, data, len);
	tun_flush(tun);
	if (tun->reading && !queue_append(partial, data + used, len - used))
		stream_fail(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
	tun->reading = NULL;
}

static void stream_ready(struct transport *transport)
{
	struct tun_peer *peer = transport->reader_state;

	if (peer->stream->blocked)
		write_queued(peer);
	receive(peer);
}

bool tun_tcp_attach(struct tun_peer *peer)
{
	struct transport *transport = peer->base.spec.transport;

	peer->stream = calloc(1, sizeof(*peer->stream));
	if (!peer->stream)
		return false;
	socket_set_int(transport->fd, SOL_TCP, TCP_NOTSENT_LOWAT, UNSENT_LIMIT);
	transport->reader = stream_ready;
	transport->reader_state = peer;
	watch_set(transport->watch, UV_READABLE);
	return true;
}

void tun_tcp_detach(struct tun_peer *peer)
{
	struct transport *transport = peer->base.spec.transport;
	struct tun_stream *stream = peer->stream;

	/*
	 * The transport may still send a final control packet. That needs room in the
	 * socket, and must not land inside a partly sent record.
	 */
	socket_set_int(transport->fd, SOL_TCP, TCP_NOTSENT_LOWAT, INT_MAX);
	if (!write_urgent(peer))
		shutdown(transport->fd, SHUT_RDWR);
	watch_set(transport->watch, 0);
	transport->reader = NULL;
	if (peer->tun->reading == peer)
		peer->tun->reading = NULL;

	free(stream->partial.data);
	free(stream->urgent.data);
	free(stream->backlog.data);
	free(stream);
}
