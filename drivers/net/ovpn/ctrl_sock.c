// SPDX-License-Identifier: GPL-2.0
/* Delivers control channel packets to the netlink socket that registered for
 * them with OVPN_CMD_REGISTER_PACKET.
 */

#include <linux/netlink.h>
#include <linux/notifier.h>
#include <linux/user_namespace.h>

#include "ctrl_sock.h"
#include "device.h"

/* The control packets that one peer may send: a burst, and a rate per second. */
#define OVPN_CONTROL_BURST	64
#define OVPN_CONTROL_RATE	256

/* Protects ovpn_ctrl_socks and each device's ->ctrl_sock. */
static DEFINE_SPINLOCK(ovpn_ctrl_sock_lock);
static LIST_HEAD(ovpn_ctrl_socks);

int ovpn_ctrl_sock_set(struct ovpn_dev *ovpn, struct net *net, u32 portid)
{
	struct ovpn_ctrl_sock *ctrl_sock;

	/* The caller holds the device's lock, so nobody else can set it
	 * meanwhile.
	 */
	if (rcu_access_pointer(ovpn->ctrl_sock))
		return -EBUSY;

	ctrl_sock = kzalloc(sizeof(*ctrl_sock), GFP_KERNEL_ACCOUNT);
	if (!ctrl_sock)
		return -ENOMEM;

	ctrl_sock->net = net;
	ctrl_sock->portid = portid;
	ctrl_sock->ovpn = ovpn;

	spin_lock(&ovpn_ctrl_sock_lock);
	list_add(&ctrl_sock->list, &ovpn_ctrl_socks);
	rcu_assign_pointer(ovpn->ctrl_sock, ctrl_sock);
	spin_unlock(&ovpn_ctrl_sock_lock);
	return 0;
}

static void ovpn_ctrl_sock_delete(struct ovpn_ctrl_sock *ctrl_sock)
{
	RCU_INIT_POINTER(ctrl_sock->ovpn->ctrl_sock, NULL);
	list_del(&ctrl_sock->list);
	kfree_rcu(ctrl_sock, rcu);
}

void ovpn_ctrl_sock_clear(struct ovpn_dev *ovpn)
{
	struct ovpn_ctrl_sock *ctrl_sock;

	spin_lock(&ovpn_ctrl_sock_lock);
	ctrl_sock = rcu_dereference_protected(ovpn->ctrl_sock,
					      lockdep_is_held(&ovpn_ctrl_sock_lock));
	if (ctrl_sock)
		ovpn_ctrl_sock_delete(ctrl_sock);
	spin_unlock(&ovpn_ctrl_sock_lock);
}

static int ovpn_ctrl_sock_notify(struct notifier_block *block, unsigned long event,
				 void *data)
{
	const struct netlink_notify *closed = data;
	struct ovpn_ctrl_sock *ctrl_sock, *next;

	if (event != NETLINK_URELEASE || closed->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;

	spin_lock(&ovpn_ctrl_sock_lock);
	list_for_each_entry_safe(ctrl_sock, next, &ovpn_ctrl_socks, list) {
		if (ctrl_sock->portid == closed->portid && net_eq(ctrl_sock->net, closed->net))
			ovpn_ctrl_sock_delete(ctrl_sock);
	}
	spin_unlock(&ovpn_ctrl_sock_lock);
	return NOTIFY_DONE;
}

static struct notifier_block ovpn_ctrl_sock_notifier = {
	.notifier_call = ovpn_ctrl_sock_notify,
};

int ovpn_ctrl_sock_init(void)
{
	return netlink_register_notifier(&ovpn_ctrl_sock_notifier);
}

void ovpn_ctrl_sock_exit(void)
{
	netlink_unregister_notifier(&ovpn_ctrl_sock_notifier);
}

/* The device may have been moved into a container. That container must not read
 * packets from a socket outside its own user namespace and those below it.
 */
static bool ovpn_ctrl_sock_may_receive(const struct ovpn_ctrl_sock *ctrl_sock,
				       const struct sock *sk)
{
	const struct user_namespace *ns = sock_net(sk)->user_ns;

	while (ns && ns != ctrl_sock->net->user_ns)
		ns = ns->parent;
	return ns;
}

static bool ovpn_ctrl_sock_within_rate(struct ovpn_peer *peer)
{
	bool allowed;

	spin_lock(&peer->rx.lock);
	allowed = ovpn_ratelimit_allow(&peer->ctrl_ratelimit, OVPN_CONTROL_BURST,
				       OVPN_CONTROL_RATE);
	spin_unlock(&peer->rx.lock);
	return allowed;
}

/**
 * ovpn_ctrl_sock_receive - send a control packet to user space over netlink
 * @peer: the apparent sender; control packets are not authenticated here
 * @skb: the packet, which the caller still owns afterwards
 * @offset: where the packet starts
 * @path: the addresses that it came with, or NULL on TCP
 *
 * Context: bottom halves off, under RCU.
 * Return: false if the caller must leave the packet on the transport socket.
 */
bool ovpn_ctrl_sock_receive(struct ovpn_peer *peer, const struct sk_buff *skb,
			    unsigned int offset, const struct ovpn_path *path)
{
	const struct ovpn_ctrl_sock *ctrl_sock = rcu_dereference(peer->ovpn->ctrl_sock);
	bool within_rate;

	if (!ctrl_sock || !peer->frontend->uses_ctrl_sock ||
	    !ovpn_ctrl_sock_may_receive(ctrl_sock, peer->sk))
		return false;

	/* Anybody can forge the peer's UDP source and use up its rate. Leave
	 * the excess on the socket, so that the peer's real packets are not
	 * lost.
	 */
	within_rate = ovpn_ctrl_sock_within_rate(peer);
	if (!within_rate && peer->udp)
		return false;

	if (!within_rate || skb->len - offset > OVPN_MAX_CONTROL_LEN ||
	    peer->frontend->control_packet(ctrl_sock, peer, skb, offset, path))
		ovpn_count_drop(peer, OVPN_DROP_RX_CONTROL_OVERFLOW, 1);
	else
		ovpn_count_event(peer->ovpn, OVPN_EVENT_RX_CONTROL_PACKETS, 1);
	return true;
}
