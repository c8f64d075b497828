// SPDX-License-Identifier: MIT
/* Spreads a walk over a server's clients over many turns of the loop. */
#include "manage/client_walk.h"
#include "util/slice.h"

static void take_turn(void *arg)
{
	struct client_walk *walk = arg;
	struct client_info client;
	struct slice slice = {};

	while (slice_take(&slice)) {
		if (!client_cursor_next(&walk->cursor, &client)) {
			walk->done(walk->arg);
			return;
		}
		walk->visit(walk->arg, &client);
	}
	stream_continue(walk->stream, take_turn, walk);
}

void client_walk_start(struct client_walk *walk, struct client_list *client_list)
{
	client_cursor_start(&walk->cursor, client_list);
	stream_continue(walk->stream, take_turn, walk);
}
