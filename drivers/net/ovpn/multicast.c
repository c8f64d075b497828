// SPDX-License-Identifier: GPL-2.0
/* Copies multicast packets to the peers of an MP device.
 *
 * A device may have more peers than its ring has slots, and more than a softirq
 * should serve at once. So a packet only joins a queue, and one work item makes
 * the copies, a few at a time.
 *
 * With many peers a full queue takes seconds to send, which a routing protocol's
 * hellos cannot wait for. So each sender has its own queue. The host's is served
 * first, and the peers' take turns.
 */

#include <linux/sizes.h>

#include "device.h"
#include "multicast.h"
#include "peer.h"
#include "tx.h"

/* For the host's queue, and for the peers' queues together. */
#define OVPN_MULTICAST_LIMIT	SZ_1M
/* The records after which a queue's turn ends, and a run of the work item. */
#define OVPN_MULTICAST_TURN	32
#define OVPN_MULTICAST_BUDGET	128

/* The control block of a queued packet. @sender is NULL for the host. */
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

static struct ovpn_multicast_queue *ovpn_multicast_queue_of(struct ovpn_multicast *multicast,
							    struct ovpn_peer *sender)
{
	return sender ? &sender->multicast : &multicast->host;
}

/* The queue whose turn it is, or NULL if all are empty. */
static struct ovpn_multicast_queue *ovpn_multicast_next_queue(struct ovpn_multicast *multicast)
{
	lockdep_assert_held(&multicast->lock);
	if (multicast->host.bytes)
		return &multicast->host;
	return list_first_entry_or_null(&multicast->turns, struct ovpn_multicast_queue, turn);
}

/* A peer may hold a third as much as is still free. So one peer gets a quarter of
 * the limit, and several that flood still leave room for the others.
 */
static bool ovpn_multicast_has_room(const struct ovpn_multicast *multicast,
				    const struct ovpn_peer *sender)
{
	if (!sender)
		return multicast->host.bytes < OVPN_MULTICAST_LIMIT;
	return multicast->relayed_bytes + 3 * sender->multicast.bytes < OVPN_MULTICAST_LIMIT;
}

static void ovpn_multicast_enqueue(struct ovpn_dev *ovpn, struct ovpn_peer *sender,
				   struct sk_buff *skb)
{
	struct ovpn_multicast *multicast = &ovpn->multicast;
	struct ovpn_multicast_queue *queue = ovpn_multicast_queue_of(multicast, sender);

	spin_lock(&multicast->lock);
	if (!ovpn_multicast_has_room(multicast, sender)) {
		spin_unlock(&multicast->lock);
		ovpn_count_dev_drop(ovpn, OVPN_DROP_TX_QUEUE_FULL, ovpn_multicast_records(skb));
		kfree_skb(skb);
		return;
	}

	/* While any packet waits, the work item schedules itself. */
	if (!ovpn_multicast_next_queue(multicast))
		queue_delayed_work(ovpn_data_wq, &multicast->work, 0);
	if (!queue->bytes) {
		__skb_queue_head_init(&queue->packets);
		if (sender) {
			ovpn_peer_hold(sender);
			list_add_tail(&queue->turn, &multicast->turns);
		}
	}
	*ovpn_multicast_cb(skb) = (struct ovpn_multicast_cb){ sender, skb->truesize };
	__skb_queue_tail(&queue->packets, skb);
	queue->bytes += skb->truesize;
	if (sender)
		multicast->relayed_bytes += skb->truesize;
	spin_unlock(&multicast->lock);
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

/* The packet whose turn it is, or NULL. Its queue goes to the back of the line. */
static struct sk_buff *ovpn_multicast_start_turn(struct ovpn_multicast *multicast)
{
	struct ovpn_multicast_queue *queue;
	struct sk_buff *skb = NULL;

	spin_lock(&multicast->lock);
	queue = ovpn_multicast_next_queue(multicast);
	if (queue) {
		skb = skb_peek(&queue->packets);
		if (queue != &multicast->host)
			list_move_tail(&queue->turn, &multicast->turns);
	}
	spin_unlock(&multicast->lock);
	return skb;
}

/* Frees @skb, which is the first packet of its queue. */
static void ovpn_multicast_dequeue(struct ovpn_multicast *multicast, struct sk_buff *skb)
{
	const struct ovpn_multicast_cb *cb = ovpn_multicast_cb(skb);
	struct ovpn_multicast_queue *queue = ovpn_multicast_queue_of(multicast, cb->sender);
	bool release;

	queue->next_id = 0;
	spin_lock(&multicast->lock);
	__skb_unlink(skb, &queue->packets);
	queue->bytes -= cb->bytes;
	if (cb->sender)
		multicast->relayed_bytes -= cb->bytes;
	release = cb->sender && !queue->bytes;
	if (release)
		list_del(&queue->turn);
	spin_unlock(&multicast->lock);

	if (release)
		ovpn_peer_put(cb->sender);
	consume_skb(skb);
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

/* Copies @skb to the next few peers. Returns the cost in records, at least 1. */
static unsigned int ovpn_multicast_take_turn(struct ovpn_dev *ovpn, struct sk_buff *skb)
{
	struct ovpn_peer *sender = ovpn_multicast_cb(skb)->sender, *peer;
	unsigned int records = ovpn_multicast_records(skb), cost;
	struct ovpn_multicast *multicast = &ovpn->multicast;
	struct ovpn_multicast_queue *queue;

	/* A client that reconnected would get its own packets, and a second queue. */
	if (sender && ovpn_peer_is_removed(sender)) {
		ovpn_count_dev_drop(ovpn, OVPN_DROP_TX_NO_PEER, records);
		ovpn_multicast_dequeue(multicast, skb);
		return 1;
	}

	queue = ovpn_multicast_queue_of(multicast, sender);
	for (cost = 0; cost < OVPN_MULTICAST_TURN; cost += records) {
		peer = xa_find(&ovpn->peers, &queue->next_id, ULONG_MAX, XA_PRESENT);
		if (!peer) {
			ovpn_multicast_dequeue(multicast, skb);
			return cost + 1;
		}
		queue->next_id++;
		if (peer != sender)
			ovpn_multicast_copy(peer, skb);
	}
	return cost;
}

static void ovpn_multicast_work(struct work_struct *work)
{
	struct ovpn_dev *ovpn = container_of(to_delayed_work(work), struct ovpn_dev,
					     multicast.work);
	struct ovpn_multicast *multicast = &ovpn->multicast;
	unsigned int cost = 0;
	struct sk_buff *skb;

	local_bh_disable();
	rcu_read_lock();
	while (cost < OVPN_MULTICAST_BUDGET && (skb = ovpn_multicast_start_turn(multicast)))
		cost += ovpn_multicast_take_turn(ovpn, skb);
	rcu_read_unlock();

	/* The pause lets the workers empty the ring, and bounds the rate. */
	spin_lock(&multicast->lock);
	if (ovpn_multicast_next_queue(multicast))
		queue_delayed_work(ovpn_data_wq, &multicast->work, 1);
	spin_unlock(&multicast->lock);
	local_bh_enable();
}

void ovpn_multicast_init(struct ovpn_dev *ovpn)
{
	spin_lock_init(&ovpn->multicast.lock);
	__skb_queue_head_init(&ovpn->multicast.host.packets);
	INIT_LIST_HEAD(&ovpn->multicast.turns);
	INIT_DELAYED_WORK(&ovpn->multicast.work, ovpn_multicast_work);
}

/* A peer is held while its queue has packets, and it holds the device. So only the
 * host's packets can be left, and nothing adds more.
 */
void ovpn_multicast_destroy(struct ovpn_dev *ovpn)
{
	cancel_delayed_work_sync(&ovpn->multicast.work);
	__skb_queue_purge(&ovpn->multicast.host.packets);
}
