// SPDX-License-Identifier: GPL-2.0
/* Adding, changing and removing peers.
 *
 * ovpn_peer_remove() takes a peer out of every table and closes its two queues.
 * It need not wait for anything, because:
 *  - each batch in flight holds a reference. The batches drain by themselves:
 *    those being sent go out, and those received are dropped;
 *  - the data path may still find the peer under RCU, but a closed queue
 *    accepts no new batch;
 *  - after the last reference and a grace period, nothing can schedule the
 *    peer's work item again. ovpn_peer_release() then cancels it and frees the
 *    peer.
 * The peer holds its device, so the device's queues and counters outlast it.
 */

#include <linux/cpu.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "crypto_key.h"
#include "device.h"
#include "peer.h"
#include "route.h"
#include "tcp.h"
#include "tx.h"
#include "udp.h"

static void ovpn_peer_release(struct work_struct *work)
{
	struct ovpn_peer *peer = container_of(to_rcu_work(work), struct ovpn_peer,
					      release);

	cancel_delayed_work_sync(&peer->work);
	ovpn_tx_fq_free(peer->tx_fq);
	/* Before sock_put(): the socket keeps the cached route's namespace
	 * alive.
	 */
	dst_cache_destroy(&peer->route);
	if (peer->udp)
		ovpn_udp_put(peer->udp);
	if (peer->tcp)
		ovpn_tcp_put(peer->tcp);
	sock_put(peer->sk);
	kfree(rcu_dereference_protected(peer->endpoint, true));
	netdev_put(peer->ovpn->dev, &peer->tracker);
	kfree(peer);
}

void ovpn_peer_put(struct ovpn_peer *peer)
{
	if (refcount_dec_and_test(&peer->refs))
		queue_rcu_work(ovpn_mgmt_wq, &peer->release);
}

static unsigned int ovpn_peer_choose_cpu(u32 id)
{
	unsigned int cpu;

	/* cpumask_local_spread() counts the online CPUs before it walks them,
	 * and hits a BUG() if one goes offline in between.
	 */
	cpus_read_lock();
	cpu = cpumask_local_spread(id, NUMA_NO_NODE);
	cpus_read_unlock();
	return cpu;
}

static struct ovpn_peer *ovpn_peer_alloc(struct ovpn_dev *ovpn, u32 id,
					 struct sock *sk)
{
	struct ovpn_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);

	if (!peer)
		return NULL;

	if (dst_cache_init(&peer->route, GFP_KERNEL_ACCOUNT)) {
		kfree(peer);
		return NULL;
	}

	netdev_hold(ovpn->dev, &peer->tracker, GFP_KERNEL);
	peer->ovpn = ovpn;
	sock_hold(sk);
	peer->sk = sk;
	peer->id = id;
	peer->home_cpu = ovpn_peer_choose_cpu(id);
	peer->flow_hash = get_random_u32() ?: 1;
	atomic_set(&peer->ip_id, get_random_u16());
	peer->last_rx = jiffies;
	peer->last_tx = jiffies;
	ovpn_peer_queue_init(&peer->tx, peer, &ovpn->tx);
	ovpn_peer_queue_init(&peer->rx, peer, &ovpn->rx);
	ovpn_tx_fq_init(peer);
	refcount_set(&peer->refs, 1);
	INIT_DELAYED_WORK(&peer->work, ovpn_peer_work);
	INIT_RCU_WORK(&peer->release, ovpn_peer_release);
	return peer;
}

static bool ovpn_addr_is_usable(const struct in6_addr *addr, enum ovpn_family family)
{
	if (!ovpn_addr_is_unicast(addr))
		return false;
	if (family == OVPN_IPV4)
		return !ipv4_is_loopback(ovpn_addr_ipv4(addr));
	/* ::/96 has the loopback address and the IPv4-compatible ones. */
	return !ovpn_addr_is_ipv4(addr) && !ipv6_prefix_equal(addr, &in6addr_any, 96);
}

static int ovpn_peer_check_addresses(const struct ovpn_dev *ovpn,
				     const struct ovpn_peer_config *config)
{
	bool any = false;
	int i;

	for (i = 0; i < OVPN_FAMILIES; i++) {
		const struct in6_addr *addr = &config->addresses[i];

		if (ipv6_addr_any(addr))
			continue;
		if (!ovpn_addr_is_usable(addr, i))
			return -EADDRNOTAVAIL;
		any = true;
	}
	return any || ovpn->mode == OVPN_MODE_P2P ? 0 : -ENODATA;
}

static void ovpn_peer_set_options(struct ovpn_peer *peer,
				  const struct ovpn_peer_options *new)
{
	struct ovpn_peer_options *options = &peer->options;

	WRITE_ONCE(options->tx_id, new->tx_id);
	WRITE_ONCE(options->mssfix, new->mssfix);
	WRITE_ONCE(options->framing, new->framing);
	WRITE_ONCE(options->data_v1, new->data_v1);
	WRITE_ONCE(options->passtos, new->passtos);
	WRITE_ONCE(options->no_float, new->no_float);
	ovpn_peer_set_keepalive(peer, new->keepalive_interval, new->keepalive_timeout);
}

static int ovpn_peer_attach(struct ovpn_peer *peer, struct socket *sock,
			    const struct ovpn_path *path)
{
	struct sock *sk = sock->sk;

	if (sk->sk_family != AF_INET && sk->sk_family != AF_INET6)
		return -EOPNOTSUPP;
	if (sk->sk_type == SOCK_DGRAM && sk->sk_protocol == IPPROTO_UDP)
		return ovpn_udp_attach(peer, sock, path);
	if (sk->sk_type == SOCK_STREAM && sk->sk_protocol == IPPROTO_TCP)
		return ovpn_tcp_attach(peer, sock);
	return -EOPNOTSUPP;
}

/**
 * ovpn_peer_add - put a peer on a device, replacing that of a P2P device
 * @ovpn: the device
 * @frontend: the netlink family that makes the peer
 * @id: the peer's id
 * @cookie: user space's own value, echoed in notifications
 * @sock: the transport, kept open by the caller meanwhile
 * @config: addresses and options; a TCP socket ignores the path
 *
 * Return: 0, or an error from which the front end makes its extended ack:
 * * -EEXIST		- @id is in use
 * * -ERANGE		- @id is OVPN_PEER_ID_NONE on an MP device
 * * -ENOSPC		- the device has OVPN_MAX_PEERS already
 * * -ENODATA		- a peer of an MP device has no VPN address
 * * -EADDRNOTAVAIL	- a VPN address is not a usable unicast address
 * * -EADDRINUSE	- a VPN address belongs to another peer
 * * -EOPNOTSUPP	- @sock is neither UDP nor TCP
 * * -EBUSY		- @sock is in use
 * * -ENOTCONN		- @sock is not bound (UDP) or established (TCP)
 * * -EDESTADDRREQ	- a UDP peer has no remote address
 * * -EAFNOSUPPORT	- @sock cannot reach the family of the remote address
 * * -ENOLCK		- @sock is locked by its owner; try again
 */
int ovpn_peer_add(struct ovpn_dev *ovpn, const struct ovpn_frontend *frontend,
		  u32 id, u64 cookie, struct socket *sock,
		  const struct ovpn_peer_config *config)
{
	struct ovpn_peer *old = ovpn_dereference(ovpn, ovpn->sole_peer);
	struct ovpn_address *addresses[OVPN_FAMILIES];
	struct ovpn_peer *peer;
	int err;

	lockdep_assert_held(&ovpn->lock);

	if (ovpn->mode == OVPN_MODE_MP) {
		if (id == OVPN_PEER_ID_NONE)
			return -ERANGE;
		if (xa_load(&ovpn->peers, id))
			return -EEXIST;
		if (ovpn->peer_count == OVPN_MAX_PEERS)
			return -ENOSPC;
	}
	err = ovpn_peer_check_addresses(ovpn, config);
	if (err)
		return err;

	peer = ovpn_peer_alloc(ovpn, id, sock->sk);
	if (!peer)
		return -ENOMEM;
	peer->frontend = frontend;
	peer->cookie = cookie;

	err = xa_reserve(&ovpn->peers, id, GFP_KERNEL_ACCOUNT);
	if (err)
		goto err_put;

	/* Packets can find the peer from here on, but start no batch without a
	 * key.
	 */
	err = ovpn_route_reserve(peer, config->addresses, addresses);
	if (err)
		goto err_release_id;

	/* Last, because a TCP stream cannot be given back. */
	err = ovpn_peer_attach(peer, sock, &config->path);
	if (err)
		goto err_abort_addresses;

	ovpn_route_commit(peer, addresses);
	ovpn_peer_set_options(peer, &config->options);
	xa_store(&ovpn->peers, id, peer, GFP_KERNEL_ACCOUNT);
	if (id < OVPN_FIRST_PEERS)
		rcu_assign_pointer(ovpn->first_peers[id], peer);
	ovpn->peer_count++;
	if (ovpn->mode == OVPN_MODE_P2P)
		rcu_assign_pointer(ovpn->sole_peer, peer);
	if (old)
		ovpn_peer_remove(old, OVPN_DEL_PEER_REASON_TEARDOWN);
	ovpn_dev_update_carrier(ovpn);
	return 0;

err_abort_addresses:
	ovpn_route_abort(peer, addresses);
err_release_id:
	xa_release(&ovpn->peers, id);
err_put:
	ovpn_peer_put(peer);
	return err;
}

/* Reads the peer's current configuration, for a request to modify. The path is
 * left empty, which means "unchanged".
 */
void ovpn_peer_get_config(struct ovpn_peer *peer, struct ovpn_peer_config *config)
{
	const struct ovpn_address *address;
	int i;

	*config = (struct ovpn_peer_config){ .options = peer->options };
	for (i = 0; i < OVPN_FAMILIES; i++) {
		address = ovpn_dereference(peer->ovpn, peer->addresses[i]);
		if (address)
			config->addresses[i] = address->addr;
	}
}

/* Fails like ovpn_peer_add(), or with -EISCONN for a path on TCP. */
int ovpn_peer_change(struct ovpn_peer *peer, const struct ovpn_peer_config *config)
{
	struct ovpn_address *addresses[OVPN_FAMILIES];
	int err;

	lockdep_assert_held(&peer->ovpn->lock);

	if (config->path.port && peer->tcp)
		return -EISCONN;

	err = ovpn_peer_check_addresses(peer->ovpn, config) ?:
	      ovpn_route_reserve(peer, config->addresses, addresses);
	if (err)
		return err;

	if (config->path.port) {
		err = ovpn_endpoint_set(peer, &config->path);
		if (err) {
			ovpn_route_abort(peer, addresses);
			return err;
		}
	}

	ovpn_route_commit(peer, addresses);
	ovpn_peer_set_options(peer, &config->options);
	return 0;
}

/* Does nothing for a peer that is already removed. Drops the device's
 * reference, which may be the last.
 */
void ovpn_peer_remove(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason)
{
	struct ovpn_address *no_addresses[OVPN_FAMILIES] = {};
	struct ovpn_dev *ovpn = peer->ovpn;

	lockdep_assert_held(&ovpn->lock);

	if (ovpn_peer_is_removed(peer))
		return;

	/* A P2P peer's replacement may already be in ->peers and ->sole_peer. */
	xa_cmpxchg(&ovpn->peers, peer->id, peer, NULL, 0);
	if (peer->id < OVPN_FIRST_PEERS && rcu_access_pointer(ovpn->first_peers[peer->id]) == peer)
		RCU_INIT_POINTER(ovpn->first_peers[peer->id], NULL);
	if (rcu_access_pointer(ovpn->sole_peer) == peer)
		RCU_INIT_POINTER(ovpn->sole_peer, NULL);
	ovpn->peer_count--;
	ovpn_dev_update_carrier(ovpn);
	ovpn_route_commit(peer, no_addresses);

	ovpn_peer_queue_close(&peer->tx);
	ovpn_peer_queue_close(&peer->rx);
	ovpn_key_install(peer, OVPN_KEY_SLOT_PRIMARY, NULL);
	ovpn_key_install(peer, OVPN_KEY_SLOT_SECONDARY, NULL);
	if (peer->udp)
		ovpn_udp_detach(peer);
	else
		ovpn_tcp_detach(peer);

	peer->frontend->peer_removed(peer, reason);
	ovpn_peer_put(peer);
}

/* Sends a control channel packet unchanged, ahead of any data that is waiting. */
int ovpn_peer_send_control(struct ovpn_peer *peer, const u8 *packet,
			   unsigned int len)
{
	struct sk_buff *skb = alloc_skb(OVPN_HEADROOM + len, GFP_KERNEL_ACCOUNT);
	int err;

	if (!skb)
		return -ENOMEM;

	skb_reserve(skb, OVPN_HEADROOM);
	skb_put_data(skb, packet, len);

	local_bh_disable();
	rcu_read_lock();
	err = peer->udp ? ovpn_udp_send_control(peer, skb) :
			  ovpn_tcp_send_control(peer->tcp, skb);
	if (!err)
		ovpn_count_event(peer->ovpn, OVPN_EVENT_TX_CONTROL_PACKETS, 1);
	rcu_read_unlock();
	local_bh_enable();
	return err;
}
