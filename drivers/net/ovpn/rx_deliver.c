// SPDX-License-Identifier: GPL-2.0
/* The last stage of receiving, after decryption: the replay check, the source
 * check and the hand-over to the stack. A peer's batches come here one at a
 * time and in order.
 */

#include <net/inet_ecn.h>

#include "buffer.h"
#include "crypto.h"
#include "device.h"
#include "mss.h"
#include "peer.h"
#include "route.h"
#include "rx.h"
#include "tcp.h"
#include "tx.h"

/**
 * struct ovpn_delivery - the state of delivering one batch
 * @peer: the sender
 * @stats: the traffic that has been accepted
 * @usage: what the accepted records add to the cipher's usage
 * @packets: the skbs that go to the stack
 * @packet_count: the IP packets in @packets, counted before merging
 * @packet_bytes: their total length, before merging
 * @checked: @flow has passed the source check
 * @flow: the addresses of the last packet
 * @relay: the other client that @flow goes to, if any
 * @relay_to_all: @flow goes to the host and to all other clients
 */
struct ovpn_delivery {
	struct ovpn_peer *peer;
	struct ovpn_batch_stats stats;
	struct ovpn_usage usage;
	struct sk_buff_head packets;
	unsigned int packet_count;
	unsigned int packet_bytes;
	bool checked;
	struct ovpn_flow flow;
	struct ovpn_peer *relay;
	bool relay_to_all;
};

/* Handles a plaintext that is not an IP packet: a keepalive ping or an exit
 * notification. Returns 0, or the reason to drop it.
 */
static enum ovpn_drop ovpn_deliver_message(struct ovpn_peer *peer,
					   struct sk_buff *skb)
{
	if (skb->len == sizeof(OVPN_PING) - 1 && !memcmp(skb->data, OVPN_PING, skb->len))
		ovpn_count_event(peer->ovpn, OVPN_EVENT_RX_KEEPALIVES, 1);
	else if (skb_headlen(skb) >= sizeof(OVPN_OCC_EXIT) - 1 &&
		 !memcmp(skb->data, OVPN_OCC_EXIT, sizeof(OVPN_OCC_EXIT) - 1))
		ovpn_peer_request_removal(peer, OVPN_DEL_PEER_REASON_EXIT);
	else
		return OVPN_DROP_RX_MALFORMED;

	consume_skb(skb);
	return 0;
}

/* Makes @skb look like a packet that a device has received. */
static bool ovpn_prepare_packet(struct sk_buff *skb, struct net_device *dev)
{
	unsigned int len;

	skb_reset_mac_header(skb);
	skb_reset_network_header(skb);
	if (skb->protocol == htons(ETH_P_IP)) {
		len = ntohs(ip_hdr(skb)->tot_len);
		if (ip_hdr(skb)->ihl < 5 || len < ip_hdr(skb)->ihl * 4)
			return false;
	} else {
		len = sizeof(struct ipv6hdr) + ntohs(ipv6_hdr(skb)->payload_len);
	}
	if (len > skb->len || pskb_trim(skb, len))
		return false;

	skb->dev = dev;
	/* ovpn_merge_header_len() has verified the segments that it accepted.
	 * The stack verifies all other packets.
	 */
	if (!skb_is_gso(skb))
		skb->ip_summed = ovpn_rx_plain_cb(skb)->header_len ? CHECKSUM_UNNECESSARY :
								     CHECKSUM_NONE;
	return true;
}

/* Checks the source address and finds the client-to-client target. Consecutive
 * packets with the same addresses share one lookup.
 */
static bool ovpn_deliver_route(struct ovpn_delivery *delivery,
			       const struct sk_buff *skb)
{
	struct ovpn_peer *peer = delivery->peer;
	struct ovpn_flow flow;
	bool relays;

	if (!ovpn_flow_read(&flow, skb->data))
		return false;
	if (delivery->checked && ipv6_addr_equal(&flow.src, &delivery->flow.src) &&
	    ipv6_addr_equal(&flow.dst, &delivery->flow.dst))
		return true;
	if (!ovpn_route_source_is_valid(peer, &flow))
		return false;

	delivery->checked = true;
	delivery->flow = flow;
	relays = READ_ONCE(peer->ovpn->client_to_client);
	delivery->relay_to_all = relays && ovpn_addr_is_multicast(&flow.dst);
	delivery->relay = relays && !delivery->relay_to_all ?
			  ovpn_route_relay(peer->ovpn, &flow) : NULL;
	return true;
}

/* Every host sends router solicitations, multicast reports and the like from
 * addresses that no server assigns. They must not look like a missing route.
 */
static noinline enum ovpn_drop ovpn_bad_source_reason(const struct sk_buff *skb)
{
	struct ovpn_flow flow;

	if (ovpn_flow_read(&flow, skb->data) && ovpn_addr_is_link_scoped(&flow.src))
		return OVPN_DROP_RX_LINK_LOCAL;
	return OVPN_DROP_RX_BAD_SOURCE;
}

static enum ovpn_drop ovpn_deliver_packet(struct ovpn_delivery *delivery,
					  struct sk_buff *skb)
{
	u8 outer_dsfield = ovpn_rx_plain_cb(skb)->outer_dsfield;
	unsigned int count = ovpn_rx_plain_cb(skb)->count;
	struct ovpn_peer *peer = delivery->peer;
	u16 mssfix = READ_ONCE(peer->options.mssfix);
	struct ovpn_dev *ovpn = peer->ovpn;

	if (unlikely(!ovpn_prepare_packet(skb, ovpn->dev)))
		return OVPN_DROP_RX_MALFORMED;
	if (unlikely(!netif_running(ovpn->dev)))
		return OVPN_DROP_RX_DEVICE_DOWN;
	if (ovpn->mode == OVPN_MODE_MP && !ovpn_deliver_route(delivery, skb))
		return ovpn_bad_source_reason(skb);
	if (!INET_ECN_is_not_ect(outer_dsfield) &&
	    INET_ECN_decapsulate(skb, outer_dsfield, ovpn_dsfield(skb->data)) > 1)
		return OVPN_DROP_RX_BAD_ECN;
	if (mssfix)
		ovpn_mss_clamp(skb->data, skb_headlen(skb), mssfix);

	if (unlikely(delivery->relay_to_all)) {
		ovpn_count_event(ovpn, OVPN_EVENT_CLIENT_TO_CLIENT, count);
		ovpn_multicast_relay(peer, skb);
	}
	if (delivery->relay && delivery->relay != peer) {
		delivery->stats.vpn_bytes += ovpn_rx_plain_bytes(skb);
		delivery->stats.vpn_packets += count;
		ovpn_count_event(ovpn, OVPN_EVENT_CLIENT_TO_CLIENT, count);
		ovpn_tx_queue(delivery->relay, skb);
	} else {
		delivery->packet_bytes += ovpn_rx_plain_bytes(skb);
		delivery->packet_count += count;
		__skb_queue_tail(&delivery->packets, skb);
	}
	return 0;
}

/* Splits a merged skb into its packets and puts them back at the head of the
 * batch, so that each gets its own replay check.
 */
static enum ovpn_drop ovpn_deliver_split(struct ovpn_batch *batch, struct sk_buff *skb)
{
	struct ovpn_segmenter seg;
	struct sk_buff *single;

	skb_reset_network_header(skb);
	if (!ovpn_segmenter_init(&seg, skb))
		return OVPN_DROP_RX_MALFORMED;

	seg.index = seg.count;
	while (seg.index--) {
		single = ovpn_buffer_alloc_skb(ovpn_segment_len(&seg, seg.index));
		if (!single) {
			ovpn_count_drop(batch->queue->peer, OVPN_DROP_RX_NO_MEMORY, 1);
			continue;
		}
		ovpn_segmenter_write(&seg, skb, single->data);
		*ovpn_rx_plain_cb(single) = *ovpn_rx_plain_cb(skb);
		ovpn_rx_plain_cb(single)->id += seg.index;
		ovpn_rx_plain_cb(single)->count = 1;
		__skb_queue_head(&batch->out, single);
	}
	consume_skb(skb);
	return 0;
}

static void ovpn_deliver_count(struct ovpn_delivery *delivery, struct ovpn_layout layout,
			       struct sk_buff *skb)
{
	const struct ovpn_rx_plain_cb *cb = ovpn_rx_plain_cb(skb);
	unsigned int text_bytes = ovpn_rx_plain_bytes(skb) + cb->count * cb->framing_len;
	unsigned int full = cb->count - 1, full_len = cb->packet_len + cb->framing_len;

	delivery->stats.link_bytes += text_bytes + cb->count * ovpn_layout_overhead(layout);
	delivery->stats.link_packets += cb->count;
	delivery->usage.blocks += full * ovpn_blocks(full_len) +
				  ovpn_blocks(text_bytes - full * full_len);
}

static enum ovpn_drop ovpn_deliver_skb(struct ovpn_delivery *delivery,
				       struct ovpn_batch *batch, struct sk_buff *skb)
{
	struct ovpn_replay *replay = &batch->cipher->replay;
	const struct ovpn_rx_plain_cb *cb = ovpn_rx_plain_cb(skb);

	if (cb->count > 1) {
		ovpn_merge_complete(skb, cb->count, cb->packet_len - cb->header_len);
		/* Some of its packet ids may be replays. */
		if (unlikely(cb->id <= replay->highest))
			return ovpn_deliver_split(batch, skb);
		ovpn_replay_accept_new(replay, cb->id, cb->count);
		ovpn_count_event(delivery->peer->ovpn, OVPN_EVENT_RX_MERGED_PACKETS, cb->count);
	} else if (unlikely(!ovpn_replay_accept(replay, cb->id))) {
		return OVPN_DROP_RX_REPLAY;
	}

	ovpn_deliver_count(delivery, batch->layout, skb);
	if (unlikely(cb->drop_reason))
		return cb->drop_reason;

	skb->protocol = ovpn_pull_ip_header(skb);
	return skb->protocol ? ovpn_deliver_packet(delivery, skb) :
			       ovpn_deliver_message(delivery->peer, skb);
}

/* Updates the peer after a record that was authentic and not a replay. */
static void ovpn_deliver_update_peer(struct ovpn_delivery *delivery,
				     struct ovpn_batch *batch)
{
	struct ovpn_cipher *cipher = batch->cipher;
	struct ovpn_peer *peer = delivery->peer;
	bool new_epoch = cipher->epoch && !cipher->rx_confirmed;

	WRITE_ONCE(peer->last_rx, jiffies);
	WRITE_ONCE(peer->rx_confirmed, true);
	if (unlikely(new_epoch))
		WRITE_ONCE(cipher->rx_confirmed, true);

	delivery->usage.packets = cipher->replay.highest - cipher->used.packets;
	if (unlikely(ovpn_cipher_use(cipher, &delivery->usage) || new_epoch))
		ovpn_peer_schedule_work(peer);

	/* Float only on the highest packet id so far: a delayed record from the
	 * old address must not move the peer back.
	 */
	if (peer->udp && delivery->usage.packets)
		ovpn_endpoint_follow(peer, &batch->rx.path);
}

static void ovpn_deliver_to_stack(struct ovpn_delivery *delivery)
{
	unsigned int count = delivery->packet_count, bytes = delivery->packet_bytes;

	if (likely(ovpn_napi_receive(delivery->peer, &delivery->packets, count, bytes))) {
		delivery->stats.vpn_bytes += bytes;
		delivery->stats.vpn_packets += count;
	} else {
		ovpn_count_drop(delivery->peer, OVPN_DROP_RX_QUEUE_FULL, count);
		__skb_queue_purge(&delivery->packets);
	}
}

void ovpn_deliver_batch(struct ovpn_batch *batch)
{
	struct ovpn_peer *peer = batch->queue->peer;
	struct ovpn_delivery delivery = { .peer = peer };
	enum ovpn_drop why;
	struct sk_buff *skb;

	__skb_queue_head_init(&delivery.packets);
	while ((skb = __skb_dequeue(&batch->out))) {
		why = ovpn_peer_is_removed(peer) ? OVPN_DROP_RX_NO_PEER :
		      ovpn_deliver_skb(&delivery, batch, skb);
		if (unlikely(why)) {
			ovpn_count_drop(peer, why, ovpn_rx_plain_cb(skb)->count);
			kfree_skb(skb);
		}
	}

	if (!skb_queue_empty(&delivery.packets))
		ovpn_deliver_to_stack(&delivery);
	if (delivery.stats.link_packets) {
		ovpn_count_rx(peer, &delivery.stats);
		ovpn_deliver_update_peer(&delivery, batch);
	}
	if (peer->tcp)
		ovpn_tcp_resume_reading(peer->tcp);
}
