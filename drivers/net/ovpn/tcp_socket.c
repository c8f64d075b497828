// SPDX-License-Identifier: GPL-2.0
/* A TCP socket that user space has handed over: taking it, serving the system
 * calls of its owner, and restoring it when it closes.
 *
 * The owner can still read, write and poll, but sees only control records, and
 * can only send whole ones.
 */

#include <linux/module.h>
#include <linux/wait_bit.h>
#include <net/tcp.h>

#include "device.h"
#include "tcp.h"

#define OVPN_TCP_MAX_SEND SZ_16K

static bool ovpn_tcp_is_readable(const struct ovpn_tcp *tcp)
{
	return !skb_queue_empty_lockless(&tcp->control_in) || READ_ONCE(tcp->finished);
}

static bool ovpn_tcp_is_writable(const struct ovpn_tcp *tcp)
{
	return ovpn_tcp_has_control_room(tcp) || READ_ONCE(tcp->finished);
}

/* Reports on control records only. tcp_poll() would report on the data that
 * shares the stream, and under load the socket would never look writable.
 */
static __poll_t ovpn_tcp_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	const struct ovpn_tcp *tcp = ovpn_tcp_of(sock->sk);
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);
	if (ovpn_tcp_is_readable(tcp))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (ovpn_tcp_is_writable(tcp))
		mask |= EPOLLOUT | EPOLLWRNORM;
	if (READ_ONCE(tcp->finished))
		mask |= EPOLLRDHUP | EPOLLHUP;
	return mask;
}

static int ovpn_tcp_wait(struct ovpn_tcp *tcp, long *timeout,
			 bool (*ready)(const struct ovpn_tcp *tcp))
{
	long left;

	if (ready(tcp))
		return 0;
	if (!*timeout)
		return -EAGAIN;

	left = wait_event_interruptible_timeout(*sk_sleep(tcp->sk), ready(tcp), *timeout);
	if (left < 0)
		return sock_intr_errno(*timeout);
	*timeout = left;
	return left ? 0 : -EAGAIN;
}

static int ovpn_tcp_copy_record(struct ovpn_tcp *tcp, struct msghdr *msg,
				size_t len, int flags)
{
	struct sk_buff *skb;

	spin_lock_irq(&tcp->control_in.lock);
	skb = skb_peek(&tcp->control_in);
	spin_unlock_irq(&tcp->control_in.lock);
	if (!skb)
		return READ_ONCE(tcp->finished) ? sock_error(tcp->sk) : -EAGAIN;

	len = min_t(size_t, len, skb->len);
	if (memcpy_to_msg(msg, skb->data, len))
		return -EFAULT;

	if (!(flags & MSG_PEEK) && skb_pull(skb, len) && !skb->len) {
		skb_unlink(skb, &tcp->control_in);
		consume_skb(skb);
	}
	return len;
}

/* Reads like a stream, but stops at the end of each record. */
static int ovpn_tcp_recvmsg(struct sock *sk, struct msghdr *msg, size_t len,
			    int OVPN_RECVMSG_FLAGS)
{
	long timeout = sock_rcvtimeo(sk, flags & MSG_DONTWAIT);
	struct ovpn_tcp *tcp = ovpn_tcp_of(sk);
	int ret;

	if (flags & (MSG_OOB | MSG_ERRQUEUE))
		return -EOPNOTSUPP;

	do {
		ret = ovpn_tcp_wait(tcp, &timeout, ovpn_tcp_is_readable);
		if (ret)
			return ret;
		if (mutex_lock_interruptible(&tcp->recv_lock))
			return sock_intr_errno(timeout);
		ret = ovpn_tcp_copy_record(tcp, msg, len, flags);
		mutex_unlock(&tcp->recv_lock);
	} while (ret == -EAGAIN);

	return ret;
}

/* Queues whole control records with their length prefixes: all of @msg, or
 * nothing.
 */
static int ovpn_tcp_sendmsg(struct sock *sk, struct msghdr *msg, size_t len)
{
	long timeout = sock_sndtimeo(sk, msg->msg_flags & MSG_DONTWAIT);
	struct ovpn_tcp *tcp = ovpn_tcp_of(sk);
	struct sk_buff *skb;
	int err;

	if (msg->msg_flags & MSG_OOB)
		return -EOPNOTSUPP;
	if (len > OVPN_TCP_MAX_SEND)
		return -EMSGSIZE;

	err = ovpn_tcp_wait(tcp, &timeout, ovpn_tcp_is_writable);
	if (err || !len)
		return err;
	if (READ_ONCE(tcp->finished))
		return -EPIPE;

	skb = alloc_skb(len, GFP_KERNEL_ACCOUNT);
	if (!skb)
		return -ENOMEM;

	err = memcpy_from_msg(skb_put(skb, len), msg, len);
	if (!err && !ovpn_tcp_is_whole_records(skb->data, len))
		err = -EINVAL;
	if (err) {
		kfree_skb(skb);
		return err;
	}

	ovpn_tcp_queue_control(tcp, skb);
	return len;
}

/* Limits unsent data in the socket, which neither control records nor sparse
 * flows can overtake.
 */
#define OVPN_TCP_UNSENT_LIMIT	SZ_64K

/* Copies of TCP's proto and proto_ops for each family, with our functions in
 * them.
 */
static struct ovpn_tcp_overlay {
	struct proto prot;
	struct proto_ops ops;
	const struct proto *base;
} ovpn_tcp_overlays[OVPN_FAMILIES];
static DEFINE_MUTEX(ovpn_tcp_overlay_lock);

/* A ULP that is never registered. Setting it keeps kernel TLS and BPF sockmaps
 * off the socket, and ss shows its name.
 */
static const struct tcp_ulp_ops ovpn_tcp_ulp = {
	.name = "ovpn-dco",
};

static void ovpn_tcp_data_ready(struct sock *sk)
{
	ovpn_tcp_kick(ovpn_tcp_of(sk));
}

static void ovpn_tcp_write_space(struct sock *sk)
{
	struct ovpn_tcp *tcp = ovpn_tcp_of(sk);

	if (!sk_stream_is_writeable(sk))
		return;

	tcp->saved.write_space(sk);
	ovpn_tcp_kick(tcp);
}

/* A new connection on the socket would inherit our state. */
static int ovpn_tcp_disconnect(struct sock *sk, int flags)
{
	return -EOPNOTSUPP;
}

/* Under the socket's lock. */
static void ovpn_tcp_restore_socket(struct ovpn_tcp *tcp)
{
	struct sock *sk = tcp->sk;

	tcp->closed = true;
	write_lock_bh(&sk->sk_callback_lock);
	WRITE_ONCE(sk->sk_data_ready, tcp->saved.data_ready);
	WRITE_ONCE(sk->sk_write_space, tcp->saved.write_space);
	WRITE_ONCE(sk->sk_state_change, tcp->saved.state_change);
	WRITE_ONCE(sk->sk_prot, tcp->saved.prot);
	WRITE_ONCE(sk->sk_socket->ops, tcp->saved.ops);
	inet_csk(sk)->icsk_ulp_ops = NULL;
	RCU_INIT_POINTER(inet_csk(sk)->icsk_ulp_data, NULL);
	write_unlock_bh(&sk->sk_callback_lock);
}

static void ovpn_tcp_close(struct sock *sk, long timeout)
{
	struct ovpn_tcp *tcp = ovpn_tcp_of(sk);
	struct ovpn_peer *peer = ovpn_tcp_hold_peer(tcp);

	if (peer) {
		mutex_lock(&peer->ovpn->lock);
		ovpn_peer_remove(peer, OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT);
		mutex_unlock(&peer->ovpn->lock);
		ovpn_peer_put(peer);
	}

	/* Bounded, so that a stuck crypto driver cannot make close() hang. */
	wait_var_event_timeout(&tcp->tx_batches, ovpn_tcp_is_drained(tcp), HZ);

	lock_sock(sk);
	/* Write out what is still queued, such as an exit notification. */
	ovpn_tcp_run(tcp, true);
	ovpn_tcp_restore_socket(tcp);
	release_sock(sk);

	ovpn_tcp_put(tcp);
	sk->sk_prot->close(sk, timeout);
	module_put(THIS_MODULE);
}

/* Returns NULL if someone else has changed the socket's protocol. */
static struct ovpn_tcp_overlay *ovpn_tcp_overlay(const struct socket *sock)
{
	const struct proto_ops *ops = READ_ONCE(sock->ops);
	const struct sock *sk = sock->sk;
	struct ovpn_tcp_overlay *overlay;

	if (READ_ONCE(sk->sk_prot) != sk->sk_prot_creator || ops->poll != tcp_poll)
		return NULL;

	overlay = &ovpn_tcp_overlays[ops->family == AF_INET ? OVPN_IPV4 : OVPN_IPV6];
	mutex_lock(&ovpn_tcp_overlay_lock);
	if (!overlay->base) {
		overlay->base = sk->sk_prot_creator;
		overlay->prot = *overlay->base;
		overlay->prot.close = ovpn_tcp_close;
		overlay->prot.disconnect = ovpn_tcp_disconnect;
		overlay->prot.recvmsg = ovpn_tcp_recvmsg;
		overlay->prot.sendmsg = ovpn_tcp_sendmsg;
		ovpn_proto_clear_sendpage(&overlay->prot);

		overlay->ops = *ops;
		overlay->ops.poll = ovpn_tcp_poll;
		overlay->ops.splice_read = NULL;
	}
	mutex_unlock(&ovpn_tcp_overlay_lock);
	return overlay;
}

static void ovpn_tcp_read_path(struct ovpn_path *path, const struct sock *sk)
{
	ipv6_addr_set_v4mapped(sk->sk_daddr, &path->remote);
	ipv6_addr_set_v4mapped(sk->sk_rcv_saddr, &path->local);
	path->port = sk->sk_dport;
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6) {
		path->remote = sk->sk_v6_daddr;
		path->local = sk->sk_v6_rcv_saddr;
		path->scope_id = ipv6_iface_scope_id(&path->remote, sk->sk_bound_dev_if);
	}
#endif
}

/* Under the socket's lock. */
static int ovpn_tcp_take_socket(struct ovpn_tcp *tcp, struct socket *sock,
				struct ovpn_tcp_overlay *overlay)
{
	struct inet_connection_sock *icsk = inet_csk(tcp->sk);
	struct sock *sk = tcp->sk;
	int err = 0;

	write_lock_bh(&sk->sk_callback_lock);
	if (!overlay || sk->sk_prot != overlay->base || icsk->icsk_ulp_ops || sk->sk_user_data)
		err = -EBUSY;
	else if (sk->sk_state != TCP_ESTABLISHED || tcp_sk(sk)->repair)
		err = -ENOTCONN;
	else if (!try_module_get(THIS_MODULE))
		err = -ENODEV;
	if (err)
		goto unlock;

	refcount_inc(&tcp->refs);
	tcp->saved.prot = sk->sk_prot;
	tcp->saved.ops = sock->ops;
	tcp->saved.data_ready = sk->sk_data_ready;
	tcp->saved.write_space = sk->sk_write_space;
	tcp->saved.state_change = sk->sk_state_change;

	icsk->icsk_ulp_ops = &ovpn_tcp_ulp;
	rcu_assign_pointer(icsk->icsk_ulp_data, tcp);
	/* A thread that sees our functions must find our state. */
	smp_wmb();
	WRITE_ONCE(sk->sk_data_ready, ovpn_tcp_data_ready);
	WRITE_ONCE(sk->sk_write_space, ovpn_tcp_write_space);
	WRITE_ONCE(sk->sk_state_change, ovpn_tcp_data_ready);
	WRITE_ONCE(sk->sk_prot, &overlay->prot);
	WRITE_ONCE(sock->ops, &overlay->ops);

	/* Writeback may go through the tunnel, so whoever holds the socket's
	 * lock must not wait for it.
	 */
	sk->sk_allocation = GFP_NOIO;
	WRITE_ONCE(sk->sk_rcvlowat, 1);
	if (!tcp_sk(sk)->notsent_lowat)
		WRITE_ONCE(tcp_sk(sk)->notsent_lowat, OVPN_TCP_UNSENT_LIMIT);
unlock:
	write_unlock_bh(&sk->sk_callback_lock);
	return err;
}

static int ovpn_tcp_check_reuse(struct ovpn_tcp *tcp)
{
	if (rcu_access_pointer(tcp->peer))
		return -EBUSY;
	return READ_ONCE(tcp->hang_up) || tcp->finished ? -ENOTCONN : 0;
}

/* Returns -ENOLCK if the socket is locked. lock_sock() could wait for as long
 * as the socket's owner likes, while we hold the device's lock, which a holder
 * of RTNL may be waiting for.
 */
static int ovpn_tcp_try_attach(struct ovpn_peer *peer, struct socket *sock,
			       struct ovpn_tcp *tcp, struct ovpn_path *path)
{
	struct ovpn_tcp_overlay *overlay = ovpn_tcp_overlay(sock);
	struct sock *sk = sock->sk;
	int err;

	spin_lock_bh(&sk->sk_lock.slock);
	if (sock_owned_by_user_nocheck(sk)) {
		err = -ENOLCK;
	} else if (inet_csk(sk)->icsk_ulp_ops == &ovpn_tcp_ulp) {
		tcp = ovpn_tcp_of(sk);
		err = ovpn_tcp_check_reuse(tcp);
	} else {
		err = ovpn_tcp_take_socket(tcp, sock, overlay);
	}

	if (!err) {
		ovpn_tcp_read_path(path, sk);
		refcount_inc(&tcp->refs);
		peer->tcp = tcp;
		tcp->hang_up = peer->frontend->uses_ctrl_sock;
		rcu_assign_pointer(tcp->peer, peer);
		/* Bytes may be waiting already. */
		ovpn_tcp_kick(tcp);
	}
	spin_unlock_bh(&sk->sk_lock.slock);
	return err;
}

/* The stream must stand at a record boundary in both directions. */
int ovpn_tcp_attach(struct ovpn_peer *peer, struct socket *sock)
{
	struct ovpn_endpoint *endpoint;
	struct ovpn_tcp *fresh;
	int err;

	endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL_ACCOUNT);
	if (!endpoint)
		return -ENOMEM;
	RCU_INIT_POINTER(peer->endpoint, endpoint);

	fresh = ovpn_tcp_new(sock->sk);
	if (!fresh)
		return -ENOMEM;

	err = ovpn_tcp_try_attach(peer, sock, fresh, &endpoint->path);
	ovpn_tcp_put(fresh);
	return err;
}

void ovpn_tcp_detach(struct ovpn_peer *peer)
{
	/* Pairs with the barrier in ovpn_tcp_is_drained(). */
	smp_wmb();
	RCU_INIT_POINTER(peer->tcp->peer, NULL);
	ovpn_tcp_kick(peer->tcp);
}
