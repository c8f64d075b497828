/* SPDX-License-Identifier: GPL-2.0 */
/* The receive path, from the transport to GRO. */
#ifndef _NET_OVPN_RX_H
#define _NET_OVPN_RX_H

#include "compat.h"
#include "peer.h"
#include "queue.h"

/* rx.c and rx_deliver.c: before and after decryption */

extern const struct ovpn_crypt_ops ovpn_rx_ops;

/* Bottom halves off, under RCU. */
void ovpn_rx_queue(struct ovpn_peer *peer, struct sk_buff_head *records,
		   const struct ovpn_path *path);
void ovpn_deliver_batch(struct ovpn_batch *batch);

/* rx_decrypt.c: decryption */

/* The control block of a received record, until it is decrypted. The transport
 * sets @header to the record's first bytes, and @outer_dsfield.
 */
struct ovpn_rx_cb {
	u64 id;
	codel_time_t time;
	u8 header[OVPN_MAX_HEADER_LEN];
	u8 outer_dsfield;
};

static inline struct ovpn_rx_cb *ovpn_rx_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_rx_cb) > sizeof(skb->cb));
	return (struct ovpn_rx_cb *)skb->cb;
}

/**
 * struct ovpn_rx_plain_cb - the control block of an skb of authenticated plaintext
 * @id: the packet id of its first record; the others follow consecutively
 * @count: its records. If there are several, they are merged TCP segments.
 * @packet_len: the length of each IP packet; the last may be shorter
 * @header_len: the IP and TCP headers of each packet, or 0 if it cannot be
 *	merged. If it is not 0, the packets' checksums are valid.
 * @framing_len: the compression framing that was removed from each packet
 * @outer_dsfield: the DSCP and ECN bits of each record's outer header
 * @drop_reason: set if the compression framing is bad. The record is dropped
 *	only after the replay check.
 */
struct ovpn_rx_plain_cb {
	u64 id;
	u16 count;
	u16 packet_len;
	u8 header_len;
	u8 framing_len;
	u8 outer_dsfield;
	enum ovpn_drop drop_reason;
};

static inline struct ovpn_rx_plain_cb *ovpn_rx_plain_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_rx_plain_cb) > sizeof(skb->cb));
	return (struct ovpn_rx_plain_cb *)skb->cb;
}

/* The total length of the packets in @skb, before they were merged. */
static inline unsigned int ovpn_rx_plain_bytes(struct sk_buff *skb)
{
	return skb->len + (ovpn_rx_plain_cb(skb)->count - 1) * ovpn_rx_plain_cb(skb)->header_len;
}

bool ovpn_decrypt_batch(struct ovpn_batch *batch);
void ovpn_decrypt_record_done(struct ovpn_batch *batch, int err);

/* rx_merge.c: merging TCP segments */

/* IPv6, and TCP with all the options that it can have. */
#define OVPN_MERGE_MAX_HEADER_LEN (40 + 60)

unsigned int ovpn_merge_header_len(const u8 *packet, unsigned int len);
bool ovpn_merge_follows(const struct sk_buff *skb, unsigned int header_len,
			unsigned int count, const u8 *packet);
void ovpn_merge_flags(struct sk_buff *skb, const u8 *packet);
void ovpn_merge_complete(struct sk_buff *skb, unsigned int count, unsigned int mss);

/* The largest packet that merging may build. It follows the device's GRO
 * settings, and leaves fraglist GRO to the stack.
 */
static inline unsigned int ovpn_merge_limit(const struct net_device *dev, const u8 *packet)
{
	if (netif_elide_gro(dev) || dev->features & NETIF_F_GRO_FRAGLIST)
		return 0;

	return min(packet[0] >> 4 == 4 ? ovpn_gro_ipv4_max_size(dev) :
					 READ_ONCE(dev->gro_max_size), GRO_LEGACY_MAX_SIZE);
}

/* rx_napi.c: the hand-over to the stack */

int ovpn_napi_init(struct ovpn_dev *ovpn);
void ovpn_napi_destroy(struct ovpn_dev *ovpn);
void ovpn_napi_enable(struct ovpn_dev *ovpn);
void ovpn_napi_disable(struct ovpn_dev *ovpn);

/* Bottom halves off. Takes all of @packets, or none if the backlog is full.
 * Before merging, they were @count packets of @bytes in total.
 */
bool ovpn_napi_receive(struct ovpn_peer *peer, struct sk_buff_head *packets,
		       unsigned int count, unsigned int bytes);

#endif /* _NET_OVPN_RX_H */
