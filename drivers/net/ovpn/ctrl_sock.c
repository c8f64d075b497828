// SPDX-License-Identifier: GPL-2.0
/* Control packets on their way to user space over netlink. */

#include <linux/netlink.h>
#include <linux/notifier.h>
#include <linux/user_namespace.h>

#include "ctrl_sock.h"
#include "device.h"

/* What one peer may send: this many at once, and then this many a second. */
#define OVPN_CONTROL_BURST	64
#define OVPN_CONTROL_RATE	256

/* Covers the list and each device's pointer. */
static DEFINE_SPINLOCK(ovpn_listener_lock);
static LIST_HEAD(ovpn_listeners);

int ovpn_listener_set(struct ovpn_dev *ovpn, struct net *net, u32 portid)
{
	struct ovpn_listener *listener;

	/* Only a holder of the device's lock sets it. */
	if (rcu_access_pointer(ovpn->listener))
		return -EBUSY;

	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return -ENOMEM;

	listener->net = net;
	listener->portid = portid;
	listener->ovpn = ovpn;

	spin_lock(&ovpn_listener_lock);
	list_add(&listener->list, &ovpn_listeners);
	rcu_assign_pointer(ovpn->listener, listener);
	spin_unlock(&ovpn_listener_lock);
	return 0;
}

static void ovpn_listener_delete(struct ovpn_listener *listener)
{
	RCU_INIT_POINTER(listener->ovpn->listener, NULL);
	list_del(&listener->list);
	kfree_rcu(listener, rcu);
}

void ovpn_listener_clear(struct ovpn_dev *ovpn)
{
	struct ovpn_listener *listener;

	spin_lock(&ovpn_listener_lock);
	listener = rcu_dereference_protected(ovpn->listener,
					     lockdep_is_held(&ovpn_listener_lock));
	if (listener)
		ovpn_listener_delete(listener);
	spin_unlock(&ovpn_listener_lock);
}

static int ovpn_listener_notify(struct notifier_block *block, unsigned long event,
				void *data)
{
	const struct netlink_notify *closed = data;
	struct ovpn_listener *listener, *next;

	if (event != NETLINK_URELEASE || closed->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;

	spin_lock(&ovpn_listener_lock);
	list_for_each_entry_safe(listener, next, &ovpn_listeners, list) {
		if (listener->portid == closed->portid && net_eq(listener->net, closed->net))
			ovpn_listener_delete(listener);
	}
	spin_unlock(&ovpn_listener_lock);
	return NOTIFY_DONE;
}

static struct notifier_block ovpn_listener_notifier = {
	.notifier_call = ovpn_listener_notify,
};

int ovpn_listener_init(void)
{
	return netlink_register_notifier(&ovpn_listener_notifier);
}

void ovpn_listener_exit(void)
{
	netlink_unregister_notifier(&ovpn_listener_notifier);
}

/* A container that was given the device has no right to the host's sockets. */
static bool ovpn_listener_may_hear(const struct ovpn_listener *listener,
				   const struct sock *sk)
{
	const struct user_namespace *ns = sock_net(sk)->user_ns;

	while (ns && ns != listener->net->user_ns)
		ns = ns->parent;
	return ns;
}

static bool ovpn_listener_admits(struct ovpn_peer *peer)
{
	bool admits;

	spin_lock(&peer->rx.lock);
	admits = ovpn_allowance_take(&peer->controls, OVPN_CONTROL_BURST, OVPN_CONTROL_RATE);
	spin_unlock(&peer->rx.lock);
	return admits;
}

/**
 * ovpn_listener_receive - offer a control packet to the listener
 * @peer: who seems to have sent it
 * @skb: stays with the caller
 * @offset: where the packet starts
 * @path: the addresses that it came with, or NULL on TCP
 *
 * Context: bottom halves off, under RCU.
 * Return: false if it belongs on the socket.
 */
bool ovpn_listener_receive(struct ovpn_peer *peer, const struct sk_buff *skb,
			   unsigned int offset, const struct ovpn_path *path)
{
	const struct ovpn_listener *listener = rcu_dereference(peer->ovpn->listener);
	bool admitted;

	if (!listener || !peer->frontend->uses_listener ||
	    !ovpn_listener_may_hear(listener, peer->sk))
		return false;

	/* Anybody can forge a UDP source, and must not silence the peer by that. */
	admitted = ovpn_listener_admits(peer);
	if (!admitted && peer->udp)
		return false;

	if (!admitted || skb->len - offset > OVPN_MAX_CONTROL_LEN ||
	    peer->frontend->control_packet(listener, peer, skb, offset, path))
		ovpn_count_drop(peer, OVPN_DROP_RX_CONTROL_OVERFLOW, 1);
	else
		ovpn_count_event(peer->ovpn, OVPN_EVENT_RX_CONTROL_PACKETS, 1);
	return true;
}
