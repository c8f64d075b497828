/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_UDP_H
#define _NET_OVPN_UDP_H

#include <linux/sizes.h>
#include <linux/udp.h>

#include "peer.h"

/* Our datagrams are charged to the socket, but only the queues of the outer
 * device should limit them: otherwise one peer could block the others, and the
 * daemon. So the send buffer is made larger than any such queue, and we stop
 * sending while the socket is still writable.
 */
#define OVPN_UDP_SNDBUF		SZ_1G
#define OVPN_UDP_DATA_LIMIT	SZ_256M
#define OVPN_UDP_CONTROL_LIMIT	(OVPN_UDP_DATA_LIMIT + SZ_128M)

/* Consecutive data records that came by one @path, with one opcode, key and peer id. */
struct ovpn_udp_run {
	struct sk_buff_head records;
	struct ovpn_path path;
};

/**
 * struct ovpn_udp - a UDP socket that serves peers of one device
 * @sk: held
 * @ovpn: held
 * @runs: what each CPU has collected of the GRO packet that UDP is splitting. If UDP
 *	drops the rest of that, it waits for the CPU's next datagram.
 * @endpoints: the endpoints of its peers, by remote address
 * @lock: covers changes to @endpoints, and to its peers' endpoints
 * @peer_count: the peers that use it; under the device's lock. Removing the
 *	last restores the socket.
 * @saved: what the socket had before
 * @saved.gro: its UDP_GRO setting
 * @saved.sndbuf: the size of its send buffer
 * @saved.write_space: its sk_write_space callback
 * @refs: one for each peer until it is freed, and one while the socket closes
 * @tracker: for the reference to @ovpn
 * @watch: runs ovpn_udp_watch(), which notices a close that UDP did not report
 * @release: frees it after a grace period
 */
struct ovpn_udp {
	struct sock *sk;
	struct ovpn_dev *ovpn;
	struct ovpn_udp_run __percpu *runs;
	struct rhashtable endpoints;
	spinlock_t lock; /* protects endpoints */
	unsigned int peer_count;
	struct {
		bool gro;
		int sndbuf;
		void (*write_space)(struct sock *sk);
	} saved;
	refcount_t refs;
	netdevice_tracker tracker;
	struct delayed_work watch;
	struct rcu_work release;
};

/* UDP's callbacks. */
int ovpn_udp_receive(struct sock *sk, struct sk_buff *skb);
void ovpn_udp_destroy(struct sock *sk);

/* Our state for @sk, or NULL. Call it under RCU or sk_callback_lock. The socket
 * is recognised by ->encap_destroy, since setsockopt(UDP_ENCAP) can change the
 * other encapsulation fields.
 */
static inline struct ovpn_udp *ovpn_udp_of(struct sock *sk)
{
	struct ovpn_udp *udp;

	rcu_read_lock();
	udp = rcu_dereference_sk_user_data(sk);
	rcu_read_unlock();
	return READ_ONCE(udp_sk(sk)->encap_destroy) == ovpn_udp_destroy ? udp : NULL;
}

/* Under the device's lock. */
int ovpn_udp_attach(struct ovpn_peer *peer, struct socket *sock,
		    const struct ovpn_path *path);
void ovpn_udp_detach(struct ovpn_peer *peer);

void ovpn_udp_put(struct ovpn_udp *udp);
bool ovpn_udp_can_reach(const struct sock *sk, const struct in6_addr *remote);

/* Bottom halves off, under RCU. ovpn_udp_send() and ovpn_udp_send_control()
 * consume the skbs.
 */
void ovpn_udp_send(struct ovpn_peer *peer, struct sk_buff_head *skbs);
int ovpn_udp_send_control(struct ovpn_peer *peer, struct sk_buff *skb);
bool ovpn_udp_source_is_default(struct ovpn_peer *peer,
				const struct ovpn_path *path);

#endif /* _NET_OVPN_UDP_H */
