/* SPDX-License-Identifier: MIT */
/*
 * How peers that different commands add come to share one UDP socket.
 *
 * The holder of a socket listens on an abstract Unix socket named after the
 * local endpoint. Such names belong to a network namespace and vanish with
 * their owner, so binding one is also the lock on creating the UDP socket. A
 * later command connects, is lent the descriptor, adds its peer and answers
 * with a struct held_peer. Holders outlive an upgrade of ovpnctl: if this
 * exchange changes, so must the name.
 */
#ifndef OVPNCTL_DEVICE_SOCK_SHARE_H
#define OVPNCTL_DEVICE_SOCK_SHARE_H

#include "core/ctl.h"

struct held_peer {
	struct ovpn_dev dev;
	uint32_t id;
	uint64_t cookie;
};

/* Descriptors, each negative if there is none. */
struct lease {
	int socket;	/* the transport */
	int door;	/* where later commands knock, if we claimed the name */
	int holder;	/* the connection to the process that lent @socket */
};

#define LEASE_INIT { -1, -1, -1 }

/* Sets either @lease->door, or @lease->holder and @lease->socket. */
int lease_claim(struct ctl *ctl, struct lease *lease,
		const union ovpn_endpoint *local, const char *bound_device);
/* Tells the lender of the peer that now uses its socket. */
int lease_report(struct ctl *ctl, const struct lease *lease,
		 const struct held_peer *peer);
/* Serves one visitor at the door. True if it added @peer. */
bool lease_lend(const struct lease *lease, struct held_peer *peer);
/* The socket goes first, so that whoever gets the name can have the port. */
void lease_close(struct lease *lease);

#endif /* OVPNCTL_DEVICE_SOCK_SHARE_H */
