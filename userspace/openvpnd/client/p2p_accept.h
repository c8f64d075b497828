/* SPDX-License-Identifier: MIT */
/*
 * Accepts incoming connections in point-to-point mode. A new connection replaces the
 * current one only after it has authenticated, so a peer that restarts gets in at once
 * and an unauthenticated host cannot disturb the tunnel.
 */
#ifndef OPENVPND_CLIENT_P2P_ACCEPT_H
#define OPENVPND_CLIENT_P2P_ACCEPT_H

#include "client/socket.h"

/* Takes a UDP control packet that belongs to no attempt. */
void p2p_accept_packet(struct client_socket *sock, const uint8_t *packet, size_t len,
		       const struct path *path, uint64_t session_id);
/* The ->accepted() event of a transport. @owner is the listening client_socket. */
void p2p_accept_stream(void *owner, struct transport *stream);

#endif
