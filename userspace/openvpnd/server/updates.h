/* SPDX-License-Identifier: MIT */
/*
 * Brings a reload, or a PUSH_UPDATE from the management interface, to the clients. It
 * serves a few of them in each turn of the loop, so that traffic and handshakes go on, and
 * so that their acks do not all come at once.
 */
#ifndef OPENVPND_SERVER_UPDATES_H
#define OPENVPND_SERVER_UPDATES_H

#include "common/errmsg.h"
#include "util/event.h"
#include "util/sequence.h"

struct instance;
struct server;

/* A server's. It starts as all zeroes. */
struct update_queue {
	struct instance *instances;
	struct timer *timer;
};

/* An instance's. */
struct instance_updates {
	struct instance *prev, *next;	/* in the server's queue */
	struct queued_update *list;	/* oldest first */
	bool reload;
};

bool updates_init(struct server *server);
void updates_destroy(struct server *server);

/* Has an admitted client read its options again, and be sent those that have changed. */
void updates_queue_reload(struct instance *instance);
/*
 * Queues the options in @text, which have commas between them, for @only or else for all
 * clients. Returns how many of those take updates, or -1 if @text has a mistake.
 */
int updates_queue_push(struct server *server, struct instance *only, const char *text,
		       struct errmsg *cause);
/* A step: sends the oldest update of the instance, which must have one. */
enum step_result updates_send_first(void *owner);
/* For an instance that has gone down. */
void updates_cancel(struct instance *instance);

#endif
