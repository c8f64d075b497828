/* SPDX-License-Identifier: GPL-2.0 */
/* A peer: the other end of a tunnel. */
#ifndef _NET_OVPN_PEER_H
#define _NET_OVPN_PEER_H

#include <net/dst_cache.h>

#include "aqm.h"
#include "endpoint.h"
#include "multicast.h"
#include "queue.h"
#include "ratelimit.h"
#include "stats.h"

struct ovpn_ctrl_sock;
struct ovpn_tx_fq;

enum ovpn_family {
	OVPN_IPV4,
	OVPN_IPV6,
	OVPN_FAMILIES,
};

/**
 * struct ovpn_frontend - the netlink family that made a peer
 * @name: the family's name
 * @link_ops: the one link kind that it may use, or NULL for any
 * @uses_ctrl_sock: its peers' control packets go to the device's
 *	&ovpn_ctrl_sock. Its daemon then does not read a TCP socket, so the
 *	connection is shut down when its peer is removed.
 * @has_netnsid: its requests may name the device's namespace
 * @peer_removed: tells user space that the peer is gone; under the device's
 *	lock
 * @peer_floated: tells user space of the peer's new address; under the device's
 *	lock. May be NULL.
 * @rekey_needed: asks user space to replace a key that is near its limit; under
 *	the device's lock
 * @control_packet: sends a control packet to user space; must not sleep.
 *	Required if @uses_ctrl_sock is set.
 */
struct ovpn_frontend {
	const char *name;
	const struct rtnl_link_ops *link_ops;
	bool uses_ctrl_sock;
	bool has_netnsid;
	void (*peer_removed)(struct ovpn_peer *peer,
			     enum ovpn_del_peer_reason reason);
	void (*peer_floated)(struct ovpn_peer *peer);
	void (*rekey_needed)(struct ovpn_peer *peer, u8 key_id);
	int (*control_packet)(const struct ovpn_ctrl_sock *ctrl_sock,
			      struct ovpn_peer *peer, const struct sk_buff *skb,
			      unsigned int offset, const struct ovpn_path *path);
};

/* The data path reads each field on its own. Times are in seconds. */
struct ovpn_peer_options {
	u32 keepalive_interval;
	u32 keepalive_timeout;
	u32 tx_id;
	u16 mssfix;
	u8 framing;
	bool data_v1;
	bool passtos;
	bool no_float;
};

/**
 * struct ovpn_peer_config - what a request wants a peer to be
 * @addresses: inside the tunnel; all zeroes for none
 * @path: the UDP endpoint. Port 0 leaves it as it is.
 * @options: every option, changed or not
 */
struct ovpn_peer_config {
	struct in6_addr addresses[OVPN_FAMILIES];
	struct ovpn_path path;
	struct ovpn_peer_options options;
};

/**
 * struct ovpn_peer - the other end of a tunnel
 * @ovpn: the device, held
 * @sk: the transport socket, held
 * @udp: the state of @sk if it is UDP, held; otherwise NULL
 * @tcp: the state of @sk if it is TCP, held; otherwise NULL
 * @endpoint: the outer addresses; changes under &ovpn_udp.lock
 * @addresses: its VPN addresses, by family
 * @keys: the two key slots; change under both the device's lock and @tx.lock
 * @primary_key: the index in @keys of the key that sends; locked like @keys
 * @options: change under the device's lock
 * @id: the peer id, in netlink requests and in the records that the peer sends
 * @home_cpu: selects its NAPI, and its transmit queue on the outer device
 * @flow_hash: the skb hash of all datagrams to the peer, to keep them in order
 * @frontend: the netlink family that made it, and gets its notifications
 * @cookie: user space's own value, echoed in notifications
 * @tx: the batches on their way to the peer, in order
 * @tx_fq: the packets that wait for room in @tx, or NULL; changes under both the
 *	device's lock and @tx.lock
 * @last_busy: when a packet last found no room in @tx, in jiffies
 * @last_tx: when a packet was last queued for the peer, in jiffies
 * @ip_id: the IPv4 id of the last short datagram
 * @route: the cached outer route; used only by ovpn_udp_send()
 * @route_key: what @route was looked up with
 * @rx: the batches received from the peer, in order
 * @rx_aqm: limits how long they wait; under @rx.lock
 * @last_rx: when a record from the peer was last accepted, in jiffies
 * @rx_confirmed: at least one record from the peer has authenticated
 * @ctrl_ratelimit: limits its control packets over netlink; under @rx.lock
 * @float_ratelimit: limits its changes of address; used only by
 *	ovpn_deliver_batch()
 * @multicast: its packets that wait to be copied to the other peers
 * @refs: one while it is on the device, one for each batch, one while
 *	@multicast has packets, and temporary ones
 * @stats: counters
 * @timeout_set: when the keepalive timeout last changed, in jiffies; under the
 *	device's lock
 * @requests: bits for what the data path has deferred to @work
 * @work: runs ovpn_peer_work(). It holds no reference, and is cancelled before
 *	the peer is freed.
 * @tracker: for the reference to @ovpn
 * @release: frees it after a grace period
 */
struct ovpn_peer {
	struct ovpn_dev *ovpn;
	struct sock *sk;
	struct ovpn_udp *udp;
	struct ovpn_tcp *tcp;
	struct ovpn_endpoint __rcu *endpoint;
	struct ovpn_address __rcu *addresses[OVPN_FAMILIES];
	struct ovpn_key __rcu *keys[2];
	int primary_key;
	struct ovpn_peer_options options;
	u32 id;
	u32 home_cpu;
	u32 flow_hash;
	const struct ovpn_frontend *frontend;
	u64 cookie;

	struct ovpn_peer_queue tx ____cacheline_aligned_in_smp;
	struct ovpn_tx_fq *tx_fq;
	unsigned long last_busy;
	unsigned long last_tx;
	atomic_t ip_id;
	struct dst_cache route;
	struct ovpn_route_key route_key;

	struct ovpn_peer_queue rx ____cacheline_aligned_in_smp;
	struct ovpn_aqm rx_aqm;
	unsigned long last_rx;
	bool rx_confirmed;
	struct ovpn_ratelimit ctrl_ratelimit;
	struct ovpn_ratelimit float_ratelimit;
	struct ovpn_multicast_queue multicast;

	refcount_t refs ____cacheline_aligned_in_smp;
	struct ovpn_peer_stats stats;
	unsigned long timeout_set;
	unsigned long requests;
	struct delayed_work work;
	netdevice_tracker tracker;
	struct rcu_work release;
};

/* Under the device's lock. A failure changes nothing. */
int ovpn_peer_add(struct ovpn_dev *ovpn, const struct ovpn_frontend *frontend,
		  u32 id, u64 cookie, struct socket *sock,
		  const struct ovpn_peer_config *config);
void ovpn_peer_get_config(struct ovpn_peer *peer, struct ovpn_peer_config *config);
int ovpn_peer_change(struct ovpn_peer *peer, const struct ovpn_peer_config *config);
void ovpn_peer_remove(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason);

int ovpn_peer_send_control(struct ovpn_peer *peer, const u8 *packet,
			   unsigned int len);
void ovpn_peer_put(struct ovpn_peer *peer);

static inline void ovpn_peer_hold(struct ovpn_peer *peer)
{
	refcount_inc(&peer->refs);
}

static inline bool ovpn_peer_is_removed(const struct ovpn_peer *peer)
{
	return READ_ONCE(peer->rx.closed);
}

/* peer_work.c: keepalive, and what the data path defers */

void ovpn_peer_work(struct work_struct *work);
void ovpn_peer_set_keepalive(struct ovpn_peer *peer, u32 interval, u32 timeout);
bool ovpn_peer_can_report_exit(const struct ovpn_peer *peer);

/* These defer to the peer's work item. Call them from any context, under RCU or
 * with a reference to the peer.
 */
void ovpn_peer_schedule_work(struct ovpn_peer *peer);
void ovpn_peer_request_float_ntf(struct ovpn_peer *peer);
void ovpn_peer_request_removal(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason);

#endif /* _NET_OVPN_PEER_H */
