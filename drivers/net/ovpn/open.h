/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_OPEN_H
#define _NET_OVPN_OPEN_H

#include "queue.h"

/* The control block of a record that waits to be opened. */
struct ovpn_record {
	u64 id;
	u8 outer_dsfield;
};

static inline struct ovpn_record *ovpn_record(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_record) > sizeof(skb->cb));
	return (struct ovpn_record *)skb->cb;
}

/**
 * struct ovpn_run - the control block of an skb of authenticated plaintext
 * @id: of its first record; the others have the next ids
 * @count: its records. If there are several, they are merged TCP segments.
 * @packet_len: of each packet but the last
 * @header_len: of each, or 0 if they cannot be merged
 * @framing_len: what has been taken off each
 * @outer_dsfield: of each
 * @fault: why its framing has the record dropped, or 0
 */
struct ovpn_run {
	u64 id;
	u16 count;
	u16 packet_len;
	u8 header_len;
	u8 framing_len;
	u8 outer_dsfield;
	enum ovpn_drop fault;
};

static inline struct ovpn_run *ovpn_run(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_run) > sizeof(skb->cb));
	return (struct ovpn_run *)skb->cb;
}

/* The length of its packets, as they were sent. */
static inline unsigned int ovpn_run_bytes(struct sk_buff *skb)
{
	return skb->len + (ovpn_run(skb)->count - 1) * ovpn_run(skb)->header_len;
}

bool ovpn_open_batch(struct ovpn_batch *batch);
void ovpn_open_record_done(struct ovpn_batch *batch, int err);

#endif /* _NET_OVPN_OPEN_H */
