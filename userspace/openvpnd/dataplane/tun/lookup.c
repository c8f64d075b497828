// SPDX-License-Identifier: MIT
/* Finds a peer by its peer id, its UDP endpoint or its VPN address, and floats it. */
#include <search.h>

#include "dataplane/tun/tun.h"

struct tun_peer *tun_peer_by_id(struct tun *tun, uint32_t id)
{
	struct tun_peer *peer;

	HASH_FIND(hh, tun->peers, &id, sizeof(id), peer);
	return peer;
}

/*
 * Endpoints are in a tree, since a remote host could choose ones that collide in a hash
 * table. Each node is a peer's struct peer_spec.
 */
static int compare_endpoints(const void *a, const void *b)
{
	const struct peer_spec *x = a, *y = b;

	return x->transport->fd - y->transport->fd ?:
	       endpoint_compare(&x->path.remote, &y->path.remote);
}

struct tun_peer *tun_peer_by_endpoint(struct tun *tun, struct transport *transport,
				      const struct path *path)
{
	struct peer_spec key = { .transport = transport, .path = *path };
	struct peer_spec **node = tfind(&key, &tun->peers_by_endpoint, compare_endpoints);

	return node ? container_of(*node, struct tun_peer, base.spec) : NULL;
}

static void unindex_endpoint(struct tun_peer *peer)
{
	if (peer && peer->endpoint_indexed) {
		tdelete(&peer->base.spec, &peer->tun->peers_by_endpoint, compare_endpoints);
		peer->endpoint_indexed = false;
	}
}

static bool index_endpoint(struct tun_peer *peer)
{
	peer->endpoint_indexed = tsearch(&peer->base.spec, &peer->tun->peers_by_endpoint,
					 compare_endpoints);
	return peer->endpoint_indexed;
}

void tun_peer_update_endpoint(struct tun_peer *peer, const struct path *path)
{
	bool moved = endpoint_compare(&path->remote, &peer->base.spec.path.remote);
	struct tun *tun = peer->tun;

	if (moved || !peer->endpoint_indexed) {
		/*
		 * Refuse another peer's endpoint: a client could take it by forging its
		 * source.
		 */
		if (tun_peer_by_endpoint(tun, peer->base.spec.transport, path))
			return;
		unindex_endpoint(peer);
		peer->base.spec.path = (struct path){ .remote = path->remote };
		index_endpoint(peer);
	}
	/* Only a server pins its source address. A client's follows its routes. */
	if (tun->multipeer)
		peer->base.spec.path.local = path->local;
	if (moved) {
		tun->events[OVPN_EVENT_FLOATS]++;
		peer->floated = true;
		tun_peer_schedule_work(peer);
	}
}

/* The length of the key tells the families apart. */
static struct tun_peer *peer_by_vpn_address(struct tun *tun, const struct ovpn_ip *ip)
{
	struct tun_address *address;

	HASH_FIND(hh, tun->addresses, &ip->v6, ovpn_ip_len(ip), address);
	return address ? address->peer : NULL;
}

static bool is_group(const struct ovpn_ip *ip)
{
	return ip->family == AF_INET ? IN_MULTICAST(ntohl(ip->v4.s_addr)) :
				       IN6_IS_ADDR_MULTICAST(&ip->v6);
}

struct tun_peer *tun_peer_by_address(struct tun *tun, struct tun_peer *sender,
				     enum tun_lookup lookup, const struct ovpn_ip *ip)
{
	struct tun_peer *peer = peer_by_vpn_address(tun, ip);
	struct dataplane_peer *routed;
	struct ovpn_ip gateway;

	if (peer)
		return peer;
	/* Without an answer no iroute is safe: a better route may lead to another peer. */
	if (!tun_fib_gateway(tun, sender, lookup, ip, &gateway))
		return NULL;
	if (gateway.family)
		return peer_by_vpn_address(tun, &gateway);
	/* An iroute for all addresses must not capture multicast. */
	if (is_group(ip))
		return NULL;
	/* An iroute holds even if the kernel prefers another route, or the device has moved. */
	routed = routes_lookup(&tun->routes, ip);
	return routed ? to_tun_peer(routed) : NULL;
}

static bool index_address(struct tun_peer *peer, struct tun_address *address,
			  const struct ovpn_ip *ip)
{
	struct tun *tun = peer->tun;

	if (!tun->multipeer || !ip->family)
		return true;
	if (peer_by_vpn_address(tun, ip)) {
		errmsg_set(&tun->plane.cause, "another peer has the address %s", ip_text(ip).s);
		return false;
	}
	address->ip = *ip;
	address->peer = peer;
	HASH_ADD(hh, tun->addresses, ip.v6, ovpn_ip_len(ip), address);
	return true;
}

static void unindex_addresses(struct tun_peer *peer)
{
	struct tun *tun = peer->tun;

	for (size_t i = 0; i < ARRAY_SIZE(peer->addresses) && tun->addresses; i++)
		if (peer->addresses[i].peer)
			HASH_DELETE(hh, tun->addresses, &peer->addresses[i]);
}

bool tun_lookup_add(struct tun_peer *peer)
{
	const struct peer_spec *spec = &peer->base.spec;
	struct tun *tun = peer->tun;

	if (tun->multipeer ? tun_peer_by_id(tun, spec->id) : tun->peers) {
		errmsg_set(&tun->plane.cause, "another peer is in the place of id %u", spec->id);
		return false;
	}
	if (!index_address(peer, &peer->addresses[0], &spec->vpn_ipv4) ||
	    !index_address(peer, &peer->addresses[1], &spec->vpn_ipv6)) {
		unindex_addresses(peer);
		return false;
	}

	/* A client that has restarted takes the endpoint from its previous peer. */
	if (!spec->transport->tcp) {
		unindex_endpoint(tun_peer_by_endpoint(tun, spec->transport, &spec->path));
		index_endpoint(peer);
	}
	HASH_ADD(hh, tun->peers, base.spec.id, sizeof(spec->id), peer);
	return true;
}

bool tun_lookup_readdress(struct tun_peer *peer)
{
	const struct peer_spec *spec = &peer->base.spec;

	unindex_addresses(peer);
	memset(peer->addresses, 0, sizeof(peer->addresses));
	routes_follow_peer(&peer->tun->routes, &peer->base);
	tun_fib_invalidate(peer->tun);
	return index_address(peer, &peer->addresses[0], &spec->vpn_ipv4) &&
	       index_address(peer, &peer->addresses[1], &spec->vpn_ipv6);
}

void tun_lookup_delete(struct tun_peer *peer)
{
	if (peer->base.routes)
		tun_fib_invalidate(peer->tun);
	routes_delete_all(&peer->tun->routes, &peer->base);
	tun_multicast_forget(peer);
	tun_inspector_forget(peer);
	unindex_endpoint(peer);
	unindex_addresses(peer);
	HASH_DELETE(hh, peer->tun->peers, peer);
}
