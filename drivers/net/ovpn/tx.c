// SPDX-License-Identifier: GPL-2.0
/* The first and last stages of transmitting: choose the peer and reserve packet
 * ids, and after encryption pass the records to UDP or TCP.
 */

#include <linux/sizes.h>

#include "crypto_key.h"
#include "device.h"
#include "peer.h"
#include "route.h"
#include "tcp.h"
#include "tx.h"
#include "udp.h"

/* Workers hide a loop through several ovpn devices from the networking core's
 * recursion limit, so each batch counts the devices that it has been through.
 */
#define OVPN_MAX_DEPTH 4
static DEFINE_PER_CPU(int, ovpn_tx_depth);

static struct ovpn_usage ovpn_tx_usage(const struct ovpn_segmenter *seg, u8 framing)
{
	unsigned int extra = ovpn_framing_len(framing);
	unsigned int full = seg->count - 1;

	return (struct ovpn_usage){
		.packets = seg->count,
		.blocks = full * ovpn_blocks(ovpn_segment_len(seg, 0) + extra) +
			  ovpn_blocks(ovpn_segment_len(seg, full) + extra),
	};
}

static enum ovpn_drop ovpn_tx_drop_reason(long err)
{
	if (err == -ESHUTDOWN)
		return OVPN_DROP_TX_NO_PEER;
	return err == -ENOMEM ? OVPN_DROP_TX_NO_MEMORY : OVPN_DROP_TX_QUEUE_FULL;
}

void ovpn_tx_drop_plain(struct ovpn_peer *peer, struct sk_buff *skb, enum ovpn_drop why)
{
	ovpn_count_drop(peer, why, ovpn_tx_plain_cb(skb)->seg.count);
	kfree_skb(skb);
}

static bool ovpn_tx_is_exit(const struct sk_buff *skb)
{
	return !skb->protocol && skb->len == sizeof(OVPN_OCC_EXIT) - 1;
}

/* Adds @skb to a batch. Packet ids are reserved under the queue's lock, so they
 * leave in order and none is used twice. On failure, returns NULL and sets @why.
 */
static __always_inline struct ovpn_batch *
ovpn_tx_reserve(struct ovpn_peer *peer, struct sk_buff *skb, unsigned int flags,
		enum ovpn_next_step *step, enum ovpn_drop *why)
{
	const struct ovpn_tx_plain_cb *cb = ovpn_tx_plain_cb(skb);
	u8 framing = READ_ONCE(peer->options.framing);
	struct ovpn_usage need = ovpn_tx_usage(&cb->seg, framing);
	struct ovpn_batch *batch = peer->tx.joinable;
	struct ovpn_cipher *cipher;

	*why = OVPN_DROP_TX_QUEUE_FULL;
	if (peer->tcp && ovpn_tcp_is_full(peer->tcp, ovpn_tx_is_exit(skb)))
		return NULL;

	cipher = ovpn_key_tx_cipher(peer, &need, why);
	if (unlikely(!cipher))
		return NULL;

	if (batch && batch->tx.framing == framing && batch->tx.depth == cb->depth)
		flags |= OVPN_ADD_MAY_JOIN;
	batch = ovpn_peer_queue_add(&peer->tx, skb, cb->seg.count, cipher, flags, step);
	if (IS_ERR(batch)) {
		*why = ovpn_tx_drop_reason(PTR_ERR(batch));
		return NULL;
	}

	if (ovpn_batch_is_new(batch)) {
		batch->layout = ovpn_layout(cipher->epoch,
					    READ_ONCE(peer->options.data_v1));
		batch->tx.next_id = cipher->used.packets + 1;
		batch->tx.run = 0;
		batch->tx.framing = framing;
		batch->tx.depth = cb->depth;
		if (peer->tcp)
			atomic_inc(&peer->tcp->tx_batches);
	}
	if (unlikely(ovpn_cipher_use(cipher, &need)))
		ovpn_peer_schedule_work(peer);
	WRITE_ONCE(peer->last_tx, jiffies);
	*why = 0;
	return batch;
}

/* Once a packet has its id, nothing can overtake it. So it gets one only when it
 * is about to be encrypted and sent.
 */
static bool ovpn_tx_has_room(const struct ovpn_peer *peer)
{
	return ovpn_peer_queue_has_room(&peer->tx) &&
	       !(peer->tcp && ovpn_tcp_is_congested(peer->tcp));
}

static void ovpn_tx_refill(struct ovpn_peer_queue *queue, bool all)
{
	struct ovpn_peer *peer = queue->peer;
	enum ovpn_next_step step;
	struct ovpn_batch *batch;
	struct sk_buff *skb;
	enum ovpn_drop why;

	while ((all || ovpn_tx_has_room(peer)) && (skb = ovpn_tx_fq_take(peer))) {
		batch = ovpn_tx_reserve(peer, skb, OVPN_ADD_PAST_LIMITS, &step, &why);
		if (likely(batch))
			ovpn_peer_queue_proceed(queue, batch, step);
		else
			ovpn_tx_drop_plain(peer, skb, why);
	}
}

static void ovpn_tx_lock_and_refill(struct ovpn_peer *peer, bool all)
{
	spin_lock_bh(&peer->tx.lock);
	rcu_read_lock();
	ovpn_tx_refill(&peer->tx, all);
	rcu_read_unlock();
	spin_unlock_bh(&peer->tx.lock);
}

/* For a TCP transport that may no longer be congested. */
void ovpn_tx_resume(struct ovpn_peer *peer)
{
	ovpn_tx_lock_and_refill(peer, false);
}

/* Returns 0, or the reason for which the caller must drop @skb. */
static enum ovpn_drop ovpn_tx_enqueue(struct ovpn_peer *peer, struct sk_buff *skb)
{
	int depth = max(this_cpu_read(ovpn_tx_depth), 0);
	unsigned int flags = OVPN_ADD_MAY_INLINE;
	struct ovpn_batch *batch = NULL;
	enum ovpn_next_step step;
	enum ovpn_drop why = 0;

	if (unlikely(depth >= OVPN_MAX_DEPTH || skb->sk == peer->sk))
		return OVPN_DROP_TX_LOOP;
	ovpn_tx_plain_cb(skb)->depth = depth;

	/* A message never waits in the flow queues. Nor does a packet for a removed
	 * peer, whose flow queues nobody would empty. A packet that need not wait
	 * passes the device's limit, which busy peers may have used up.
	 */
	spin_lock(&peer->tx.lock);
	if ((!peer->tx.backlogged && ovpn_tx_has_room(peer)) || !skb->protocol)
		flags |= OVPN_ADD_PAST_LIMITS;
	if (flags & OVPN_ADD_PAST_LIMITS || peer->tx.closed || !ovpn_tx_fq_add(peer, skb))
		batch = ovpn_tx_reserve(peer, skb, flags, &step, &why);
	spin_unlock(&peer->tx.lock);
	if (batch)
		ovpn_peer_queue_proceed(&peer->tx, batch, step);
	return why;
}

int ovpn_tx_queue(struct ovpn_peer *peer, struct sk_buff *skb)
{
	struct ovpn_segmenter *seg = &ovpn_tx_plain_cb(skb)->seg;
	enum ovpn_drop why = OVPN_DROP_TX_MALFORMED;

	seg->count = 1;
	if (likely(ovpn_segmenter_init(seg, skb)))
		why = ovpn_tx_enqueue(peer, skb);
	if (likely(!why))
		return 0;

	ovpn_tx_drop_plain(peer, skb, why);
	if (why == OVPN_DROP_TX_NO_KEY || why == OVPN_DROP_TX_KEY_EXHAUSTED)
		return -ENOKEY;
	return -ENOBUFS;
}

netdev_tx_t ovpn_xmit(struct sk_buff *skb, struct net_device *dev)
{
	enum ovpn_drop why = OVPN_DROP_TX_MALFORMED;
	struct ovpn_dev *ovpn = netdev_priv(dev);
	struct ovpn_peer *peer = NULL;
	bool multicast = false;
	struct ovpn_flow flow;

	rcu_read_lock();
	skb->protocol = ovpn_pull_ip_header(skb);
	if (unlikely(!skb->protocol))
		goto drop;

	why = OVPN_DROP_TX_NO_PEER;
	if (ovpn->mode == OVPN_MODE_P2P) {
		peer = rcu_dereference(ovpn->sole_peer);
	} else if (ovpn_flow_read(&flow, skb->data)) {
		peer = ovpn_route_output(ovpn, skb, &flow);
		multicast = !peer && ovpn_addr_is_multicast(&flow.dst) && !xa_empty(&ovpn->peers);
	}
	if (unlikely(!peer && !multicast))
		goto drop;

	skb_dst_drop(skb);
	nf_reset_ct(skb);
	skb_tx_timestamp(skb);
	if (likely(peer))
		ovpn_tx_queue(peer, skb);
	else
		ovpn_multicast_send(ovpn, skb);
	rcu_read_unlock();
	return NETDEV_TX_OK;

drop:
	rcu_read_unlock();
	ovpn_count_dev_drop(ovpn, why, max_t(u16, skb_shinfo(skb)->gso_segs, 1));
	kfree_skb(skb);
	return NETDEV_TX_OK;
}

/* Sends a keepalive ping or an exit notification. An skb->protocol of 0 tells
 * it from an IP packet.
 */
static int ovpn_tx_message(struct ovpn_peer *peer, const char *text,
			   unsigned int len)
{
	struct sk_buff *skb = alloc_skb(len, GFP_KERNEL);
	int err;

	if (!skb) {
		ovpn_count_drop(peer, OVPN_DROP_TX_NO_MEMORY, 1);
		return -ENOMEM;
	}

	skb_put_data(skb, text, len);
	local_bh_disable();
	rcu_read_lock();
	err = ovpn_tx_queue(peer, skb);
	rcu_read_unlock();
	local_bh_enable();
	return err;
}

void ovpn_tx_ping(struct ovpn_peer *peer)
{
	if (ovpn_tx_message(peer, OVPN_PING, sizeof(OVPN_PING) - 1))
		return;

	local_bh_disable();
	ovpn_count_event(peer->ovpn, OVPN_EVENT_TX_KEEPALIVES, 1);
	local_bh_enable();
}

/* Under the device's lock. Without a key this fails, and counts no drop. */
int ovpn_tx_exit(struct ovpn_peer *peer)
{
	if (!ovpn_key_in_slot(peer, OVPN_KEY_SLOT_PRIMARY))
		return -ENOKEY;

	/* The peer would ignore the packets that come after it. */
	ovpn_tx_lock_and_refill(peer, true);
	return ovpn_tx_message(peer, OVPN_OCC_EXIT, sizeof(OVPN_OCC_EXIT) - 1);
}

static void ovpn_tx_finish(struct ovpn_batch *batch)
{
	int depth_delta = batch->tx.depth + 1 - this_cpu_read(ovpn_tx_depth);
	struct ovpn_peer *peer = batch->queue->peer;

	if (peer->tcp) {
		ovpn_tcp_send(peer, &batch->out);
		return;
	}

	/* Add and subtract, rather than save and restore: on PREEMPT_RT,
	 * senders on one CPU may interleave.
	 */
	this_cpu_add(ovpn_tx_depth, depth_delta);
	ovpn_udp_send(peer, &batch->out);
	this_cpu_sub(ovpn_tx_depth, depth_delta);
}

const struct ovpn_crypt_ops ovpn_tx_ops = {
	.refill		= ovpn_tx_refill,
	.crypt		= ovpn_encrypt_batch,
	.crypt_done	= ovpn_encrypt_record_done,
	.finish		= ovpn_tx_finish,
	.direction	= OVPN_TX,
	.peer_limit	= SZ_2M,
	.no_memory	= OVPN_DROP_TX_NO_MEMORY,
	.queue_full	= OVPN_DROP_TX_QUEUE_FULL,
	.ring_batches	= OVPN_EVENT_TX_RING_BATCHES,
	.ring_packets	= OVPN_EVENT_TX_RING_PACKETS,
	.inline_packets	= OVPN_EVENT_TX_INLINE_PACKETS,
};
