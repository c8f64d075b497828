/* SPDX-License-Identifier: MIT */
/* The listening sockets, one for each "local" option. */
#ifndef OPENVPND_SERVER_LISTENER_H
#define OPENVPND_SERVER_LISTENER_H

#include <stdbool.h>

struct listener {
	struct server *server;
	struct transport *transport;
};

/* Logs why it fails. */
bool listeners_open(struct server *server);
void listeners_close(struct server *server);

#endif
