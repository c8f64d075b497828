/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_DEVICE_H
#define _NET_OVPN_DEVICE_H

#include <linux/mutex.h>
#include <linux/netdevice.h>
#include <linux/rhashtable-types.h>
#include <linux/xarray.h>

#include "main.h"
#include "multicast.h"
#include "queue.h"

/* A record with this much plaintext still fits one 32 KiB page of buffer.c. */
#define OVPN_MAX_MTU 32000
#define OVPN_FIRST_PEERS 512

/**
 * struct ovpn_dev - the private part of an ovpn network device
 * @dev: the network device
 * @mode: fixed when the link is made
 * @client_to_client: relay between peers without the IP stack
 * @carrier_needs_peer: the carrier is off while there is no peer, as users of
 *	link kind "ovpn" expect of a P2P device
 * @stats: counters
 * @napis: one NAPI for each CPU, through which received packets reach GRO
 * @sole_peer: the peer of a P2P device
 * @ctrl_sock: the netlink socket that takes control packets
 * @peers: all peers, by peer id
 * @addresses: the VPN addresses of an MP device's peers
 * @tx: batches that wait to be encrypted
 * @rx: batches that wait to be decrypted
 * @tx_fq_bytes: roughly the memory in its peers' flow queues
 * @multicast: packets that wait to be copied to every peer
 * @lock: serialises changes to the device, its peers and their keys; the data
 *	path reads them under RCU and never takes it
 * @peer_count: the number of @peers
 * @dying: the device is being deleted, and refuses all requests
 * @first_peers: those of @peers with the lowest ids, which daemons give out first.
 *	It spares each received record the walk through @peers.
 */
struct ovpn_dev {
	struct net_device *dev;
	enum ovpn_mode mode;
	bool client_to_client;
	bool carrier_needs_peer;
	struct ovpn_dev_stats __percpu *stats;
	struct ovpn_napi __percpu *napis;
	struct ovpn_peer __rcu *sole_peer;
	struct ovpn_ctrl_sock __rcu *ctrl_sock;
	struct xarray peers;
	struct rhashtable addresses;
	struct ovpn_crypt_queue tx;
	struct ovpn_crypt_queue rx;
	atomic_t tx_fq_bytes;
	struct ovpn_multicast multicast;
	struct mutex lock; /* protects the configuration */
	unsigned int peer_count;
	bool dying;
	struct ovpn_peer __rcu *first_peers[OVPN_FIRST_PEERS];
};

/* For a pointer that is read under RCU, and changed under the device's lock. */
#define ovpn_dereference(ovpn, p) \
	rcu_dereference_check(p, lockdep_is_held(&(ovpn)->lock))

/* A link kind for our device. @setup_function is, or calls, ovpn_setup(). */
#define OVPN_LINK_OPS(name, setup_function) {		\
	.kind		= name,				\
	.priv_size	= sizeof(struct ovpn_dev),	\
	.setup		= setup_function,		\
	.policy		= ovpn_link_policy,		\
	.maxtype	= IFLA_OVPN_MAX,		\
	.newlink	= ovpn_newlink,			\
	.changelink	= ovpn_changelink,		\
	.get_size	= ovpn_link_size,		\
	.fill_info	= ovpn_link_fill,		\
}

extern struct rtnl_link_ops ovpn_link_ops;
extern const struct nla_policy ovpn_link_policy[IFLA_OVPN_MAX + 1];

void ovpn_setup(struct net_device *dev);
int ovpn_newlink(OVPN_NEWLINK_ARGS, struct netlink_ext_ack *extack);
int ovpn_changelink(struct net_device *dev, struct nlattr *tb[],
		    struct nlattr *data[], struct netlink_ext_ack *extack);
size_t ovpn_link_size(const struct net_device *dev);
int ovpn_link_fill(struct sk_buff *skb, const struct net_device *dev);

bool ovpn_dev_is_ours(const struct net_device *dev);
struct net *ovpn_dev_get_net(struct ovpn_dev *ovpn);
void ovpn_dev_update_carrier(struct ovpn_dev *ovpn);

#endif /* _NET_OVPN_DEVICE_H */
