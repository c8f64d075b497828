// SPDX-License-Identifier: MIT
/* Records in datagrams, many to a system call: GSO out, GRO and recvmmsg() in. */
#include <errno.h>
#include <netinet/udp.h>

#include "dataplane/tun/tun.h"
#include "util/log.h"

#define GSO_MAX_SEGMENTS	64
/* With IPv6, UDP and link headers this stays under a device's 64 KiB. */
#define GSO_MAX_LEN		65400
/* The defaults hold three batches, less than a turn of the loop sends. */
#define SEND_BUFFER_LEN		(1 << 20)
#define RECEIVE_BUFFER_LEN	(4 << 20)

static struct dataplane_peer *sender_of(struct tun *tun, struct transport *transport,
					const uint8_t *record, size_t len, const struct path *path)
{
	uint32_t id = record_peer_id(record, len);
	struct dataplane_peer *peer;

	if (!tun->multipeer)
		peer = tun->peers;
	else if (id == OVPN_PEER_ID_NONE)
		peer = tun_peer_by_endpoint(tun, transport, path);
	else
		peer = tun_peer_by_id(tun, id);
	return peer && peer->spec.transport == transport ? peer : NULL;
}

static void receive_datagram(struct tun *tun, struct transport *transport,
			     uint8_t *data, size_t len, const struct udp_meta *meta)
{
	struct dataplane_peer *peer;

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
	struct udp_msg_storage envelopes[TUN_RECEIVE_BUFFERS];
	struct mmsghdr messages[TUN_RECEIVE_BUFFERS];
	struct tun *tun = transport->reader_state;
	int count;

	for (int i = 0; i < TUN_RECEIVE_BUFFERS; i++)
		messages[i].msg_hdr = udp_message(&envelopes[i], tun->buffers[i], TUN_BUFFER_LEN);
	count = recvmmsg(transport->fd, messages, TUN_RECEIVE_BUFFERS, 0, NULL);

	for (int i = 0; i < count; i++) {
		struct udp_meta meta = udp_received(&messages[i].msg_hdr);
		size_t len = messages[i].msg_len, step = meta.segment_len ?: len;

		for (size_t at = 0; at < len; at += step)
			receive_datagram(tun, transport, tun->buffers[i] + at,
					 MIN(step, len - at), &meta);
	}
	tun_flush(tun);
}

/* Without any of these options we only lose speed, or ECN. */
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

/* All records but the last must have the same length. */
bool tun_udp_has_room(const struct tun_output *output, size_t len, uint8_t dsfield)
{
	size_t count = output->stats.link_packets;

	return output->peer->tun->has_udp_gso && dsfield == output->dsfield &&
	       len <= output->record_len && output->len == count * output->record_len &&
	       count < GSO_MAX_SEGMENTS && output->len + len <= GSO_MAX_LEN;
}

static int send_singly(struct tun_output *output, struct udp_meta *meta)
{
	int err = 0;

	meta->segment_len = 0;
	for (size_t at = 0; at < output->len && !err; at += output->record_len)
		err = udp_send_meta(output->peer->spec.transport, meta, output->data + at,
				    MIN(output->record_len, output->len - at));
	return err;
}

static int send_batch(struct tun_output *output, struct udp_meta *meta)
{
	int err;

	meta->segment_len = output->record_len;
	err = udp_send_meta(output->peer->spec.transport, meta, output->data, output->len);
	if (!err)
		output->peer->tun->events[OVPN_EVENT_TX_GSO_BATCHES]++;

	/* Records over the path's MTU, IPsec, or a device without checksums. */
	if (err == -EINVAL || err == -EMSGSIZE || err == -EIO)
		return send_singly(output, meta);
	return err;
}

enum ovpn_drop tun_udp_send(struct tun_output *output)
{
	struct udp_meta meta = { .path = output->peer->spec.path, .dsfield = output->dsfield };
	int err = output->stats.link_packets > 1 ? send_batch(output, &meta) :
						   send_singly(output, &meta);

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
