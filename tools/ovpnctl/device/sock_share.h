/* SPDX-License-Identifier: MIT */
/*
 * How peers that different commands add come to share one UDP socket.
 *
 * The holder of a socket listens on an abstract Unix socket named after the
 * local endpoint. Such names belong to a network namespace and vanish with
 * their owner, so binding one is also the lock on creating the UDP socket. A
 * later command connects, receives the descriptor, adds its peer and answers
 * with a struct sock_share_peer. Holders outlive an upgrade of ovpnctl: if this
 * exchange changes, so must the name.
 */
#ifndef OVPNCTL_DEVICE_SOCK_SHARE_H
#define OVPNCTL_DEVICE_SOCK_SHARE_H

#include "core/ctl.h"

struct sock_share_peer {
	struct ovpn_dev dev;
	uint32_t id;
	uint64_t cookie;
};

/* Descriptors, each negative if there is none. */
struct sock_share {
	int socket;	/* the peer's UDP or TCP socket */
	int listen_fd;	/* the abstract Unix socket, if we have bound it */
	int holder_fd;	/* the connection to the holder that sent @socket */
};

#define SOCK_SHARE_INIT { -1, -1, -1 }

/*
 * Binds the abstract name and sets @share->listen_fd. If a holder has the name,
 * sets @share->holder_fd and @share->socket instead.
 */
int sock_share_open(struct ctl *ctl, struct sock_share *share,
		    const union ovpn_endpoint *local, const char *bound_device);
/* Tells the holder which peer now uses its socket. */
int sock_share_report_peer(struct ctl *ctl, const struct sock_share *share,
			   const struct sock_share_peer *peer);
/* Accepts one connection and passes it the UDP socket. True if that command added @peer. */
bool sock_share_accept(const struct sock_share *share, struct sock_share_peer *peer);
/* Closes the UDP socket first, so that whoever binds the name next can bind the port. */
void sock_share_close(struct sock_share *share);

#endif /* OVPNCTL_DEVICE_SOCK_SHARE_H */
