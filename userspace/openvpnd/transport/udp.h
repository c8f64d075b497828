/* SPDX-License-Identifier: MIT */
/* The UDP side of a transport, for transport.c and the tun data plane. */
#ifndef OPENVPND_TRANSPORT_UDP_H
#define OPENVPND_TRANSPORT_UDP_H

#include "transport/transport.h"

/* A datagram's addresses and ancillary data. */
struct udp_meta {
	struct path path;
	uint8_t dsfield;
	uint16_t segment_len;	/* with GSO or GRO, of every datagram but the last; else 0 */
};

/* The storage that a struct msghdr points to. */
struct udp_msg_storage {
	union ovpn_endpoint address;
	struct iovec iov;
	_Alignas(struct cmsghdr) char control[256];
};

/* Returns a message header for @buffer that points into @storage. */
struct msghdr udp_msg_init(struct udp_msg_storage *storage, void *buffer, size_t size);
/* Parses a header that recvmsg() has filled in. */
struct udp_meta udp_msg_parse(struct msghdr *message);
int udp_send_meta(struct transport *transport, const struct udp_meta *meta,
		  const uint8_t *data, size_t len);
void udp_ready(void *arg);
int udp_send(struct transport *transport, const struct path *path,
	     const uint8_t *packet, size_t len);

#endif
