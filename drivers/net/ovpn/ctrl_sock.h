/* SPDX-License-Identifier: GPL-2.0 */
/* The netlink socket that receives a device's control channel packets. The uapi
 * calls it the device's listener.
 */
#ifndef _NET_OVPN_CTRL_SOCK_H
#define _NET_OVPN_CTRL_SOCK_H

#include "peer.h"

/* Holds no reference to @net. The netlink socket does, and this is deleted when
 * that socket closes.
 */
struct ovpn_ctrl_sock {
	struct net *net;
	u32 portid;
	struct ovpn_dev *ovpn;
	struct list_head list;
	struct rcu_head rcu;
};

int ovpn_ctrl_sock_init(void);
void ovpn_ctrl_sock_exit(void);

/* Under the device's lock. */
int ovpn_ctrl_sock_set(struct ovpn_dev *ovpn, struct net *net, u32 portid);
void ovpn_ctrl_sock_clear(struct ovpn_dev *ovpn);

bool ovpn_ctrl_sock_receive(struct ovpn_peer *peer, const struct sk_buff *skb,
			    unsigned int offset, const struct ovpn_path *path);

#endif /* _NET_OVPN_CTRL_SOCK_H */
