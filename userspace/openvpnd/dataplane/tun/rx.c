// SPDX-License-Identifier: MIT
/*
 * The receive path: decrypts a peer's records, checks the packets, and writes them to the
 * tun device. A record changes a peer's address and keepalive only after it has
 * authenticated.
 */
#include <errno.h>

#include "dataplane/tun/decompress.h"
#include "dataplane/tun/tun.h"

static void count_received(struct tun_peer *peer, size_t bytes, size_t packets)
{
	tun_count(peer, OVPN_TRAFFIC_VPN_RX_BYTES, bytes);
	tun_count(peer, OVPN_TRAFFIC_VPN_RX_PACKETS, packets);
}

static enum ovpn_drop write_failure(int err)
{
	if (err == EIO || err == EBADFD)
		return OVPN_DROP_RX_DEVICE_DOWN;
	return err == EINVAL ? OVPN_DROP_RX_MALFORMED : OVPN_DROP_RX_NO_MEMORY;
}

void tun_rx_flush(struct tun *tun)
{
	struct coalescer *coalescer = &tun->rx_batch.coalescer;
	size_t count = coalescer->count;
	struct tun_peer *peer = tun->rx_batch.peer;

	if (!peer)
		return;
	if (writev(tun->fd, coalescer->iov, coalescer_finish(coalescer)) < 0)
		tun_count_drop(tun, peer, write_failure(errno), count);
	else
		count_received(peer, coalescer->bytes, count);
	tun->rx_batch.peer = NULL;
}

static void write_to_device(struct tun_peer *peer, const struct inet_packet *packet)
{
	struct tun *tun = peer->tun;
	struct tun_rx_batch *batch = &tun->rx_batch;

	if (batch->peer != peer || !coalescer_add(&batch->coalescer, packet)) {
		tun_rx_flush(tun);
		batch->peer = peer;
		coalescer_add(&batch->coalescer, packet);
	}
	if (batch->coalescer.closed || !tun->has_tso)
		tun_rx_flush(tun);
}

/*
 * Every host sends router solicitations, multicast reports and the like from a
 * link-local or unspecified address. They must not look like a missing iroute.
 */
static enum ovpn_drop bad_source_reason(const struct inet_packet *packet)
{
	struct in6_addr ipv6;
	uint32_t ipv4;
	bool link_scoped;

	if (packet->ipv6) {
		memcpy(&ipv6, packet->data + IPV6_AT(ip6_src), sizeof(ipv6));
		link_scoped = IN6_IS_ADDR_UNSPECIFIED(&ipv6) || IN6_IS_ADDR_LINKLOCAL(&ipv6);
	} else {
		ipv4 = get_be32(packet->data + IPV4_AT(saddr));
		link_scoped = ipv4 == INADDR_ANY || ipv4 >> 16 == (169 << 8 | 254);
	}
	return link_scoped ? OVPN_DROP_RX_LINK_LOCAL : OVPN_DROP_RX_BAD_SOURCE;
}

static enum ovpn_drop deliver_packet(struct tun_peer *peer, struct inet_packet *packet,
				     uint8_t outer_dsfield)
{
	struct tun *tun = peer->tun;
	struct tun_peer *relay = NULL;
	struct ovpn_ip ip;

	if (tun->multipeer) {
		ip = inet_source(packet);
		if (tun_peer_by_address(tun, peer, TUN_LOOKUP_SOURCE, &ip) != peer)
			return bad_source_reason(packet);
	}
	if (outer_dsfield && !inet_ecn_decapsulate(packet, outer_dsfield))
		return OVPN_DROP_RX_BAD_ECN;
	if (peer->base.spec.mss)
		inet_clamp_mss(packet, peer->base.spec.mss);

	if (tun->client_to_client && inet_is_multicast(packet)) {
		tun->events[OVPN_EVENT_CLIENT_TO_CLIENT]++;
		tun_multicast_send(tun, peer, packet);
	} else if (tun->client_to_client) {
		ip = inet_destination(packet);
		relay = tun_peer_by_address(tun, peer, TUN_LOOKUP_RELAY, &ip);
	}
	if (relay && relay != peer) {
		count_received(peer, packet->len, 1);
		tun->events[OVPN_EVENT_CLIENT_TO_CLIENT]++;
		tun_tx_packet(relay, packet);
	} else {
		write_to_device(peer, packet);
	}
	return 0;
}

static enum ovpn_drop deliver(struct tun_peer *peer, const struct plaintext *text,
			      uint8_t outer_dsfield)
{
	struct inet_packet packet;

	if (inet_parse(&packet, text->data, text->len))
		return deliver_packet(peer, &packet, outer_dsfield);

	if (text->len == sizeof(record_ping) && !memcmp(text->data, record_ping, text->len))
		peer->tun->events[OVPN_EVENT_RX_KEEPALIVES]++;
	else if (text->len >= sizeof(record_exit) &&
		 !memcmp(text->data, record_exit, sizeof(record_exit)))
		tun_peer_expire(peer, OVPN_DEL_PEER_REASON_EXIT);
	else
		return OVPN_DROP_RX_MALFORMED;
	return 0;
}

static __cold enum ovpn_drop deliver_compressed(struct tun_peer *peer, struct plaintext *text,
						uint8_t outer_dsfield)
{
	struct tun *tun = peer->tun;
	enum ovpn_drop why;

	if (!peer->base.spec.decompress) {
		if (!peer->base.compressed)
			tun_peer_schedule_work(peer);
		peer->base.compressed = true;
		return OVPN_DROP_RX_COMPRESSED;
	}
	if (!decompress(text, tun->decompressed, peer->base.spec.max_packet))
		return OVPN_DROP_RX_MALFORMED;
	why = deliver(peer, text, outer_dsfield);
	/* The batch points into the buffer, which the next packet overwrites. */
	tun_rx_flush(tun);
	return why;
}

static inline enum ovpn_drop deliver_framed(struct tun_peer *peer, struct plaintext *text,
					    uint8_t outer_dsfield)
{
	enum ovpn_drop why = record_unframe(peer->base.spec.framing, text);

	if (!why)
		return deliver(peer, text, outer_dsfield);
	return why == OVPN_DROP_RX_COMPRESSED ? deliver_compressed(peer, text, outer_dsfield) : why;
}

static __cold enum ovpn_drop deliver_fragment(struct tun_peer *peer, struct plaintext *text,
					      uint8_t outer_dsfield)
{
	enum ovpn_drop why;

	switch (reassembler_add(&peer->reassembler, text, tun_now(peer->tun))) {
	case REASSEMBLY_WHOLE:
		return deliver_framed(peer, text, outer_dsfield);
	case REASSEMBLY_COMPLETE:
		why = deliver_framed(peer, text, outer_dsfield);
		/* The batch points into the reassembler, which the next fragment may overwrite. */
		tun_rx_flush(peer->tun);
		return why;
	case REASSEMBLY_PENDING:
		return 0;
	case REASSEMBLY_NO_MEMORY:
		return OVPN_DROP_RX_NO_MEMORY;
	default:
		return OVPN_DROP_RX_MALFORMED;
	}
}

static struct data_key *key_by_id(const struct tun_peer *peer, uint8_t id)
{
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		if (peer->keys[slot] && peer->keys[slot]->id == id)
			return peer->keys[slot];
	return NULL;
}

static enum ovpn_drop receive(struct tun_peer *peer, uint8_t *record, size_t len,
			      const struct udp_meta *meta)
{
	struct data_key *key = key_by_id(peer, control_key_id(record));
	struct plaintext text;
	enum ovpn_drop why;

	if (peer->base.gone)
		return OVPN_DROP_RX_NO_PEER;
	if (meta && !peer->base.spec.may_float &&
	    endpoint_compare(&meta->path.remote, &peer->base.spec.path.remote))
		return OVPN_DROP_RX_WRONG_ENDPOINT;

	why = record_decrypt(key, record, len, &text);
	if (data_key_rekey_pending(key))
		tun_peer_schedule_work(peer);
	if (why)
		return why;

	tun_count(peer, OVPN_TRAFFIC_LINK_RX_BYTES, len);
	tun_count(peer, OVPN_TRAFFIC_LINK_RX_PACKETS, 1);
	peer->last_rx = tun_now(peer->tun);
	peer->rx_confirmed = true;
	/* A delayed record from the old address must not float the peer back. */
	if (meta && text.newest)
		tun_peer_update_endpoint(peer, &meta->path);

	if (peer->base.spec.fragment.size)
		return deliver_fragment(peer, &text, meta ? meta->dsfield : 0);
	return deliver_framed(peer, &text, meta ? meta->dsfield : 0);
}

void tun_rx_record(struct tun_peer *peer, uint8_t *record, size_t len,
		   const struct udp_meta *meta)
{
	enum ovpn_drop why = receive(peer, record, len, meta);

	if (why)
		tun_count_drop(peer->tun, peer, why, 1);
}

void tun_rx_control(struct tun *tun, struct tun_peer *peer, struct transport *transport,
		    const uint8_t *packet, size_t len, const struct path *path)
{
	if (len > PROTO_MAX_PACKET) {
		tun_count_drop(tun, peer, OVPN_DROP_RX_CONTROL_OVERFLOW, 1);
		return;
	}
	if (peer)
		tun->events[OVPN_EVENT_RX_CONTROL_PACKETS]++;
	tun_flush(tun);
	transport->events->packet(transport->owner, packet, len, path);
}
