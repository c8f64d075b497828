// SPDX-License-Identifier: MIT
/*
 * The transmit path: reads packets from the tun device, finds their peer, segments and
 * encrypts them, and batches the records.
 */
#include <errno.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "dataplane/tun/segment.h"
#include "dataplane/tun/tun.h"

/* The most packets sent per loop iteration, so that the sockets are read too. */
#define TX_BUDGET 256

void tun_tx_flush(struct tun *tun)
{
	struct tun_tx_batch *batch = &tun->tx_batch;
	const struct tun_batch_stats *stats = &batch->stats;
	struct tun_peer *peer = batch->peer;
	enum ovpn_drop why;

	if (!peer)
		return;
	why = peer->stream ? tun_tcp_send(batch) : tun_udp_send(batch);
	if (why) {
		tun_count_drop(tun, peer, why, stats->link_packets);
	} else {
		tun_count(peer, OVPN_TRAFFIC_VPN_TX_BYTES, stats->vpn_bytes);
		tun_count(peer, OVPN_TRAFFIC_VPN_TX_PACKETS, stats->vpn_packets);
		tun_count(peer, OVPN_TRAFFIC_LINK_TX_BYTES, stats->link_bytes);
		tun_count(peer, OVPN_TRAFFIC_LINK_TX_PACKETS, stats->link_packets);
		peer->last_tx = tun_now(tun);
	}
	batch->peer = NULL;
	batch->len = 0;
	batch->stats = (struct tun_batch_stats){};
}

static bool has_room(const struct tun_tx_batch *batch, const struct tun_peer *peer,
		     size_t len, uint8_t dsfield)
{
	if (batch->peer != peer)
		return false;
	if (peer->stream)
		return batch->len + TCP_PREFIX_LEN + len <= sizeof(batch->data);
	return tun_udp_has_room(batch, len, dsfield);
}

static enum ovpn_drop encrypt_record(struct tun_peer *peer, const uint8_t *text, size_t text_len,
				     uint8_t dsfield)
{
	struct data_key *key = peer->keys[OVPN_KEY_SLOT_PRIMARY];
	size_t prefix_len = peer->stream ? TCP_PREFIX_LEN : 0, len;
	struct tun_tx_batch *batch = &peer->tun->tx_batch;
	enum ovpn_drop why;

	if (!key)
		return OVPN_DROP_TX_NO_KEY;
	len = record_len(key, &peer->format, text_len);
	if (len > UINT16_MAX)
		return OVPN_DROP_TX_MALFORMED;
	if (!has_room(batch, peer, len, dsfield))
		tun_tx_flush(peer->tun);

	why = record_encrypt(key, &peer->format, text, text_len,
			     batch->data + batch->len + prefix_len);
	if (data_key_rekey_pending(key))
		tun_peer_schedule_work(peer);
	if (why)
		return why;

	if (prefix_len)
		put_be16(batch->data + batch->len, len);
	if (!batch->peer) {
		batch->peer = peer;
		batch->dsfield = dsfield;
		batch->record_len = len;
	}
	batch->len += prefix_len + len;
	batch->stats.link_bytes += len;
	batch->stats.link_packets++;
	return 0;
}

/* The longest record that "fragment" allows on the peer's present path. */
static size_t max_record_len(const struct peer_spec *spec)
{
	bool ipv6 = spec->path.remote.sa.sa_family == AF_INET6;

	if (!spec->fragment.mtu)
		return spec->fragment.size;
	return spec->fragment.size - sizeof(struct udphdr) -
	       (ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr));
}

static __cold enum ovpn_drop encrypt_fragments(struct tun_peer *peer, const uint8_t *text,
					       size_t len, uint8_t dsfield)
{
	uint8_t *framed = peer->tun->to_fragment + FRAGMENT_HEADER_LEN, *fragment;
	const struct data_key *key = peer->keys[OVPN_KEY_SLOT_PRIMARY];
	struct fragmenter fragmenter;
	enum ovpn_drop why = 0;

	if (!key)
		return OVPN_DROP_TX_NO_KEY;
	len = record_frame(peer->base.spec.framing, text, len, framed);
	fragmenter_start(&fragmenter, framed, len,
			 record_room(key, &peer->format, max_record_len(&peer->base.spec)),
			 &peer->fragment_sequence);
	while (!why && fragmenter_next(&fragmenter, &fragment, &len))
		why = encrypt_record(peer, fragment, len, dsfield);
	return why;
}

static enum ovpn_drop encrypt_text(struct tun_peer *peer, const uint8_t *text, size_t len,
				   uint8_t dsfield)
{
	if (peer->base.spec.fragment.size)
		return encrypt_fragments(peer, text, len, dsfield);
	return encrypt_record(peer, text, len, dsfield);
}

bool tun_tx_message(struct tun_peer *peer, const uint8_t *message, size_t len)
{
	enum ovpn_drop why = encrypt_text(peer, message, len, 0);

	if (why)
		tun_count_drop(peer->tun, peer, why, 1);
	tun_tx_flush(peer->tun);
	return !why;
}

void tun_tx_packet(struct tun_peer *peer, const struct inet_packet *packet)
{
	uint8_t dsfield = inet_outer_dsfield(inet_dsfield(packet), peer->base.spec.passtos);
	struct tun_batch_stats *stats = &peer->tun->tx_batch.stats;
	enum ovpn_drop why;

	if (peer->base.spec.mss)
		inet_clamp_mss(packet, peer->base.spec.mss);
	if (peer->base.gone)
		why = OVPN_DROP_TX_NO_PEER;
	else if (peer->stream && tun_tcp_is_congested(peer))
		why = OVPN_DROP_TX_QUEUE_FULL;
	else
		why = encrypt_text(peer, packet->data, packet->len, dsfield);

	if (why) {
		tun_count_drop(peer->tun, peer, why, 1);
		return;
	}
	stats->vpn_bytes += packet->len;
	stats->vpn_packets++;
}

/* Whether @packet is one of the peer's own outer packets, routed back into the tunnel. */
static bool is_loop(const struct tun_peer *peer, const struct inet_packet *packet,
		    const struct ovpn_ip *destination)
{
	const union ovpn_endpoint *remote = &peer->base.spec.path.remote;
	const uint8_t *ports = packet->data + packet->transport_at;

	if (packet->protocol != (peer->stream ? IPPROTO_TCP : IPPROTO_UDP) ||
	    !packet->transport_at || packet->transport_at + 4 > packet->len ||
	    get_be16(ports) != peer->local_port ||
	    get_be16(ports + 2) != ntohs(remote->v4.sin_port) ||
	    destination->family != remote->sa.sa_family)
		return false;
	return packet->ipv6 ? IN6_ARE_ADDR_EQUAL(&destination->v6, &remote->v6.sin6_addr) :
			      destination->v4.s_addr == remote->v4.sin_addr.s_addr;
}

/* Returns the number of segments in the packet, whether they were sent or dropped. */
static size_t transmit(struct tun *tun, const struct virtio_net_hdr *offload,
		       uint8_t *data, size_t len)
{
	struct segmenter segmenter;
	struct ovpn_ip destination;
	struct inet_packet packet;
	struct tun_peer *peer;

	if (!inet_parse(&packet, data, len) ||
	    !segmenter_start(&segmenter, &packet, offload)) {
		tun_count_drop(tun, NULL, OVPN_DROP_TX_MALFORMED, 1);
		return 1;
	}

	destination = inet_destination(&packet);
	peer = tun->multipeer ? tun_peer_by_address(tun, NULL, TUN_LOOKUP_OUTPUT, &destination) :
				tun->peers;
	if (!peer && tun->peers && inet_is_multicast(&packet)) {
		while (segmenter_next(&segmenter, &packet))
			tun_multicast_send(tun, NULL, &packet);
		return segmenter.count;
	}

	if (!peer)
		tun_count_drop(tun, NULL, OVPN_DROP_TX_NO_PEER, segmenter.count);
	else if (is_loop(peer, &packet, &destination))
		tun_count_drop(tun, peer, OVPN_DROP_TX_LOOP, segmenter.count);
	else
		while (segmenter_next(&segmenter, &packet))
			tun_tx_packet(peer, &packet);
	return segmenter.count;
}

void tun_tx_ready(void *arg)
{
	struct tun *tun = arg;
	uint8_t *buffer = tun->buffers[0];
	struct virtio_net_hdr offload;
	bool lost = false;

	for (size_t count = 0; count < TX_BUDGET;) {
		ssize_t len = read(tun->fd, buffer, TUN_BUFFER_LEN);

		if (len < (ssize_t)sizeof(offload)) {
			lost = len < 0 && errno == EBADFD;
			break;
		}
		memcpy(&offload, buffer, sizeof(offload));
		count += transmit(tun, &offload, buffer + sizeof(offload),
				  len - sizeof(offload));
	}
	tun_tx_flush(tun);
	if (lost)
		tun_link_lost(tun);
}
