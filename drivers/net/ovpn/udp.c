// SPDX-License-Identifier: GPL-2.0
/* A UDP socket: taking it over, and giving it back. */

#include <linux/delay.h>
#include <linux/rhashtable.h>
#include <net/udp.h>
#include <net/udp_tunnel.h>

#include "device.h"
#include "udp.h"

/* Any non-zero type turns encapsulation on. No other driver uses this value. */
#define OVPN_UDP_ENCAP_TYPE 101

#define OVPN_UDP_WATCH_INTERVAL (5 * HZ)

/* The last descriptor has been closed. */
void ovpn_udp_destroy(struct sock *sk)
{
	struct ovpn_peer *peer;
	struct ovpn_udp *udp;
	unsigned long id;

	rcu_read_lock();
	udp = ovpn_udp_of(sk);
	if (udp && !refcount_inc_not_zero(&udp->refs))
		udp = NULL;
	rcu_read_unlock();
	if (!udp)
		return;

	mutex_lock(&udp->ovpn->lock);
	xa_for_each(&udp->ovpn->peers, id, peer) {
		if (peer->udp == udp)
			ovpn_peer_remove(peer, OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT);
		if (!udp->peer_count)
			break;
		cond_resched();
	}
	mutex_unlock(&udp->ovpn->lock);
	ovpn_udp_put(udp);
}

/* Polls for a closed socket. After setsockopt(UDP_ENCAP, 0), UDP does not call
 * ->encap_destroy. The peers would then hold the socket, and the socket its
 * namespace and our device, for ever.
 */
static void ovpn_udp_watch(struct work_struct *work)
{
	struct ovpn_udp *udp = container_of(to_delayed_work(work), struct ovpn_udp, watch);

	if (sock_flag(udp->sk, SOCK_DEAD))
		ovpn_udp_destroy(udp->sk);
	else
		queue_delayed_work(ovpn_mgmt_wq, &udp->watch, OVPN_UDP_WATCH_INTERVAL);
}

static void ovpn_udp_release(struct work_struct *work)
{
	struct ovpn_udp *udp = container_of(to_rcu_work(work), struct ovpn_udp, release);
	struct sock *sk = udp->sk;
	int cpu;

	cancel_delayed_work_sync(&udp->watch);

	/* A close() that raced with ovpn_udp_give_socket_back() may already
	 * have read ->encap_destroy. Hold the device, and so the module, until
	 * it has made that call.
	 */
	while (sock_flag(sk, SOCK_DEAD) && READ_ONCE(sk->sk_socket))
		fsleep(USEC_PER_MSEC);

	for_each_possible_cpu(cpu)
		__skb_queue_purge(&per_cpu_ptr(udp->runs, cpu)->records);
	free_percpu(udp->runs);
	rhashtable_destroy(&udp->endpoints);
	sock_put(sk);
	netdev_put(udp->ovpn->dev, &udp->tracker);
	kfree(udp);
}

void ovpn_udp_put(struct ovpn_udp *udp)
{
	if (refcount_dec_and_test(&udp->refs))
		queue_rcu_work(ovpn_mgmt_wq, &udp->release);
}

static struct ovpn_udp *ovpn_udp_new(struct ovpn_dev *ovpn, struct sock *sk)
{
	struct ovpn_udp *udp = kzalloc(sizeof(*udp), GFP_KERNEL_ACCOUNT);
	int cpu;

	if (!udp)
		return NULL;

	udp->runs = alloc_percpu_gfp(struct ovpn_udp_run, GFP_KERNEL_ACCOUNT);
	if (!udp->runs || ovpn_endpoint_table_init(udp)) {
		free_percpu(udp->runs);
		kfree(udp);
		return NULL;
	}
	for_each_possible_cpu(cpu)
		__skb_queue_head_init(&per_cpu_ptr(udp->runs, cpu)->records);

	sock_hold(sk);
	udp->sk = sk;
	netdev_hold(ovpn->dev, &udp->tracker, GFP_KERNEL);
	udp->ovpn = ovpn;
	spin_lock_init(&udp->lock);
	refcount_set(&udp->refs, 1);
	INIT_RCU_WORK(&udp->release, ovpn_udp_release);
	INIT_DEFERRABLE_WORK(&udp->watch, ovpn_udp_watch);
	return udp;
}

static void ovpn_udp_enlarge_sndbuf(struct ovpn_udp *udp)
{
	int size = xchg(&udp->sk->sk_sndbuf, OVPN_UDP_SNDBUF);

	if (size != OVPN_UDP_SNDBUF)
		WRITE_ONCE(udp->saved.sndbuf, size);
	udp->saved.write_space(udp->sk);
}

/* The socket is always writable, so a freed datagram need wake nobody. But
 * setsockopt(SO_SNDBUF) calls this too.
 */
static void ovpn_udp_write_space(struct sock *sk)
{
	struct ovpn_udp *udp;

	if (likely(READ_ONCE(sk->sk_sndbuf) == OVPN_UDP_SNDBUF))
		return;

	rcu_read_lock();
	udp = ovpn_udp_of(sk);
	if (udp)
		ovpn_udp_enlarge_sndbuf(udp);
	rcu_read_unlock();
}

/* Not under the socket's lock, which its owner can hold for as long as it likes. */
static int ovpn_udp_take_socket(struct ovpn_udp *udp, struct socket *sock)
{
	struct udp_tunnel_sock_cfg cfg = {
		.sk_user_data = udp,
		.encap_type = OVPN_UDP_ENCAP_TYPE,
		.encap_rcv = ovpn_udp_receive,
		.encap_destroy = ovpn_udp_destroy,
	};
	struct sock *sk = udp->sk;
	bool busy;

	write_lock_bh(&sk->sk_callback_lock);
	busy = sk->sk_user_data || READ_ONCE(udp_sk(sk)->encap_type);
	if (!busy)
		rcu_assign_sk_user_data(sk, udp);
	write_unlock_bh(&sk->sk_callback_lock);
	if (busy)
		return -EBUSY;

	udp->saved.sndbuf = READ_ONCE(sk->sk_sndbuf);
	udp->saved.write_space = sk->sk_write_space;
	ovpn_udp_tunnel_setup(sock, &cfg);
	/* With checksum conversion on, splitting a GRO packet would sum every
	 * byte.
	 */
	inet_dec_convert_csum(sk);
	udp->saved.gro = ovpn_udp_swap_gro(sk, true);
	WRITE_ONCE(sk->sk_write_space, ovpn_udp_write_space);
	ovpn_udp_enlarge_sndbuf(udp);
	queue_delayed_work(ovpn_mgmt_wq, &udp->watch, OVPN_UDP_WATCH_INTERVAL);
	return 0;
}

static void ovpn_udp_give_socket_back(struct ovpn_udp *udp)
{
	struct sock *sk = udp->sk;

	write_lock_bh(&sk->sk_callback_lock);
	ovpn_udp_swap_gro(sk, udp->saved.gro);
	WRITE_ONCE(udp_sk(sk)->encap_type, 0);
	WRITE_ONCE(udp_sk(sk)->encap_rcv, NULL);
	WRITE_ONCE(udp_sk(sk)->encap_destroy, NULL);
	rcu_assign_sk_user_data(sk, NULL);
	WRITE_ONCE(sk->sk_write_space, udp->saved.write_space);
	cmpxchg(&sk->sk_sndbuf, OVPN_UDP_SNDBUF, READ_ONCE(udp->saved.sndbuf));
	write_unlock_bh(&sk->sk_callback_lock);
}

int ovpn_udp_attach(struct ovpn_peer *peer, struct socket *sock,
		    const struct ovpn_path *path)
{
	struct sock *sk = sock->sk;
	struct ovpn_udp *udp;
	int err = 0;

	if (!path->port)
		return -EDESTADDRREQ;

	if (!READ_ONCE(inet_sk(sk)->inet_num))
		return -ENOTCONN;

	read_lock_bh(&sk->sk_callback_lock);
	udp = ovpn_udp_of(sk);
	if (udp && udp->ovpn != peer->ovpn)
		udp = NULL;
	read_unlock_bh(&sk->sk_callback_lock);

	/* ovpn_peer_release() drops this reference, even if attaching fails. */
	if (udp) {
		refcount_inc(&udp->refs);
	} else {
		udp = ovpn_udp_new(peer->ovpn, sk);
		err = udp ? ovpn_udp_take_socket(udp, sock) : -ENOMEM;
	}
	peer->udp = udp;
	if (err)
		return err;

	err = ovpn_endpoint_set(peer, path);
	if (!err)
		udp->peer_count++;
	else if (!udp->peer_count)
		ovpn_udp_give_socket_back(udp);
	return err;
}

void ovpn_udp_detach(struct ovpn_peer *peer)
{
	ovpn_endpoint_release(peer);
	if (!--peer->udp->peer_count)
		ovpn_udp_give_socket_back(peer->udp);
}

bool ovpn_udp_can_reach(const struct sock *sk, const struct in6_addr *remote)
{
#if IS_ENABLED(CONFIG_IPV6)
	const struct in6_addr *bound = &sk->sk_v6_rcv_saddr;

	if (sk->sk_family == AF_INET6) {
		if (ovpn_addr_is_ipv4(remote) && ipv6_only_sock(sk))
			return false;
		return ipv6_addr_any(bound) ||
		       ovpn_addr_is_ipv4(bound) == ovpn_addr_is_ipv4(remote);
	}
#endif
	return ovpn_addr_is_ipv4(remote);
}
