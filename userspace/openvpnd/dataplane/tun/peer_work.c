// SPDX-License-Identifier: MIT
/*
 * Runs a peer's timer: sends pings, detects the keepalive timeout, and reports to the
 * owner the events that the packet path has deferred.
 */
#include "dataplane/tun/tun.h"

#define NEVER UINT64_MAX

void tun_peer_schedule_work(struct tun_peer *peer)
{
	/* Restarting a timer that is already due would postpone it. */
	if (!peer->work_pending)
		timer_start(peer->work, 0);
	peer->work_pending = true;
}

/* Keeps the first reason: a stream that closes after explicit-exit-notify is no new event. */
void tun_peer_expire(struct tun_peer *peer, enum ovpn_del_peer_reason reason)
{
	if (peer->base.gone)
		return;
	peer->base.gone = true;
	peer->gone_reason = reason;
	tun_peer_schedule_work(peer);
}

static uint64_t deadline(uint64_t start, unsigned int seconds)
{
	return seconds ? start + seconds * MSEC_PER_SEC : NEVER;
}

static struct data_key *key_to_report(const struct tun_peer *peer)
{
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		if (data_key_rekey_pending(peer->keys[slot]))
			return peer->keys[slot];
	return NULL;
}

/*
 * Reports at most one event, and returns true if it did. The owner may delete @peer in the
 * callback, so nothing may use @peer afterwards.
 */
static bool report_event(struct tun_peer *peer)
{
	const struct peer_events *events = peer->base.spec.events;
	struct data_key *key = key_to_report(peer);
	struct path path = peer->base.spec.path;

	if (peer->base.gone) {
		events->gone(peer->base.spec.owner, peer->gone_reason);
	} else if (peer->floated) {
		peer->floated = false;
		tun_peer_schedule_work(peer);
		tun_notify(peer, &(struct ovpn_notification){
			.cmd = OVPN_CMD_FLOAT_PEER, .remote = path.remote, .local_ip = path.local,
		});
		events->floated(peer->base.spec.owner, &path);
	} else if (peer->base.compressed && !peer->base.compressed_reported) {
		peer->base.compressed_reported = true;
		tun_peer_schedule_work(peer);
		events->compressed(peer->base.spec.owner);
	} else if (key) {
		key->rekey_notified = true;
		tun_peer_schedule_work(peer);
		tun_notify(peer, &(struct ovpn_notification){
			.cmd = OVPN_CMD_KEY_WEAR, .key_id = key->id,
		});
		events->key_needs_rekey(peer->base.spec.owner, key->id);
	} else {
		return false;
	}
	return true;
}

void tun_peer_work(void *arg)
{
	struct tun_peer *peer = arg;
	uint64_t expiry = deadline(peer->last_rx, peer->base.spec.ping_timeout);
	uint64_t now = tun_now(peer->tun), next;

	peer->work_pending = false;
	if (report_event(peer))
		return;

	if (now >= expiry) {
		tun_peer_expire(peer, OVPN_DEL_PEER_REASON_EXPIRED);
	} else if (now >= deadline(peer->last_tx, peer->base.spec.ping_interval)) {
		peer->last_tx = now;
		if (peer->keys[OVPN_KEY_SLOT_PRIMARY] &&
		    tun_tx_message(peer, record_ping, sizeof(record_ping)))
			peer->tun->events[OVPN_EVENT_TX_KEEPALIVES]++;
	}

	next = MIN(expiry, deadline(peer->last_tx, peer->base.spec.ping_interval));
	if (!peer->work_pending && next != NEVER)
		timer_start(peer->work, next - now);
}
