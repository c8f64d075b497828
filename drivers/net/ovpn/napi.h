/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_NAPI_H
#define _NET_OVPN_NAPI_H

#include "peer.h"

int ovpn_napi_init(struct ovpn_dev *ovpn);
void ovpn_napi_destroy(struct ovpn_dev *ovpn);
void ovpn_napi_enable(struct ovpn_dev *ovpn);
void ovpn_napi_disable(struct ovpn_dev *ovpn);

/* Bottom halves off. Takes all of @packets, or if it has no room, none.
 * They stand for @count records of @bytes in all.
 */
bool ovpn_napi_receive(struct ovpn_peer *peer, struct sk_buff_head *packets,
		       unsigned int count, unsigned int bytes);

#endif /* _NET_OVPN_NAPI_H */
