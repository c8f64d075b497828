/* SPDX-License-Identifier: MIT */
/* Runs a proxy handshake on a TCP stream, and sends UDP through a SOCKS proxy's relay. */
#ifndef OPENVPND_TRANSPORT_PROXY_H
#define OPENVPND_TRANSPORT_PROXY_H

#include "proto/proxy.h"
#include "transport/transport.h"

struct socks_relay {
	struct transport *stream;	/* the proxy relays only while this stays open */
	union ovpn_endpoint endpoint;
	struct socks_header header;	/* for the datagrams that we send */
	struct socks_header last_received;
};

/*
 * Starts the handshake on a @stream that has just connected. It ends with ->proxy_done() or
 * ->failed(), either of which may run before this returns. No byte after the proxy's reply
 * is read, so the stream is then at a record boundary.
 */
void transport_proxy_start(struct transport *stream, const struct proxy_request *request);

/* The relay that @handshake on @stream has been given. */
union ovpn_endpoint transport_relay_endpoint(const struct transport *stream,
					     const struct proxy_handshake *handshake);
/*
 * Makes @udp send through that relay, and own @stream. The stream's ->failed() then tells
 * that the relay is gone. Returns false without memory, and has then changed nothing.
 */
bool transport_use_relay(struct transport *udp, struct transport *stream,
			 const struct proxy_handshake *handshake);
/*
 * Call it when the last datagram has proved to be the server's. From now on the relay is given
 * that one's source address and not the server's name, which may have several addresses.
 */
void transport_pin_relay(struct transport *udp);

/* The bytes that a relay's header adds to each datagram; 0 without a relay. */
static inline size_t transport_relay_overhead(const struct transport *transport)
{
	return transport->relay ? transport->relay->header.len : 0;
}

/* For transport/ and the tun data plane only. */

/* Moves *@data past the relay's header. Returns false if the datagram must be dropped. */
bool relay_strip_header(struct socks_relay *relay, const struct path *from, uint8_t **data,
			size_t *len);
/* As sendmsg() of a @message with one buffer, which holds datagrams of @segment_len bytes. */
ssize_t relay_send(struct transport *udp, const struct msghdr *message, size_t segment_len);
/* Frees what the calls above have added to @transport. */
void transport_proxy_free(struct transport *transport);

#endif
