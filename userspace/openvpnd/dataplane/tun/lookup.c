// SPDX-License-Identifier: MIT
/* Finding a peer: by id, by where it is, and by its addresses in the tunnel. */
#include <search.h>

#include "dataplane/tun/tun.h"

struct dataplane_peer *tun_peer_by_id(struct tun *tun, uint32_t id)
{
	struct dataplane_peer *peer;

	HASH_FIND(hh, tun->peers, &id, sizeof(id), peer);
	return peer;
}

/* A tree, since peers choose these keys. Its nodes are their specs. */
static int compare_endpoints(const void *a, const void *b)
{
	const struct peer_spec *x = a, *y = b;

	return x->transport->fd - y->transport->fd ?:
	       endpoint_compare(&x->path.remote, &y->path.remote);
}

struct dataplane_peer *tun_peer_by_endpoint(struct tun *tun, struct transport *transport,
					    const struct path *path)
{
	struct peer_spec key = { .transport = transport, .path = *path };
	struct peer_spec **node = tfind(&key, &tun->peers_by_endpoint, compare_endpoints);

	return node ? container_of(*node, struct dataplane_peer, spec) : NULL;
}

static void release_endpoint(struct dataplane_peer *peer)
{
	if (peer && peer->holds_endpoint) {
		tdelete(&peer->spec, &peer->tun->peers_by_endpoint, compare_endpoints);
		peer->holds_endpoint = false;
	}
}

static bool hold_endpoint(struct dataplane_peer *peer)
{
	peer->holds_endpoint = tsearch(&peer->spec, &peer->tun->peers_by_endpoint,
				       compare_endpoints);
	return peer->holds_endpoint;
}

void tun_peer_follow(struct dataplane_peer *peer, const struct path *path)
{
	bool moved = endpoint_compare(&path->remote, &peer->spec.path.remote);
	struct tun *tun = peer->tun;

	if (moved || !peer->holds_endpoint) {
		/* Or a client could take over another's by forging its source. */
		if (tun_peer_by_endpoint(tun, peer->spec.transport, path))
			return;
		release_endpoint(peer);
		peer->spec.path = (struct path){ .remote = path->remote };
		hold_endpoint(peer);
	}
	/* A client stays free to follow its routes to another uplink. */
	if (tun->multipeer)
		peer->spec.path.local = path->local;
	if (moved) {
		tun->events[OVPN_EVENT_FLOATS]++;
		peer->floated = true;
		tun_peer_schedule_work(peer);
	}
}

/* The length of the key tells the families apart. */
static struct dataplane_peer *address_owner(struct tun *tun, const struct ovpn_ip *ip)
{
	struct tun_address *address;

	HASH_FIND(hh, tun->addresses, &ip->v6, ovpn_ip_len(ip), address);
	return address ? address->peer : NULL;
}

struct dataplane_peer *tun_peer_by_address(struct tun *tun, const struct ovpn_ip *ip)
{
	return address_owner(tun, ip) ?: routes_lookup(&tun->routes, ip);
}

static bool claim_address(struct dataplane_peer *peer, struct tun_address *address,
			  const struct ovpn_ip *ip)
{
	struct tun *tun = peer->tun;

	if (!tun->multipeer || !ip->family)
		return true;
	if (address_owner(tun, ip)) {
		errmsg_set(&tun->plane.cause, "another peer has the address %s", ip_text(ip).s);
		return false;
	}
	address->ip = *ip;
	address->peer = peer;
	HASH_ADD(hh, tun->addresses, ip.v6, ovpn_ip_len(ip), address);
	return true;
}

static void release_addresses(struct dataplane_peer *peer)
{
	struct tun *tun = peer->tun;

	for (size_t i = 0; i < ARRAY_SIZE(peer->addresses) && tun->addresses; i++)
		if (peer->addresses[i].peer)
			HASH_DELETE(hh, tun->addresses, &peer->addresses[i]);
}

bool tun_lookup_add(struct dataplane_peer *peer)
{
	const struct peer_spec *spec = &peer->spec;
	struct tun *tun = peer->tun;

	if (tun->multipeer ? tun_peer_by_id(tun, spec->id) : tun->peers) {
		errmsg_set(&tun->plane.cause, "another peer is in the place of id %u", spec->id);
		return false;
	}
	if (!claim_address(peer, &peer->addresses[0], &spec->vpn_ipv4) ||
	    !claim_address(peer, &peer->addresses[1], &spec->vpn_ipv6)) {
		release_addresses(peer);
		return false;
	}

	/* A client that has restarted takes over from its old self. */
	if (!spec->transport->tcp) {
		release_endpoint(tun_peer_by_endpoint(tun, spec->transport, &spec->path));
		hold_endpoint(peer);
	}
	route_owner_init(&peer->routes, peer, spec);
	HASH_ADD(hh, tun->peers, spec.id, sizeof(spec->id), peer);
	return true;
}

void tun_lookup_delete(struct dataplane_peer *peer)
{
	routes_delete_all(&peer->tun->routes, &peer->routes);
	release_endpoint(peer);
	release_addresses(peer);
	HASH_DELETE(hh, peer->tun->peers, peer);
}
