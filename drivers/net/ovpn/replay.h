/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_REPLAY_H
#define _NET_OVPN_REPLAY_H

#include <linux/bitops.h>
#include <linux/types.h>

#define OVPN_REPLAY_WINDOW	2048
/* A power of two with at least a word to spare. */
#define OVPN_REPLAY_WORDS	(2 * OVPN_REPLAY_WINDOW / BITS_PER_LONG)

/* All zeroes is an empty window. The caller serialises. */
struct ovpn_replay {
	u64 highest;
	unsigned long seen[OVPN_REPLAY_WORDS];
};

bool ovpn_replay_accept(struct ovpn_replay *replay, u64 id);
void ovpn_replay_accept_new(struct ovpn_replay *replay, u64 first, unsigned int count);

#endif /* _NET_OVPN_REPLAY_H */
