// SPDX-License-Identifier: GPL-2.0
/* The TCP transport: one work item reads and writes a connection's stream.
 *
 * When the peer's receive queue is full it stops reading, so the TCP window
 * closes. When the socket is full, a few encrypted records wait, still charged to
 * their local TCP senders, and further packets stay in their flow queues.
 */

#include <linux/sched/mm.h>
#include <linux/wait_bit.h>
#include <net/tcp.h>

#include "buffer.h"
#include "ctrl_sock.h"
#include "peer.h"
#include "rx.h"
#include "tcp.h"
#include "tx.h"

struct ovpn_tcp_reader {
	struct ovpn_tcp *tcp;
	struct ovpn_peer *peer;
};

static void ovpn_tcp_drop(struct ovpn_peer *peer, struct sk_buff *skb, enum ovpn_drop why)
{
	if (peer)
		ovpn_count_drop(peer, why, 1);
	kfree_skb(skb);
}

static void ovpn_tcp_receive_control(struct ovpn_tcp *tcp, struct ovpn_peer *peer,
				     struct sk_buff *skb)
{
	if (peer && ovpn_ctrl_sock_receive(peer, skb, 0, NULL)) {
		consume_skb(skb);
		return;
	}

	if (skb->len > OVPN_MAX_CONTROL_LEN ||
	    skb_queue_len_lockless(&tcp->control_in) >= OVPN_TCP_CONTROL_BACKLOG) {
		ovpn_tcp_drop(peer, skb, OVPN_DROP_RX_CONTROL_OVERFLOW);
		return;
	}

	put_unaligned_be16(skb->len, skb->data - OVPN_TCP_PREFIX_LEN);
	__skb_push(skb, OVPN_TCP_PREFIX_LEN);
	skb_queue_tail(&tcp->control_in, skb);
	tcp->saved.data_ready(tcp->sk);
}

static bool ovpn_tcp_names_other_peer(const struct ovpn_peer *peer, const u8 *header)
{
	u32 id = get_unaligned_be24(header + 1);

	return ovpn_opcode(header[0]) == OVPN_DATA_V2 && id != peer->id &&
	       id != OVPN_PEER_ID_NONE;
}

static void ovpn_tcp_dispatch(struct ovpn_tcp *tcp, struct ovpn_peer *peer, struct sk_buff *skb)
{
	if (!ovpn_op_is_data(skb->data[0])) {
		rcu_read_lock();
		ovpn_tcp_receive_control(tcp, peer, skb);
		rcu_read_unlock();
	} else if (unlikely(!peer || ovpn_tcp_names_other_peer(peer, skb->data))) {
		ovpn_tcp_drop(peer, skb, OVPN_DROP_RX_NO_PEER);
	} else {
		/* A shorter record is followed by its skb's padding and shared info. */
		memcpy(ovpn_rx_cb(skb)->header, skb->data, OVPN_MAX_HEADER_LEN);
		__skb_queue_tail(&tcp->held, skb);
	}
}

/* Passes ->held on, as far as the peer's receive queue has room. Bottom halves off. */
static void ovpn_tcp_queue_held(struct ovpn_tcp *tcp, struct ovpn_peer *peer)
{
	if (skb_queue_empty(&tcp->held))
		return;

	rcu_read_lock();
	if (likely(peer))
		ovpn_rx_queue(peer, &tcp->held, NULL);
	else
		__skb_queue_purge(&tcp->held);
	rcu_read_unlock();
}

static unsigned int ovpn_tcp_take(struct ovpn_tcp *tcp, struct ovpn_peer *peer,
				  const u8 *data, unsigned int len)
{
	struct sk_buff *record;
	int used = ovpn_tcp_parse(&tcp->parser, data, len, &record);

	if (used < 0) {
		tcp->failed = true;
		return 0;
	}

	if (IS_ERR(record))
		ovpn_tcp_drop(peer, NULL, OVPN_DROP_RX_NO_MEMORY);
	else if (record)
		ovpn_tcp_dispatch(tcp, peer, record);
	return used;
}

/* Reads about one batch with bottom halves off. tcp_read_sock() calls again for
 * the rest.
 */
static int ovpn_tcp_read_some(read_descriptor_t *desc, struct sk_buff *skb,
			      unsigned int offset, size_t len)
{
	struct ovpn_tcp_reader *reader = desc->arg.data;
	struct ovpn_tcp *tcp = reader->tcp;
	unsigned int used = 0, piece;
	int budget = OVPN_BATCH_RECORDS;
	struct skb_seq_state seq;
	const u8 *data;

	/* Discard input. Unread bytes would turn the close into a reset, and
	 * the last records that we sent could be lost.
	 */
	if (tcp->finished)
		return len;
	if (!skb_queue_empty(&tcp->held))
		return 0;

	local_bh_disable();
	skb_prepare_seq_read(skb, offset, offset + len, &seq);
	while (used < len && !tcp->failed && budget--) {
		piece = min_t(size_t, skb_seq_read(used, &data, &seq), len - used);
		if (piece)
			used += ovpn_tcp_take(tcp, reader->peer, data, piece);
		else
			tcp->failed = true;
	}
	skb_abort_seq_read(&seq);
	ovpn_tcp_queue_held(tcp, reader->peer);
	local_bh_enable();
	return used;
}

static void ovpn_tcp_read(struct ovpn_tcp *tcp, struct ovpn_peer *peer)
{
	struct ovpn_tcp_reader reader = { tcp, peer };
	read_descriptor_t desc = { .count = 1, .arg.data = &reader };

	local_bh_disable();
	ovpn_tcp_queue_held(tcp, peer);
	local_bh_enable();

	tcp_read_sock(tcp->sk, &desc, ovpn_tcp_read_some);
	/* tcp_read_sock() would never get past an urgent byte. */
	if (tcp_sk(tcp->sk)->urg_data)
		tcp->failed = true;
	WRITE_ONCE(tcp->stalled, !skb_queue_empty(&tcp->held));
}

static struct sk_buff *ovpn_tcp_next_to_send(struct ovpn_tcp *tcp)
{
	struct sk_buff *skb;

	spin_lock_bh(&tcp->data_out.lock);
	skb = __skb_dequeue(&tcp->control_out) ?: __skb_dequeue(&tcp->data_out);
	spin_unlock_bh(&tcp->data_out.lock);
	return skb;
}

static void ovpn_tcp_sent(struct ovpn_tcp *tcp, struct ovpn_peer *peer)
{
	const struct ovpn_batch_stats *stats = &ovpn_tx_cb(tcp->sending)->stats;

	if (!stats->link_packets) {
		/* A writer may be waiting for room among the control records. */
		wake_up_interruptible_poll(sk_sleep(tcp->sk), EPOLLOUT | EPOLLWRNORM);
	} else {
		atomic_sub(SKB_TRUESIZE(tcp->sending->len), &tcp->data_bytes);
		if (peer) {
			local_bh_disable();
			ovpn_count_tx(peer, stats);
			local_bh_enable();
		}
	}

	consume_skb(tcp->sending);
	tcp->sending = NULL;
	tcp->sent = 0;
}

static void ovpn_tcp_write(struct ovpn_tcp *tcp, struct ovpn_peer *peer)
{
	int written;

	while (!tcp->failed && !(tcp->sk->sk_shutdown & SEND_SHUTDOWN)) {
		if (!tcp->sending)
			tcp->sending = ovpn_tcp_next_to_send(tcp);
		if (!tcp->sending)
			return;

		/* Passes our pages by reference, and does not wait. */
		written = skb_send_sock_locked(tcp->sk, tcp->sending, tcp->sent,
					       tcp->sending->len - tcp->sent);
		if (written == -EAGAIN)
			return;
		if (written <= 0) {
			tcp->failed = true;
			return;
		}

		tcp->sent += written;
		if (tcp->sent == tcp->sending->len)
			ovpn_tcp_sent(tcp, peer);
	}
}

static void ovpn_tcp_purge(struct ovpn_tcp *tcp)
{
	struct sk_buff *skb;

	while ((skb = ovpn_tcp_next_to_send(tcp)))
		kfree_skb(skb);
	atomic_set(&tcp->data_bytes, 0);
	kfree_skb(tcp->sending);
	__skb_queue_purge(&tcp->held);
	kfree_skb(tcp->parser.record);
	tcp->sending = NULL;
	tcp->parser.record = NULL;
}

/* Ends the connection. Records that have not been written to the socket are
 * dropped.
 */
static void ovpn_tcp_finish(struct ovpn_tcp *tcp)
{
	struct sock *sk = tcp->sk;

	ovpn_tcp_purge(tcp);
	if (tcp->finished)
		return;

	WRITE_ONCE(tcp->finished, true);
	WRITE_ONCE(sk->sk_shutdown, sk->sk_shutdown | SEND_SHUTDOWN);
	sk->sk_prot->shutdown(sk, SEND_SHUTDOWN);
	tcp->saved.state_change(sk);
}

/* Acts on a FIN, a reset or a broken stream. With ->hang_up, or if the stream
 * is broken, the peer is removed. Otherwise the daemon reads the end from the
 * socket, and the peer stays because the daemon still wants its counters.
 */
static void ovpn_tcp_check_end(struct ovpn_tcp *tcp, struct ovpn_peer *peer)
{
	struct sock *sk = tcp->sk;
	bool reset = sk->sk_state == TCP_CLOSE && !sock_flag(sk, SOCK_DONE);
	bool held = !skb_queue_empty(&tcp->held);
	bool hang_up = READ_ONCE(tcp->hang_up);

	if (!held && !tcp->failed && !sk->sk_shutdown)
		return;

	/* Wait until every record that came before the end has been delivered. */
	if (held || !ovpn_peer_queue_is_idle(&peer->rx))
		queue_delayed_work(ovpn_data_wq, &tcp->retry, 1);
	else if (tcp->failed || (hang_up && reset))
		ovpn_peer_request_removal(peer, OVPN_DEL_PEER_REASON_TRANSPORT_ERROR);
	else if (hang_up)
		ovpn_peer_request_removal(peer, OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT);
	else
		ovpn_tcp_finish(tcp);
}

struct ovpn_peer *ovpn_tcp_hold_peer(struct ovpn_tcp *tcp)
{
	struct ovpn_peer *peer;

	rcu_read_lock();
	peer = rcu_dereference(tcp->peer);
	if (peer && !refcount_inc_not_zero(&peer->refs))
		peer = NULL;
	rcu_read_unlock();
	return peer;
}

/* A removed peer's last batches, with its exit notification, may still be on
 * other CPUs or in a crypto driver.
 */
bool ovpn_tcp_is_drained(struct ovpn_tcp *tcp)
{
	/* Whoever has seen the peer go must see its batches counted. Pairs with
	 * the barrier in ovpn_tcp_detach().
	 */
	smp_rmb();
	/* Pairs with the decrement in ovpn_tcp_batch_done(). */
	return !atomic_read_acquire(&tcp->tx_batches);
}

static void ovpn_tcp_batch_done(struct ovpn_tcp *tcp)
{
	/* ovpn_tcp_close() waits only after the peer has gone. */
	if (atomic_dec_and_test(&tcp->tx_batches) && !rcu_access_pointer(tcp->peer))
		wake_up_var(&tcp->tx_batches);
}

/* Nobody will write again when the socket has room. So let it take what waits, of
 * which the exit notification is last.
 */
static void ovpn_tcp_prepare_last_write(struct sock *sk)
{
	WRITE_ONCE(sk->sk_sndbuf, sk->sk_wmem_queued + OVPN_TCP_DATA_BACKLOG);
	WRITE_ONCE(tcp_sk(sk)->notsent_lowat, UINT_MAX);
}

/* Under the socket's lock. */
void ovpn_tcp_run(struct ovpn_tcp *tcp, bool closing)
{
	struct ovpn_peer *peer = ovpn_tcp_hold_peer(tcp);
	bool hang_up = !peer && ovpn_tcp_is_drained(tcp) && READ_ONCE(tcp->hang_up);

	ovpn_tcp_read(tcp, peer);
	if (closing || hang_up)
		ovpn_tcp_prepare_last_write(tcp->sk);
	ovpn_tcp_write(tcp, peer);
	if (peer) {
		ovpn_tcp_check_end(tcp, peer);
		ovpn_tx_resume(peer);
		ovpn_peer_put(peer);
	} else if (hang_up || tcp->failed || tcp->sk->sk_shutdown) {
		ovpn_tcp_finish(tcp);
	}
}

/* The socket's owner can keep lock_sock() waiting for ever, through a page
 * fault in setsockopt(). Enough such sockets would block the workers that all
 * devices share, so only try the lock.
 */
static bool ovpn_tcp_trylock_sock(struct sock *sk)
{
	bool free;

	spin_lock_bh(&sk->sk_lock.slock);
	free = !sock_owned_by_user_nocheck(sk);
	if (free)
		sk->sk_lock.owned = 1;
	spin_unlock_bh(&sk->sk_lock.slock);
	if (free)
		mutex_acquire(&sk->sk_lock.dep_map, 0, 1, _RET_IP_);
	return free;
}

static void ovpn_tcp_try_run(struct ovpn_tcp *tcp)
{
	unsigned int flags;

	if (unlikely(!ovpn_tcp_trylock_sock(tcp->sk))) {
		queue_delayed_work(ovpn_data_wq, &tcp->retry, 1);
		return;
	}

	/* Reclaim must not wait for I/O that needs this connection. TCP charges
	 * the memory cgroup without regard to ->sk_allocation.
	 */
	flags = memalloc_noio_save();
	if (!tcp->closed)
		ovpn_tcp_run(tcp, false);
	release_sock(tcp->sk);
	memalloc_noio_restore(flags);
}

static void ovpn_tcp_work(struct work_struct *work)
{
	ovpn_tcp_try_run(container_of(work, struct ovpn_tcp, work));
}

static void ovpn_tcp_retry_work(struct work_struct *work)
{
	ovpn_tcp_try_run(container_of(to_delayed_work(work), struct ovpn_tcp, retry));
}

/* Takes the records of one batch. Bottom halves off. */
void ovpn_tcp_send(struct ovpn_peer *peer, struct sk_buff_head *skbs)
{
	struct ovpn_tcp *tcp = peer->tcp;
	unsigned int bytes = 0;
	struct sk_buff *skb;

	if (unlikely(READ_ONCE(tcp->finished))) {
		ovpn_tx_drop_all(peer, skbs, OVPN_DROP_TX_TRANSPORT);
		ovpn_tcp_batch_done(tcp);
		return;
	}

	skb_queue_walk(skbs, skb) {
		/* It may wait long, and must not pin a large shared page. */
		if (skb->len < OVPN_BUFFER_SIZE / 8)
			skb_linearize(skb);
		bytes += SKB_TRUESIZE(skb->len);
	}
	atomic_add(bytes, &tcp->data_bytes);

	spin_lock(&tcp->data_out.lock);
	skb_queue_splice_tail_init(skbs, &tcp->data_out);
	spin_unlock(&tcp->data_out.lock);
	ovpn_tcp_batch_done(tcp);
	ovpn_tcp_kick(tcp);
}

/* Takes a fresh skb of whole records with their prefixes. */
void ovpn_tcp_queue_control(struct ovpn_tcp *tcp, struct sk_buff *skb)
{
	spin_lock_bh(&tcp->data_out.lock);
	__skb_queue_tail(&tcp->control_out, skb);
	spin_unlock_bh(&tcp->data_out.lock);
	ovpn_tcp_kick(tcp);
}

/* Takes a fresh skb of one record, with room for its prefix. */
int ovpn_tcp_send_control(struct ovpn_tcp *tcp, struct sk_buff *skb)
{
	u16 len = skb->len;

	if (!ovpn_tcp_has_control_room(tcp)) {
		kfree_skb(skb);
		return -ENOBUFS;
	}

	put_unaligned_be16(len, skb_push(skb, OVPN_TCP_PREFIX_LEN));
	ovpn_tcp_queue_control(tcp, skb);
	return 0;
}

struct ovpn_tcp *ovpn_tcp_new(struct sock *sk)
{
	struct ovpn_tcp *tcp = kzalloc(sizeof(*tcp), GFP_KERNEL_ACCOUNT);

	if (!tcp)
		return NULL;

	sock_hold(sk);
	tcp->sk = sk;
	refcount_set(&tcp->refs, 1);
	INIT_WORK(&tcp->work, ovpn_tcp_work);
	INIT_DELAYED_WORK(&tcp->retry, ovpn_tcp_retry_work);
	__skb_queue_head_init(&tcp->control_out);
	skb_queue_head_init(&tcp->data_out);
	skb_queue_head_init(&tcp->control_in);
	__skb_queue_head_init(&tcp->held);
	mutex_init(&tcp->recv_lock);
	return tcp;
}

/* Process context. Anything else that can schedule ->work or ->retry holds a
 * reference. After the socket has closed, the two work items themselves
 * schedule only ->retry, so that is cancelled last.
 */
void ovpn_tcp_put(struct ovpn_tcp *tcp)
{
	if (!refcount_dec_and_test(&tcp->refs))
		return;

	cancel_work_sync(&tcp->work);
	cancel_delayed_work_sync(&tcp->retry);
	ovpn_tcp_purge(tcp);
	__skb_queue_purge(&tcp->control_in);
	sock_put(tcp->sk);
	kfree(tcp);
}
