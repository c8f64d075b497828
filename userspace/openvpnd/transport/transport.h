/* SPDX-License-Identifier: MIT */
/*
 * A socket, while it carries control packets for us: UDP, a TCP listener, or a
 * TCP stream up to its hand-over. Packets here have no TCP length prefix.
 */
#ifndef OPENVPND_TRANSPORT_TRANSPORT_H
#define OPENVPND_TRANSPORT_TRANSPORT_H

#include "config/config.h"
#include "proto/packet.h"
#include "util/event.h"

/* The two ends of a packet's way. Without a local address, routing picks one. */
struct path {
	union ovpn_endpoint remote;
	struct ovpn_ip local;
};

struct transport;

/* Of these, only ->connected() and ->failed() may close the transport. */
struct transport_events {
	/* Also for the control packets that a data plane receives on it. */
	void (*packet)(void *owner, const uint8_t *packet, size_t len,
		       const struct path *path);
	/* The owner closes @stream, or gives it events and an owner. */
	void (*accepted)(void *owner, struct transport *stream);
	void (*connected)(void *owner);
	/* A stream is over; nothing more will be heard from it. */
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
	struct timer *pause;	/* a listener that is out of descriptors */

	/* Once set, this runs in our place whenever the socket is ready. */
	void (*reader)(struct transport *transport);
	void *reader_state;
	bool has_sndbuf, has_rcvbuf;	/* the user has chosen the size */

	/* A stream */
	struct path path;
	bool connecting, reading;
	size_t record_have;
	uint8_t record[2 + PROTO_MAX_PACKET];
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
void transport_size_buffers(struct transport *transport,
			    const struct config *config);

/* Never waits: a packet that does not fit is dropped. Returns 0 or -errno. */
int transport_send(struct transport *transport, const struct path *path,
		   const uint8_t *packet, size_t len);

/*
 * Leaves a stream to a data plane. False if we are in the middle of a record,
 * which we never are inside ->packet(). A UDP socket is shared as it is.
 */
bool transport_hand_over(struct transport *transport);

/* The rest serves the other files of this directory. */

#define TCP_PREFIX_LEN 2

/* Packets, records or connections taken from one socket in one go. */
#define TRANSPORT_BUDGET 32

/* Closes @fd if it fails. */
struct transport *transport_adopt(uv_loop_t *loop, int fd, int family,
				  event_fn ready);
int socket_set_int(int fd, int level, int name, unsigned int value);
/* For those of the two that the user has not sized. */
void transport_default_buffers(struct transport *transport, unsigned int sndbuf,
			       unsigned int rcvbuf);

/* What travels beside the bytes of a datagram. */
struct udp_meta {
	struct path path;
	uint8_t dsfield;
	uint16_t segment_len;	/* it is several, all but the last this long */
};

/* Where a struct msghdr keeps those. */
struct udp_msg_storage {
	union ovpn_endpoint address;
	struct iovec iov;
	_Alignas(struct cmsghdr) char control[256];
};

struct msghdr udp_message(struct udp_msg_storage *storage, void *buffer, size_t size);
struct udp_meta udp_received(struct msghdr *message);
int udp_send_meta(struct transport *transport, const struct udp_meta *meta,
		  const uint8_t *data, size_t len);
void udp_ready(void *arg);
int udp_send(struct transport *transport, const struct path *path,
	     const uint8_t *packet, size_t len);
void tcp_listener_ready(void *arg);
void tcp_stream_ready(void *arg);
int tcp_send(struct transport *stream, const uint8_t *packet, size_t len);

#endif
