/* SPDX-License-Identifier: MIT */
/*
 * Disconnects any number of admitted clients, a slice in each turn of the loop. The caller
 * marks them with disconnect_mark(), and then calls disconnect_marked().
 */
#ifndef OPENVPND_SERVER_DISCONNECT_H
#define OPENVPND_SERVER_DISCONNECT_H

#include <stdbool.h>

#include "server/client_list.h"

struct server;

#define KILL_REASON "killed through the management interface"

/* Of two causes, the later one in this list counts. */
enum disconnect_cause {
	DISCONNECT_NONE,
	DISCONNECT_LOGIN_REQUIRED,
	DISCONNECT_KILL,
	DISCONNECT_RESTART,
	DISCONNECT_EXIT,
};

struct disconnects {
	struct client_cursor cursor;
	struct timer *timer;
};

bool disconnects_init(struct server *server);
void disconnects_destroy(struct server *server);

/* A client that is not admitted is disconnected at once. */
void disconnect_mark(struct instance *instance, enum disconnect_cause cause);
/* Does the first slice before it returns. */
void disconnect_marked(struct server *server);

#endif
