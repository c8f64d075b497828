// SPDX-License-Identifier: MIT
/*
 * Copies multicast packets to a server's peers. A packet waits in a queue, and a timer
 * makes a few copies at a time, so that thousands of peers do not stall the event loop.
 */
#include <stdlib.h>
#include <utlist.h>

#include "dataplane/tun/tun.h"

/* Peers may fill only half of the queue, so that they cannot crowd out the host. */
#define QUEUE_LIMIT	(2 << 20)
#define RELAY_LIMIT	(1 << 20)
#define PEER_LIMIT	(256 << 10)
/* What a packet is charged besides its length, about as much as in the kernel. */
#define PACKET_OVERHEAD	768
/* The copies that are made before each pause. */
#define BUDGET		128
#define PAUSE_MS	1

struct tun_multicast_packet {
	struct tun_multicast_packet *prev, *next;
	struct tun_peer *sender;	/* NULL for the host, or a deleted peer */
	struct inet_packet packet;
	uint8_t data[];
};

static size_t charge(const struct inet_packet *packet)
{
	return packet->len + PACKET_OVERHEAD;
}

static bool has_room(const struct tun_multicast *multicast, const struct tun_peer *sender)
{
	if (!sender)
		return multicast->bytes < QUEUE_LIMIT;
	return multicast->bytes < RELAY_LIMIT && sender->multicast_bytes < PEER_LIMIT;
}

void tun_multicast_send(struct tun *tun, struct tun_peer *sender,
			const struct inet_packet *packet)
{
	struct tun_multicast *multicast = &tun->multicast;
	struct tun_multicast_packet *queued;

	if (!has_room(multicast, sender)) {
		tun_count_drop(tun, NULL, OVPN_DROP_TX_QUEUE_FULL, 1);
		return;
	}
	queued = malloc(sizeof(*queued) + packet->len);
	if (!queued) {
		tun_count_drop(tun, NULL, OVPN_DROP_TX_NO_MEMORY, 1);
		return;
	}
	queued->sender = sender;
	queued->packet = *packet;
	queued->packet.data = memcpy(queued->data, packet->data, packet->len);

	multicast->bytes += charge(packet);
	if (sender)
		sender->multicast_bytes += charge(packet);
	if (!multicast->queue) {
		multicast->next_peer = tun->peers;
		timer_start(multicast->timer, 0);
	}
	DL_APPEND(multicast->queue, queued);
}

static void dequeue(struct tun *tun)
{
	struct tun_multicast *multicast = &tun->multicast;
	struct tun_multicast_packet *first = multicast->queue;

	multicast->bytes -= charge(&first->packet);
	if (first->sender)
		first->sender->multicast_bytes -= charge(&first->packet);
	DL_DELETE(multicast->queue, first);
	free(first);
	multicast->next_peer = tun->peers;
}

static void make_copies(void *arg)
{
	struct tun *tun = arg;
	struct tun_multicast *multicast = &tun->multicast;

	for (int budget = BUDGET; multicast->queue && budget; budget--) {
		struct tun_peer *peer = multicast->next_peer;

		if (!peer) {
			dequeue(tun);
			continue;
		}
		multicast->next_peer = peer->hh.next;
		if (peer != multicast->queue->sender)
			tun_tx_packet(peer, &multicast->queue->packet);
	}
	tun_tx_flush(tun);
	if (multicast->queue)
		timer_start(multicast->timer, PAUSE_MS);
}

void tun_multicast_forget(struct tun_peer *peer)
{
	struct tun_multicast *multicast = &peer->tun->multicast;
	struct tun_multicast_packet *queued;

	if (multicast->next_peer == peer)
		multicast->next_peer = peer->hh.next;
	if (!peer->multicast_bytes)
		return;
	DL_FOREACH(multicast->queue, queued)
		if (queued->sender == peer)
			queued->sender = NULL;
}

bool tun_multicast_open(struct tun *tun)
{
	tun->multicast.timer = timer_new(tun->spec.loop, make_copies, tun);
	if (!tun->multicast.timer)
		errmsg_set(&tun->plane.cause, "out of memory");
	return tun->multicast.timer;
}

void tun_multicast_close(struct tun *tun)
{
	while (tun->multicast.queue)
		dequeue(tun);
	timer_free(tun->multicast.timer);
}
