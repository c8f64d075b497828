// SPDX-License-Identifier: MIT
/* Spreads a walk over a server's clients over many turns of the loop. */
#include "manage/client_walk.h"

#define TURN_NS		1000000
#define TURN_BYTES	(128 << 10)

static void take_turn(void *arg)
{
	uint64_t end = uv_hrtime() + TURN_NS;
	struct client_walk *walk = arg;
	struct client_info client;

	while (client_cursor_next(&walk->cursor, &client)) {
		walk->visit(walk->arg, &client);
		if (uv_hrtime() >= end || stream_backlog(walk->stream) >= TURN_BYTES) {
			stream_continue(walk->stream, take_turn, walk);
			return;
		}
	}
	walk->done(walk->arg);
}

void client_walk_start(struct client_walk *walk, struct client_list *client_list)
{
	client_cursor_start(&walk->cursor, client_list);
	stream_continue(walk->stream, take_turn, walk);
}
