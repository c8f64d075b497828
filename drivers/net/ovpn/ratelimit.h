/* SPDX-License-Identifier: GPL-2.0 */
/* A token bucket. ___ratelimit() has a lock and a log line that we do not want. */
#ifndef _NET_OVPN_RATELIMIT_H
#define _NET_OVPN_RATELIMIT_H

#include <linux/minmax.h>
#include <linux/timekeeping.h>

/* A zeroed bucket is full. The caller serialises access. */
struct ovpn_ratelimit {
	u64 full_at;
};

/* Takes a token, if there is one. Allows @burst calls at once, and then @rate
 * calls a second.
 */
static inline bool ovpn_ratelimit_allow(struct ovpn_ratelimit *limit,
					unsigned int burst, unsigned int rate)
{
	const u64 cost = NSEC_PER_SEC / rate;
	u64 now = ktime_get_coarse_ns();
	u64 full_at = max(limit->full_at, now) + cost;

	if (full_at - now > burst * cost)
		return false;

	limit->full_at = full_at;
	return true;
}

#endif /* _NET_OVPN_RATELIMIT_H */
