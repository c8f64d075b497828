// SPDX-License-Identifier: MIT
/* Carries records on UDP, many per system call: with GSO out, GRO and recvmmsg() in. */
#include <errno.h>
#include <netinet/udp.h>

#include "dataplane/tun/tun.h"
#include "transport/proxy.h"
#include "util/log.h"

#define GSO_MAX_SEGMENTS	64
/* Some cards, such as hns3, cannot cut shorter segments correctly. */
#define GSO_MIN_RECORD_LEN	256
/* With IPv6, UDP and link headers this stays under a device's 64 KiB. */
#define GSO_MAX_LEN		65400
/* The kernel's default buffers hold three batches, less than one loop iteration sends. */
#define SEND_BUFFER_LEN		(1 << 20)
#define RECEIVE_BUFFER_LEN	(4 << 20)

static struct tun_peer *sender_of(struct tun *tun, struct transport *transport,
				  const uint8_t *record, size_t len, const struct path *path)
{
	uint32_t id = record_peer_id(record, len);
	struct tun_peer *peer;

	if (!tun->multipeer)
		peer = tun->peers;
	else if (id == OVPN_PEER_ID_NONE)
		peer = tun_peer_by_endpoint(tun, transport, path);
	else
		peer = tun_peer_by_id(tun, id);
	return peer && peer->base.spec.transport == transport ? peer : NULL;
}

static void receive_datagram(struct tun *tun, struct transport *transport,
			     uint8_t *data, size_t len, const struct udp_meta *meta)
{
	struct tun_peer *peer;

	if (transport->relay && !relay_strip_header(transport->relay, &meta->path, &data, &len)) {
		tun_count_drop(tun, NULL, OVPN_DROP_RX_NO_PEER, 1);
		return;
	}
	if (!record_is_data(data, len)) {
		peer = tun_peer_by_endpoint(tun, transport, &meta->path);
		tun_rx_control(tun, peer, transport, data, len, &meta->path);
		return;
	}
	peer = sender_of(tun, transport, data, len, &meta->path);
	if (peer)
		tun_rx_record(peer, data, len, meta);
	else
		tun_count_drop(tun, NULL, OVPN_DROP_RX_NO_PEER, 1);
}

static void receive(struct transport *transport)
{
	struct udp_msg_storage storage[TUN_RECEIVE_BUFFERS];
	struct mmsghdr messages[TUN_RECEIVE_BUFFERS];
	struct tun *tun = transport->reader_state;
	int count;

	for (int i = 0; i < TUN_RECEIVE_BUFFERS; i++)
		messages[i].msg_hdr = udp_msg_init(&storage[i], tun->buffers[i], TUN_BUFFER_LEN);
	count = recvmmsg(transport->fd, messages, TUN_RECEIVE_BUFFERS, 0, NULL);

	for (int i = 0; i < count; i++) {
		struct udp_meta meta = udp_msg_parse(&messages[i].msg_hdr);
		size_t len = messages[i].msg_len, step = meta.segment_len ?: len;

		for (size_t at = 0; at < len; at += step)
			receive_datagram(tun, transport, tun->buffers[i] + at,
					 MIN(step, len - at), &meta);
	}
	tun_flush(tun);
}

/* A socket option that fails here costs only speed, or ECN. */
void tun_udp_attach(struct tun *tun, struct transport *transport)
{
	int fd = transport->fd;

	if (transport->reader)
		return;
	transport->reader = receive;
	transport->reader_state = tun;
	transport_default_buffers(transport, SEND_BUFFER_LEN, RECEIVE_BUFFER_LEN);

	socket_set_int(fd, SOL_IP, IP_RECVTOS, 1);
	if (transport->family == AF_INET6)
		socket_set_int(fd, SOL_IPV6, IPV6_RECVTCLASS, 1);

	if (socket_set_int(fd, SOL_UDP, UDP_GRO, 1))
		log_detail("UDP has no receive offload, and will be slower: %m");
	tun->has_udp_gso = !socket_set_int(fd, SOL_UDP, UDP_SEGMENT, 0);
	if (!tun->has_udp_gso)
		log_detail("UDP has no segmentation offload, and will be slower: %m");
}

/* UDP GSO requires all records of a batch but the last to have the same length. */
bool tun_udp_has_room(const struct tun_tx_batch *batch, size_t len, uint8_t dsfield)
{
	size_t count = batch->stats.link_packets;

	return batch->peer->tun->has_udp_gso && dsfield == batch->dsfield &&
	       batch->record_len >= GSO_MIN_RECORD_LEN &&
	       len <= batch->record_len && batch->len == count * batch->record_len &&
	       count < GSO_MAX_SEGMENTS && batch->len + len <= GSO_MAX_LEN;
}

static int send_without_gso(struct tun_tx_batch *batch, struct udp_meta *meta)
{
	int err = 0;

	meta->segment_len = 0;
	for (size_t at = 0; at < batch->len && !err; at += batch->record_len)
		err = udp_send_meta(batch->peer->base.spec.transport, meta, batch->data + at,
				    MIN(batch->record_len, batch->len - at));
	return err;
}

static int send_with_gso(struct tun_tx_batch *batch, struct udp_meta *meta)
{
	int err;

	meta->segment_len = batch->record_len;
	err = udp_send_meta(batch->peer->base.spec.transport, meta, batch->data, batch->len);
	if (!err)
		batch->peer->tun->events[OVPN_EVENT_TX_GSO_BATCHES]++;

	/* GSO fails for records over the path MTU, with IPsec, or without checksum offload. */
	if (err == -EINVAL || err == -EMSGSIZE || err == -EIO)
		return send_without_gso(batch, meta);
	return err;
}

enum ovpn_drop tun_udp_send(struct tun_tx_batch *batch)
{
	struct udp_meta meta = { .path = batch->peer->base.spec.path, .dsfield = batch->dsfield };
	int err = batch->stats.link_packets > 1 ? send_with_gso(batch, &meta) :
						  send_without_gso(batch, &meta);

	switch (-err) {
	case 0:
		return 0;
	case EAGAIN:
	case ENOBUFS:
		return OVPN_DROP_TX_QUEUE_FULL;
	case ENOMEM:
		return OVPN_DROP_TX_NO_MEMORY;
	case ENETUNREACH:
	case EHOSTUNREACH:
		return OVPN_DROP_TX_NO_ROUTE;
	default:
		return OVPN_DROP_TX_TRANSPORT;
	}
}
