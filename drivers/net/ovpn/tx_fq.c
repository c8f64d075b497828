// SPDX-License-Identifier: GPL-2.0
/* A busy peer's flow queues, in which packets wait before they get packet ids.
 * This is the only place where their order may change, so here a sparse flow
 * goes ahead of bulk, as in fq_codel.
 *
 * Each peer has its own table of flows. In a shared one, a flow moves to a spare
 * queue while another peer has its slot, and is reordered when it moves back.
 *
 * The peer's work item makes the table when the peer gets busy, and frees it
 * when it has long been idle. Without it, packets wait in batches, in order.
 */

#include <linux/sizes.h>

#include "aqm.h"
#include "device.h"
#include "tx.h"

__diag_push();
__diag_ignore_all("-Wunused-function", "The header defines more than we need");
#include <net/fq_impl.h>
__diag_pop();

#define OVPN_FQ_FLOWS		256
/* A flow is sparse until it has sent this much without a pause. */
#define OVPN_FQ_QUANTUM		SZ_4K
#define OVPN_FQ_LIMIT		SZ_2M
/* While a device's peers together exceed its limit, each gets the lower one. */
#define OVPN_FQ_DEVICE_LIMIT	SZ_32M
#define OVPN_FQ_LOWER_LIMIT	SZ_256K
#define OVPN_FQ_CHARGE_STEP	SZ_16K
#define OVPN_FQ_IDLE_TIME	(10 * HZ)
#define OVPN_FQ_RETRY_TIME	(HZ / 10)

/* @charged is this peer's part of &ovpn_dev.tx_fq_bytes. */
struct ovpn_tx_fq {
	struct fq fq;
	struct fq_tin tin;
	struct ovpn_peer *peer;
	unsigned int charged;
	struct ovpn_aqm aqm[OVPN_FQ_FLOWS];
};

static struct sk_buff *ovpn_fq_flow_dequeue(struct codel_vars *codel, void *context)
{
	struct ovpn_tx_fq *queues = context;
	struct ovpn_aqm *aqm = container_of(codel, struct ovpn_aqm, codel);

	return fq_flow_dequeue(&queues->fq, &queues->fq.flows[aqm - queues->aqm]);
}

static void ovpn_fq_drop(struct sk_buff *skb, void *context)
{
	struct ovpn_tx_fq *queues = context;

	ovpn_tx_drop_plain(queues->peer, skb, OVPN_DROP_TX_QUEUE_FULL);
}

/* A local sender is held back by its socket, so it need lose nothing. */
static codel_time_t ovpn_fq_time(const struct sk_buff *skb)
{
	if (ovpn_tx_holds_sender(skb))
		return codel_get_time();
	return ovpn_tx_plain_cb((struct sk_buff *)skb)->time;
}

static const struct ovpn_aqm_ops ovpn_fq_aqm_ops = {
	.dequeue	= ovpn_fq_flow_dequeue,
	.drop		= ovpn_fq_drop,
	.time		= ovpn_fq_time,
	.min_backlog	= SZ_32K,
	.ecn		= true,
};

static struct sk_buff *ovpn_fq_tin_dequeue(struct fq *fq, struct fq_tin *tin,
					   struct fq_flow *flow)
{
	struct ovpn_tx_fq *queues = container_of(fq, struct ovpn_tx_fq, fq);

	return ovpn_aqm_dequeue(&queues->aqm[flow - fq->flows], &ovpn_fq_aqm_ops, queues,
				&flow->backlog);
}

static void ovpn_fq_free_skb(struct fq *fq, struct fq_tin *tin, struct fq_flow *flow,
			     struct sk_buff *skb)
{
	ovpn_fq_drop(skb, container_of(fq, struct ovpn_tx_fq, fq));
}

/* All CPUs share the device's count, so it changes in steps. */
static void ovpn_fq_charge(struct ovpn_tx_fq *queues)
{
	unsigned int bytes = round_down(queues->fq.memory_usage, OVPN_FQ_CHARGE_STEP);
	atomic_t *total = &queues->peer->ovpn->tx_fq_bytes;

	if (bytes != queues->charged) {
		atomic_add(bytes - queues->charged, total);
		queues->charged = bytes;
	}
}

/* Takes @skb, unless the peer has no flow queues yet. */
bool ovpn_tx_fq_add(struct ovpn_peer *peer, struct sk_buff *skb)
{
	struct ovpn_tx_fq *queues = peer->tx_fq;
	struct fq *fq;

	lockdep_assert_held(&peer->tx.lock);

	if (unlikely(!queues)) {
		if (jiffies - peer->last_busy > OVPN_FQ_RETRY_TIME) {
			WRITE_ONCE(peer->last_busy, jiffies);
			ovpn_peer_schedule_work(peer);
		}
		return false;
	}

	WRITE_ONCE(peer->last_busy, jiffies);
	ovpn_tx_prepare_to_wait(peer, skb);
	/* CoDel may mark the header, which the copies of a multicast packet share. */
	if (!ovpn_tx_holds_sender(skb) && unlikely(skb_cow_head(skb, 0))) {
		ovpn_tx_drop_plain(peer, skb, OVPN_DROP_TX_NO_MEMORY);
		return true;
	}
	ovpn_tx_plain_cb(skb)->time = codel_get_time();

	fq = &queues->fq;
	spin_lock(&fq->lock);
	fq->memory_limit = atomic_read(&peer->ovpn->tx_fq_bytes) < OVPN_FQ_DEVICE_LIMIT ?
			   OVPN_FQ_LIMIT : OVPN_FQ_LOWER_LIMIT;
	fq_tin_enqueue(fq, &queues->tin, fq_flow_idx(fq, skb), skb, ovpn_fq_free_skb);
	spin_unlock(&fq->lock);
	ovpn_fq_charge(queues);
	peer->tx.backlogged = true;
	return true;
}

/* Returns NULL if no packet waits. */
struct sk_buff *ovpn_tx_fq_take(struct ovpn_peer *peer)
{
	struct ovpn_tx_fq *queues = peer->tx_fq;
	struct sk_buff *skb;

	lockdep_assert_held(&peer->tx.lock);

	if (!peer->tx.backlogged)
		return NULL;

	spin_lock(&queues->fq.lock);
	skb = fq_tin_dequeue(&queues->fq, &queues->tin, ovpn_fq_tin_dequeue);
	spin_unlock(&queues->fq.lock);
	ovpn_fq_charge(queues);
	peer->tx.backlogged = skb;
	return skb;
}

static struct ovpn_tx_fq *ovpn_fq_new(struct ovpn_peer *peer)
{
	struct ovpn_tx_fq *queues = kzalloc(sizeof(*queues), GFP_KERNEL | __GFP_NOWARN);

	if (!queues)
		return NULL;
	if (fq_init(&queues->fq, OVPN_FQ_FLOWS)) {
		kfree(queues);
		return NULL;
	}

	queues->fq.quantum = OVPN_FQ_QUANTUM;
	fq_tin_init(&queues->tin);
	queues->peer = peer;
	return queues;
}

/* @queues is empty, and no longer the peer's. */
void ovpn_tx_fq_free(struct ovpn_tx_fq *queues)
{
	if (!queues)
		return;

	spin_lock_bh(&queues->fq.lock);
	fq_reset(&queues->fq, ovpn_fq_free_skb);
	spin_unlock_bh(&queues->fq.lock);
	kfree(queues);
}

void ovpn_tx_fq_init(struct ovpn_peer *peer)
{
	peer->last_busy = jiffies - OVPN_FQ_IDLE_TIME;
}

/* Makes or frees the flow queues, for the peer's work item. Returns the jiffies
 * until it should be called again, or ULONG_MAX.
 */
unsigned long ovpn_tx_fq_update(struct ovpn_peer *peer)
{
	bool busy = jiffies - READ_ONCE(peer->last_busy) < OVPN_FQ_IDLE_TIME;
	struct ovpn_tx_fq *queues = NULL;

	if (busy != !!peer->tx_fq) {
		if (busy)
			queues = ovpn_fq_new(peer);

		spin_lock_bh(&peer->tx.lock);
		if (!peer->tx.backlogged)
			swap(peer->tx_fq, queues);
		spin_unlock_bh(&peer->tx.lock);
		ovpn_tx_fq_free(queues);
	}
	return peer->tx_fq ? OVPN_FQ_IDLE_TIME : ULONG_MAX;
}
