/* SPDX-License-Identifier: GPL-2.0 */
/* Copying multicast packets to the peers of an MP device. */
#ifndef _NET_OVPN_MULTICAST_H
#define _NET_OVPN_MULTICAST_H

#include <linux/skbuff.h>
#include <linux/workqueue.h>

struct ovpn_dev;
struct ovpn_peer;

/**
 * struct ovpn_multicast - a device's multicast packets
 * @queue: the packets that have not been copied to every peer yet. Its lock also
 *	protects @bytes and &ovpn_peer.multicast_bytes.
 * @bytes: the memory that @queue holds
 * @next_id: the first packet has been copied to the peers with a lower id; used
 *	only by @work
 * @work: makes the copies
 */
struct ovpn_multicast {
	struct sk_buff_head queue;
	unsigned int bytes;
	unsigned long next_id;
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
