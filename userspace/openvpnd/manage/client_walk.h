/* SPDX-License-Identifier: MIT */
/*
 * Visits a server's clients for an answer on a stream. Each turn of the loop visits only a
 * few, and none while the reader lags, so neither the stall nor the memory grows with their
 * number.
 */
#ifndef OPENVPND_MANAGE_CLIENT_WALK_H
#define OPENVPND_MANAGE_CLIENT_WALK_H

#include "manage/stream.h"
#include "server/client_list.h"

struct client_walk {
	struct stream *stream;
	client_list_fn visit;	/* may disconnect any client */
	event_fn done;		/* may start another walk */
	void *arg;
	struct client_cursor cursor;
};

/*
 * The caller has set all but @walk->cursor. Nothing is called before this returns. If the
 * stream closes first, the caller must call client_cursor_stop().
 */
void client_walk_start(struct client_walk *walk, struct client_list *client_list);

#endif
