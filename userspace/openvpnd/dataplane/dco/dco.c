// SPDX-License-Identifier: MIT
/* Implements struct dataplane_ops with netlink requests to the kernel module. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <utlist.h>

#include "dataplane/dco/dco.h"
#include "util/log.h"

static struct dco_peer *to_dco_peer(struct dataplane_peer *base)
{
	return container_of(base, struct dco_peer, base);
}

static int compare_cookies(const void *a, const void *b)
{
	uint64_t x = ((const struct dco_peer *)a)->cookie;
	uint64_t y = ((const struct dco_peer *)b)->cookie;

	return (x > y) - (x < y);
}

struct dco_peer *dco_peer_find(struct dco *dco, uint64_t cookie)
{
	struct dco_peer key = { .cookie = cookie };
	struct dco_peer **node = tfind(&key, &dco->peers_by_cookie, compare_cookies);

	return node ? *node : NULL;
}

void dco_peer_save_traffic(struct dco_peer *peer,
			   const struct ovpn_counters *counters)
{
	peer->has_traffic = true;
	peer->traffic = traffic_from(counters);
}

static bool check_request(struct dco *dco, int err, const char *what)
{
	if (err)
		errmsg_set(&dco->plane.cause, "the kernel cannot %s: %s", what,
			   ovpn_genl_error(dco->requests));
	return !err;
}

static struct dco_peer *peer_new(struct dco *dco, const struct peer_spec *spec)
{
	struct dco_peer *peer = calloc(1, sizeof(*peer));

	if (!peer ||
	    getrandom(&peer->cookie, sizeof(peer->cookie), 0) < 0 ||
	    dco_peer_find(dco, peer->cookie) ||
	    !tsearch(peer, &dco->peers_by_cookie, compare_cookies)) {
		free(peer);
		return NULL;
	}
	peer->base.spec = *spec;
	DL_APPEND(dco->peers, peer);
	dco_compression_add_peer(dco, peer);
	return peer;
}

static void peer_free(struct dco *dco, struct dco_peer *peer)
{
	routes_delete_all(&dco->routes, &peer->base);
	tdelete(peer, &dco->peers_by_cookie, compare_cookies);
	if (dco->next_to_report == peer)
		dco->next_to_report = peer->next;
	DL_DELETE(dco->peers, peer);
	dco_compression_delete_peer(dco, peer);
	free(peer);
}

static struct dataplane_peer *add_peer(struct dataplane *plane,
				       const struct peer_spec *spec)
{
	struct ovpn_peer_settings settings = peer_settings_for(spec);
	struct dco *dco = to_dco(plane);
	struct dco_peer *peer;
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
	if (!check_request(dco, err, "add the peer")) {
		peer_free(dco, peer);
		return NULL;
	}
	return &peer->base;
}

static bool delete_peer(struct dataplane *plane, struct dataplane_peer *base,
			struct traffic *traffic)
{
	struct dco_peer *peer = to_dco_peer(base);
	struct dco *dco = to_dco(plane);
	struct ovpn_peer_info info;
	bool has_traffic;

	if (!peer->base.gone) {
		if (!dco_request(dco, peer_get, peer->base.spec.id, &info))
			dco_peer_save_traffic(peer, &info.counters);
		dco_request(dco, peer_del, peer->base.spec.id);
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

	return check_request(dco, dco_request(dco, peer_set, peer->spec.id, &settings),
			     "change the MSS");
}

static bool update_peer(struct dataplane *plane, struct dataplane_peer *peer,
			const struct peer_update *update)
{
	struct ovpn_peer_settings settings = {
		.present = OVPN_SET_KEEPALIVE_INTERVAL | OVPN_SET_KEEPALIVE_TIMEOUT |
			   OVPN_SET_MSSFIX,
		.keepalive_interval = update->ping_interval,
		.keepalive_timeout = update->ping_timeout,
		.mssfix = update->mss,
	};
	struct dco *dco = to_dco(plane);

	return check_request(dco, dco_request(dco, peer_set, peer->spec.id, &settings),
			     "change the keepalive and the MSS");
}

static bool set_addresses(struct dataplane *plane, struct dataplane_peer *peer,
			  const struct ovpn_ip *vpn_ipv4, const struct ovpn_ip *vpn_ipv6)
{
	struct ovpn_peer_settings settings = {
		.present = OVPN_SET_VPN_IPV4 | OVPN_SET_VPN_IPV6,
		.vpn_ipv4 = vpn_ipv4->v4,
		.vpn_ipv6 = vpn_ipv6->v6,
	};
	struct dco *dco = to_dco(plane);

	if (!check_request(dco, dco_request(dco, peer_set, peer->spec.id, &settings),
			   "change the peer's addresses"))
		return false;
	peer->spec.vpn_ipv4 = *vpn_ipv4;
	peer->spec.vpn_ipv6 = *vpn_ipv6;
	routes_follow_peer(&dco->routes, peer);
	return true;
}

static bool send_control(struct dataplane *plane, struct dataplane_peer *peer,
			 const uint8_t *packet, size_t len)
{
	struct dco *dco = to_dco(plane);
	int err = dco_request(dco, peer_send_packet, peer->spec.id, packet, len);

	return check_request(dco, err, "send a control packet");
}

static bool send_exit(struct dataplane *plane, struct dataplane_peer *peer)
{
	struct dco *dco = to_dco(plane);

	return check_request(dco, dco_request(dco, peer_send_exit, peer->spec.id),
			     "send an exit notice");
}

/*
 * Converts a soft limit into the limit that netlink takes. The module asks for a rekey at
 * 7/8 of that limit if the key has no epochs, and starts a new epoch at the limit itself.
 */
static uint64_t limit_for(uint64_t soft_limit, uint64_t lowest, bool epoch)
{
	if (!soft_limit)
		return 0;
	return MAX(epoch ? soft_limit : soft_limit + soft_limit / 7, lowest);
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

	return check_request(dco, dco_request(dco, key_new, peer->spec.id, &config),
			     "install a key");
}

static bool swap_keys(struct dataplane *plane, struct dataplane_peer *peer)
{
	struct dco *dco = to_dco(plane);

	return check_request(dco, dco_request(dco, key_swap, peer->spec.id),
			     "swap keys");
}

static bool retire_key(struct dataplane *plane, struct dataplane_peer *peer)
{
	struct dco *dco = to_dco(plane);
	int err = dco_request(dco, key_del, peer->spec.id, OVPN_KEY_SLOT_SECONDARY);

	return check_request(dco, err, "delete the old key");
}

static bool add_route(struct dataplane *plane, struct dataplane_peer *peer,
		      const struct ip_prefix *network)
{
	return routes_add(&to_dco(plane)->routes, peer, network);
}

static void delete_route(struct dataplane *plane, struct dataplane_peer *peer,
			 const struct ip_prefix *network)
{
	routes_delete(&to_dco(plane)->routes, peer, network);
}

static bool peer_info(struct dataplane *plane, struct dataplane_peer *peer,
		      struct ovpn_peer_info *info)
{
	struct dco *dco = to_dco(plane);

	return check_request(dco, dco_request(dco, peer_get, peer->spec.id, info),
			     "describe the peer");
}

static bool device_info(struct dataplane *plane, struct ovpn_device_info *info)
{
	struct dco *dco = to_dco(plane);

	return check_request(dco, dco_request(dco, device_get, info),
			     "describe the device");
}

/* The module looks up the kernel's routing table, so only 'client-to-client' is sent. */
static bool dco_reload(struct dataplane *plane, const struct config *config)
{
	struct dco *dco = to_dco(plane);

	if (!dco_request(dco, device_set_client_to_client, config_relays_in_plane(config)))
		return true;
	errmsg_set(&plane->cause, "cannot set up %s: %s", dco->name,
		   ovpn_genl_error(dco->requests));
	return false;
}

static void dco_close(struct dataplane *plane)
{
	struct dco *dco = to_dco(plane);

	dco_link_close(dco);
	if (dco->tun_fd >= 0)
		close(dco->tun_fd);
	timer_free(dco->compression_poll);
	timer_free(dco->resync);
	watch_free(dco->link_watch);
	watch_free(dco->ctrl_watch);
	watch_free(dco->ntf_watch);
	ovpn_rtnl_close(dco->link_events);
	ovpn_rtnl_close(dco->link_requests);
	ovpn_genl_close(dco->ctrl_sock);
	ovpn_genl_close(dco->ntf_sock);
	ovpn_genl_close(dco->requests);
	free(dco);
}

static const struct dataplane_ops dco_ops = {
	.close = dco_close,
	.bring_up = dco_link_bring_up,
	.follow_moves = dco_link_follow_moves,
	.reload = dco_reload,
	.add_peer = add_peer,
	.delete_peer = delete_peer,
	.set_mss = set_mss,
	.update_peer = update_peer,
	.set_addresses = set_addresses,
	.send_control = send_control,
	.send_exit = send_exit,
	.install_key = install_key,
	.swap_keys = swap_keys,
	.retire_key = retire_key,
	.add_route = add_route,
	.delete_route = delete_route,
	.peer_info = peer_info,
	.device_info = device_info,
	.advice_for_tun = dco_link_advice_for_tun,
	.replace_with_tun = dco_link_replace_with_tun,
};

static bool open_sockets(struct dco *dco)
{
	int err = ovpn_genl_open(&dco->requests) ?:
		  ovpn_genl_open(&dco->ntf_sock) ?:
		  ovpn_genl_open(&dco->ctrl_sock);

	if (err) {
		log_error("%s%s; without 'dco', tun would be used", ovpn_genl_open_error(err),
			  err == -ENOENT ? ", or 'modprobe ovpn' if it is installed" : "");
		return false;
	}

	err = ovpn_rtnl_open(&dco->link_requests) ?:
	      ovpn_rtnl_open(&dco->link_events) ?:
	      ovpn_rtnl_subscribe(dco->link_events, dco_link_event, dco) ?:
	      ovpn_genl_subscribe(dco->ntf_sock, dco_notification, dco);
	if (err)
		log_error("cannot listen to the kernel: %s%s", strerror(-err),
			  err == -EPERM ? "; run as root, or with CAP_NET_ADMIN" : "");
	return !err;
}

static bool set_up_device(struct dco *dco)
{
	const struct config *config = dco->spec.config;

	if (ovpn_genl_listen(dco->ctrl_sock, &dco->dev, dco_control_packet, dco)) {
		log_error("cannot take the control packets of %s: %s", dco->name,
			  ovpn_genl_error(dco->ctrl_sock));
		return false;
	}
	dco_link_set_alias(dco);

	if (config->is_server && !dco_reload(&dco->plane, config)) {
		log_error("%s", dco->plane.cause.text);
		return false;
	}
	return true;
}

static bool watch_sockets(struct dco *dco)
{
	uv_loop_t *loop = dco->spec.loop;

	dco->ntf_watch = watch_new(loop, ovpn_genl_fd(dco->ntf_sock),
				   UV_READABLE, dco_ntf_ready, dco);
	dco->ctrl_watch = watch_new(loop, ovpn_genl_fd(dco->ctrl_sock),
				    UV_READABLE, dco_control_ready, dco);
	dco->link_watch = watch_new(loop, ovpn_rtnl_fd(dco->link_events),
				    UV_READABLE, dco_link_ready, dco);
	dco->compression_poll = timer_new(loop, dco_compression_poll, dco);
	if (dco->ntf_watch && dco->ctrl_watch && dco->link_watch && dco->compression_poll)
		return true;
	log_error("out of memory");
	return false;
}

struct dataplane *dco_open(const struct dataplane_spec *spec)
{
	struct dco *dco = calloc(1, sizeof(*dco));

	if (dco)
		dco->resync = timer_new(spec->loop, dco_resync, dco);
	if (!dco || !dco->resync) {
		log_error("out of memory");
		free(dco);
		return NULL;
	}
	dco->plane.ops = &dco_ops;
	dco->plane.name = "dco";
	dco->plane.has_epochs = true;
	dco->spec = *spec;
	dco->tun_fd = spec->config->is_server || spec->config->dco ? -1 : tun_open_clone_device();

	if (!open_sockets(dco) || !dco_link_open(dco) || !set_up_device(dco) ||
	    !watch_sockets(dco)) {
		dco_close(&dco->plane);
		return NULL;
	}
	routes_init(&dco->routes, &dco->plane, dco->link_requests, spec->loop);
	log_event("data channel offloaded to the kernel, on %s", dco->name);
	return &dco->plane;
}
