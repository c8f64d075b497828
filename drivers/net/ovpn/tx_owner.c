// SPDX-License-Identifier: GPL-2.0
/* Which socket owns an skb of encrypted records, and how a local sender stays
 * charged until its data has left. Otherwise nothing would slow it down.
 *
 * A UDP datagram belongs to the transport socket. The firewall finds the user
 * and cgroup through skb->sk, and fq the flow and its pacing rate, so a
 * datagram that belonged to the inner sender would meet that sender's rules and
 * leave out of order. The plaintext skbs of local senders are kept instead, and
 * freed with the last datagram of their batch.
 */

#include <linux/module.h>
#include <net/tcp.h>

#include "tx.h"

void ovpn_tx_free_plain(struct sk_buff *plain)
{
	struct sk_buff *skb, *next;

	skb_list_walk_safe(plain, skb, next) {
		skb_mark_not_on_list(skb);
		dev_consume_skb_any(skb);
	}
}

/* A datagram can wait in a qdisc for longer than its peer and device exist, so
 * it refers to neither, and holds the module.
 */
static void ovpn_tx_datagram_destructor(struct sk_buff *skb)
{
	ovpn_tx_free_plain(skb_shinfo(skb)->destructor_arg);
	sock_put(skb->sk);
	module_put(THIS_MODULE);
}

/* Gives @skb to the transport socket @sk, and takes the list @plain. @sk is not
 * charged: data would fill its buffer, and keep the daemon from sending.
 */
void ovpn_tx_set_owner(struct sk_buff *skb, struct sock *sk, struct sk_buff *plain)
{
	sock_hold(sk);
	skb->sk = sk;
	if (plain && try_module_get(THIS_MODULE)) {
		skb_shinfo(skb)->destructor_arg = plain;
		skb->destructor = ovpn_tx_datagram_destructor;
	} else {
		skb->destructor = sock_efree;
		ovpn_tx_free_plain(plain);
	}
}

/* A pure ACK has only a token charge. */
static bool ovpn_tx_is_charged_to_tcp(const struct sk_buff *skb)
{
	return skb->destructor && skb->sk && sk_fullsock(skb->sk) && sk_is_tcp(skb->sk) &&
	       !skb_is_tcp_pure_ack(skb);
}

/* Only inet sockets count. A tap's skb, for one, may borrow a guest's memory. */
bool ovpn_tx_is_charged_to_dgram(const struct sk_buff *skb)
{
	return skb->destructor == sock_wfree &&
	       (skb->sk->sk_family == AF_INET || skb->sk->sk_family == AF_INET6);
}

static void ovpn_tx_keep_plain(struct sk_buff *out, struct sk_buff *in)
{
	in->next = ovpn_tx_cb(out)->plain;
	ovpn_tx_cb(out)->plain = in;
}

/* @in is a datagram of another ovpn device. Keeping its list, and not @in
 * itself, means that the destructor never recurses, however tunnels nest.
 */
static void ovpn_tx_take_over_plain(struct sk_buff *out, struct sk_buff *in)
{
	struct sk_buff *plain = skb_shinfo(in)->destructor_arg;
	struct sk_buff *skb, *next;

	skb_shinfo(in)->destructor_arg = NULL;
	skb_list_walk_safe(plain, skb, next)
		ovpn_tx_keep_plain(out, skb);
}

/* Records for a TCP transport are only queued for its socket, so they can take
 * the charge itself. Such a peer can stall for ever. So only TCP senders stay
 * charged, or it would block a UDP socket that serves other clients too.
 */
static void ovpn_tx_move_charge(struct sk_buff *out, struct sk_buff *in)
{
	if (out->sk || !ovpn_tx_is_charged_to_tcp(in))
		return;

	out->sk = in->sk;
	out->destructor = in->destructor;
	out->truesize = in->truesize;
	in->sk = NULL;
	in->destructor = NULL;
}

/* Takes @in, whose last record is in @out. */
void ovpn_tx_consume_plain(const struct ovpn_peer *peer, struct sk_buff *out, struct sk_buff *in)
{
	if (peer->tcp) {
		ovpn_tx_move_charge(out, in);
	} else if (ovpn_tx_is_charged_to_dgram(in) || ovpn_tx_is_charged_to_tcp(in)) {
		ovpn_tx_keep_plain(out, in);
		return;
	} else if (unlikely(in->destructor == ovpn_tx_datagram_destructor)) {
		ovpn_tx_take_over_plain(out, in);
	}
	consume_skb(in);
}
