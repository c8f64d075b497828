// SPDX-License-Identifier: MIT
/* Keeps the table of iroutes, and the kernel routes that follow it. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#include "dataplane/routes.h"
#include "util/log.h"

struct route_key {
	uint8_t address[sizeof(struct in6_addr)];
	uint8_t ipv6;
	uint8_t len;
};

struct route_network {
	struct route_key key;
	struct ip_prefix prefix;
	struct route_entry *entries;	/* the first entry is in force */
	UT_hash_handle hh;
};

/* One peer's iroute for a network, or the server's reservation of that network. */
struct route_entry {
	struct route_network *network;
	struct dataplane_peer *peer;	/* NULL for a reservation */
	struct route_entry *prev, *next;	/* in network->entries */
	struct route_entry *owner_next;		/* in peer->routes or routes->reserved */
};

void routes_init(struct routes *routes, struct dataplane *plane,
		 struct ovpn_rtnl *rtnl)
{
	*routes = (struct routes){ .plane = plane, .rtnl = rtnl };
}

static struct route_key key_for(const struct ovpn_ip *ip, unsigned int len)
{
	struct route_key key = { .ipv6 = ip->family == AF_INET6, .len = len };

	memcpy(key.address, &ip->v6, howmany(len, 8));
	if (len % 8)
		key.address[len / 8] &= 0xff00 >> len % 8;
	return key;
}

static struct route_network *network_find(const struct routes *routes,
					  const struct ovpn_ip *ip, unsigned int len)
{
	struct route_key key = key_for(ip, len);
	struct route_network *network;

	HASH_FIND(hh, routes->networks, &key, sizeof(key), network);
	return network;
}

struct dataplane_peer *routes_lookup(const struct routes *routes, const struct ovpn_ip *ip)
{
	const unsigned int *lengths = routes->lengths[ip->family == AF_INET6];

	for (int len = 8 * ovpn_ip_len(ip); len >= 0; len--) {
		struct route_network *network = lengths[len] ? network_find(routes, ip, len) : NULL;

		if (network)
			return network->entries->peer;
	}
	return NULL;
}

static struct ovpn_ip gateway_for(const struct peer_spec *spec, int family)
{
	return family == AF_INET && spec->vpn_ipv4.family ? spec->vpn_ipv4 :
							    spec->vpn_ipv6;
}

/* Makes the kernel's route match the entry that is in force, if there is one. */
static int update_kernel_route(struct routes *routes, const struct route_network *network)
{
	struct ovpn_route route = {
		.dst = network->prefix.ip,
		.prefix_len = network->prefix.len,
		.ifindex = routes->plane->ifindex,
		.metric = DATAPLANE_ROUTE_METRIC,
	};

	if (routes->plane->moved_away)
		return 0;
	ovpn_route_del(routes->rtnl, &route);
	if (!network->entries || !network->entries->peer)
		return 0;

	route.gateway = gateway_for(&network->entries->peer->spec, route.dst.family);
	/* The host route to the peer's own address cannot have that address as gateway. */
	if (ip_equal(&route.gateway, &route.dst) && route.prefix_len == 8 * ovpn_ip_len(&route.dst))
		route.gateway = (struct ovpn_ip){};
	route.onlink = route.gateway.family;
	return ovpn_route_add(routes->rtnl, &route);
}

/* The list of @peer's entries or, if @peer is NULL, of the reservations. */
static struct route_entry **entries_of(struct routes *routes, struct dataplane_peer *peer)
{
	return peer ? &peer->routes : &routes->reserved;
}

static void entry_delete(struct routes *routes, struct route_entry *entry)
{
	struct route_entry **entries = entries_of(routes, entry->peer);
	struct route_network *network = entry->network;
	bool was_in_force = network->entries == entry && entry->peer;

	LL_DELETE2(*entries, entry, owner_next);
	DL_DELETE(network->entries, entry);
	free(entry);
	if (was_in_force && update_kernel_route(routes, network))
		log_warn("cannot route %s/%u to the next client that has it: %s",
			 ip_text(&network->prefix.ip).s, network->prefix.len,
			 ovpn_rtnl_error(routes->rtnl));
	if (network->entries)
		return;

	routes->lengths[network->key.ipv6][network->key.len]--;
	assert(routes->networks);
	HASH_DELETE(hh, routes->networks, network);
	free(network);
}

static struct route_entry *entry_find(struct routes *routes, struct dataplane_peer *peer,
				      const struct ip_prefix *prefix)
{
	const struct route_network *network = network_find(routes, &prefix->ip, prefix->len);
	struct route_entry *entry;

	LL_SEARCH_SCALAR2(*entries_of(routes, peer), entry, network, network, owner_next);
	return entry;
}

static struct route_network *network_new(struct routes *routes,
					 const struct ip_prefix *prefix)
{
	struct route_network *network = calloc(1, sizeof(*network));

	if (!network)
		return NULL;
	network->key = key_for(&prefix->ip, prefix->len);
	network->prefix = *prefix;
	HASH_ADD(hh, routes->networks, key, sizeof(network->key), network);
	routes->lengths[network->key.ipv6][network->key.len]++;
	return network;
}

static bool add_failed(struct routes *routes, const struct ip_prefix *prefix,
		       const char *reason)
{
	errmsg_set(&routes->plane->cause, "cannot route %s/%u to the client: %s",
		   ip_text(&prefix->ip).s, prefix->len, reason);
	return false;
}

static struct route_entry *entry_new(struct routes *routes, struct dataplane_peer *peer,
				     const struct ip_prefix *prefix)
{
	struct route_network *network = network_find(routes, &prefix->ip, prefix->len);
	struct route_entry **entries = entries_of(routes, peer);
	struct route_entry *entry = calloc(1, sizeof(*entry));

	if (entry && !network)
		network = network_new(routes, prefix);
	if (!entry || !network) {
		free(entry);
		errmsg_set(&routes->plane->cause, "out of memory");
		return NULL;
	}
	entry->network = network;
	entry->peer = peer;
	LL_APPEND2(*entries, entry, owner_next);
	/* The latest iroute wins, and any iroute wins over a reservation. */
	if (peer)
		DL_PREPEND(network->entries, entry);
	else
		DL_APPEND(network->entries, entry);
	return entry;
}

bool routes_add(struct routes *routes, struct dataplane_peer *peer,
		const struct ip_prefix *prefix)
{
	struct route_entry *entry;

	if (entry_find(routes, peer, prefix))
		return true;
	if (!gateway_for(&peer->spec, prefix->ip.family).family)
		return add_failed(routes, prefix, "it has no address of that family");
	entry = entry_new(routes, peer, prefix);
	if (!entry)
		return false;
	if (!update_kernel_route(routes, entry->network))
		return true;

	add_failed(routes, prefix, ovpn_rtnl_error(routes->rtnl));
	entry_delete(routes, entry);
	return false;
}

static bool reserve(struct routes *routes, const struct ip_prefix *prefix)
{
	return !prefix->ip.family || entry_find(routes, NULL, prefix) ||
	       entry_new(routes, NULL, prefix);
}

bool routes_reserve(struct routes *routes, const struct config *config)
{
	int mask_len = ip_netmask_len(&config->ifconfig_peer_or_mask);
	struct ip_prefix subnet = { config->ifconfig_local, mask_len > 0 ? mask_len : 32 };
	const struct route *route;

	routes_unreserve(routes);
	DL_FOREACH(config->routes, route)
		if (!reserve(routes, &route->network))
			return false;
	return reserve(routes, &subnet) && reserve(routes, &config->ifconfig_ipv6);
}

void routes_unreserve(struct routes *routes)
{
	struct route_entry *entry, *next;

	LL_FOREACH_SAFE2(routes->reserved, entry, next, owner_next)
		entry_delete(routes, entry);
}

void routes_delete(struct routes *routes, struct dataplane_peer *peer,
		   const struct ip_prefix *prefix)
{
	struct route_entry *entry = entry_find(routes, peer, prefix);

	if (entry)
		entry_delete(routes, entry);
}

void routes_delete_all(struct routes *routes, struct dataplane_peer *peer)
{
	struct route_entry *entry, *next;

	LL_FOREACH_SAFE2(peer->routes, entry, next, owner_next)
		entry_delete(routes, entry);
}
