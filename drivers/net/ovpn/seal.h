/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_SEAL_H
#define _NET_OVPN_SEAL_H

#include "queue.h"
#include "segment.h"
#include "stats.h"

/**
 * struct ovpn_output - the control block of an skb of sealed records
 * @tally: what it holds
 * @record_len: of its first record. On UDP only the last may be shorter.
 * @dsfield: inside all of them, on UDP
 */
struct ovpn_output {
	struct ovpn_tally tally;
	u16 record_len;
	u8 dsfield;
};

static inline struct ovpn_output *ovpn_output(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_output) > sizeof(skb->cb));
	return (struct ovpn_output *)skb->cb;
}

/* The control block of an skb that waits to be sealed. Its ids were reserved
 * for this many packets, whatever happens to shared GSO fields later.
 */
static inline struct ovpn_segmenter *ovpn_input_segmenter(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_segmenter) > sizeof(skb->cb));
	return (struct ovpn_segmenter *)skb->cb;
}

/* Version 2 escapes only a first byte that none of our plaintexts has. */
static inline unsigned int ovpn_framing_len(enum ovpn_framing framing)
{
	return framing == OVPN_FRAMING_LZO_STUB || framing == OVPN_FRAMING_STUB;
}

bool ovpn_seal_batch(struct ovpn_batch *batch);
void ovpn_seal_record_done(struct ovpn_batch *batch, int err);
void ovpn_output_drop_all(struct ovpn_peer *peer, struct sk_buff_head *outputs,
			  enum ovpn_drop why);

#endif /* _NET_OVPN_SEAL_H */
