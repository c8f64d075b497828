// SPDX-License-Identifier: GPL-2.0
/* A peer's work item. It runs the keepalive timers, and does what the data path
 * may not because it needs the device's lock or sleeps: removing the peer,
 * sending notifications, deriving epoch keys and making flow queues.
 */

#include "crypto_key.h"
#include "device.h"
#include "peer.h"
#include "tcp.h"
#include "tx.h"

/* The bit of ->requests that asks for a float notification. Each lower bit asks
 * for removal, and its number is the enum ovpn_del_peer_reason.
 */
#define OVPN_REQUEST_FLOAT 16

void ovpn_peer_schedule_work(struct ovpn_peer *peer)
{
	mod_delayed_work(ovpn_mgmt_wq, &peer->work, 0);
}

static void ovpn_peer_request(struct ovpn_peer *peer, int bit)
{
	if (!test_and_set_bit(bit, &peer->requests))
		ovpn_peer_schedule_work(peer);
}

void ovpn_peer_request_float_ntf(struct ovpn_peer *peer)
{
	ovpn_peer_request(peer, OVPN_REQUEST_FLOAT);
}

void ovpn_peer_request_removal(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason)
{
	ovpn_peer_request(peer, reason);
}

/* Under the device's lock. Changing the timeout restarts it. */
void ovpn_peer_set_keepalive(struct ovpn_peer *peer, u32 interval, u32 timeout)
{
	struct ovpn_peer_options *options = &peer->options;

	/* "ovpn-dco-v2" accepts any u32, which would overflow as jiffies. */
	interval = min_t(u32, interval, INT_MAX / HZ / 2);
	timeout = min_t(u32, timeout, INT_MAX / HZ / 2);
	if (interval == options->keepalive_interval &&
	    timeout == options->keepalive_timeout)
		return;

	if (timeout != options->keepalive_timeout)
		peer->timeout_set = jiffies;
	options->keepalive_interval = interval;
	options->keepalive_timeout = timeout;
	ovpn_peer_schedule_work(peer);
}

/* The jiffies that are left of a period of @seconds that began at @since. */
static unsigned long ovpn_time_left(unsigned long since, u32 seconds)
{
	unsigned long passed = jiffies - since;

	return passed < seconds * HZ ? seconds * HZ - passed : 0;
}

/* The jiffies until the peer expires, or ULONG_MAX if it has no timeout. */
static unsigned long ovpn_keepalive_time_left(struct ovpn_peer *peer)
{
	u32 timeout = peer->options.keepalive_timeout;

	if (!timeout)
		return ULONG_MAX;
	return max(ovpn_time_left(READ_ONCE(peer->last_rx), timeout),
		   ovpn_time_left(peer->timeout_set, timeout));
}

/* Sends a ping if one is due. Returns the jiffies until the next, or ULONG_MAX. */
static unsigned long ovpn_keepalive_send(struct ovpn_peer *peer)
{
	u32 interval = peer->options.keepalive_interval;
	unsigned long left;

	if (!interval)
		return ULONG_MAX;

	left = ovpn_time_left(READ_ONCE(peer->last_tx), interval);
	if (left)
		return left;

	if (ovpn_key_in_slot(peer, OVPN_KEY_SLOT_PRIMARY))
		ovpn_tx_ping(peer);
	return interval * HZ;
}

/* Returns the jiffies until a failed update is tried again, or ULONG_MAX. */
static unsigned long ovpn_peer_update_keys(struct ovpn_peer *peer)
{
	unsigned long delay = ULONG_MAX;
	struct ovpn_key *key;
	int slot;

	for (slot = 0; slot < ARRAY_SIZE(peer->keys); slot++) {
		key = ovpn_key_in_slot(peer, slot);
		if (key && ovpn_key_update(peer, key))
			delay = HZ / 10;
	}
	return delay;
}

/* OpenVPN 2.6 and 2.7 are told of an exit as an expiry. With a single peer,
 * they abort on an expiry unless they have set a timeout.
 */
bool ovpn_peer_can_report_exit(const struct ovpn_peer *peer)
{
	return peer->frontend->uses_ctrl_sock || peer->ovpn->mode == OVPN_MODE_MP ||
	       peer->options.keepalive_timeout;
}

/* Returns whether the peer is gone. */
static bool ovpn_peer_remove_if_requested(struct ovpn_peer *peer)
{
	unsigned long reasons = READ_ONCE(peer->requests) & (BIT(OVPN_REQUEST_FLOAT) - 1);

	if (reasons & BIT(OVPN_DEL_PEER_REASON_EXIT) && !ovpn_peer_can_report_exit(peer)) {
		clear_bit(OVPN_DEL_PEER_REASON_EXIT, &peer->requests);
		reasons &= ~BIT(OVPN_DEL_PEER_REASON_EXIT);
		/* Close a TCP connection instead, which every daemon acts on. */
		if (peer->tcp) {
			WRITE_ONCE(peer->tcp->hang_up, true);
			reasons |= BIT(OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT);
		}
	}

	/* Report the highest reason. That is EXIT, if set, which explains the
	 * TCP disconnect that follows it.
	 */
	if (reasons)
		ovpn_peer_remove(peer, __fls(reasons));
	return reasons;
}

static void ovpn_peer_work_locked(struct ovpn_peer *peer)
{
	unsigned long delay;

	if (test_and_clear_bit(OVPN_REQUEST_FLOAT, &peer->requests) &&
	    peer->frontend->peer_floated)
		peer->frontend->peer_floated(peer);

	if (ovpn_peer_remove_if_requested(peer))
		return;

	delay = ovpn_keepalive_time_left(peer);
	if (!delay) {
		ovpn_peer_remove(peer, OVPN_DEL_PEER_REASON_EXPIRED);
		return;
	}

	delay = min(delay, ovpn_peer_update_keys(peer));
	delay = min(delay, ovpn_tx_fq_update(peer));
	delay = min(delay, ovpn_keepalive_send(peer));
	/* Does not delay a run that ovpn_peer_schedule_work() has queued
	 * meanwhile.
	 */
	if (delay != ULONG_MAX)
		queue_delayed_work(ovpn_mgmt_wq, &peer->work, delay);
}

void ovpn_peer_work(struct work_struct *work)
{
	struct ovpn_peer *peer = container_of(to_delayed_work(work),
					      struct ovpn_peer, work);

	mutex_lock(&peer->ovpn->lock);
	if (!ovpn_peer_is_removed(peer))
		ovpn_peer_work_locked(peer);
	mutex_unlock(&peer->ovpn->lock);
}
