/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_TX_H
#define _NET_OVPN_TX_H

#include "peer.h"

extern const struct ovpn_queue_ops ovpn_tx_ops;

netdev_tx_t ovpn_xmit(struct sk_buff *skb, struct net_device *dev);
/* Takes an IP packet with its protocol set. Bottom halves off, under RCU. */
int ovpn_tx_queue(struct ovpn_peer *peer, struct sk_buff *skb);

/* Process context. */
void ovpn_tx_ping(struct ovpn_peer *peer);
int ovpn_tx_exit(struct ovpn_peer *peer);

#endif /* _NET_OVPN_TX_H */
