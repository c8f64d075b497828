// SPDX-License-Identifier: MIT
/*
 * Reports the peers that send compressed packets, which the module only drops and counts.
 * While a peer has compression framing, the device's counter is polled. The peers are
 * dumped only when that has grown, so a poll costs one request however many there are.
 */
#include "dataplane/dco/dco.h"

#define POLL_MS 1000

void dco_compression_add_peer(struct dco *dco, const struct dco_peer *peer)
{
	if (peer->base.spec.framing != OVPN_FRAMING_NONE && !dco->framed_peers++)
		timer_start(dco->compression_poll, POLL_MS);
}

void dco_compression_delete_peer(struct dco *dco, const struct dco_peer *peer)
{
	if (peer->base.spec.framing != OVPN_FRAMING_NONE && !--dco->framed_peers)
		timer_stop(dco->compression_poll);
}

static int mark_if_compressed(const struct ovpn_peer_info *info, void *arg)
{
	struct dco_peer *peer = dco_peer_find(arg, info->cookie);

	if (peer && info->counters.drops[OVPN_DROP_RX_COMPRESSED])
		peer->base.compressed = true;
	return 0;
}

void dco_compression_poll(void *arg)
{
	struct ovpn_device_info info;
	struct dco *dco = arg;
	struct dco_peer *peer;

	timer_start(dco->compression_poll, POLL_MS);
	if (dco_request(dco, device_get, &info) ||
	    info.counters.drops[OVPN_DROP_RX_COMPRESSED] == dco->compressed_drops ||
	    dco_request(dco, peer_dump, mark_if_compressed, dco))
		return;
	dco->compressed_drops = info.counters.drops[OVPN_DROP_RX_COMPRESSED];

	dco->next_to_report = dco->peers;
	while ((peer = dco->next_to_report)) {
		dco->next_to_report = peer->next;
		if (!peer->base.compressed || peer->base.compressed_reported)
			continue;
		peer->base.compressed_reported = true;
		peer->base.spec.events->compressed(peer->base.spec.owner);
	}
}
