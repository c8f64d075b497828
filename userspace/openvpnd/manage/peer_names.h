/* SPDX-License-Identifier: MIT */
/* Tells ovpnctl who the device's peers are; see libovpn/directory.h. */
#ifndef OPENVPND_MANAGE_PEER_NAMES_H
#define OPENVPND_MANAGE_PEER_NAMES_H

#include "manage/stream.h"
#include "runtime/daemon.h"

struct directory {
	const struct daemon *daemon;
	struct stream_server *server;
	uid_t owner;		/* who started the daemon */
	time_t connected;	/* when a client last did */
};

/* A failure is only a warning. It does nothing the second time. */
void peer_names_open(struct directory *directory, const struct daemon *daemon);
void peer_names_close(struct directory *directory);

#endif
