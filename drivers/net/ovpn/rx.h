/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_RX_H
#define _NET_OVPN_RX_H

#include "open.h"
#include "peer.h"

extern const struct ovpn_queue_ops ovpn_rx_ops;

/* Bottom halves off, under RCU. */
bool ovpn_rx_queue(struct ovpn_peer *peer, struct sk_buff *skb, const u8 *header,
		   const struct ovpn_path *path);
void ovpn_deliver_batch(struct ovpn_batch *batch);

#endif /* _NET_OVPN_RX_H */
