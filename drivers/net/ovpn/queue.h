/* SPDX-License-Identifier: GPL-2.0 */
/* Parallel encryption and decryption that keeps each peer's packets in order.
 * Both directions work this way.
 *
 * Consecutive records of one peer form a batch. A batch is in two queues at
 * once: the device's crypt queue, from which a worker on any CPU takes it, and
 * the peer's queue, which remembers the order. The CPU that completes a peer's
 * oldest batch then finishes it, and every completed batch after it: it sends
 * them, or delivers them to the stack. Only one CPU at a time finishes a peer's
 * batches.
 *
 * Only a peer's oldest few batches are started, one for each CPU. So the crypt
 * queue serves busy peers in turn, and a quiet peer waits for little.
 *
 * Unless stated, everything here runs with bottom halves off and under RCU,
 * including the callbacks.
 */
#ifndef _NET_OVPN_QUEUE_H
#define _NET_OVPN_QUEUE_H

#include <linux/ptr_ring.h>
#include <linux/sizes.h>
#include <linux/skbuff.h>

#include "endpoint.h"
#include "wire.h"

/* The most records in a batch. It equals the most datagrams that UDP GRO merges. */
#define OVPN_BATCH_RECORDS	64
/* Room for the records of a full GSO packet, so that it is delivered as one. */
#define OVPN_BATCH_LEN		(SZ_64K + SZ_4K)

struct ovpn_batch;
struct ovpn_peer_queue;

/**
 * struct ovpn_crypt_ops - what differs between transmitting and receiving
 * @refill: adds what has been waiting for room, or with @all whatever waits;
 *	under the queue's lock. Only needed where ->backlogged is ever set.
 * @admit: may drop records of a batch that a worker has just taken; under the
 *	queue's lock. May be NULL.
 * @crypt: encrypts or decrypts from ->in to ->out, on any CPU. Returns false if
 *	an asynchronous cipher call is still in progress.
 * @crypt_done: takes the result of that asynchronous call, before @crypt is
 *	called again
 * @finish: consumes ->out. A peer's batches come here one at a time, in order.
 * @direction: which it is
 * @peer_limit: the memory that one peer may have in flight
 * @no_memory: the drop reason for a batch that gets no cipher request
 * @queue_full: that for a batch that finds the ring full
 * @ring_batches: the counter of batches that a worker took from the ring
 * @ring_packets: the counter of records in those batches
 * @inline_packets: the counter of records that bypassed the ring
 */
struct ovpn_crypt_ops {
	void (*refill)(struct ovpn_peer_queue *queue, bool all);
	void (*admit)(struct ovpn_batch *batch);
	bool (*crypt)(struct ovpn_batch *batch);
	void (*crypt_done)(struct ovpn_batch *batch, int err);
	void (*finish)(struct ovpn_batch *batch);
	enum ovpn_direction direction;
	unsigned int peer_limit;
	enum ovpn_drop no_memory;
	enum ovpn_drop queue_full;
	enum ovpn_event ring_batches;
	enum ovpn_event ring_packets;
	enum ovpn_event inline_packets;
};

/* One direction of a device. Batches of all peers wait in @ring for one of the
 * per-CPU @workers. @charged is their memory, and @last_cpu the CPU whose
 * worker was last woken to help with a backlog.
 */
struct ovpn_crypt_queue {
	struct ptr_ring ring;
	const struct ovpn_crypt_ops *ops;
	struct ovpn_worker __percpu *workers;
	atomic_t charged;
	int last_cpu;
};

/**
 * struct ovpn_peer_queue - a peer's batches in one direction, in order
 * @lock: protects the members up to @closed, and the contents of the batches
 *	that no worker has taken
 * @batches: the batches in flight, oldest first
 * @unstarted: the oldest of them that has not been put into the ring, if any
 * @joinable: the newest batch, if no worker has taken it yet; records may still
 *	be added to it
 * @bytes: the memory that @batches hold
 * @count: the number of @batches
 * @started: how many of them come before @unstarted
 * @last_cpu: the CPU that began the last batch
 * @last_turn: how many batches that CPU had then begun, for all peers
 * @backlogged: packets may be waiting for ->refill()
 * @async: a cipher call has completed asynchronously since the queue was empty
 * @finishing: some CPU is passing batches to ->finish()
 * @closed: the peer has been removed and may have no reference left, so no
 *	batch may be added
 * @peer: the owner
 * @crypt_queue: the device's queue for this direction
 * @finish_work: continues @finishing when a CPU has used up its budget
 */
struct ovpn_peer_queue {
	spinlock_t lock; /* protects the queue */
	struct list_head batches;
	struct ovpn_batch *unstarted;
	struct ovpn_batch *joinable;
	unsigned int bytes;
	unsigned int count;
	unsigned int started;
	unsigned int last_cpu;
	unsigned int last_turn;
	bool backlogged;
	bool async;
	bool finishing;
	bool closed;
	struct ovpn_peer *peer;
	struct ovpn_crypt_queue *crypt_queue;
	struct work_struct finish_work;
};

/**
 * struct ovpn_batch - consecutive records of one peer, under one cipher
 * @list: in &ovpn_peer_queue.batches
 * @queue: the peer's queue; the batch holds a reference to that peer
 * @cipher: held
 * @aead: the cipher request, while ->crypt() is at work
 * @in: skbs still to encrypt or decrypt
 * @out: the results
 * @records: the number of records added to @in
 * @len: the total length of the skbs added to @in
 * @bytes: their total truesize
 * @charged: what the device's queue has been charged for it
 * @layout: the wire format of the records
 * @done: ready for ->finish(); under @queue->lock
 * @tx: sending only
 * @tx.next_id: the packet id of the next record
 * @tx.run: the records before the cursor that are not in @out yet
 * @tx.framing: the peer's compression framing when the batch began
 * @tx.dsfield: the DSCP and ECN bits of the packet that is being encrypted
 * @tx.depth: how many ovpn devices these packets have already come through
 * @rx: receiving only
 * @rx.path: the outer addresses, on UDP
 * @rx.time: when the batch began, by CoDel's clock
 * @rx.overlap: how far before the cursor the next plaintext starts, or 0; see
 *	rx_decrypt.c
 */
struct ovpn_batch {
	struct list_head list;
	struct ovpn_peer_queue *queue;
	struct ovpn_cipher *cipher;
	struct ovpn_aead *aead;
	struct sk_buff_head in;
	struct sk_buff_head out;
	unsigned int records;
	unsigned int len;
	unsigned int bytes;
	unsigned int charged;
	struct ovpn_layout layout;
	bool done;
	union {
		struct {
			u64 next_id;
			u8 run;
			u8 framing;
			u8 dsfield;
			u8 depth;
		} tx;
		struct {
			struct ovpn_path path;
			u32 time;
			u8 overlap;
		} rx;
	};
};

/* Process context. */
int ovpn_batch_cache_init(void);
void ovpn_batch_cache_exit(void);
int ovpn_crypt_queue_init(struct ovpn_crypt_queue *crypt_queue, const struct ovpn_crypt_ops *ops);
void ovpn_crypt_queue_destroy(struct ovpn_crypt_queue *crypt_queue);
void ovpn_peer_queue_init(struct ovpn_peer_queue *queue, struct ovpn_peer *peer,
			  struct ovpn_crypt_queue *crypt_queue);
void ovpn_peer_queue_close(struct ovpn_peer_queue *queue);
bool ovpn_peer_queue_is_idle(struct ovpn_peer_queue *queue);

/* What a caller of ovpn_peer_queue_add() must do next. */
enum ovpn_next_step {
	OVPN_STEP_NONE,
	OVPN_STEP_RUN_INLINE,
	OVPN_STEP_WAKE_THIS_CPU,
	OVPN_STEP_WAKE_NEXT_CPU,
};

/* The newest batch exists, and its direction's own fields suit the skb. */
#define OVPN_ADD_MAY_JOIN	BIT(0)
/* The caller drops the lock before it calls ovpn_peer_queue_proceed(). */
#define OVPN_ADD_MAY_INLINE	BIT(1)
/* The skb is within its peer's share of the workers, or is one that must not be lost. */
#define OVPN_ADD_PAST_LIMITS	BIT(2)

bool ovpn_peer_queue_has_room(const struct ovpn_peer_queue *queue);
struct ovpn_batch *__ovpn_peer_queue_add(struct ovpn_peer_queue *queue, struct sk_buff *skb,
					 unsigned int records, struct ovpn_cipher *cipher,
					 unsigned int flags, enum ovpn_next_step *step);
void __ovpn_peer_queue_proceed(struct ovpn_peer_queue *queue, struct ovpn_batch *batch,
			       enum ovpn_next_step step);

static inline void ovpn_batch_append(struct ovpn_batch *batch, struct sk_buff *skb,
				     unsigned int records)
{
	__skb_queue_tail(&batch->in, skb);
	batch->records += records;
	batch->len += skb->len;
	batch->bytes += skb->truesize;
	batch->queue->bytes += skb->truesize;
}

/**
 * ovpn_peer_queue_add - add an skb to a batch at the end of a peer's queue
 * @queue: the peer's queue, locked
 * @skb: taken over on success
 * @records: the number of records in @skb; more than one for a GSO packet
 * @cipher: the cipher to encrypt or decrypt it with
 * @flags: OVPN_ADD_*
 * @step: set for ovpn_peer_queue_proceed()
 *
 * If the batch is new, the caller sets its layout and its tx or rx fields before
 * it unlocks.
 *
 * Return: the batch, or -ENOBUFS, -ENOMEM, -ENOKEY, or -ESHUTDOWN if the queue
 * is closed.
 */
static __always_inline struct ovpn_batch *
ovpn_peer_queue_add(struct ovpn_peer_queue *queue, struct sk_buff *skb, unsigned int records,
		    struct ovpn_cipher *cipher, unsigned int flags, enum ovpn_next_step *step)
{
	struct ovpn_batch *batch = queue->joinable;

	lockdep_assert_held(&queue->lock);

	*step = OVPN_STEP_NONE;
	if (!(flags & OVPN_ADD_MAY_JOIN) || batch->cipher != cipher ||
	    batch->records + records > OVPN_BATCH_RECORDS ||
	    batch->len + skb->len > OVPN_BATCH_LEN) {
		flags &= ~OVPN_ADD_MAY_JOIN;
	} else if (batch->bytes + skb->truesize <= batch->charged && !queue->closed) {
		ovpn_batch_append(batch, skb, records);
		return batch;
	}
	return __ovpn_peer_queue_add(queue, skb, records, cipher, flags, step);
}

static inline void ovpn_peer_queue_proceed(struct ovpn_peer_queue *queue, struct ovpn_batch *batch,
					   enum ovpn_next_step step)
{
	if (step != OVPN_STEP_NONE)
		__ovpn_peer_queue_proceed(queue, batch, step);
}

/* Whether ovpn_peer_queue_add() has just made @batch. */
static inline bool ovpn_batch_is_new(const struct ovpn_batch *batch)
{
	return skb_queue_len(&batch->in) == 1;
}

#endif /* _NET_OVPN_QUEUE_H */
