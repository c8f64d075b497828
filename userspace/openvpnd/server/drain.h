/* SPDX-License-Identifier: MIT */
/* Draining: a server sends its newcomers, and then its connected clients, to other servers. */
#ifndef OPENVPND_SERVER_DRAIN_H
#define OPENVPND_SERVER_DRAIN_H

#include "server/client_list.h"

/* It starts as all zeroes. */
struct drain {
	struct timer *timer;	/* NULL unless the server is draining */
	unsigned int rate;	/* clients a second */
	uint64_t due_us;	/* when the next one moves, on the loop's clock */
	uint64_t moved;
};

struct drain_state {
	bool draining;
	unsigned int rate;
	uint64_t moved;
	/* Clients that are connected or logging in, or have not confirmed that they must move. */
	unsigned int remaining;
	/* Whether another server can admit a moved client without a new login. */
	bool keeps_logins;
};

/* Starts, or changes the rate. With @rate 0 connected clients stay. False means no memory. */
bool drain_start(struct client_list *client_list, unsigned int rate);
/* Takes newcomers again. */
void drain_cancel(struct client_list *client_list);
struct drain_state drain_state(struct client_list *client_list);
bool drain_is_active(struct client_list *client_list);

/* For the server itself. If it is draining, sends the newcomer on and returns true. */
bool drain_turns_away(struct instance *instance);
/* The RESTART message after which the client keeps its token, and tries its @next server. */
const char *drain_restart_message(const struct instance *instance, bool next);

#endif
