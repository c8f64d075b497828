// SPDX-License-Identifier: MIT
/* Checks packet ids against the replay window. */
#include "dataplane/tun/replay.h"

bool replay_accept(struct replay *replay, uint64_t id)
{
	uint64_t number = id / 64, bit = 1ULL << id % 64;
	typeof(replay->blocks[0]) *block = &replay->blocks[number % REPLAY_BLOCKS];

	if (!id || id + REPLAY_WINDOW < replay->highest)
		return false;
	if (block->number != number) {
		block->number = number;
		block->seen = 0;
	}
	if (block->seen & bit)
		return false;

	block->seen |= bit;
	if (id > replay->highest)
		replay->highest = id;
	return true;
}
