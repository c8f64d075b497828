/* SPDX-License-Identifier: GPL-2.0 */
/* The TCP transport. */
#ifndef _NET_OVPN_TCP_H
#define _NET_OVPN_TCP_H

#include <linux/sizes.h>
#include <linux/skbuff.h>
#include <net/inet_connection_sock.h>

#include "peer.h"
#include "wire.h"

/**
 * struct ovpn_tcp_parser - cuts a stream into records; starts as all zeroes
 * @prefix: the record's length field
 * @prefix_len: how many bytes of @prefix have arrived
 * @missing: how many bytes of the record have yet to arrive
 * @record: being filled, or NULL if it is being skipped for want of memory
 */
struct ovpn_tcp_parser {
	u8 prefix[OVPN_TCP_PREFIX_LEN];
	u8 prefix_len;
	u16 missing;
	struct sk_buff *record;
};

int ovpn_tcp_parse(struct ovpn_tcp_parser *parser, const u8 *data, unsigned int len,
		   struct sk_buff **record);
bool ovpn_tcp_is_whole_records(const u8 *data, size_t len);

/* Control records that may wait, in each direction. */
#define OVPN_TCP_CONTROL_BACKLOG	64
/* With this many encrypted bytes waiting for the socket, packets stay in their flow
 * queues. With OVPN_TCP_DATA_BACKLOG, those that have no flow queue are dropped.
 */
#define OVPN_TCP_DATA_TARGET		SZ_64K
#define OVPN_TCP_DATA_BACKLOG		SZ_1M

/**
 * struct ovpn_tcp - a TCP socket that has been handed over
 * @sk: held
 * @peer: NULL once it has been removed
 * @refs: one for the peer until it is freed, and one until the socket closes
 * @work: does all reading and writing, under the socket's lock
 * @retry: does what @work does, one jiffy later
 * @parser: cuts the received stream into records
 * @held: received data records on their way to the peer's queue, or waiting for room
 * @sending: the skb that is partly written; nothing else may go before its end
 * @sent: how many bytes of @sending have been written
 * @failed: the stream is broken
 * @closed: the socket has its own callbacks back
 * @stalled: reading waits for room in the peer's receive queue
 * @hang_up: shut the connection down once it has no peer. Otherwise control
 *	records still pass, and the socket can be given to a new peer.
 * @finished: the connection has been shut down, and carries nothing more
 * @control_out: control records with their length prefix, sent before
 *	@data_out; under @data_out.lock
 * @data_out: skbs of encrypted records
 * @data_bytes: the memory that @data_out holds
 * @tx_batches: the batches that have not reached @data_out yet
 * @control_in: prefixed records for recv()
 * @recv_lock: one recv() at a time
 * @saved: what the socket had before
 * @saved.prot: its protocol
 * @saved.ops: its operations
 * @saved.data_ready: its sk_data_ready callback
 * @saved.write_space: its sk_write_space callback
 * @saved.state_change: its sk_state_change callback
 *
 * The socket's lock protects @parser, @held, @sending, @sent, @failed and
 * @closed, and writes to @stalled and @finished.
 *
 * A stream cannot be given back, so this stays on the socket until that closes.
 * It holds the module meanwhile, since a process may be asleep in our recv().
 */
struct ovpn_tcp {
	struct sock *sk;
	struct ovpn_peer __rcu *peer;
	refcount_t refs;
	struct work_struct work;
	struct delayed_work retry;

	struct ovpn_tcp_parser parser;
	struct sk_buff_head held;
	struct sk_buff *sending;
	unsigned int sent;
	bool failed;
	bool closed;
	bool stalled;
	bool hang_up;
	bool finished;

	struct sk_buff_head control_out;
	struct sk_buff_head data_out;
	atomic_t data_bytes;
	atomic_t tx_batches;
	struct sk_buff_head control_in;
	struct mutex recv_lock; /* serialises recv() */

	struct {
		struct proto *prot;
		const struct proto_ops *ops;
		void (*data_ready)(struct sock *sk);
		void (*write_space)(struct sock *sk);
		void (*state_change)(struct sock *sk);
	} saved;
};

/* tcp_socket.c: taking over the socket. */
int ovpn_tcp_attach(struct ovpn_peer *peer, struct socket *sock);
void ovpn_tcp_detach(struct ovpn_peer *peer);

/* tcp.c: the connection. */
struct ovpn_tcp *ovpn_tcp_new(struct sock *sk);
void ovpn_tcp_put(struct ovpn_tcp *tcp);
struct ovpn_peer *ovpn_tcp_hold_peer(struct ovpn_tcp *tcp);
bool ovpn_tcp_is_drained(struct ovpn_tcp *tcp);
void ovpn_tcp_run(struct ovpn_tcp *tcp, bool closing);
void ovpn_tcp_send(struct ovpn_peer *peer, struct sk_buff_head *skbs);
int ovpn_tcp_send_control(struct ovpn_tcp *tcp, struct sk_buff *skb);
void ovpn_tcp_queue_control(struct ovpn_tcp *tcp, struct sk_buff *skb);

/* For callers that have the socket's file or its lock. */
static inline struct ovpn_tcp *ovpn_tcp_of(const struct sock *sk)
{
	/* Pairs with the barrier in ovpn_tcp_take_socket(). */
	smp_rmb();
	return rcu_dereference_protected(inet_csk(sk)->icsk_ulp_data, true);
}

static inline void ovpn_tcp_kick(struct ovpn_tcp *tcp)
{
	queue_work(ovpn_data_wq, &tcp->work);
}

static inline void ovpn_tcp_resume_reading(struct ovpn_tcp *tcp)
{
	if (unlikely(READ_ONCE(tcp->stalled)))
		ovpn_tcp_kick(tcp);
}

static inline bool ovpn_tcp_is_congested(const struct ovpn_tcp *tcp)
{
	return atomic_read(&tcp->data_bytes) >= OVPN_TCP_DATA_TARGET;
}

/* An exit notification follows all that was in the flow queues, so it needs more room. */
static inline bool ovpn_tcp_is_full(const struct ovpn_tcp *tcp, bool for_exit)
{
	return atomic_read(&tcp->data_bytes) >= OVPN_TCP_DATA_BACKLOG * (for_exit ? 8 : 1);
}

static inline bool ovpn_tcp_has_control_room(const struct ovpn_tcp *tcp)
{
	return skb_queue_len_lockless(&tcp->control_out) < OVPN_TCP_CONTROL_BACKLOG;
}

#endif /* _NET_OVPN_TCP_H */
