// SPDX-License-Identifier: MIT
/*
 * Copies multicast packets to a server's peers. A packet waits in a queue, and a timer
 * makes a few copies at a time, so that thousands of peers do not stall the event loop.
 *
 * With many peers a full queue takes seconds to send, which a routing protocol's hellos
 * cannot wait for. So each sender has its own queue. The host's is served first, and the
 * peers' take turns.
 */
#include <stdlib.h>
#include <utlist.h>

#include "dataplane/tun/tun.h"

/* For the host's queue, and for the peers' queues together. */
#define QUEUE_LIMIT	(1 << 20)
/* What a packet is charged besides its length, about as much as in the kernel. */
#define PACKET_OVERHEAD	768
/* The copies after which a queue's turn ends, and after which there is a pause. */
#define TURN		32
#define BUDGET		128
#define PAUSE_MS	1

struct tun_multicast_packet {
	struct tun_multicast_packet *prev, *next;
	struct inet_packet packet;
	uint8_t data[];
};

static size_t charge(const struct inet_packet *packet)
{
	return packet->len + PACKET_OVERHEAD;
}

/* The queue whose turn it is, or NULL if all are empty. */
static struct tun_multicast_queue *next_queue(struct tun_multicast *multicast)
{
	return multicast->host.packets ? &multicast->host : multicast->turns;
}

/*
 * A peer may hold a third as much as is still free. So one peer gets a quarter of the limit,
 * and several that flood still leave room for the others.
 */
static bool has_room(const struct tun_multicast *multicast, const struct tun_peer *sender)
{
	if (!sender)
		return multicast->host.bytes < QUEUE_LIMIT;
	return multicast->relayed_bytes + 3 * sender->multicast.bytes < QUEUE_LIMIT;
}

void tun_multicast_send(struct tun *tun, struct tun_peer *sender,
			const struct inet_packet *packet)
{
	struct tun_multicast *multicast = &tun->multicast;
	struct tun_multicast_queue *queue = sender ? &sender->multicast : &multicast->host;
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
	queued->packet = *packet;
	queued->packet.data = memcpy(queued->data, packet->data, packet->len);

	if (!next_queue(multicast))
		timer_start(multicast->timer, 0);
	if (!queue->packets) {
		queue->next_peer = tun->peers;
		if (sender)
			DL_APPEND(multicast->turns, queue);
	}
	DL_APPEND(queue->packets, queued);
	queue->bytes += charge(packet);
	if (sender)
		multicast->relayed_bytes += charge(packet);
}

static void dequeue(struct tun *tun, struct tun_multicast_queue *queue)
{
	struct tun_multicast_packet *first = queue->packets;
	struct tun_multicast *multicast = &tun->multicast;

	DL_DELETE(queue->packets, first);
	queue->bytes -= charge(&first->packet);
	queue->next_peer = tun->peers;
	if (queue != &multicast->host) {
		multicast->relayed_bytes -= charge(&first->packet);
		if (!queue->packets)
			DL_DELETE(multicast->turns, queue);
	}
	free(first);
}

/* Copies the first packet of @queue to the next few peers. Returns the cost, at least 1. */
static int take_turn(struct tun *tun, struct tun_multicast_queue *queue)
{
	if (queue != &tun->multicast.host) {
		DL_DELETE(tun->multicast.turns, queue);
		DL_APPEND(tun->multicast.turns, queue);
	}
	for (int cost = 1; cost <= TURN; cost++) {
		struct tun_peer *peer = queue->next_peer;

		if (!peer) {
			dequeue(tun, queue);
			return cost;
		}
		queue->next_peer = peer->hh.next;
		if (&peer->multicast != queue)
			tun_tx_packet(peer, &queue->packets->packet);
	}
	return TURN;
}

static void make_copies(void *arg)
{
	struct tun *tun = arg;
	struct tun_multicast *multicast = &tun->multicast;

	for (int cost = 0; cost < BUDGET && next_queue(multicast);)
		cost += take_turn(tun, next_queue(multicast));
	tun_tx_flush(tun);
	if (next_queue(multicast))
		timer_start(multicast->timer, PAUSE_MS);
}

static void skip_peer(struct tun_multicast_queue *queue, const struct tun_peer *peer)
{
	if (queue->next_peer == peer)
		queue->next_peer = peer->hh.next;
}

void tun_multicast_forget(struct tun_peer *peer)
{
	struct tun_multicast_queue *queue;
	struct tun *tun = peer->tun;

	while (peer->multicast.packets) {
		tun_count_drop(tun, NULL, OVPN_DROP_TX_NO_PEER, 1);
		dequeue(tun, &peer->multicast);
	}
	skip_peer(&tun->multicast.host, peer);
	DL_FOREACH(tun->multicast.turns, queue)
		skip_peer(queue, peer);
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
	while (next_queue(&tun->multicast))
		dequeue(tun, next_queue(&tun->multicast));
	timer_free(tun->multicast.timer);
}
