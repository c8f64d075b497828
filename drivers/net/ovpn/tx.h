/* SPDX-License-Identifier: GPL-2.0 */
/* The transmit path, from ndo_start_xmit to the transport. */
#ifndef _NET_OVPN_TX_H
#define _NET_OVPN_TX_H

#include <linux/skbuff.h>

#include "peer.h"
#include "queue.h"
#include "stats.h"

/* tx.c: choosing the peer and queueing */

extern const struct ovpn_crypt_ops ovpn_tx_ops;

netdev_tx_t ovpn_xmit(struct sk_buff *skb, struct net_device *dev);
/* Takes an IP packet with its protocol set. Bottom halves off, under RCU. */
int ovpn_tx_queue(struct ovpn_peer *peer, struct sk_buff *skb);

void ovpn_tx_drop_plain(struct ovpn_peer *peer, struct sk_buff *skb, enum ovpn_drop why);

/* Process context. */
void ovpn_tx_resume(struct ovpn_peer *peer);
void ovpn_tx_ping(struct ovpn_peer *peer);
int ovpn_tx_exit(struct ovpn_peer *peer);

/* tx_fq.c: flow queues */

/* Under the lock of the peer's transmit queue. */
bool ovpn_tx_fq_add(struct ovpn_peer *peer, struct sk_buff *skb);
struct sk_buff *ovpn_tx_fq_take(struct ovpn_peer *peer);

/* Process context. */
void ovpn_tx_fq_init(struct ovpn_peer *peer);
unsigned long ovpn_tx_fq_update(struct ovpn_peer *peer);
void ovpn_tx_fq_free(struct ovpn_tx_fq *queues);

/* tx_gso.c: segmentation */

/**
 * struct ovpn_segmenter - the state of splitting an skb into packets
 * @count: the number of packets; 1 for an skb that is not GSO
 * @index: the packet to write next
 * @header_len: IP and transport headers, repeated in each packet
 * @payload_len: the payload of every packet but the last
 * @last_payload_len: the payload of the last packet
 * @header_sum: the sum of the transport header, once a packet has been written
 * @frag: a page fragment of the skb that does not begin after packet @index
 * @frag_start: where that begins, counted from the first fragment
 */
struct ovpn_segmenter {
	u16 count;
	u16 index;
	u16 header_len;
	u16 payload_len;
	u16 last_payload_len;
	__wsum header_sum;
	u16 frag;
	u16 frag_start;
};

bool ovpn_segmenter_init(struct ovpn_segmenter *seg, const struct sk_buff *skb);
void ovpn_segmenter_write(struct ovpn_segmenter *seg, const struct sk_buff *skb, u8 *to);

/* The length of packet @index. */
static inline unsigned int ovpn_segment_len(const struct ovpn_segmenter *seg,
					    unsigned int index)
{
	return seg->header_len + (index + 1 < seg->count ?
				  seg->payload_len : seg->last_payload_len);
}

/* tx_encrypt.c: encryption */

/**
 * struct ovpn_tx_cb - the control block of an skb of encrypted records
 * @plain: on UDP, in a batch's last skb: the batch's plaintext skbs that are
 *	charged to local senders, linked by ->next
 * @stats: the traffic in the skb, counted when it is sent
 * @record_len: the length of its first record. On UDP, all have this length but
 *	the last, which may be shorter.
 * @dsfield: on UDP, the inner DSCP and ECN bits, which all its records share
 */
struct ovpn_tx_cb {
	struct sk_buff *plain;
	struct ovpn_batch_stats stats;
	u16 record_len;
	u8 dsfield;
};

static inline struct ovpn_tx_cb *ovpn_tx_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_tx_cb) > sizeof(skb->cb));
	return (struct ovpn_tx_cb *)skb->cb;
}

/**
 * struct ovpn_tx_plain_cb - the control block of an skb that waits to be encrypted
 * @seg: its packets. Packet ids are reserved for @seg.count of them, which holds
 *	even if the skb's shared GSO fields change later.
 * @depth: how many ovpn devices it has already come through
 * @time: when it entered its flow queue
 */
struct ovpn_tx_plain_cb {
	struct ovpn_segmenter seg;
	u8 depth;
	codel_time_t time;
};

static inline struct ovpn_tx_plain_cb *ovpn_tx_plain_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_tx_plain_cb) > sizeof(skb->cb));
	return (struct ovpn_tx_plain_cb *)skb->cb;
}

/* The bytes that compression framing adds to a packet. stub-v2 adds none: it
 * escapes only a first byte of 0x50, which no plaintext of ours starts with.
 */
static inline unsigned int ovpn_framing_len(enum ovpn_framing framing)
{
	return framing == OVPN_FRAMING_LZO_STUB || framing == OVPN_FRAMING_STUB;
}

bool ovpn_encrypt_batch(struct ovpn_batch *batch);
void ovpn_encrypt_record_done(struct ovpn_batch *batch, int err);
void ovpn_tx_drop(struct ovpn_peer *peer, struct sk_buff *skb, enum ovpn_drop why);
void ovpn_tx_drop_all(struct ovpn_peer *peer, struct sk_buff_head *skbs,
		      enum ovpn_drop why);

/* tx_owner.c: the charge to local senders */

bool ovpn_tx_holds_sender(const struct sk_buff *skb);
void ovpn_tx_prepare_to_wait(const struct ovpn_peer *peer, struct sk_buff *skb);
void ovpn_tx_consume_plain(const struct ovpn_peer *peer, struct sk_buff *out, struct sk_buff *in);
void ovpn_tx_hold_senders(struct sk_buff *skb, struct sk_buff *plain);
void ovpn_tx_free_plain(struct sk_buff *plain);

#endif /* _NET_OVPN_TX_H */
