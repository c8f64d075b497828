// SPDX-License-Identifier: GPL-2.0
/* Spreads batches over CPUs, and restores each peer's order. See queue.h. */

#include <asm/simd.h>
#include <linux/sizes.h>

#include "crypto.h"
#include "device.h"
#include "peer.h"
#include "queue.h"

#define OVPN_PEER_QUEUE_SLOTS	256
#define OVPN_CRYPT_QUEUE_LIMIT	SZ_32M
#define OVPN_CRYPT_QUEUE_BUSY	(OVPN_CRYPT_QUEUE_LIMIT / 2)
/* All CPUs share &ovpn_crypt_queue.charged, so raise it in steps and not for
 * every record.
 */
#define OVPN_CHARGE_STEP	SZ_16K
/* Each batch is charged at least one step. So the ring fills only if this many peers
 * are sending at once, and then it is what limits their batches.
 */
#define OVPN_RING_SLOTS		(OVPN_CRYPT_QUEUE_LIMIT / OVPN_CHARGE_STEP)
#define OVPN_ASYNC_STARTED	8U
#define OVPN_MAX_STARTED	32U
/* If its peer's queue is empty, a record is processed on the spot if it is shorter
 * than this, or if more than OVPN_RECENT_TURNS batches have begun since the peer's last.
 */
#define OVPN_INLINE_LEN		256
#define OVPN_RECENT_TURNS	16
#define OVPN_BATCH_NEARLY_FULL	(SZ_64K - SZ_4K)
/* The most batches that a CPU finishes in one go. Without a limit, other CPUs
 * could keep it busy for ever.
 */
#define OVPN_FINISH_BUDGET	8
/* In records. */
#define OVPN_WORKER_BUDGET	(OVPN_BATCH_RECORDS / 2)

/* @turns counts the batches that its CPU has begun, for all peers. */
struct ovpn_worker {
	struct work_struct work;
	struct ovpn_crypt_queue *crypt_queue;
	unsigned int turns;
};

static struct kmem_cache *ovpn_batch_cache __read_mostly;
/* Spares a lone record the allocator. */
static DEFINE_PER_CPU(struct ovpn_batch *, ovpn_spare_batch);

int ovpn_batch_cache_init(void)
{
	ovpn_batch_cache = KMEM_CACHE(ovpn_batch, SLAB_HWCACHE_ALIGN);
	return ovpn_batch_cache ? 0 : -ENOMEM;
}

void ovpn_batch_cache_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		if (per_cpu(ovpn_spare_batch, cpu))
			kmem_cache_free(ovpn_batch_cache, per_cpu(ovpn_spare_batch, cpu));
	}
	kmem_cache_destroy(ovpn_batch_cache);
}

/* May drop the last reference to the peer. The caller's RCU section keeps the
 * peer's memory valid.
 */
static void ovpn_batch_free(struct ovpn_batch *batch)
{
	struct ovpn_peer_queue *queue = batch->queue;

	if (batch->charged)
		atomic_sub(batch->charged, &queue->crypt_queue->charged);
	ovpn_cipher_put(batch->cipher);
	batch = this_cpu_xchg(ovpn_spare_batch, batch);
	if (batch)
		kmem_cache_free(ovpn_batch_cache, batch);
	ovpn_peer_put(queue->peer);
}

/* Picks online CPUs round robin. A race only makes the distribution uneven. */
static int ovpn_crypt_queue_next_cpu(struct ovpn_crypt_queue *crypt_queue)
{
	int cpu = cpumask_next(READ_ONCE(crypt_queue->last_cpu), cpu_online_mask);

	if (cpu >= nr_cpu_ids)
		cpu = cpumask_first(cpu_online_mask);
	WRITE_ONCE(crypt_queue->last_cpu, cpu);
	return cpu;
}

static void ovpn_crypt_queue_wake(struct ovpn_crypt_queue *crypt_queue, int cpu)
{
	queue_work_on(cpu, ovpn_data_wq, &per_cpu_ptr(crypt_queue->workers, cpu)->work);
}

/* A crypto engine works on one record of each batch, and needs several to be busy.
 * Many busy peers keep all CPUs busy with one batch each.
 */
static unsigned int ovpn_peer_queue_start_limit(const struct ovpn_peer_queue *queue)
{
	if (queue->count && atomic_read(&queue->crypt_queue->charged) > OVPN_CRYPT_QUEUE_BUSY)
		return 1;
	return clamp(num_online_cpus(), queue->async ? OVPN_ASYNC_STARTED : 1, OVPN_MAX_STARTED);
}

/* Whether another skb could be started at once. */
bool ovpn_peer_queue_has_room(const struct ovpn_peer_queue *queue)
{
	unsigned int limit = ovpn_peer_queue_start_limit(queue);
	const struct ovpn_batch *batch = queue->joinable;

	return queue->count < limit ||
	       (queue->count == limit && batch && batch->len < OVPN_BATCH_NEARLY_FULL &&
		batch->records < OVPN_BATCH_RECORDS);
}

/* Puts @batch into the ring. Returns OVPN_STEP_NONE if that is full. */
static enum ovpn_next_step ovpn_batch_start(struct ovpn_batch *batch)
{
	struct ptr_ring *ring = &batch->queue->crypt_queue->ring;
	/* Another CPU is worth waking only when there is a backlog. */
	bool backlog = !__ptr_ring_empty(ring);

	if (unlikely(ptr_ring_produce(ring, batch)))
		return OVPN_STEP_NONE;
	return backlog ? OVPN_STEP_WAKE_NEXT_CPU : OVPN_STEP_WAKE_THIS_CPU;
}

static void ovpn_batch_discard(struct ovpn_batch *batch, enum ovpn_drop why)
{
	ovpn_count_drop(batch->queue->peer, why, batch->records);
	__skb_queue_purge(&batch->in);
}

/* Uses the room that a finished batch has left. */
static void ovpn_peer_queue_start_more(struct ovpn_peer_queue *queue)
{
	const struct ovpn_crypt_ops *ops = queue->crypt_queue->ops;
	enum ovpn_next_step step;
	struct ovpn_batch *batch;

	while (queue->unstarted && queue->started < ovpn_peer_queue_start_limit(queue)) {
		batch = queue->unstarted;
		step = ovpn_batch_start(batch);
		/* If the ring is full, try again when a started batch finishes. */
		if (unlikely(step == OVPN_STEP_NONE) && queue->started)
			break;

		queue->unstarted = list_is_last(&batch->list, &queue->batches) ?
				   NULL : list_next_entry(batch, list);
		queue->started++;
		if (unlikely(step == OVPN_STEP_NONE)) {
			ovpn_batch_discard(batch, ops->queue_full);
			batch->done = true;
			if (queue->joinable == batch)
				queue->joinable = NULL;
		}
		ovpn_peer_queue_proceed(queue, batch, step);
	}

	if (queue->backlogged)
		ops->refill(queue, false);
	if (!queue->count)
		WRITE_ONCE(queue->async, false);
}

/* Passes batches to ->finish(), oldest first, until one is not done yet.
 * Releases @queue->lock.
 */
static void ovpn_peer_queue_finish(struct ovpn_peer_queue *queue)
	__releases(&queue->lock)
{
	int budget = OVPN_FINISH_BUDGET;
	struct ovpn_batch *batch;

	queue->finishing = true;
	for (;;) {
		batch = list_first_entry_or_null(&queue->batches,
						 struct ovpn_batch, list);
		if (!batch || !batch->done) {
			queue->finishing = false;
			break;
		}
		if (!budget--) {
			/* The batch left in the queue holds the peer until the
			 * work runs.
			 */
			queue_work(ovpn_data_wq, &queue->finish_work);
			break;
		}

		list_del(&batch->list);
		queue->count--;
		queue->started--;
		queue->bytes -= batch->bytes;
		ovpn_peer_queue_start_more(queue);
		spin_unlock(&queue->lock);

		queue->crypt_queue->ops->finish(batch);
		ovpn_batch_free(batch);

		spin_lock(&queue->lock);
	}
	spin_unlock(&queue->lock);
}

static void ovpn_peer_queue_finish_work(struct work_struct *work)
{
	struct ovpn_peer_queue *queue = container_of(work, struct ovpn_peer_queue, finish_work);

	local_bh_disable();
	rcu_read_lock();
	spin_lock(&queue->lock);
	ovpn_peer_queue_finish(queue);
	rcu_read_unlock();
	local_bh_enable();
}

static void ovpn_batch_done(struct ovpn_batch *batch)
{
	struct ovpn_peer_queue *queue = batch->queue;

	spin_lock(&queue->lock);
	batch->done = true;
	if (queue->finishing)
		spin_unlock(&queue->lock);
	else
		ovpn_peer_queue_finish(queue);
}

/* Returns false if ovpn_batch_resume() will go on with @batch. */
static bool ovpn_batch_crypt(struct ovpn_batch *batch)
{
	if (!batch->queue->crypt_queue->ops->crypt(batch))
		return false;

	ovpn_aead_put(batch->aead);
	return true;
}

static void ovpn_batch_resume(void *context, int err)
{
	struct ovpn_batch *batch = context;
	struct ovpn_peer_queue *queue = batch->queue;

	if (!READ_ONCE(queue->async)) {
		spin_lock(&queue->lock);
		WRITE_ONCE(queue->async, true);
		spin_unlock(&queue->lock);
	}
	ovpn_count_event(queue->peer->ovpn, OVPN_EVENT_ASYNC_CRYPTO, 1);
	queue->crypt_queue->ops->crypt_done(batch, err);
	if (ovpn_batch_crypt(batch))
		ovpn_batch_done(batch);
}

/* Returns like ovpn_batch_crypt(). */
static bool ovpn_batch_run(struct ovpn_batch *batch)
{
	const struct ovpn_crypt_ops *ops = batch->queue->crypt_queue->ops;

	batch->aead = ovpn_aead_get(batch->cipher, ops->direction, ovpn_batch_resume, batch);
	if (likely(batch->aead))
		return ovpn_batch_crypt(batch);

	ovpn_batch_discard(batch, ops->no_memory);
	return true;
}

/* Returns the number of records in @batch. */
static unsigned int ovpn_worker_take(struct ovpn_batch *batch)
{
	const struct ovpn_crypt_ops *ops = batch->queue->crypt_queue->ops;
	struct ovpn_peer_queue *queue = batch->queue;
	unsigned int records;

	/* Taking the lock also waits for the producer to finish setting the
	 * batch up.
	 */
	spin_lock(&queue->lock);
	if (queue->joinable == batch)
		queue->joinable = NULL;
	if (ops->admit)
		ops->admit(batch);
	spin_unlock(&queue->lock);

	records = batch->records;
	ovpn_count_event(queue->peer->ovpn, ops->ring_batches, 1);
	ovpn_count_event(queue->peer->ovpn, ops->ring_packets, records);
	if (ovpn_batch_run(batch))
		ovpn_batch_done(batch);
	return records;
}

/* Does about one full batch, and then lets the CPU's other work items run. So the
 * two directions take turns, and data is used while it is still in the cache.
 */
static void ovpn_worker_work(struct work_struct *work)
{
	struct ovpn_worker *worker = container_of(work, struct ovpn_worker, work);
	struct ovpn_crypt_queue *crypt_queue = worker->crypt_queue;
	int budget = OVPN_WORKER_BUDGET;
	struct ovpn_batch *batch;

	local_bh_disable();
	rcu_read_lock();
	while (budget > 0 && (batch = ptr_ring_consume(&crypt_queue->ring)))
		budget -= ovpn_worker_take(batch) ?: 1;
	if (budget <= 0 && !ptr_ring_empty(&crypt_queue->ring))
		queue_work(ovpn_data_wq, work);
	rcu_read_unlock();
	local_bh_enable();
}

static bool ovpn_batch_charge(struct ovpn_batch *batch, unsigned int bytes, unsigned int flags)
{
	atomic_t *charged = &batch->queue->crypt_queue->charged;
	unsigned int more;

	if (batch->bytes + bytes <= batch->charged)
		return true;
	if (atomic_read(charged) >= OVPN_CRYPT_QUEUE_LIMIT && !(flags & OVPN_ADD_PAST_LIMITS))
		return false;

	more = round_up(batch->bytes + bytes - batch->charged, OVPN_CHARGE_STEP);
	atomic_add(more, charged);
	batch->charged += more;
	return true;
}

/* Whether the peer's last batch was one of this CPU's last few. If so, more records
 * are likely to follow soon, and are worth collecting in a batch.
 */
static bool ovpn_peer_queue_note_turn(struct ovpn_peer_queue *queue)
{
	unsigned int turn = this_cpu_inc_return(queue->crypt_queue->workers->turns);
	unsigned int cpu = smp_processor_id();
	bool recent = cpu != queue->last_cpu || turn - queue->last_turn <= OVPN_RECENT_TURNS;

	queue->last_cpu = cpu;
	queue->last_turn = turn;
	return recent;
}

/* Where this context cannot use SIMD and a worker can, the worker is faster. */
static bool ovpn_should_run_inline(struct ovpn_peer_queue *queue, const struct sk_buff *skb,
				   unsigned int records)
{
	bool in_burst = ovpn_peer_queue_note_turn(queue);

	return !queue->count && !queue->finishing && records == 1 &&
	       (skb->len < OVPN_INLINE_LEN || !in_burst) &&
	       (may_use_simd() || !ovpn_workers_have_simd);
}

static struct ovpn_batch *ovpn_batch_new(struct ovpn_peer_queue *queue,
					 struct ovpn_cipher *cipher)
{
	struct ovpn_batch *batch = this_cpu_xchg(ovpn_spare_batch, NULL);

	if (!batch)
		batch = kmem_cache_alloc(ovpn_batch_cache, GFP_ATOMIC | __GFP_NOWARN);
	if (unlikely(!batch))
		return ERR_PTR(-ENOMEM);

	if (unlikely(!refcount_inc_not_zero(&cipher->refs))) {
		kmem_cache_free(ovpn_batch_cache, batch);
		return ERR_PTR(-ENOKEY);
	}
	ovpn_peer_hold(queue->peer);
	batch->queue = queue;
	batch->cipher = cipher;
	__skb_queue_head_init(&batch->in);
	__skb_queue_head_init(&batch->out);
	batch->records = 0;
	batch->len = 0;
	batch->bytes = 0;
	batch->charged = 0;
	batch->done = false;
	return batch;
}

/* Puts a new batch at the end of its peer's queue, and into the ring if its turn
 * has come. Returns false if there is no room for it and its first @bytes.
 */
static bool ovpn_batch_enqueue(struct ovpn_batch *batch, unsigned int bytes, unsigned int flags,
			       enum ovpn_next_step *step)
{
	struct ovpn_peer_queue *queue = batch->queue;

	if (!ovpn_batch_charge(batch, bytes, flags))
		return false;

	if (!queue->unstarted) {
		if (queue->started < ovpn_peer_queue_start_limit(queue))
			*step = ovpn_batch_start(batch);
		if (*step != OVPN_STEP_NONE)
			queue->started++;
		else if (queue->started)
			queue->unstarted = batch;
		else
			return false;
	}

	queue->joinable = batch;
	list_add_tail(&batch->list, &queue->batches);
	queue->count++;
	return true;
}

/* An inline batch is not in its peer's queue. It has set ->finishing instead,
 * which makes later batches wait for it.
 */
static void ovpn_batch_run_inline(struct ovpn_batch *batch)
{
	struct ovpn_peer_queue *queue = batch->queue;
	const struct ovpn_crypt_ops *ops = queue->crypt_queue->ops;

	ovpn_count_event(queue->peer->ovpn, ops->inline_packets, 1);
	if (likely(ovpn_batch_run(batch))) {
		ops->finish(batch);
		ovpn_batch_free(batch);
		spin_lock(&queue->lock);
	} else {
		spin_lock(&queue->lock);
		list_add(&batch->list, &queue->batches);
		queue->count++;
		queue->started++;
	}
	ovpn_peer_queue_finish(queue);
}

/* ovpn_peer_queue_add(), for all but its commonest case. */
struct ovpn_batch *__ovpn_peer_queue_add(struct ovpn_peer_queue *queue, struct sk_buff *skb,
					 unsigned int records, struct ovpn_cipher *cipher,
					 unsigned int flags, enum ovpn_next_step *step)
{
	struct ovpn_batch *batch = queue->joinable;

	if (unlikely(queue->closed))
		return ERR_PTR(-ESHUTDOWN);
	if (unlikely(queue->bytes >= queue->crypt_queue->ops->peer_limit ||
		     queue->count >= OVPN_PEER_QUEUE_SLOTS) && !(flags & OVPN_ADD_PAST_LIMITS))
		return ERR_PTR(-ENOBUFS);

	if (flags & OVPN_ADD_MAY_JOIN) {
		if (unlikely(!ovpn_batch_charge(batch, skb->truesize, flags)))
			return ERR_PTR(-ENOBUFS);
		ovpn_batch_append(batch, skb, records);
		return batch;
	}

	batch = ovpn_batch_new(queue, cipher);
	if (IS_ERR(batch))
		return batch;

	if (ovpn_should_run_inline(queue, skb, records) && flags & OVPN_ADD_MAY_INLINE) {
		__skb_queue_tail(&batch->in, skb);
		batch->records = records;
		queue->finishing = true;
		*step = OVPN_STEP_RUN_INLINE;
	} else if (ovpn_batch_enqueue(batch, skb->truesize, flags, step)) {
		ovpn_batch_append(batch, skb, records);
	} else {
		ovpn_batch_free(batch);
		return ERR_PTR(-ENOBUFS);
	}
	return batch;
}

void __ovpn_peer_queue_proceed(struct ovpn_peer_queue *queue, struct ovpn_batch *batch,
			       enum ovpn_next_step step)
{
	struct ovpn_crypt_queue *crypt_queue = queue->crypt_queue;

	switch (step) {
	case OVPN_STEP_NONE:
		break;
	case OVPN_STEP_RUN_INLINE:
		ovpn_batch_run_inline(batch);
		break;
	case OVPN_STEP_WAKE_THIS_CPU:
		ovpn_crypt_queue_wake(crypt_queue, smp_processor_id());
		break;
	case OVPN_STEP_WAKE_NEXT_CPU:
		ovpn_crypt_queue_wake(crypt_queue, ovpn_crypt_queue_next_cpu(crypt_queue));
		break;
	}
}

void ovpn_peer_queue_init(struct ovpn_peer_queue *queue, struct ovpn_peer *peer,
			  struct ovpn_crypt_queue *crypt_queue)
{
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->batches);
	INIT_WORK(&queue->finish_work, ovpn_peer_queue_finish_work);
	queue->peer = peer;
	queue->crypt_queue = crypt_queue;
}

void ovpn_peer_queue_close(struct ovpn_peer_queue *queue)
{
	const struct ovpn_crypt_ops *ops = queue->crypt_queue->ops;

	spin_lock_bh(&queue->lock);
	rcu_read_lock();
	if (queue->backlogged)
		ops->refill(queue, true);
	rcu_read_unlock();
	WRITE_ONCE(queue->closed, true);
	spin_unlock_bh(&queue->lock);
}

bool ovpn_peer_queue_is_idle(struct ovpn_peer_queue *queue)
{
	bool idle;

	spin_lock_bh(&queue->lock);
	idle = !queue->count && !queue->finishing;
	spin_unlock_bh(&queue->lock);
	return idle;
}

int ovpn_crypt_queue_init(struct ovpn_crypt_queue *crypt_queue, const struct ovpn_crypt_ops *ops)
{
	int cpu, err;

	crypt_queue->ops = ops;
	crypt_queue->workers = alloc_percpu_gfp(struct ovpn_worker, GFP_KERNEL_ACCOUNT);
	if (!crypt_queue->workers)
		return -ENOMEM;

	for_each_possible_cpu(cpu) {
		struct ovpn_worker *worker = per_cpu_ptr(crypt_queue->workers, cpu);

		INIT_WORK(&worker->work, ovpn_worker_work);
		worker->crypt_queue = crypt_queue;
	}

	err = ptr_ring_init(&crypt_queue->ring, OVPN_RING_SLOTS, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (err)
		free_percpu(crypt_queue->workers);
	return err;
}

/* No peer is left, so the ring is empty, but a worker may still be running. */
void ovpn_crypt_queue_destroy(struct ovpn_crypt_queue *crypt_queue)
{
	int cpu;

	for_each_possible_cpu(cpu)
		cancel_work_sync(&per_cpu_ptr(crypt_queue->workers, cpu)->work);
	ptr_ring_cleanup(&crypt_queue->ring, NULL);
	free_percpu(crypt_queue->workers);
}
