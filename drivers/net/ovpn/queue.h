/* SPDX-License-Identifier: GPL-2.0 */
/* How records get to a CPU and back into order, in either direction.
 *
 * Everything here runs with bottom halves off and under RCU, the callbacks too.
 */
#ifndef _NET_OVPN_QUEUE_H
#define _NET_OVPN_QUEUE_H

#include <linux/ptr_ring.h>
#include <linux/skbuff.h>

#include "endpoint.h"
#include "wire.h"

/* UDP GRO joins no more than this. */
#define OVPN_BATCH_RECORDS	64
/* A record this short may skip the ring. */
#define OVPN_INLINE_LEN		256

struct ovpn_batch;

/**
 * struct ovpn_crypt_ops - one direction
 * @crypt: seals or opens, on any CPU, from ->in to ->out. Returns false if a
 *	cipher call is still in progress.
 * @crypt_done: takes the result of that call, before @crypt is called again
 * @finish: consumes ->out. A peer's batches come here one at a time, in order.
 * @peer_limit: the memory that one peer may have in flight
 * @no_memory: how to count a batch that gets no cipher request
 * @ring_batches: this and the next two count which way records went
 * @ring_packets: see above
 * @inline_packets: see above
 */
struct ovpn_crypt_ops {
	bool (*crypt)(struct ovpn_batch *batch);
	void (*crypt_done)(struct ovpn_batch *batch, int err);
	void (*finish)(struct ovpn_batch *batch);
	unsigned int peer_limit;
	enum ovpn_drop no_memory;
	enum ovpn_event ring_batches;
	enum ovpn_event ring_packets;
	enum ovpn_event inline_packets;
};

/* One direction of a device: batches of all peers wait in @ring for a worker. */
struct ovpn_crypt_queue {
	struct ptr_ring ring;
	const struct ovpn_crypt_ops *ops;
	struct ovpn_worker __percpu *workers;
	atomic_t charged;
	int last_cpu;
};

/**
 * struct ovpn_peer_queue - one direction of a peer
 * @lock: covers the fields below, and a batch for as long as it is @joinable
 * @batches: those in flight, oldest first
 * @joinable: the newest, if no worker has taken it yet: records may still join it
 * @bytes: the memory that @batches hold
 * @count: how many they are
 * @finishing: some CPU is passing batches to ->finish()
 * @closed: the peer has left its device, and may have no reference left
 * @peer: the owner
 * @crypt_queue: of the peer's device
 * @finish_work: goes on when a CPU has done its share of @finishing
 */
struct ovpn_peer_queue {
	spinlock_t lock; /* see above */
	struct list_head batches;
	struct ovpn_batch *joinable;
	unsigned int bytes;
	unsigned int count;
	bool finishing;
	bool closed;
	struct ovpn_peer *peer;
	struct ovpn_crypt_queue *crypt_queue;
	struct work_struct finish_work;
};

/**
 * struct ovpn_batch - consecutive records of one peer, under one cipher
 * @list: in the lane
 * @queue: whose peer it holds
 * @cipher: held
 * @aead: while ->crypt() is at work
 * @in: skbs still to seal or open
 * @out: the results
 * @records: how many @in held at first
 * @len: their length
 * @bytes: their memory
 * @charged: what the device's queue has been charged for it
 * @layout: of the records
 * @done: ready for ->finish(); under the lane's lock
 * @tx: sending only
 * @tx.next_id: the packet id of the next record
 * @tx.framing: the peer's, when the batch began
 * @tx.dsfield: inside the record that is being sealed
 * @tx.depth: how many ovpn devices these packets have already come through
 * @rx: receiving only
 * @rx.path: the outer addresses, on UDP
 * @rx.overlap: how far before the cursor the next text starts, or 0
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
			u8 framing;
			u8 dsfield;
			u8 depth;
		} tx;
		struct {
			struct ovpn_path path;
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

/* What a caller of ovpn_peer_queue_add() must do once it has dropped the lock. */
enum ovpn_next_step {
	OVPN_STEP_NONE,
	OVPN_STEP_RUN_INLINE,
	OVPN_STEP_WAKE_THIS_CPU,
	OVPN_STEP_WAKE_NEXT_CPU,
};

struct ovpn_batch *ovpn_peer_queue_add(struct ovpn_peer_queue *queue, struct sk_buff *skb,
				       unsigned int records, struct ovpn_cipher *cipher,
				       bool may_join, enum ovpn_next_step *step);
void ovpn_peer_queue_proceed(struct ovpn_peer_queue *queue, struct ovpn_batch *batch,
			     enum ovpn_next_step step);

#endif /* _NET_OVPN_QUEUE_H */
