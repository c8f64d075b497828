/* SPDX-License-Identifier: MIT */
/*
 * A socket that carries control packets: a UDP socket, a TCP listener, or a TCP stream
 * until it is handed over to the data plane. Packets in this interface have no TCP length
 * prefix.
 */
#ifndef OPENVPND_TRANSPORT_TRANSPORT_H
#define OPENVPND_TRANSPORT_TRANSPORT_H

#include "config/config.h"
#include "proto/packet.h"
#include "util/event.h"

/* On TCP, each packet follows its length as a big-endian 16-bit number. */
#define TCP_PREFIX_LEN 2

/* The outer addresses of a packet. Without a local address, routing picks one. */
struct path {
	union ovpn_endpoint remote;
	struct ovpn_ip local;
};

struct transport;

/* Only the ->connected(), ->proxy_done() and ->failed() callbacks may close the transport. */
struct transport_events {
	/* A control packet has arrived, read by the transport or by the data plane. */
	void (*packet)(void *owner, const uint8_t *packet, size_t len,
		       const struct path *path);
	/* The owner either closes @stream, or sets its ->events and ->owner. */
	void (*accepted)(void *owner, struct transport *stream);
	void (*connected)(void *owner);
	/* The handshake of transport_proxy_start() has ended, as its ->status says. */
	void (*proxy_done)(void *owner, const struct proxy_handshake *handshake);
	/* A TCP stream has ended or could not connect. No more callbacks follow. */
	void (*failed)(void *owner, const char *cause);
};

struct transport {
	const struct transport_events *events;
	void *owner;
	uv_loop_t *loop;
	int fd;
	int family;
	bool tcp;
	struct watch *watch;
	struct timer *pause;	/* resumes a listener that ran out of descriptors */

	/* The tun data plane and proxy.c set ->reader to read the socket in our place. */
	void (*reader)(struct transport *transport);
	void *reader_state;
	bool has_sndbuf, has_rcvbuf;	/* 'sndbuf' or 'rcvbuf' has set the size */

	/* Only for UDP: NULL unless the datagrams go through a SOCKS proxy */
	struct socks_relay *relay;

	/* Only for a TCP stream */
	struct proxy_handshake *handshake;	/* NULL unless one is under way */
	struct path path;
	bool connecting;
	bool reading;		/* false once the data plane has the stream */
	size_t record_have;	/* bytes of @record that have been read */
	uint8_t record[TCP_PREFIX_LEN + PROTO_MAX_PACKET];
};

struct transport_spec {
	uv_loop_t *loop;
	const struct config *config;	/* for the socket's options */
	bool tcp;
	union ovpn_endpoint local;
	union ovpn_endpoint remote;	/* TCP listens if there is none */
	const struct transport_events *events;
	void *owner;
};

struct transport *transport_open(const struct transport_spec *spec,
				 struct errmsg *cause);
/* Accepts NULL. */
void transport_close(struct transport *transport);
/* Applies 'sndbuf' and 'rcvbuf', which a server may also push. */
void transport_size_buffers(struct transport *transport,
			    const struct config *config);

/* Never waits: a packet that does not fit is dropped. Returns 0 or -errno. */
int transport_send(struct transport *transport, const struct path *path,
		   const uint8_t *packet, size_t len);

/*
 * Stops reading a TCP stream, so that the data plane can take it over. Returns false if
 * part of a record has been read, which is never so inside ->packet(). A UDP socket needs
 * no hand-over: the transport and the data plane share it.
 */
bool transport_hand_over(struct transport *transport);

/* For transport/ and the tun data plane only. */

/* The most packets, records or connections taken from a socket per loop iteration. */
#define TRANSPORT_BUDGET 32

/* Wraps the socket @fd, and calls @ready when it is readable. Closes @fd on failure. */
struct transport *transport_adopt(uv_loop_t *loop, int fd, int family,
				  event_fn ready);
int socket_set_int(int fd, int level, int name, unsigned int value);
/* Sizes each buffer that 'sndbuf' or 'rcvbuf' has not sized. */
void transport_default_buffers(struct transport *transport, unsigned int sndbuf,
			       unsigned int rcvbuf);

#endif
