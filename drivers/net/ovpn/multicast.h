/* SPDX-License-Identifier: GPL-2.0 */
/* Copying multicast packets to the peers of an MP device. */
#ifndef _NET_OVPN_MULTICAST_H
#define _NET_OVPN_MULTICAST_H

#include <linux/skbuff.h>
#include <linux/workqueue.h>

struct ovpn_dev;
struct ovpn_peer;

/**
 * struct ovpn_multicast_queue - the multicast packets of the host, or of one peer
 * @packets: those that have not been copied to every peer yet; valid only while
 *	@bytes is not 0
 * @bytes: the memory that @packets holds. While it is not 0, a peer is held and
 *	its queue is in &ovpn_multicast.turns.
 * @next_id: the first packet has been copied to the peers with a lower id; used
 *	only by &ovpn_multicast.work
 * @turn: the entry in &ovpn_multicast.turns
 */
struct ovpn_multicast_queue {
	struct sk_buff_head packets;
	unsigned int bytes;
	unsigned long next_id;
	struct list_head turn;
};

/**
 * struct ovpn_multicast - a device's multicast packets
 * @lock: protects the other members and every queue
 * @host: the host's queue, which is served first
 * @turns: the peers' queues that are not empty, in the order of their turns
 * @relayed_bytes: the memory that those queues hold
 * @work: makes the copies, and alone removes packets from the queues
 */
struct ovpn_multicast {
	spinlock_t lock; /* protects the queues */
	struct ovpn_multicast_queue host;
	struct list_head turns;
	unsigned int relayed_bytes;
	struct delayed_work work;
};

void ovpn_multicast_init(struct ovpn_dev *ovpn);
void ovpn_multicast_destroy(struct ovpn_dev *ovpn);

/* Bottom halves off. ovpn_multicast_send() takes a packet of the host, for every
 * peer. ovpn_multicast_relay() copies a received packet, for every peer but
 * @sender, which the caller holds.
 */
void ovpn_multicast_send(struct ovpn_dev *ovpn, struct sk_buff *skb);
void ovpn_multicast_relay(struct ovpn_peer *sender, struct sk_buff *skb);

#endif /* _NET_OVPN_MULTICAST_H */
