// SPDX-License-Identifier: MIT
/* Records on a stream. Control packets overtake the data that waits for room. */
#include <errno.h>
#include <stdlib.h>

#include "dataplane/tun/tun.h"

#define READ_LEN	(256 * 1024)
#define BACKLOG_LIMIT	(512 * 1024)
#define URGENT_LIMIT	(128 * 1024)
/* What the socket may hold unsent, which is all that control has to wait for. */
#define UNSENT_LIMIT	(128 * 1024)

/* Grows to what its peer needs, and is then used again. */
struct bytes {
	uint8_t *data;
	size_t len, size;
};

struct tun_stream {
	struct bytes partial;	/* the start of a record that is being received */
	struct bytes urgent;	/* the rest of a record half sent, then control */
	struct bytes backlog;	/* whole data records */
	bool blocked;
};

static bool bytes_append(struct bytes *bytes, const uint8_t *data, size_t len)
{
	if (!len)
		return true;
	if (len > bytes->size - bytes->len) {
		size_t size = MAX(bytes->len + len, 2 * bytes->size);
		uint8_t *larger = realloc(bytes->data, size);

		if (!larger)
			return false;
		bytes->data = larger;
		bytes->size = size;
	}
	memcpy(bytes->data + bytes->len, data, len);
	bytes->len += len;
	return true;
}

static void bytes_consume(struct bytes *bytes, size_t len)
{
	bytes->len -= len;
	if (len)
		memmove(bytes->data, bytes->data + len, bytes->len);
}

static void end(struct dataplane_peer *peer, enum ovpn_del_peer_reason reason)
{
	watch_set(peer->spec.transport->watch, 0);
	tun_peer_expire(peer, reason);
}

/* Returns how much the socket took. If it has failed, the next read says so. */
static size_t write_some(struct dataplane_peer *peer, const uint8_t *data, size_t len)
{
	ssize_t sent = len ? send(peer->spec.transport->fd, data, len, MSG_NOSIGNAL) : 0;

	return MAX(sent, 0);
}

/* Returns how much of @records has been sent, or promised by way of ->urgent. */
static size_t write_records(struct dataplane_peer *peer, const uint8_t *records, size_t len)
{
	size_t sent = write_some(peer, records, len), boundary = 0;

	if (sent == len)
		return len;
	while (boundary < sent)
		boundary += TCP_PREFIX_LEN + get_be16(records + boundary);
	if (!bytes_append(&peer->stream->urgent, records + sent, boundary - sent))
		end(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
	return boundary;
}

static bool write_urgent(struct dataplane_peer *peer)
{
	struct bytes *urgent = &peer->stream->urgent;

	bytes_consume(urgent, write_some(peer, urgent->data, urgent->len));
	return !urgent->len;
}

static void watch_for_room(struct dataplane_peer *peer)
{
	struct tun_stream *stream = peer->stream;
	bool blocked = stream->urgent.len || stream->backlog.len;

	if (blocked != stream->blocked && !peer->gone)
		watch_set(peer->spec.transport->watch, UV_READABLE | (blocked ? UV_WRITABLE : 0));
	stream->blocked = blocked;
}

static void write_waiting(struct dataplane_peer *peer)
{
	struct bytes *backlog = &peer->stream->backlog;

	if (write_urgent(peer) && backlog->len)
		bytes_consume(backlog, write_records(peer, backlog->data, backlog->len));
	watch_for_room(peer);
}

bool tun_tcp_is_congested(const struct dataplane_peer *peer)
{
	return peer->stream->backlog.len >= BACKLOG_LIMIT;
}

enum ovpn_drop tun_tcp_send(struct tun_output *output)
{
	struct dataplane_peer *peer = output->peer;
	struct tun_stream *stream = peer->stream;
	size_t done = 0;
	bool kept;

	/* A ping gets here even then, and must not pile up for ever. */
	if (stream->backlog.len >= BACKLOG_LIMIT + TUN_BUFFER_LEN)
		return OVPN_DROP_TX_QUEUE_FULL;
	if (!stream->blocked)
		done = write_records(peer, output->data, output->len);
	kept = bytes_append(&stream->backlog, output->data + done, output->len - done);
	watch_for_room(peer);
	return kept ? 0 : OVPN_DROP_TX_NO_MEMORY;
}

int tun_tcp_send_control(struct dataplane_peer *peer, const uint8_t *packet, size_t len)
{
	uint8_t record[TCP_PREFIX_LEN + PROTO_MAX_PACKET];
	struct bytes *urgent = &peer->stream->urgent;

	if (len > PROTO_MAX_PACKET)
		return -EMSGSIZE;
	put_be16(record, len);
	memcpy(record + TCP_PREFIX_LEN, packet, len);
	if (urgent->len >= URGENT_LIMIT || !bytes_append(urgent, record, TCP_PREFIX_LEN + len))
		return -ENOBUFS;
	write_waiting(peer);
	return 0;
}

/* Returns how much it has used. Stops if the peer ends or is deleted. */
static size_t receive_records(struct dataplane_peer *peer, uint8_t *data, size_t len)
{
	struct transport *transport = peer->spec.transport;
	struct tun *tun = peer->tun;
	size_t at = 0;

	while (tun->reading && len - at >= TCP_PREFIX_LEN) {
		size_t size = get_be16(data + at);
		uint8_t *record = data + at + TCP_PREFIX_LEN;

		if (size < OVPN_MIN_CONTROL_LEN) {
			end(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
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

static void receive(struct dataplane_peer *peer)
{
	struct bytes *partial = &peer->stream->partial;
	struct tun *tun = peer->tun;
	uint8_t *data = (uint8_t *)tun->buffers;
	ssize_t got = recv(peer->spec.transport->fd, data + partial->len, READ_LEN, 0);
	size_t len, used;

	if (!got)
		end(peer, OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT);
	else if (got < 0 && errno != EAGAIN && errno != EINTR)
		end(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
	if (got <= 0)
		return;

	if (partial->len)
		memcpy(data, partial->data, partial->len);
	len = partial->len + got;
	partial->len = 0;

	tun->reading = peer;
	used = receive_records(peer, data, len);
	tun_flush(tun);
	if (tun->reading && !bytes_append(partial, data + used, len - used))
		end(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
	tun->reading = NULL;
}

static void ready(struct transport *transport)
{
	struct dataplane_peer *peer = transport->reader_state;

	if (peer->stream->blocked)
		write_waiting(peer);
	receive(peer);
}

bool tun_tcp_attach(struct dataplane_peer *peer)
{
	struct transport *transport = peer->spec.transport;

	peer->stream = calloc(1, sizeof(*peer->stream));
	if (!peer->stream)
		return false;
	socket_set_int(transport->fd, SOL_TCP, TCP_NOTSENT_LOWAT, UNSENT_LIMIT);
	transport->reader = ready;
	transport->reader_state = peer;
	watch_set(transport->watch, UV_READABLE);
	return true;
}

void tun_tcp_detach(struct dataplane_peer *peer)
{
	struct transport *transport = peer->spec.transport;
	struct tun_stream *stream = peer->stream;

	/* The owner's last words need room, and must not land inside a record. */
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
