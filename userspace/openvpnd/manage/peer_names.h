/* SPDX-License-Identifier: MIT */
/* Tells ovpnctl the names of the device's peers; common/peer_names.h has the format. */
#ifndef OPENVPND_MANAGE_PEER_NAMES_H
#define OPENVPND_MANAGE_PEER_NAMES_H

#include "manage/stream.h"
#include "runtime/daemon.h"

struct peer_names_server {
	const struct daemon *daemon;
	struct stream_server *server;
	uid_t owner_uid;	/* the user who started the daemon */
	time_t connected;	/* on a client: when it connected, or 0 while it is not */
};

/* Starts to listen; a failure only logs a warning. A second call does nothing. */
void peer_names_open(struct peer_names_server *peer_names, const struct daemon *daemon);
void peer_names_close(struct peer_names_server *peer_names);

#endif
