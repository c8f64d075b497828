// SPDX-License-Identifier: MIT
/* Moves the bytes of a proxy handshake, and adds and strips a SOCKS relay's header. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "common/macros.h"
#include "transport/proxy.h"
#include "transport/tcp.h"

/* The most datagrams that any supported kernel takes in one call with UDP GSO */
#define MAX_SEGMENTS		64
/* A relay's stream is silent, so a NAT would forget it without keepalives. */
#define KEEPALIVE_SECONDS	60

static void free_handshake(struct proxy_handshake *handshake)
{
	if (handshake)
		explicit_bzero(handshake, sizeof(*handshake));
	free(handshake);
}

/* Sends what the handshake has to say, or tells the owner that it has ended. */
static void advance(struct transport *stream)
{
	struct proxy_handshake *handshake = stream->handshake;
	struct reader output = handshake->output;
	ssize_t sent;

	if (handshake->status != PROXY_PENDING) {
		stream->handshake = NULL;
		stream->reader = NULL;
		stream->events->proxy_done(stream->owner, handshake);
		free_handshake(handshake);
		return;
	}
	if (!output.left)
		return;

	/* The socket's buffer is empty, since the proxy has answered all that we have sent. */
	handshake->output = (struct reader){};
	sent = send(stream->fd, output.at, output.left, MSG_NOSIGNAL);
	if (sent != (ssize_t)output.left)
		tcp_fail(stream, strerror(sent < 0 ? errno : ENOBUFS));
}

/* Returns the number of bytes, or 0 if there are none now or the stream has failed. */
static size_t receive(struct transport *stream, int flags, const char *if_closed)
{
	ssize_t got = recv(stream->fd, stream->record, sizeof(stream->record), flags);

	if (got > 0)
		return got;
	if (!got || (errno != EAGAIN && errno != EINTR))
		tcp_fail(stream, got ? strerror(errno) : if_closed);
	return 0;
}

/* It peeks, and then takes from the socket only the bytes that were the proxy's. */
static void read_reply(struct transport *stream)
{
	size_t len = receive(stream, MSG_PEEK, "the proxy closed the connection");

	if (!len)
		return;
	len = proxy_handshake_input(stream->handshake, stream->record, len);
	if (recv(stream->fd, stream->record, len, 0) == (ssize_t)len)
		advance(stream);
	else
		tcp_fail(stream, "the connection to the proxy broke");
}

void transport_proxy_start(struct transport *stream, const struct proxy_request *request)
{
	stream->handshake = malloc(sizeof(*stream->handshake));
	if (!stream->handshake) {
		tcp_fail(stream, "out of memory");
		return;
	}
	proxy_handshake_start(stream->handshake, request);
	stream->reader = read_reply;
	advance(stream);
}

union ovpn_endpoint transport_relay_endpoint(const struct transport *stream,
					     const struct proxy_handshake *handshake)
{
	const struct ovpn_ip ip = ip_of_endpoint(&handshake->relay);
	const struct ovpn_ip wildcard = { .family = ip.family };
	union ovpn_endpoint relay = handshake->relay;

	if (ip_equal(&ip, &wildcard))
		relay = stream->path.remote;
	else if (ip.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&ip.v6) &&
		 stream->family == AF_INET6)
		relay.v6.sin6_scope_id = stream->path.remote.v6.sin6_scope_id;
	endpoint_set_port(&relay, ntohs(handshake->relay.v4.sin_port));
	return relay;
}

static void await_close(struct transport *stream)
{
	receive(stream, 0, "the proxy closed its UDP relay");
}

bool transport_use_relay(struct transport *udp, struct transport *stream,
			 const struct proxy_handshake *handshake)
{
	udp->relay = malloc(sizeof(*udp->relay));
	if (!udp->relay)
		return false;
	*udp->relay = (struct socks_relay){
		.stream = stream,
		.endpoint = transport_relay_endpoint(stream, handshake),
		.header = handshake->header,
		.last_received = handshake->header,
	};
	stream->reader = await_close;
	socket_set_int(stream->fd, SOL_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
	socket_set_int(stream->fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	return true;
}

void transport_pin_relay(struct transport *udp)
{
	if (udp->relay)
		socks_header_pin(&udp->relay->header, &udp->relay->last_received);
}

bool relay_strip_header(struct socks_relay *relay, const struct path *from, uint8_t **data,
			size_t *len)
{
	size_t header_len = socks_header_len(*data, *len);

	if (!header_len || header_len == *len || endpoint_compare(&from->remote, &relay->endpoint))
		return false;
	memcpy(relay->last_received.bytes, *data, header_len);
	relay->last_received.len = header_len;
	*data += header_len;
	*len -= header_len;
	return true;
}

ssize_t relay_send(struct transport *udp, const struct msghdr *message, size_t segment_len)
{
	struct socks_header *header = &udp->relay->header;
	const struct iovec *data = message->msg_iov;
	struct iovec parts[2 * MAX_SEGMENTS];
	struct msghdr relayed = *message;
	size_t count = 0;

	for (size_t at = 0; at < data->iov_len; at += segment_len) {
		if (count == ARRAY_SIZE(parts)) {
			errno = EMSGSIZE;
			return -1;
		}
		parts[count++] = (struct iovec){ header->bytes, header->len };
		parts[count++] = (struct iovec){ data->iov_base + at,
						 MIN(segment_len, data->iov_len - at) };
	}
	relayed.msg_iov = parts;
	relayed.msg_iovlen = count;
	return sendmsg(udp->fd, &relayed, 0);
}

void transport_proxy_free(struct transport *transport)
{
	free_handshake(transport->handshake);
	if (transport->relay)
		transport_close(transport->relay->stream);
	free(transport->relay);
}
