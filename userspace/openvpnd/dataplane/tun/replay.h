/* SPDX-License-Identifier: MIT */
/* The replay window, which records the packet ids that have been received. */
#ifndef OPENVPND_DATAPLANE_TUN_REPLAY_H
#define OPENVPND_DATAPLANE_TUN_REPLAY_H

#include <stdbool.h>
#include <stdint.h>

/* How far behind the highest id a packet may be. */
#define REPLAY_WINDOW	2048
#define REPLAY_BLOCKS	(REPLAY_WINDOW / 64 + 1)

/* Starts as all zeroes. */
struct replay {
	uint64_t highest;
	/* A ring of bitmaps for 64 ids each. @number is id / 64, and shows a stale bitmap. */
	struct {
		uint64_t number;
		uint64_t seen;
	} blocks[REPLAY_BLOCKS];
};

/* Records @id. Returns false if it is zero, too old, or has been seen. */
bool replay_accept(struct replay *replay, uint64_t id);

#endif
