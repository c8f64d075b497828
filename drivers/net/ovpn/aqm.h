/* SPDX-License-Identifier: GPL-2.0 */
/* Active queue management: keeps the time that packets wait near 5 ms. */
#ifndef _NET_OVPN_AQM_H
#define _NET_OVPN_AQM_H

#include <net/codel.h>

/**
 * struct ovpn_aqm_ops - a kind of queue
 * @dequeue: gives its oldest packet, or NULL
 * @drop: frees and counts a packet that @dequeue gave
 * @time: when such a packet was queued
 * @min_backlog: a queue of no more bytes than this loses nothing
 * @ecn: the packets are IP packets, which CoDel may mark
 */
struct ovpn_aqm_ops {
	codel_skb_dequeue_t dequeue;
	codel_skb_drop_t drop;
	codel_skb_time_t time;
	u32 min_backlog;
	bool ecn;
};

/**
 * struct ovpn_aqm - the state of one queue; starts as all zeroes
 * @codel: CoDel's own
 * @last_overload: when the traffic was last seen not to back off, or 0
 */
struct ovpn_aqm {
	struct codel_vars codel;
	codel_time_t last_overload;
};

struct sk_buff *ovpn_aqm_dequeue(struct ovpn_aqm *aqm, const struct ovpn_aqm_ops *ops,
				 void *context, u32 *backlog);

#endif /* _NET_OVPN_AQM_H */
