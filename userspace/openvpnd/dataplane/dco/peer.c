// SPDX-License-Identifier: MIT
/* Requests about peers and their keys. */
#include <search.h>
#include <stdlib.h>
#include <sys/random.h>
#include <utlist.h>

#include "dataplane/common.h"
#include "dataplane/dco/dco.h"

static int compare_cookies(const void *a, const void *b)
{
	uint64_t x = ((const struct dataplane_peer *)a)->cookie;
	uint64_t y = ((const struct dataplane_peer *)b)->cookie;

	return (x > y) - (x < y);
}

struct dataplane_peer *dco_peer_find(struct dco *dco, uint64_t cookie)
{
	struct dataplane_peer key = { .cookie = cookie };
	struct dataplane_peer **node = tfind(&key, &dco->peers_by_cookie, compare_cookies);

	return node ? *node : NULL;
}

void dco_peer_note_traffic(struct dataplane_peer *peer,
			   const struct ovpn_counters *counters)
{
	peer->has_traffic = true;
	peer->traffic = traffic_from(counters);
}

static bool succeeded(struct dco *dco, int err, const char *what)
{
	if (err)
		errmsg_set(&dco->plane.cause, "the kernel cannot %s: %s", what,
			   ovpn_genl_error(dco->requests));
	return !err;
}

static struct dataplane_peer *peer_new(struct dco *dco, const struct peer_spec *spec)
{
	struct dataplane_peer *peer = calloc(1, sizeof(*peer));

	if (!peer ||
	    getrandom(&peer->cookie, sizeof(peer->cookie), 0) < 0 ||
	    dco_peer_find(dco, peer->cookie) ||
	    !tsearch(peer, &dco->peers_by_cookie, compare_cookies)) {
		free(peer);
		return NULL;
	}
	peer->spec = *spec;
	route_owner_init(&peer->routes, peer, &peer->spec);
	DL_APPEND(dco->peers, peer);
	return peer;
}

static void peer_free(struct dco *dco, struct dataplane_peer *peer)
{
	routes_delete_all(&dco->routes, &peer->routes);
	tdelete(peer, &dco->peers_by_cookie, compare_cookies);
	if (dco->next_to_report == peer)
		dco->next_to_report = peer->next;
	DL_DELETE(dco->peers, peer);
	free(peer);
}

static struct dataplane_peer *add_peer(struct dataplane *plane,
				       const struct peer_spec *spec)
{
	struct ovpn_peer_settings settings = peer_settings_for(spec);
	struct dco *dco = to_dco(plane);
	struct dataplane_peer *peer;
	int err;

	if (!peer_take_transport(plane, spec))
		return NULL;
	peer = peer_new(dco, spec);
	if (!peer) {
		errmsg_set(&plane->cause, "out of memory");
		return NULL;
	}

	err = dco_request(dco, peer_new, spec->id, spec->transport->fd,
			  peer->cookie, &settings);
	if (!succeeded(dco, err, "add the peer")) {
		peer_free(dco, peer);
		return NULL;
	}
	return peer;
}

static bool delete_peer(struct dataplane *plane, struct dataplane_peer *peer,
			struct traffic *traffic)
{
	struct dco *dco = to_dco(plane);
	struct ovpn_peer_info info;
	bool has_traffic;

	if (!peer->gone) {
		if (!dco_request(dco, peer_get, peer->spec.id, &info))
			dco_peer_note_traffic(peer, &info.counters);
		dco_request(dco, peer_del, peer->spec.id);
	}
	*traffic = peer->traffic;
	has_traffic = peer->has_traffic;
	peer_free(dco, peer);
	return has_traffic;
}

static bool set_mss(struct dataplane *plane, struct dataplane_peer *peer, uint16_t mss)
{
	struct ovpn_peer_settings settings = {
		.present = OVPN_SET_MSSFIX,
		.mssfix = mss,
	};
	struct dco *dco = to_dco(plane);

	return succeeded(dco, dco_request(dco, peer_set, peer->spec.id, &settings),
			 "change the MSS");
}

static bool send_control(struct dataplane *plane, struct dataplane_peer *peer,
			 const uint8_t *packet, size_t len)
{
	struct dco *dco = to_dco(plane);
	int err = dco_request(dco, peer_send_packet, peer->spec.id, packet, len);

	return succeeded(dco, err, "send a control packet");
}

static bool send_exit(struct dataplane *plane, struct dataplane_peer *peer)
{
	struct dco *dco = to_dco(plane);

	return succeeded(dco, dco_request(dco, peer_send_exit, peer->spec.id),
			 "send an exit notice");
}

/* A classic key is reported worn at 7/8 of its limit, an epoch at the limit. */
static uint64_t limit_for(uint64_t worn_at, uint64_t lowest, bool epoch)
{
	if (!worn_at)
		return 0;
	return MAX(epoch ? worn_at : worn_at + worn_at / 7, lowest);
}

static bool install_key(struct dataplane *plane, struct dataplane_peer *peer,
			enum ovpn_key_slot slot, const struct proto_data_key *key)
{
	uint64_t blocks = howmany(peer->spec.soft_limit_bytes, CIPHER_BLOCK_LEN);
	struct ovpn_key_config config = {
		.slot = slot,
		.key_id = key->key_id,
		.cipher = key->cipher->alg,
		.key_len = key->cipher->key_len,
		.epoch = key->epoch,
		.encrypt = { key->encrypt.key, key->encrypt.nonce_tail },
		.decrypt = { key->decrypt.key, key->decrypt.nonce_tail },
		.packet_limit = limit_for(peer->spec.soft_limit_packets,
					  OVPN_MIN_PACKET_LIMIT, key->epoch),
		.block_limit = limit_for(blocks, OVPN_MIN_BLOCK_LIMIT, key->epoch),
	};
	struct dco *dco = to_dco(plane);

	return succeeded(dco, dco_request(dco, key_new, peer->spec.id, &config),
			 "install a key");
}

static bool swap_keys(struct dataplane *plane, struct dataplane_peer *peer)
{
	struct dco *dco = to_dco(plane);

	return succeeded(dco, dco_request(dco, key_swap, peer->spec.id),
			 "swap keys");
}

static bool retire_key(struct dataplane *plane, struct dataplane_peer *peer)
{
	struct dco *dco = to_dco(plane);
	int err = dco_request(dco, key_del, peer->spec.id, OVPN_KEY_SLOT_SECONDARY);

	return succeeded(dco, err, "delete the old key");
}

static bool add_route(struct dataplane *plane, struct dataplane_peer *peer,
		      const struct ip_prefix *network)
{
	return routes_add(&to_dco(plane)->routes, &peer->routes, network);
}

static void delete_route(struct dataplane *plane, struct dataplane_peer *peer,
			 const struct ip_prefix *network)
{
	routes_delete(&to_dco(plane)->routes, &peer->routes, network);
}

static bool peer_info(struct dataplane *plane, struct dataplane_peer *peer,
		      struct ovpn_peer_info *info)
{
	struct dco *dco = to_dco(plane);

	return succeeded(dco, dco_request(dco, peer_get, peer->spec.id, info),
			 "describe the peer");
}

static bool device_info(struct dataplane *plane, struct ovpn_device_info *info)
{
	struct dco *dco = to_dco(plane);

	return succeeded(dco, dco_request(dco, device_get, info),
			 "describe the device");
}

const struct dataplane_ops dco_ops = {
	.close = dco_close,
	.bring_up = dco_link_bring_up,
	.follow_moves = dco_link_follow_moves,
	.reload = dco_reload,
	.add_peer = add_peer,
	.delete_peer = delete_peer,
	.set_mss = set_mss,
	.send_control = send_control,
	.send_exit = send_exit,
	.install_key = install_key,
	.swap_keys = swap_keys,
	.retire_key = retire_key,
	.add_route = add_route,
	.delete_route = delete_route,
	.peer_info = peer_info,
	.device_info = device_info,
};
