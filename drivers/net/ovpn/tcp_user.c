// SPDX-License-Identifier: GPL-2.0
/* A TCP socket after its hand-over. Its owner can still read, write and poll,
 * but sees control records only, and can only ever move whole ones.
 */

#include <net/tcp.h>

#include "tcp.h"

#define OVPN_TCP_MAX_SEND SZ_16K

static bool ovpn_tcp_is_readable(const struct ovpn_tcp *tcp)
{
	return !skb_queue_empty_lockless(&tcp->control_in) || READ_ONCE(tcp->finished);
}

static bool ovpn_tcp_is_writable(const struct ovpn_tcp *tcp)
{
	return ovpn_tcp_takes_control(tcp) || READ_ONCE(tcp->finished);
}

/* tcp_poll() would speak of the data, and starve a writer under load. */
__poll_t ovpn_tcp_poll(struct file *file, struct socket *sock, poll_table *wait)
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
int ovpn_tcp_recvmsg(struct sock *sk, struct msghdr *msg, size_t len, int OVPN_RECVMSG_FLAGS)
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

/* Takes all or nothing. */
int ovpn_tcp_sendmsg(struct sock *sk, struct msghdr *msg, size_t len)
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
