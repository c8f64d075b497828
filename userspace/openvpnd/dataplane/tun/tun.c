// SPDX-License-Identifier: MIT
/* Implements struct dataplane_ops in user space, on a tun device. */
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/tun/tun.h"
#include "util/log.h"

static bool fail(struct dataplane *plane, const char *reason)
{
	errmsg_set(&plane->cause, "%s", reason);
	return false;
}

static uint16_t local_port(const struct transport *transport)
{
	union ovpn_endpoint local = {};
	socklen_t len = sizeof(local);

	getsockname(transport->fd, &local.sa, &len);
	return ntohs(local.v4.sin_port);
}

static void peer_free(struct tun_peer *peer)
{
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		data_key_free(peer->keys[slot]);
	if (peer->stream)
		tun_tcp_detach(peer);
	reassembler_free(&peer->reassembler);
	timer_free(peer->work);
	free(peer);
}

static struct tun_peer *peer_new(struct tun *tun, const struct peer_spec *spec)
{
	struct tun_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->tun = tun;
	peer->base.spec = *spec;
	peer->serial = ++tun->last_serial;
	peer->local_port = local_port(spec->transport);
	peer->format = (struct record_format){ spec->id, spec->data_v1, spec->framing };
	/* The compression framing goes around the whole packet, not around each fragment. */
	if (spec->fragment.size)
		peer->format.framing = OVPN_FRAMING_NONE;
	peer->reassembler.max_len = spec->max_packet + RECORD_MAX_FRAMING;
	peer->last_rx = tun_now(tun);
	peer->last_tx = peer->last_rx;

	if (!spec->transport->tcp)
		tun_udp_attach(tun, spec->transport);
	peer->work = timer_new(tun->spec.loop, tun_peer_work, peer);
	if (peer->work && (!spec->transport->tcp || tun_tcp_attach(peer)))
		return peer;
	peer_free(peer);
	return NULL;
}

static struct dataplane_peer *add_peer(struct dataplane *plane, const struct peer_spec *spec)
{
	struct tun_peer *peer;

	if (!peer_take_transport(plane, spec))
		return NULL;
	peer = peer_new(to_tun(plane), spec);
	if (!peer) {
		fail(plane, "out of memory");
		return NULL;
	}
	if (!tun_lookup_add(peer)) {
		peer_free(peer);
		return NULL;
	}
	tun_peer_schedule_work(peer);
	return &peer->base;
}

void tun_notify(const struct tun_peer *peer, struct ovpn_notification *ntf)
{
	const struct dataplane *plane = &peer->tun->plane;

	ntf->dev.ifindex = plane->ifindex;
	ntf->peer_id = peer->base.spec.id;
	ntf->cookie = peer->serial;
	if (plane->on_notification)
		plane->on_notification(ntf, plane->notification_arg);
}

static bool delete_peer(struct dataplane *plane __always_unused, struct dataplane_peer *base,
			struct traffic *traffic)
{
	struct tun_peer *peer = to_tun_peer(base);

	*traffic = traffic_from(&peer->counters);
	tun_notify(peer, &(struct ovpn_notification){
		.cmd = OVPN_CMD_DEL_PEER,
		.reason = base->gone ? peer->gone_reason : OVPN_DEL_PEER_REASON_USERSPACE,
		.counters = peer->counters,
	});
	tun_lookup_delete(peer);
	peer_free(peer);
	return true;
}

static bool set_mss(struct dataplane *plane __always_unused, struct dataplane_peer *peer,
		    uint16_t mss)
{
	peer->spec.mss = mss;
	return true;
}

static bool update_peer(struct dataplane *plane __always_unused, struct dataplane_peer *base,
			const struct peer_update *update)
{
	struct tun_peer *peer = to_tun_peer(base);
	struct peer_spec *spec = &base->spec;

	/* The other end has not been sending for a shorter timeout, so that starts now. */
	if (update->ping_timeout != spec->ping_timeout)
		peer->last_rx = tun_now(peer->tun);
	spec->ping_interval = update->ping_interval;
	spec->ping_timeout = update->ping_timeout;
	spec->mss = update->mss;
	if (update->max_packet > spec->max_packet) {
		spec->max_packet = update->max_packet;
		reassembler_free(&peer->reassembler);
		peer->reassembler = (struct reassembler){
			.max_len = spec->max_packet + RECORD_MAX_FRAMING,
		};
	}
	tun_peer_schedule_work(peer);
	return true;
}

static bool set_addresses(struct dataplane *plane __always_unused, struct dataplane_peer *peer,
			  const struct ovpn_ip *vpn_ipv4, const struct ovpn_ip *vpn_ipv6)
{
	peer->spec.vpn_ipv4 = *vpn_ipv4;
	peer->spec.vpn_ipv6 = *vpn_ipv6;
	return tun_lookup_readdress(to_tun_peer(peer));
}

static bool send_control(struct dataplane *plane, struct dataplane_peer *base,
			 const uint8_t *packet, size_t len)
{
	struct tun_peer *peer = to_tun_peer(base);
	int err = peer->stream ? tun_tcp_send_control(peer, packet, len) :
		  udp_send(peer->base.spec.transport, &peer->base.spec.path, packet, len);

	if (err)
		return fail(plane, strerror(-err));
	peer->tun->events[OVPN_EVENT_TX_CONTROL_PACKETS]++;
	return true;
}

static bool send_exit(struct dataplane *plane, struct dataplane_peer *base)
{
	struct tun_peer *peer = to_tun_peer(base);

	return tun_tx_message(peer, record_exit, sizeof(record_exit)) ||
	       fail(plane, "cannot send an exit notice: there is no usable key");
}

static void replace_key(struct tun_peer *peer, enum ovpn_key_slot slot, struct data_key *key)
{
	data_key_free(peer->keys[slot]);
	peer->keys[slot] = key;
}

static bool install_key(struct dataplane *plane, struct dataplane_peer *base,
			enum ovpn_key_slot slot, const struct proto_data_key *material)
{
	struct tun_peer *peer = to_tun_peer(base);
	struct key_usage soft_limit = {
		.packets = peer->base.spec.soft_limit_packets,
		.blocks = howmany(peer->base.spec.soft_limit_bytes, CIPHER_BLOCK_LEN),
	};
	struct data_key *key = data_key_new(material, soft_limit);

	if (!key) {
		errmsg_set_openssl(&plane->cause, "cannot set up the data key");
		return false;
	}
	replace_key(peer, slot, key);
	return true;
}

static bool swap_keys(struct dataplane *plane __always_unused, struct dataplane_peer *base)
{
	struct tun_peer *peer = to_tun_peer(base);
	struct data_key *old = peer->keys[OVPN_KEY_SLOT_PRIMARY];

	peer->keys[OVPN_KEY_SLOT_PRIMARY] = peer->keys[OVPN_KEY_SLOT_SECONDARY];
	peer->keys[OVPN_KEY_SLOT_SECONDARY] = old;
	return true;
}

static bool retire_key(struct dataplane *plane __always_unused, struct dataplane_peer *base)
{
	struct tun_peer *peer = to_tun_peer(base);

	replace_key(peer, OVPN_KEY_SLOT_SECONDARY, NULL);
	return true;
}

static bool add_route(struct dataplane *plane, struct dataplane_peer *peer,
		      const struct ip_prefix *network)
{
	tun_fib_invalidate(to_tun(plane));
	return routes_add(&to_tun(plane)->routes, peer, network);
}

static void delete_route(struct dataplane *plane, struct dataplane_peer *peer,
			 const struct ip_prefix *network)
{
	tun_fib_invalidate(to_tun(plane));
	routes_delete(&to_tun(plane)->routes, peer, network);
}

static bool peer_info(struct dataplane *plane, struct dataplane_peer *base,
		      struct ovpn_peer_info *info)
{
	struct tun_peer *peer = to_tun_peer(base);

	*info = (struct ovpn_peer_info){
		.id = peer->base.spec.id,
		.cookie = peer->serial,
		.transport = peer->stream ? IPPROTO_TCP : IPPROTO_UDP,
		.local_port = peer->local_port,
		.settings = peer_settings_for(&peer->base.spec),
		.counters = peer->counters,
		.rx_confirmed = peer->rx_confirmed,
		.last_rx_ms = tun_now(to_tun(plane)) - peer->last_rx,
		.family = "tun",
	};
	info->settings.present |= OVPN_SET_REMOTE;
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		if (peer->keys[slot])
			data_key_describe(peer->keys[slot], &info->keys[slot]);
	return true;
}

static bool device_info(struct dataplane *plane, struct ovpn_device_info *info)
{
	struct tun *tun = to_tun(plane);

	*info = (struct ovpn_device_info){
		.ifindex = plane->ifindex,
		.mode = tun->multipeer ? OVPN_MODE_MP : OVPN_MODE_P2P,
		.mtu = tun->mtu,
		.peers = HASH_COUNT(tun->peers),
		.client_to_client = tun->client_to_client,
		.counters = tun->counters,
	};
	memcpy(info->name, tun->name, sizeof(info->name));
	memcpy(info->events, tun->events, sizeof(info->events));
	return true;
}

void tun_flush(struct tun *tun)
{
	tun_rx_flush(tun);
	tun_tx_flush(tun);
}

static bool tun_reload(struct dataplane *plane, const struct config *config)
{
	struct tun *tun = to_tun(plane);

	tun->client_to_client = config_relays_in_plane(config);
	return routes_reserve(&tun->routes, config);
}

static void tun_close(struct dataplane *plane)
{
	struct tun *tun = to_tun(plane);

	tun_inspector_close(tun->inspector);
	tun_multicast_close(tun);
	tun_fib_close(tun);
	routes_unreserve(&tun->routes);
	tun_link_close(tun);
	free(tun);
}

static const struct dataplane_ops tun_ops = {
	.close = tun_close,
	.bring_up = tun_link_bring_up,
	.follow_moves = tun_link_follow_moves,
	.reload = tun_reload,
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
};

struct dataplane *tun_open_named(const struct dataplane_spec *spec, int fd, const char *name)
{
	struct tun *tun = calloc(1, sizeof(*tun));

	if (!tun) {
		log_error("out of memory");
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	tun->plane.ops = &tun_ops;
	tun->plane.name = "tun";
	tun->plane.has_epochs = true;
	tun->plane.has_legacy_formats = true;
	tun->spec = *spec;
	tun->fd = fd;
	tun->multipeer = spec->config->is_server;

	if (!tun_link_open(tun, name)) {
		tun_close(&tun->plane);
		return NULL;
	}
	routes_init(&tun->routes, &tun->plane, tun->link_requests, spec->loop);
	if (tun->multipeer && (!tun_fib_open(tun) || !tun_multicast_open(tun) ||
			       !tun_reload(&tun->plane, spec->config))) {
		log_error("%s", tun->plane.cause.text);
		tun_close(&tun->plane);
		return NULL;
	}
	tun->inspector = tun_inspector_open(tun);
	log_event("data channel in user space (tun), on %s", tun->name);
	return &tun->plane;
}

struct dataplane *tun_open(const struct dataplane_spec *spec)
{
	return tun_open_named(spec, -1, spec->config->dev);
}
