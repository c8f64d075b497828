// SPDX-License-Identifier: GPL-2.0
/* How a local sender stays charged until its data has left. Otherwise nothing
 * would slow it down.
 *
 * A UDP datagram belongs to the transport socket. The firewall finds the user
 * and cgroup through skb->sk, and fq the flow and its pacing rate, so a
 * datagram that belonged to the inner sender would meet that sender's rules and
 * leave out of order. The plaintext skbs of local senders are kept instead, and
 * freed with the data of their batch's last datagram.
 *
 * That takes a ubuf_info, as for zero-copy data. A destructor of our own would
 * be lost when a qdisc segments the datagram, and when GRO merges it.
 */

#include <linux/module.h>
#include <net/tcp.h>

#include "tx.h"

void ovpn_tx_free_plain(struct sk_buff *plain)
{
	struct sk_buff *skb, *next;

	skb_list_walk_safe(plain, skb, next) {
		skb_mark_not_on_list(skb);
		/* A datagram of another ovpn device may keep skbs in turn. Free
		 * it later, so that nested tunnels cause no recursion.
		 */
		if (unlikely(skb_zcopy(skb)))
			dev_consume_skb_irq(skb);
		else
			dev_consume_skb_any(skb);
	}
}

static void ovpn_tx_data_has_left(struct sk_buff *skb, struct ubuf_info *ubuf, bool in_place)
{
	if (!refcount_dec_and_test(&ubuf->refcnt))
		return;

	ovpn_tx_free_plain(container_of((void *)ubuf, struct sk_buff, cb));
	module_put(THIS_MODULE);
}

OVPN_DEFINE_UBUF_INFO(ovpn_tx_ubuf, ovpn_tx_data_has_left,
		      SKBFL_ZEROCOPY_ENABLE | SKBFL_DONT_ORPHAN);

/* Takes the list @plain, and keeps it for as long as the data of @skb exists. A
 * datagram can wait in a qdisc for longer than its peer and device exist, so it
 * refers to neither, and holds the module.
 */
void ovpn_tx_hold_senders(struct sk_buff *skb, struct sk_buff *plain)
{
	struct ubuf_info *ubuf = (struct ubuf_info *)plain->cb;

	BUILD_BUG_ON(sizeof(*ubuf) > sizeof(plain->cb));
	if (!try_module_get(THIS_MODULE)) {
		ovpn_tx_free_plain(plain);
		return;
	}

	*ubuf = ovpn_tx_ubuf;
	skb_zcopy_init(skb, ubuf);
}

/* A pure ACK has only a token charge. */
static bool ovpn_tx_is_charged_to_tcp(const struct sk_buff *skb)
{
	return skb->destructor && skb->sk && sk_fullsock(skb->sk) && sk_is_tcp(skb->sk) &&
	       !skb_is_tcp_pure_ack(skb);
}

/* Only inet sockets count. A tap's skb, for one, may borrow a guest's memory. */
static bool ovpn_tx_is_charged_to_dgram(const struct sk_buff *skb)
{
	return skb->destructor == sock_wfree &&
	       (skb->sk->sk_family == AF_INET || skb->sk->sk_family == AF_INET6);
}

/* Whether keeping @skb slows its sender down. */
bool ovpn_tx_holds_sender(const struct sk_buff *skb)
{
	return ovpn_tx_is_charged_to_dgram(skb) || ovpn_tx_is_charged_to_tcp(skb);
}

/* A peer on a TCP transport can stall for ever. So only TCP senders stay charged
 * while they wait for it, or it would block a UDP socket that serves other
 * clients too.
 *
 * The flow queues are limited by truesize, which TCP sets to 2 for a pure ACK.
 */
void ovpn_tx_prepare_to_wait(const struct ovpn_peer *peer, struct sk_buff *skb)
{
	if (skb_is_tcp_pure_ack(skb)) {
		skb_orphan(skb);
		skb->truesize = SKB_TRUESIZE(skb_end_offset(skb));
	} else if (peer->tcp && !ovpn_tx_is_charged_to_tcp(skb)) {
		skb_orphan(skb);
	}
}

/* Records for a TCP transport are only queued for its socket, so they can take
 * the charge itself.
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
	} else if (ovpn_tx_holds_sender(in)) {
		in->next = ovpn_tx_cb(out)->plain;
		ovpn_tx_cb(out)->plain = in;
		return;
	}
	consume_skb(in);
}
