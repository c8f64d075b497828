// SPDX-License-Identifier: GPL-2.0
/* The replay window: a ring of words, as in RFC 6479. */

#include <linux/minmax.h>

#include "crypto.h"

static unsigned long *ovpn_replay_word(struct ovpn_replay *replay, u64 id)
{
	return &replay->seen[id / BITS_PER_LONG % OVPN_REPLAY_WORDS];
}

/* Records @id, unless it is zero, too old or already seen. */
bool ovpn_replay_accept(struct ovpn_replay *replay, u64 id)
{
	u64 word = id / BITS_PER_LONG;

	if (id > replay->highest) {
		u64 passed = word - replay->highest / BITS_PER_LONG;
		unsigned int i = min_t(u64, passed, OVPN_REPLAY_WORDS);

		while (i--)
			replay->seen[(word - i) % OVPN_REPLAY_WORDS] = 0;
		WRITE_ONCE(replay->highest, id);
	} else if (!id || replay->highest - id > OVPN_REPLAY_WINDOW) {
		return false;
	}

	return !__test_and_set_bit(id % BITS_PER_LONG, ovpn_replay_word(replay, id));
}

/* Records @count ids, at most a window's worth, that are all above the highest. */
void ovpn_replay_accept_new(struct ovpn_replay *replay, u64 first, unsigned int count)
{
	u64 id, last = first + count - 1;

	ovpn_replay_accept(replay, last);
	for (id = first; id < last; id++)
		*ovpn_replay_word(replay, id) |= BIT(id % BITS_PER_LONG);
}
