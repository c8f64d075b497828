/* SPDX-License-Identifier: MIT */
/* The client's sockets, which hand each control packet to the attempt that it is for. */
#ifndef OPENVPND_CLIENT_SOCKET_H
#define OPENVPND_CLIENT_SOCKET_H

#include "transport/transport.h"

struct client;

/* It is reference-counted, since point-to-point attempts share the listening UDP socket. */
struct client_socket {
	struct client *client;
	struct transport *transport;
	unsigned int refs;
};

/*
 * Returns a socket with one reference, or NULL. A TCP socket without @remote listens. If the
 * target has a proxy, @remote is that, and the socket is TCP whatever the protocol.
 */
struct client_socket *client_socket_open(struct client *client, const union ovpn_endpoint *remote,
					 struct errmsg *cause);
/* Opens a UDP transport to @relay that reports to @sock, or returns NULL. */
struct transport *client_socket_open_udp(struct client_socket *sock,
					 const union ovpn_endpoint *relay, struct errmsg *cause);
/* Returns a socket with one reference that owns @stream, or closes @stream and returns NULL. */
struct client_socket *client_socket_adopt(struct client *client, struct transport *stream);
/* Accepts NULL. */
void client_socket_put(struct client_socket *sock);

#endif
