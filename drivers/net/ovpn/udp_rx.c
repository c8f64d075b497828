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

static void ovpn_udp_receive_data(struct ovpn_udp *udp, struct sk_buff *skb,
				  const u8 *header, const struct ovpn_path *path)
{
	struct ovpn_peer *peer = ovpn_udp_sender(udp, header, path);
	enum ovpn_drop why = OVPN_DROP_RX_WRONG_ENDPOINT;

	if (unlikely(!peer)) {
		ovpn_count_dev_drop(udp->ovpn, OVPN_DROP_RX_NO_PEER, 1);
		kfree_skb(skb);
		return;
	}

	if (!READ_ONCE(peer->options.no_float) ||
	    ovpn_path_same_remote(path, &rcu_dereference(peer->endpoint)->path)) {
		ovpn_rx_cb(skb)->outer_dsfield = ovpn_dsfield(skb_network_header(skb));
		__skb_pull(skb, sizeof(struct udphdr));
		/* The skb outlives this RCU section, and holds neither its dst
		 * nor its device.
		 */
		skb_dst_drop(skb);
		skb->dev = NULL;
		if (likely(ovpn_rx_queue(peer, skb, header, path)))
			return;
		why = OVPN_DROP_RX_QUEUE_FULL;
	}

	ovpn_count_drop(peer, why, 1);
	kfree_skb(skb);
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

/* Returns 0 if it has taken the datagram, and 1 to leave it to the socket. */
int ovpn_udp_receive(struct sock *sk, struct sk_buff *skb)
{
	struct ovpn_udp *udp = ovpn_udp_of(sk);
	struct ovpn_path path __uninitialized;
	u8 header[OVPN_MAX_HEADER_LEN];
	struct ovpn_peer *peer;

	if (unlikely(!udp || !ovpn_udp_read_path(&path, skb)))
		return 1;

	if (unlikely(!ovpn_udp_read_header(skb, header))) {
		ovpn_count_dev_drop(udp->ovpn, OVPN_DROP_RX_TRUNCATED, 1);
		kfree_skb(skb);
		return 0;
	}

	if (likely(ovpn_op_is_data(header[0]))) {
		ovpn_udp_receive_data(udp, skb, header, &path);
		return 0;
	}

	/* A hard reset begins a new connection, wherever it comes from. */
	peer = ovpn_op_is_hard_reset(header[0]) ? NULL : ovpn_endpoint_owner(udp, &path);
	if (!peer || !ovpn_ctrl_sock_receive(peer, skb, sizeof(struct udphdr), &path))
		return 1;

	consume_skb(skb);
	return 0;
}
