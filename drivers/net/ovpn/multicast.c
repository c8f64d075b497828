// SPDX-License-Identifier: GPL-2.0
/* Copies multicast packets to the peers of an MP device.
 *
 * A device may have more peers than its ring has slots, and more than a softirq
 * should serve at once. So a packet only joins a queue, and one work item makes
 * the copies, a few at a time.
 */

#include <linux/sizes.h>

#include "device.h"
#include "multicast.h"
#include "peer.h"
#include "tx.h"

/* Peers may fill only half of the queue, so that they cannot crowd out the
 * host's routing protocols.
 */
#define OVPN_MULTICAST_LIMIT		SZ_2M
#define OVPN_MULTICAST_RELAY_LIMIT	SZ_1M
#define OVPN_MULTICAST_PEER_LIMIT	SZ_256K
/* The records that one run of the work item may queue. */
#define OVPN_MULTICAST_BUDGET		128

/* The control block of a queued packet. @sender is held, or NULL for the host. */
struct ovpn_multicast_cb {
	struct ovpn_peer *sender;
	unsigned int bytes;
};

static struct ovpn_multicast_cb *ovpn_multicast_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct ovpn_multicast_cb) > sizeof(skb->cb));
	return (struct ovpn_multicast_cb *)skb->cb;
}

static unsigned int ovpn_multicast_records(const struct sk_buff *skb)
{
	return max_t(u16, skb_shinfo(skb)->gso_segs, 1);
}

static bool ovpn_multicast_has_room(const struct ovpn_multicast *multicast,
				    const struct ovpn_peer *sender)
{
	if (!sender)
		return multicast->bytes < OVPN_MULTICAST_LIMIT;
	return multicast->bytes < OVPN_MULTICAST_RELAY_LIMIT &&
	       sender->multicast_bytes < OVPN_MULTICAST_PEER_LIMIT;
}

static void ovpn_multicast_enqueue(struct ovpn_dev *ovpn, struct ovpn_peer *sender,
				   struct sk_buff *skb)
{
	struct ovpn_multicast *multicast = &ovpn->multicast;

	spin_lock(&multicast->queue.lock);
	if (!ovpn_multicast_has_room(multicast, sender)) {
		spin_unlock(&multicast->queue.lock);
		ovpn_count_dev_drop(ovpn, OVPN_DROP_TX_QUEUE_FULL, ovpn_multicast_records(skb));
		kfree_skb(skb);
		return;
	}

	*ovpn_multicast_cb(skb) = (struct ovpn_multicast_cb){ sender, skb->truesize };
	multicast->bytes += skb->truesize;
	if (sender) {
		ovpn_peer_hold(sender);
		sender->multicast_bytes += skb->truesize;
	}
	/* While the queue is not empty, the work item schedules itself. */
	if (skb_queue_empty(&multicast->queue))
		queue_delayed_work(ovpn_data_wq, &multicast->work, 0);
	__skb_queue_tail(&multicast->queue, skb);
	spin_unlock(&multicast->queue.lock);
}

void ovpn_multicast_send(struct ovpn_dev *ovpn, struct sk_buff *skb)
{
	ovpn_multicast_enqueue(ovpn, NULL, skb);
}

void ovpn_multicast_relay(struct ovpn_peer *sender, struct sk_buff *skb)
{
	/* Not a clone: GRO may write to the head of @skb. */
	struct sk_buff *copy = pskb_copy(skb, GFP_ATOMIC | __GFP_NOWARN);

	if (copy)
		ovpn_multicast_enqueue(sender->ovpn, sender, copy);
	else
		ovpn_count_dev_drop(sender->ovpn, OVPN_DROP_TX_NO_MEMORY,
				    ovpn_multicast_records(skb));
}

/* Frees the first packet. Returns the next, or NULL. */
static struct sk_buff *ovpn_multicast_dequeue(struct ovpn_multicast *multicast)
{
	struct ovpn_multicast_cb *cb;
	struct sk_buff *skb, *next;

	spin_lock(&multicast->queue.lock);
	skb = __skb_dequeue(&multicast->queue);
	cb = ovpn_multicast_cb(skb);
	multicast->bytes -= cb->bytes;
	if (cb->sender)
		cb->sender->multicast_bytes -= cb->bytes;
	next = skb_peek(&multicast->queue);
	spin_unlock(&multicast->queue.lock);

	if (cb->sender)
		ovpn_peer_put(cb->sender);
	consume_skb(skb);
	multicast->next_id = 0;
	return next;
}

/* Transmitting only reads a packet, so the peers can share its data. */
static void ovpn_multicast_copy(struct ovpn_peer *peer, struct sk_buff *skb)
{
	struct sk_buff *clone = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);

	if (clone)
		ovpn_tx_queue(peer, clone);
	else
		ovpn_count_drop(peer, OVPN_DROP_TX_NO_MEMORY, ovpn_multicast_records(skb));
}

static void ovpn_multicast_work(struct work_struct *work)
{
	struct ovpn_dev *ovpn = container_of(to_delayed_work(work), struct ovpn_dev,
					     multicast.work);
	struct ovpn_multicast *multicast = &ovpn->multicast;
	int budget = OVPN_MULTICAST_BUDGET;
	struct ovpn_peer *peer;
	struct sk_buff *skb;

	local_bh_disable();
	rcu_read_lock();
	spin_lock(&multicast->queue.lock);
	skb = skb_peek(&multicast->queue);
	spin_unlock(&multicast->queue.lock);

	while (skb && budget > 0) {
		budget -= ovpn_multicast_records(skb);
		peer = xa_find(&ovpn->peers, &multicast->next_id, ULONG_MAX, XA_PRESENT);
		if (!peer) {
			skb = ovpn_multicast_dequeue(multicast);
			continue;
		}
		multicast->next_id++;
		if (peer != ovpn_multicast_cb(skb)->sender)
			ovpn_multicast_copy(peer, skb);
	}
	rcu_read_unlock();
	local_bh_enable();

	/* The pause lets the workers empty the ring, and bounds the rate. */
	if (skb)
		queue_delayed_work(ovpn_data_wq, &multicast->work, 1);
}

void ovpn_multicast_init(struct ovpn_dev *ovpn)
{
	skb_queue_head_init(&ovpn->multicast.queue);
	INIT_DELAYED_WORK(&ovpn->multicast.work, ovpn_multicast_work);
}

/* A relayed packet holds its sender, which holds the device. So only the host's
 * packets can be left, and nothing adds more.
 */
void ovpn_multicast_destroy(struct ovpn_dev *ovpn)
{
	cancel_delayed_work_sync(&ovpn->multicast.work);
	__skb_queue_purge(&ovpn->multicast.queue);
}
