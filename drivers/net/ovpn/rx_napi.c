// SPDX-License-Identifier: GPL-2.0
/* Hands packets to GRO. Each peer always uses the NAPI of its home_cpu.
 * gro_cells would pick the NAPI by the current CPU, and so reorder the packets
 * of a peer whose batches finish on different CPUs.
 */

#include <linux/sizes.h>
#include <net/gro.h>

#include "device.h"
#include "rx.h"

#define OVPN_NAPI_BACKLOG	SZ_8M
/* The least that a packet is charged against the backlog. */
#define OVPN_NAPI_MIN_COST	SZ_2K

/* ovpn_napi_receive() adds to @backlog, and the poll moves all of that to
 * @process_queue. One skb may hold many merged packets, so the backlog is
 * limited by @bytes and not by its length. While @in_gro is set, GRO may hold
 * packets that must not be overtaken.
 */
struct ovpn_napi {
	struct napi_struct napi;
	struct sk_buff_head backlog;
	unsigned int bytes;
	struct sk_buff_head process_queue;
	bool in_gro;
};

static int ovpn_napi_poll(struct napi_struct *napi, int budget)
{
	struct ovpn_napi *cell = container_of(napi, struct ovpn_napi, napi);
	struct sk_buff *skb;
	int done;

	for (done = 0; done < budget; done++) {
		if (skb_queue_empty(&cell->process_queue) &&
		    !skb_queue_empty_lockless(&cell->backlog)) {
			spin_lock(&cell->backlog.lock);
			skb_queue_splice_init(&cell->backlog, &cell->process_queue);
			cell->bytes = 0;
			spin_unlock(&cell->backlog.lock);
		}

		skb = __skb_dequeue(&cell->process_queue);
		if (!skb) {
			if (cell->in_gro)
				napi_gro_flush(napi, false);
			cell->in_gro = false;
			napi_complete_done(napi, done);
			break;
		}

		/* GRO would find nothing to merge a lone packet with. */
		cell->in_gro |= !skb_queue_empty(&cell->process_queue);
		if (cell->in_gro)
			napi_gro_receive(napi, skb);
		else
			netif_receive_skb(skb);
	}
	return done;
}

bool ovpn_napi_receive(struct ovpn_peer *peer, struct sk_buff_head *packets,
		       unsigned int count, unsigned int bytes)
{
	struct ovpn_napi *cell = per_cpu_ptr(peer->ovpn->napis, peer->home_cpu);
	bool has_room;

	spin_lock(&cell->backlog.lock);
	has_room = cell->bytes < OVPN_NAPI_BACKLOG;
	if (likely(has_room)) {
		skb_queue_splice_tail_init(packets, &cell->backlog);
		cell->bytes += max(bytes, count * OVPN_NAPI_MIN_COST);
	}
	spin_unlock(&cell->backlog.lock);
	napi_schedule(&cell->napi);
	return has_room;
}

int ovpn_napi_init(struct ovpn_dev *ovpn)
{
	int cpu;

	ovpn->napis = alloc_percpu_gfp(struct ovpn_napi, GFP_KERNEL_ACCOUNT);
	if (!ovpn->napis)
		return -ENOMEM;

	for_each_possible_cpu(cpu) {
		struct ovpn_napi *cell = per_cpu_ptr(ovpn->napis, cpu);

		skb_queue_head_init(&cell->backlog);
		__skb_queue_head_init(&cell->process_queue);
		set_bit(NAPI_STATE_NO_BUSY_POLL, &cell->napi.state);
		netif_napi_add(ovpn->dev, &cell->napi, ovpn_napi_poll);
	}
	return 0;
}

void ovpn_napi_destroy(struct ovpn_dev *ovpn)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ovpn_napi *cell = per_cpu_ptr(ovpn->napis, cpu);

		__netif_napi_del(&cell->napi);
		__skb_queue_purge(&cell->backlog);
	}
	/* No grace period: busy polling and netpoll, which need one, are off. */
	free_percpu(ovpn->napis);
}

void ovpn_napi_enable(struct ovpn_dev *ovpn)
{
	int cpu;

	for_each_possible_cpu(cpu)
		napi_enable(&per_cpu_ptr(ovpn->napis, cpu)->napi);
}

/* A batch that saw the device still up may add to the backlog after this. */
void ovpn_napi_disable(struct ovpn_dev *ovpn)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ovpn_napi *cell = per_cpu_ptr(ovpn->napis, cpu);

		napi_disable(&cell->napi);
		__skb_queue_purge(&cell->process_queue);
		skb_queue_purge(&cell->backlog);
		spin_lock_bh(&cell->backlog.lock);
		cell->bytes = 0;
		spin_unlock_bh(&cell->backlog.lock);
	}
}
