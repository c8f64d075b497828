// SPDX-License-Identifier: GPL-2.0
/* Receiving on UDP: find the peer of each datagram, and separate data records
 * from control packets.
 */

#include <linux/nospec.h>
#include <net/udp.h>

#include "ctrl_sock.h"
#include "device.h"
#include "rx.h"
#include "udp.h"

static bool ovpn_udp_read_path(struct ovpn_path *path, const struct sk_buff *skb)
{
	if (unlikely(!ovpn_addresses_read(&path->remote, &path->local, skb_network_header(skb))))
		return false;

	path->port = udp_hdr(skb)->source;
	path->zero = 0;
	path->scope_id = ip_hdr(skb)->version == 4 ? 0 :
			 ipv6_iface_scope_id(&path->remote, inet6_iif(skb));
	return true;
}

static struct ovpn_peer *ovpn_peer_by_id(struct ovpn_dev *ovpn, u32 id)
{
	if (id >= OVPN_FIRST_PEERS)
		return xa_load(&ovpn->peers, id);
	return rcu_dereference(ovpn->first_peers[array_index_nospec(id, OVPN_FIRST_PEERS)]);
}

static struct ovpn_peer *ovpn_udp_sender(struct ovpn_udp *udp, const u8 *header,
					 const struct ovpn_path *path)
{
	u32 id = get_unaligned_be24(header + 1);
	struct ovpn_peer *peer;

	if (ovpn_opcode(header[0]) == OVPN_DATA_V1)
		return ovpn_endpoint_owner(udp, path);

	peer = ovpn_peer_by_id(udp->ovpn, id);
	if (likely(peer))
		return peer->udp == udp ? peer : NULL;

	return id == OVPN_PEER_ID_NONE ? ovpn_endpoint_owner(udp, path) : NULL;
}

static const u8 *ovpn_udp_run_header(const struct ovpn_udp_run *run)
{
	return ovpn_rx_cb(__skb_peek(&run->records))->header;
}

/* Passes the records of @run to their peer, and leaves it empty. */
static void ovpn_udp_run_end(struct ovpn_udp *udp, struct ovpn_udp_run *run)
{
	struct ovpn_peer *peer = ovpn_udp_sender(udp, ovpn_udp_run_header(run), &run->path);
	struct sk_buff_head *records = &run->records;

	if (unlikely(!peer)) {
		ovpn_count_dev_drop(udp->ovpn, OVPN_DROP_RX_NO_PEER, skb_queue_len(records));
	} else if (READ_ONCE(peer->options.no_float) &&
		   !ovpn_path_same_remote(&run->path, &rcu_dereference(peer->endpoint)->path)) {
		ovpn_count_drop(peer, OVPN_DROP_RX_WRONG_ENDPOINT, skb_queue_len(records));
	} else {
		ovpn_rx_queue(peer, records, &run->path);
		if (likely(skb_queue_empty(records)))
			return;
		ovpn_count_drop(peer, OVPN_DROP_RX_QUEUE_FULL, skb_queue_len(records));
	}
	__skb_queue_purge(records);
}

static void ovpn_udp_run_add(struct ovpn_udp_run *run, struct sk_buff *skb, const u8 *header)
{
	memcpy(ovpn_rx_cb(skb)->header, header, OVPN_MAX_HEADER_LEN);
	ovpn_rx_cb(skb)->outer_dsfield = ovpn_dsfield(skb_network_header(skb));
	__skb_pull(skb, sizeof(struct udphdr));
	/* The skb outlives this RCU section, and holds neither its dst nor its
	 * device.
	 */
	skb_dst_drop(skb);
	skb->dev = NULL;
	__skb_queue_tail(&run->records, skb);
}

static bool ovpn_udp_run_continues(const struct ovpn_udp_run *run, const u8 *header,
				   const struct ovpn_path *path)
{
	return !memcmp(header, ovpn_udp_run_header(run), OVPN_OP_AND_PEER_ID_LEN) &&
	       ovpn_path_equal(path, &run->path) &&
	       skb_queue_len(&run->records) < OVPN_BATCH_RECORDS;
}

/* Copies the first OVPN_MAX_HEADER_LEN bytes of a datagram, or all that it has.
 * Once UDP has split a GRO packet, they are at the start of the first fragment.
 */
static bool ovpn_udp_read_header(const struct sk_buff *skb, u8 *header)
{
	const skb_frag_t *frag = &skb_shinfo(skb)->frags[0];
	unsigned int len = skb->len - sizeof(struct udphdr);

	if (skb_headlen(skb) == sizeof(struct udphdr) && skb_shinfo(skb)->nr_frags &&
	    skb_frag_size(frag) >= OVPN_MAX_HEADER_LEN && !IS_ENABLED(CONFIG_HIGHMEM) &&
	    skb_frag_page(frag)) {
		memcpy(header, skb_frag_address(frag), OVPN_MAX_HEADER_LEN);
		return true;
	}

	return len >= OVPN_OP_AND_PEER_ID_LEN &&
	       !skb_copy_bits(skb, sizeof(struct udphdr), header,
			      min_t(unsigned int, len, OVPN_MAX_HEADER_LEN));
}

/* Returns 0 if it has taken the datagram, and 1 to leave it to the socket.
 *
 * UDP splits a GRO packet, and passes its datagrams one after another, each still
 * linked to the next. They are collected, so that their peer is found and its queue
 * locked only once. PREEMPT_RT could switch to another packet in between.
 */
int ovpn_udp_receive(struct sock *sk, struct sk_buff *skb)
{
	bool more = !IS_ENABLED(CONFIG_PREEMPT_RT) && skb->next;
	struct ovpn_udp_run single __uninitialized;
	struct ovpn_udp *udp = ovpn_udp_of(sk);
	u8 header[OVPN_MAX_HEADER_LEN];
	struct ovpn_udp_run *run;
	struct ovpn_peer *peer;
	bool has_header;

	if (unlikely(!udp || !ovpn_udp_read_path(&single.path, skb)))
		return 1;

	has_header = ovpn_udp_read_header(skb, header);
	run = this_cpu_ptr(udp->runs);
	if (!skb_queue_empty(&run->records) &&
	    !(has_header && ovpn_udp_run_continues(run, header, &single.path)))
		ovpn_udp_run_end(udp, run);

	if (unlikely(!has_header)) {
		ovpn_count_dev_drop(udp->ovpn, OVPN_DROP_RX_TRUNCATED, 1);
		kfree_skb(skb);
		return 0;
	}

	if (likely(ovpn_op_is_data(header[0]))) {
		if (skb_queue_empty(&run->records)) {
			if (more) {
				run->path = single.path;
			} else {
				run = &single;
				__skb_queue_head_init(&run->records);
			}
		}
		ovpn_udp_run_add(run, skb, header);
		if (!more)
			ovpn_udp_run_end(udp, run);
		return 0;
	}

	/* A hard reset begins a new connection, wherever it comes from. */
	peer = ovpn_op_is_hard_reset(header[0]) ? NULL : ovpn_endpoint_owner(udp, &single.path);
	if (!peer || !ovpn_ctrl_sock_receive(peer, skb, sizeof(struct udphdr), &single.path))
		return 1;

	consume_skb(skb);
	return 0;
}
