// SPDX-License-Identifier: GPL-2.0
/* Receive, after the tag: replay, framing, the source check, and on to the
 * stack. A peer's batches come here one at a time and in order.
 */

#include <net/inet_ecn.h>

#include "cipher.h"
#include "device.h"
#include "mss.h"
#include "napi.h"
#include "route.h"
#include "rx.h"
#include "tcp.h"
#include "tx.h"
#include "upkeep.h"

/**
 * struct ovpn_delivery - one batch on its way in
 * @peer: the sender
 * @tally: what has been accepted
 * @usage: likewise, for the cipher
 * @packets: for the stack
 * @packet_bytes: their length
 * @checked: @flow has passed the source check
 * @flow: the addresses of the last packet
 * @relay: the other client that @flow goes to, if any
 */
struct ovpn_delivery {
	struct ovpn_peer *peer;
	struct ovpn_tally tally;
	struct ovpn_usage usage;
	struct sk_buff_head packets;
	unsigned int packet_bytes;
	bool checked;
	struct ovpn_flow flow;
	struct ovpn_peer *relay;
};

/* These return 0, or why the plaintext must be dropped. */
static enum ovpn_drop ovpn_unframe(struct sk_buff *skb, enum ovpn_framing framing)
{
	u8 marker;

	if (likely(framing == OVPN_FRAMING_NONE))
		return 0;
	if (skb->len < 2)
		return OVPN_DROP_RX_MALFORMED;

	marker = skb->data[0];
	if (framing == OVPN_FRAMING_STUB_V2) {
		if (marker != OVPN_MARKER_V2)
			return 0;
		if (skb->data[1])
			return OVPN_DROP_RX_COMPRESSED;
		__skb_pull(skb, 2);
	} else if (marker == OVPN_MARKER_PLAIN) {
		__skb_pull(skb, 1);
	} else if (marker == OVPN_MARKER_PLAIN_SWAPPED) {
		skb->data[0] = skb->data[skb->len - 1];
		__skb_trim(skb, skb->len - 1);
	} else if (marker == OVPN_MARKER_LZO || marker == OVPN_MARKER_LZ4) {
		return OVPN_DROP_RX_COMPRESSED;
	} else {
		return OVPN_DROP_RX_MALFORMED;
	}
	return 0;
}

static enum ovpn_drop ovpn_deliver_message(struct ovpn_peer *peer,
					   struct sk_buff *skb)
{
	if (skb->len == sizeof(OVPN_PING) - 1 && !memcmp(skb->data, OVPN_PING, skb->len))
		ovpn_count_event(peer->ovpn, OVPN_EVENT_RX_KEEPALIVES, 1);
	else if (skb->len >= sizeof(OVPN_OCC_EXIT) - 1 &&
		 !memcmp(skb->data, OVPN_OCC_EXIT, sizeof(OVPN_OCC_EXIT) - 1))
		ovpn_upkeep_remove(peer, OVPN_DEL_PEER_REASON_EXIT);
	else
		return OVPN_DROP_RX_MALFORMED;

	consume_skb(skb);
	return 0;
}

/* Makes @skb look like a packet that a device has received. */
static bool ovpn_prepare_packet(struct sk_buff *skb, struct net_device *dev)
{
	unsigned int misalignment = (unsigned long)skb->data % 4;
	unsigned int len;

	/* DATA_V1 and the LZO stub leave it at an odd place. */
	if (!IS_ENABLED(CONFIG_HAVE_EFFICIENT_UNALIGNED_ACCESS) && misalignment) {
		len = skb->len;
		__skb_push(skb, misalignment);
		memmove(skb->data, skb->data + misalignment, len);
		__skb_trim(skb, len);
	}

	skb_reset_mac_header(skb);
	skb_reset_network_header(skb);
	if (skb->protocol == htons(ETH_P_IP)) {
		len = ntohs(ip_hdr(skb)->tot_len);
		if (ip_hdr(skb)->ihl < 5 || len < ip_hdr(skb)->ihl * 4)
			return false;
	} else {
		len = sizeof(struct ipv6hdr) + ntohs(ipv6_hdr(skb)->payload_len);
	}
	if (len > skb->len)
		return false;

	__skb_trim(skb, len);
	skb->dev = dev;
	/* The tag has vouched for every byte. */
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	return true;
}

/* Looks up once for a run of packets between the same addresses. */
static bool ovpn_deliver_route(struct ovpn_delivery *delivery,
			       const struct sk_buff *skb)
{
	struct ovpn_peer *peer = delivery->peer;
	struct ovpn_flow flow;

	if (!ovpn_flow_read(&flow, skb->data))
		return false;
	if (delivery->checked && ipv6_addr_equal(&flow.src, &delivery->flow.src) &&
	    ipv6_addr_equal(&flow.dst, &delivery->flow.dst))
		return true;
	if (!ovpn_route_source_is_valid(peer, &flow))
		return false;

	delivery->checked = true;
	delivery->flow = flow;
	delivery->relay = READ_ONCE(peer->ovpn->client_to_client) ?
			  ovpn_route_relay(peer->ovpn, &flow) : NULL;
	return true;
}

static enum ovpn_drop ovpn_deliver_packet(struct ovpn_delivery *delivery,
					  struct sk_buff *skb)
{
	u8 outer_dsfield = ovpn_record(skb)->outer_dsfield;
	struct ovpn_peer *peer = delivery->peer;
	u16 mssfix = READ_ONCE(peer->options.mssfix);
	struct ovpn_dev *ovpn = peer->ovpn;

	if (unlikely(!ovpn_prepare_packet(skb, ovpn->dev)))
		return OVPN_DROP_RX_MALFORMED;
	if (unlikely(!netif_running(ovpn->dev)))
		return OVPN_DROP_RX_DEVICE_DOWN;
	if (ovpn->mode == OVPN_MODE_MP && !ovpn_deliver_route(delivery, skb))
		return OVPN_DROP_RX_BAD_SOURCE;
	if (!INET_ECN_is_not_ect(outer_dsfield) &&
	    INET_ECN_decapsulate(skb, outer_dsfield, ovpn_dsfield(skb->data)) > 1)
		return OVPN_DROP_RX_BAD_ECN;
	if (mssfix)
		ovpn_mss_clamp(skb->data, skb->len, mssfix);

	if (delivery->relay && delivery->relay != peer) {
		delivery->tally.vpn_bytes += skb->len;
		delivery->tally.vpn_packets++;
		ovpn_count_event(ovpn, OVPN_EVENT_CLIENT_TO_CLIENT, 1);
		ovpn_tx_queue(delivery->relay, skb);
	} else {
		delivery->packet_bytes += skb->len;
		__skb_queue_tail(&delivery->packets, skb);
	}
	return 0;
}

static enum ovpn_drop ovpn_deliver_record(struct ovpn_delivery *delivery,
					  struct ovpn_batch *batch,
					  struct sk_buff *skb)
{
	unsigned int text_len = skb->len - ovpn_layout_overhead(batch->layout);
	struct ovpn_peer *peer = delivery->peer;
	enum ovpn_drop why;

	if (unlikely(!ovpn_replay_accept(&batch->cipher->replay, ovpn_record(skb)->id)))
		return OVPN_DROP_RX_REPLAY;

	delivery->tally.link_bytes += skb->len;
	delivery->tally.link_packets++;
	delivery->usage.blocks += ovpn_blocks(text_len);

	__skb_pull(skb, batch->layout.text_offset);
	__skb_trim(skb, text_len);
	why = ovpn_unframe(skb, READ_ONCE(peer->options.framing));
	if (unlikely(why))
		return why;

	skb->protocol = ovpn_pull_ip_header(skb);
	return skb->protocol ? ovpn_deliver_packet(delivery, skb) :
			       ovpn_deliver_message(peer, skb);
}

/* What follows from having heard something fresh from the peer. */
static void ovpn_deliver_note_peer(struct ovpn_delivery *delivery,
				   struct ovpn_batch *batch)
{
	struct ovpn_cipher *cipher = batch->cipher;
	struct ovpn_peer *peer = delivery->peer;
	bool new_epoch = cipher->epoch && !cipher->heard;

	WRITE_ONCE(peer->last_rx, jiffies);
	WRITE_ONCE(peer->heard, true);
	if (unlikely(new_epoch))
		WRITE_ONCE(cipher->heard, true);

	delivery->usage.packets = cipher->replay.highest - cipher->used.packets;
	if (unlikely(ovpn_cipher_use(cipher, &delivery->usage) || new_epoch))
		ovpn_upkeep_kick(peer);

	/* A straggler from the old address must not move the peer back. */
	if (peer->udp && delivery->usage.packets)
		ovpn_endpoint_follow(peer, &batch->rx.path);
}

static void ovpn_deliver_to_stack(struct ovpn_delivery *delivery)
{
	unsigned int count = skb_queue_len(&delivery->packets);

	if (likely(ovpn_napi_receive(delivery->peer, &delivery->packets))) {
		delivery->tally.vpn_bytes += delivery->packet_bytes;
		delivery->tally.vpn_packets += count;
	} else {
		ovpn_count_drop(delivery->peer, OVPN_DROP_RX_QUEUE_FULL, count);
		__skb_queue_purge(&delivery->packets);
	}
}

void ovpn_deliver_batch(struct ovpn_batch *batch)
{
	struct ovpn_peer *peer = batch->lane->peer;
	struct ovpn_delivery delivery = { .peer = peer };
	enum ovpn_drop why;
	struct sk_buff *skb;

	__skb_queue_head_init(&delivery.packets);
	while ((skb = __skb_dequeue(&batch->out))) {
		why = ovpn_peer_is_removed(peer) ? OVPN_DROP_RX_NO_PEER :
		      ovpn_deliver_record(&delivery, batch, skb);
		if (unlikely(why)) {
			ovpn_count_drop(peer, why, 1);
			kfree_skb(skb);
		}
	}

	if (!skb_queue_empty(&delivery.packets))
		ovpn_deliver_to_stack(&delivery);
	if (delivery.tally.link_packets) {
		ovpn_count_rx(peer, &delivery.tally);
		ovpn_deliver_note_peer(&delivery, batch);
	}
	if (peer->tcp)
		ovpn_tcp_resume_reading(peer->tcp);
}
