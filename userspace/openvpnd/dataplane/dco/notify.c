// SPDX-License-Identifier: MIT
/* What the kernel says unasked, and finding it out when that was lost. */
#include <poll.h>
#include <utlist.h>

#include "dataplane/dco/dco.h"
#include "util/log.h"

#define RESYNC_MS 2000

void dco_control_packet(const struct ovpn_notice *notice, void *arg)
{
	struct path path = { notice->remote, notice->local_ip };
	struct dataplane_peer *peer = dco_peer_find(arg, notice->cookie);
	struct transport *transport;

	if (!peer)
		return;
	transport = peer->spec.transport;
	transport->events->packet(transport->owner, notice->packet,
				  notice->packet_len,
				  transport->tcp ? &transport->path : &path);
}

/* An overrun needs no cure here: a lost control packet is sent again. */
void dco_control_ready(void *arg)
{
	struct dco *dco = arg;

	ovpn_genl_dispatch(dco->control);
}

static void peer_deleted(struct dco *dco, struct dataplane_peer *peer,
			 const struct ovpn_notice *notice)
{
	peer->gone = true;
	dco_peer_note_traffic(peer, &notice->counters);

	/* Its last words wait on another socket, and may delete it. */
	dco_control_ready(dco);
	peer = dco_peer_find(dco, notice->cookie);
	if (peer)
		peer->spec.events->gone(peer->spec.owner, notice->reason);
}

static void peer_floated(struct dataplane_peer *peer, const struct path *path)
{
	peer->spec.path = *path;
	peer->spec.events->floated(peer->spec.owner, path);
}

void dco_notice(const struct ovpn_notice *notice, void *arg)
{
	struct path path = { notice->remote, notice->local_ip };
	struct dco *dco = arg;
	struct dataplane_peer *peer = dco_peer_find(dco, notice->cookie);

	if (!peer)
		return;
	if (notice->cmd == OVPN_CMD_DEL_PEER)
		peer_deleted(dco, peer, notice);
	else if (notice->cmd == OVPN_CMD_FLOAT_PEER)
		peer_floated(peer, &path);
	else if (notice->cmd == OVPN_CMD_KEY_WEAR)
		peer->spec.events->key_needs_rekey(peer->spec.owner, notice->key_id);
}

static int note_listed(const struct ovpn_peer_info *info, void *arg)
{
	const struct ovpn_key_info *key = &info->keys[OVPN_KEY_SLOT_PRIMARY];
	struct dataplane_peer *peer = dco_peer_find(arg, info->cookie);

	if (peer) {
		peer->listed = true;
		peer->listed_path.remote = info->settings.remote;
		peer->listed_path.local = info->settings.local_ip;
		peer->listed_worn_key = key->present && key->worn ? key->key_id : -1;
	}
	return 0;
}

static void report_missed(struct dco *dco, struct dataplane_peer *peer)
{
	uint64_t cookie = peer->cookie;

	if (!peer->listed) {
		peer->gone = true;
		peer->spec.events->gone(peer->spec.owner, PEER_GONE_UNHEARD);
		return;
	}
	if (!peer->spec.transport->tcp &&
	    endpoint_compare(&peer->listed_path.remote, &peer->spec.path.remote))
		peer_floated(peer, &peer->listed_path);

	peer = dco_peer_find(dco, cookie);
	if (peer && peer->listed_worn_key >= 0)
		peer->spec.events->key_needs_rekey(peer->spec.owner, peer->listed_worn_key);
}

static bool resynchronise(struct dco *dco)
{
	struct dataplane_peer *peer;

	DL_FOREACH(dco->peers, peer)
		peer->listed = false;
	if (dco_request(dco, peer_dump, note_listed, dco))
		return false;

	dco->next_to_report = dco->peers;
	while ((peer = dco->next_to_report)) {
		dco->next_to_report = peer->next;
		report_missed(dco, peer);
	}
	return true;
}

void dco_notices_ready(void *arg)
{
	struct dco *dco = arg;

	if (ovpn_genl_dispatch(dco->notices) != -ENOBUFS)
		return;
	if (!dco->missed_notices)
		log_warn("notices from the kernel were lost; resynchronising from a dump of its peers");
	dco->missed_notices = true;
	timer_start(dco->resync, 0);
}

static bool notices_are_waiting(const struct dco *dco)
{
	struct pollfd notices = { ovpn_genl_fd(dco->notices), POLLIN, 0 };

	return poll(&notices, 1, 0) > 0;
}

void dco_resync(void *arg)
{
	struct dco *dco = arg;

	/* They are older than a dump would be, and hold final counters. */
	while (notices_are_waiting(dco))
		dco_notices_ready(dco);

	if (!dco_link_exists(dco)) {
		log_error("the device %s has been deleted%s", dco->name,
			  dco->plane.moved_away ? ", or moved out of reach" : "");
		dco->owns_link = false;
		timer_stop(dco->resync);
		dco->spec.lost(dco->spec.owner);
		return;
	}
	if (dco->missed_notices && resynchronise(dco))
		dco->missed_notices = false;

	/* A namespace that is destroyed takes the device along without a word. */
	if (dco->missed_notices || dco->plane.moved_away)
		timer_start(dco->resync, RESYNC_MS);
}
