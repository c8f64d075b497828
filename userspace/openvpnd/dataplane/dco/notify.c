// SPDX-License-Identifier: MIT
/*
 * Passes the module's notifications and control packets to the peers' owners. If
 * notifications were lost, recovers them from a dump of the peers.
 */
#include <poll.h>
#include <utlist.h>

#include "dataplane/dco/dco.h"
#include "util/log.h"

#define RESYNC_MS 2000

void dco_control_packet(const struct ovpn_notification *ntf, void *arg)
{
	struct path path = { ntf->remote, ntf->local_ip };
	struct dco_peer *peer = dco_peer_find(arg, ntf->cookie);
	struct transport *transport;

	if (!peer)
		return;
	transport = peer->base.spec.transport;
	transport->events->packet(transport->owner, ntf->packet,
				  ntf->packet_len,
				  transport->tcp ? &transport->path : &path);
}

/* An overrun is ignored, since the reliability layer retransmits lost control packets. */
void dco_control_ready(void *arg)
{
	struct dco *dco = arg;

	ovpn_genl_dispatch(dco->ctrl_sock);
}

static void peer_deleted(struct dco *dco, struct dco_peer *peer,
			 const struct ovpn_notification *ntf)
{
	peer->base.gone = true;
	dco_peer_save_traffic(peer, &ntf->counters);

	/*
	 * The peer's final control packets may be waiting on the control socket. Handling
	 * them may delete the peer.
	 */
	dco_control_ready(dco);
	peer = dco_peer_find(dco, ntf->cookie);
	if (peer)
		peer->base.spec.events->gone(peer->base.spec.owner, ntf->reason);
}

static void peer_floated(struct dco_peer *peer, const struct path *path)
{
	peer->base.spec.path = *path;
	peer->base.spec.events->floated(peer->base.spec.owner, path);
}

void dco_notification(const struct ovpn_notification *ntf, void *arg)
{
	struct path path = { ntf->remote, ntf->local_ip };
	struct dco *dco = arg;
	struct dco_peer *peer = dco_peer_find(dco, ntf->cookie);

	if (!peer)
		return;
	if (ntf->cmd == OVPN_CMD_DEL_PEER)
		peer_deleted(dco, peer, ntf);
	else if (ntf->cmd == OVPN_CMD_FLOAT_PEER)
		peer_floated(peer, &path);
	else if (ntf->cmd == OVPN_CMD_KEY_WEAR)
		peer->base.spec.events->key_needs_rekey(peer->base.spec.owner, ntf->key_id);
}

static int save_listed(const struct ovpn_peer_info *info, void *arg)
{
	const struct ovpn_key_info *key = &info->keys[OVPN_KEY_SLOT_PRIMARY];
	struct dco_peer *peer = dco_peer_find(arg, info->cookie);

	if (peer) {
		peer->listed = true;
		peer->listed_path.remote = info->settings.remote;
		peer->listed_path.local = info->settings.local_ip;
		peer->listed_rekey_id = key->present && key->needs_rekey ? key->key_id : -1;
	}
	return 0;
}

static void report_lost_events(struct dco *dco, struct dco_peer *peer)
{
	uint64_t cookie = peer->cookie;

	if (!peer->listed) {
		peer->base.gone = true;
		peer->base.spec.events->gone(peer->base.spec.owner, PEER_GONE_REASON_LOST);
		return;
	}
	if (!peer->base.spec.transport->tcp &&
	    endpoint_compare(&peer->listed_path.remote, &peer->base.spec.path.remote))
		peer_floated(peer, &peer->listed_path);

	peer = dco_peer_find(dco, cookie);
	if (peer && peer->listed_rekey_id >= 0)
		peer->base.spec.events->key_needs_rekey(peer->base.spec.owner,
							peer->listed_rekey_id);
}

static bool resync_peers(struct dco *dco)
{
	struct dco_peer *peer;

	DL_FOREACH(dco->peers, peer)
		peer->listed = false;
	if (dco_request(dco, peer_dump, save_listed, dco))
		return false;

	dco->next_to_report = dco->peers;
	while ((peer = dco->next_to_report)) {
		dco->next_to_report = peer->next;
		report_lost_events(dco, peer);
	}
	return true;
}

void dco_ntf_ready(void *arg)
{
	struct dco *dco = arg;

	if (ovpn_genl_dispatch(dco->ntf_sock) != -ENOBUFS)
		return;
	if (!dco->ntf_lost)
		log_warn("notices from the kernel were lost; resynchronising from a dump of its peers");
	dco->ntf_lost = true;
	timer_start(dco->resync, 0);
}

static bool ntf_pending(const struct dco *dco)
{
	struct pollfd ntf_sock = { ovpn_genl_fd(dco->ntf_sock), POLLIN, 0 };

	return poll(&ntf_sock, 1, 0) > 0;
}

void dco_resync(void *arg)
{
	struct dco *dco = arg;

	/* Waiting notifications are older than a dump would be, and hold final counters. */
	while (ntf_pending(dco))
		dco_ntf_ready(dco);

	if (!dco_link_exists(dco)) {
		log_error("the device %s has been deleted%s", dco->name,
			  dco->plane.moved_away ? ", or moved out of reach" : "");
		dco->owns_link = false;
		timer_stop(dco->resync);
		dco->spec.lost(dco->spec.owner);
		return;
	}
	if (dco->ntf_lost && resync_peers(dco))
		dco->ntf_lost = false;

	/* Poll a device in another namespace: if that is destroyed, no link event is sent. */
	if (dco->ntf_lost || dco->plane.moved_away)
		timer_start(dco->resync, RESYNC_MS);
}
