// SPDX-License-Identifier: MIT
/* A peer's timer: keepalive, and the news for its owner. */
#include "dataplane/tun/tun.h"

#define NEVER UINT64_MAX

void tun_peer_schedule_work(struct dataplane_peer *peer)
{
	/* Starting the timer again would put it off. */
	if (!peer->has_news)
		timer_start(peer->work, 0);
	peer->has_news = true;
}

/* The first reason explains the rest, as an exit notice does a closed stream. */
void tun_peer_expire(struct dataplane_peer *peer, enum ovpn_del_peer_reason reason)
{
	if (peer->gone)
		return;
	peer->gone = true;
	peer->gone_reason = reason;
	tun_peer_schedule_work(peer);
}

static uint64_t after(uint64_t start, unsigned int seconds)
{
	return seconds ? start + seconds * MSEC_PER_SEC : NEVER;
}

static struct data_key *newly_worn_key(const struct dataplane_peer *peer)
{
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		if (data_key_has_news(peer->keys[slot]))
			return peer->keys[slot];
	return NULL;
}

/* One piece at a time, and as the last thing, since the owner may delete it. */
static bool tell_owner(struct dataplane_peer *peer)
{
	const struct peer_events *events = peer->spec.events;
	struct data_key *key = newly_worn_key(peer);
	struct path path = peer->spec.path;

	if (peer->gone) {
		events->gone(peer->spec.owner, peer->gone_reason);
	} else if (peer->floated) {
		peer->floated = false;
		tun_peer_schedule_work(peer);
		events->floated(peer->spec.owner, &path);
	} else if (key) {
		key->wear_reported = true;
		tun_peer_schedule_work(peer);
		events->key_needs_rekey(peer->spec.owner, key->id);
	} else {
		return false;
	}
	return true;
}

void tun_peer_work(void *arg)
{
	struct dataplane_peer *peer = arg;
	uint64_t expiry = after(peer->last_rx, peer->spec.ping_timeout);
	uint64_t now = tun_now(peer->tun), next;

	peer->has_news = false;
	if (tell_owner(peer))
		return;

	if (now >= expiry) {
		tun_peer_expire(peer, OVPN_DEL_PEER_REASON_EXPIRED);
	} else if (now >= after(peer->last_tx, peer->spec.ping_interval)) {
		peer->last_tx = now;
		if (peer->keys[OVPN_KEY_SLOT_PRIMARY] &&
		    tun_tx_message(peer, record_ping, sizeof(record_ping)))
			peer->tun->events[OVPN_EVENT_TX_KEEPALIVES]++;
	}

	next = MIN(expiry, after(peer->last_tx, peer->spec.ping_interval));
	if (!peer->has_news && next != NEVER)
		timer_start(peer->work, next - now);
}
