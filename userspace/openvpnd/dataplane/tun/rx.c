// SPDX-License-Identifier: MIT
/* From a peer to the device. Nothing about a peer changes before a tag verifies. */
#include <errno.h>

#include "dataplane/tun/tun.h"

static void count_received(struct dataplane_peer *peer, size_t bytes, size_t packets)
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
	struct coalescer *coalescer = &tun->input.coalescer;
	size_t count = coalescer->count;
	struct dataplane_peer *peer = tun->input.peer;

	if (!peer)
		return;
	if (writev(tun->fd, coalescer->iov, coalescer_finish(coalescer)) < 0)
		tun_count_drop(tun, peer, write_failure(errno), count);
	else
		count_received(peer, coalescer->bytes, count);
	tun->input.peer = NULL;
}

static void write_to_device(struct dataplane_peer *peer, const struct inet_packet *packet)
{
	struct tun *tun = peer->tun;
	struct tun_input *input = &tun->input;

	if (input->peer != peer || !coalescer_add(&input->coalescer, packet)) {
		tun_rx_flush(tun);
		input->peer = peer;
		coalescer_add(&input->coalescer, packet);
	}
	if (input->coalescer.closed || !tun->has_tso)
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

static enum ovpn_drop deliver_packet(struct dataplane_peer *peer, struct inet_packet *packet,
				     uint8_t outer_dsfield)
{
	struct tun *tun = peer->tun;
	struct dataplane_peer *relay = NULL;
	struct ovpn_ip ip;

	if (tun->multipeer) {
		ip = inet_source(packet);
		if (tun_peer_by_address(tun, &ip) != peer)
			return bad_source_reason(packet);
	}
	if (outer_dsfield && !inet_take_outer_ecn(packet, outer_dsfield))
		return OVPN_DROP_RX_BAD_ECN;
	if (peer->spec.mss)
		inet_clamp_mss(packet, peer->spec.mss);

	if (tun->client_to_client) {
		ip = inet_destination(packet);
		relay = tun_peer_by_address(tun, &ip);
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

static enum ovpn_drop deliver(struct dataplane_peer *peer, const struct plaintext *text,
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

static struct data_key *key_by_id(const struct dataplane_peer *peer, uint8_t id)
{
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		if (peer->keys[slot] && peer->keys[slot]->id == id)
			return peer->keys[slot];
	return NULL;
}

static enum ovpn_drop receive(struct dataplane_peer *peer, uint8_t *record, size_t len,
			      const struct udp_meta *meta)
{
	struct data_key *key = key_by_id(peer, control_key_id(record));
	struct plaintext text;
	enum ovpn_drop why;

	if (peer->gone)
		return OVPN_DROP_RX_NO_PEER;
	if (meta && !peer->spec.may_float &&
	    endpoint_compare(&meta->path.remote, &peer->spec.path.remote))
		return OVPN_DROP_RX_WRONG_ENDPOINT;

	why = record_open(key, record, len, &text);
	if (data_key_has_news(key))
		tun_peer_schedule_work(peer);
	if (why)
		return why;

	tun_count(peer, OVPN_TRAFFIC_LINK_RX_BYTES, len);
	tun_count(peer, OVPN_TRAFFIC_LINK_RX_PACKETS, 1);
	peer->last_rx = tun_now(peer->tun);
	peer->heard = true;
	/* A straggler from the old address must not move the peer back. */
	if (meta && text.newest)
		tun_peer_follow(peer, &meta->path);

	return record_unframe(peer->spec.framing, &text) ?:
	       deliver(peer, &text, meta ? meta->dsfield : 0);
}

void tun_rx_record(struct dataplane_peer *peer, uint8_t *record, size_t len,
		   const struct udp_meta *meta)
{
	enum ovpn_drop why = receive(peer, record, len, meta);

	if (why)
		tun_count_drop(peer->tun, peer, why, 1);
}

void tun_rx_control(struct tun *tun, struct dataplane_peer *peer, struct transport *transport,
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
