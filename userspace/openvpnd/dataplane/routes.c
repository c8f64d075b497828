// SPDX-License-Identifier: MIT
/* Keeps the table of iroutes, and the kernel routes that follow it. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#include "dataplane/routes.h"
#include "util/log.h"
#include "util/slice.h"

/* How many of a deleted peer's kernel routes are changed before routes_delete_all() returns. */
#define DELETED_AT_ONCE 8

struct route_key {
	uint8_t address[sizeof(struct in6_addr)];
	uint8_t ipv6;
	uint8_t len;
};

struct route_network {
	struct route_key key;
	struct ip_prefix prefix;
	struct route_entry *entries;	/* the first entry is in force; NULL only while stale */
	struct route_network *prev, *next;	/* in routes->stale, if @prev is set */
	UT_hash_handle hh;
};

/* One peer's iroute for a network, or the server's reservation of that network. */
struct route_entry {
	struct route_network *network;
	struct dataplane_peer *peer;	/* NULL for a reservation */
	struct route_entry *prev, *next;	/* in network->entries */
	struct route_entry *owner_prev, *owner_next;	/* in peer->routes or routes->reserved */
};

void routes_init(struct routes *routes, struct dataplane *plane,
		 struct ovpn_rtnl *rtnl, uv_loop_t *loop)
{
	*routes = (struct routes){ .plane = plane, .rtnl = rtnl, .loop = loop };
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

		if (network && network->entries)
			return network->entries->peer;
	}
	return NULL;
}

static struct ovpn_ip gateway_for(const struct peer_spec *spec, int family)
{
	return family == AF_INET && spec->vpn_ipv4.family ? spec->vpn_ipv4 :
							    spec->vpn_ipv6;
}

static void clear_stale(struct routes *routes, struct route_network *network)
{
	if (!network->prev)
		return;
	DL_DELETE(routes->stale, network);
	network->prev = NULL;
	if (routes->stale)
		return;
	timer_free(routes->stale_timer);
	routes->stale_timer = NULL;
	routes->plane->has_stale_routes = false;
}

/* Makes the kernel's route match the entry that is in force, if there is one. */
static int update_kernel_route(struct routes *routes, struct route_network *network)
{
	struct ovpn_route route = {
		.dst = network->prefix.ip,
		.prefix_len = network->prefix.len,
		.ifindex = routes->plane->ifindex,
		.metric = DATAPLANE_ROUTE_METRIC,
	};

	clear_stale(routes, network);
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

static void free_if_unused(struct routes *routes, struct route_network *network)
{
	if (network->entries || network->prev)
		return;
	routes->lengths[network->key.ipv6][network->key.len]--;
	assert(routes->networks);
	HASH_DELETE(hh, routes->networks, network);
	free(network);
}

static void route_to_next_peer(struct routes *routes, struct route_network *network)
{
	if (update_kernel_route(routes, network))
		log_warn("cannot route %s/%u to the next client that has it: %s",
			 ip_text(&network->prefix.ip).s, network->prefix.len,
			 ovpn_rtnl_error(routes->rtnl));
}

static void update_stale(void *arg)
{
	struct routes *routes = arg;
	struct slice slice = {};

	while (routes->stale && slice_take(&slice)) {
		struct route_network *network = routes->stale;

		route_to_next_peer(routes, network);
		free_if_unused(routes, network);
	}
	if (routes->stale)
		timer_soon(routes->stale_timer);
}

/* Returns false without memory. */
static bool mark_stale(struct routes *routes, struct route_network *network)
{
	if (!routes->stale) {
		routes->stale_timer = timer_new(routes->loop, update_stale, routes);
		if (!routes->stale_timer)
			return false;
		timer_soon(routes->stale_timer);
		routes->plane->has_stale_routes = true;
	}
	if (!network->prev)
		DL_APPEND(routes->stale, network);
	return true;
}

/* With @later, the kernel's route is left to update_stale(). */
static void entry_delete(struct routes *routes, struct route_entry *entry, bool later)
{
	struct route_entry **entries = entries_of(routes, entry->peer);
	struct route_network *network = entry->network;
	bool was_in_force = network->entries == entry && entry->peer;

	DL_DELETE2(*entries, entry, owner_prev, owner_next);
	DL_DELETE(network->entries, entry);
	free(entry);
	if (was_in_force && !(later && mark_stale(routes, network)))
		route_to_next_peer(routes, network);
	free_if_unused(routes, network);
}

/* The entry is on two lists, and either may be long. The shorter one ends the search. */
static struct route_entry *entry_find(struct routes *routes, struct dataplane_peer *peer,
				      const struct ip_prefix *prefix)
{
	const struct route_network *network = network_find(routes, &prefix->ip, prefix->len);
	struct route_entry *of_network = network ? network->entries : NULL;
	struct route_entry *of_peer = *entries_of(routes, peer);

	while (of_network && of_peer) {
		if (of_network->peer == peer)
			return of_network;
		if (of_peer->network == network)
			return of_peer;
		of_network = of_network->next;
		of_peer = of_peer->owner_next;
	}
	return NULL;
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
	DL_APPEND2(*entries, entry, owner_prev, owner_next);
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
	entry_delete(routes, entry, false);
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

	DL_FOREACH_SAFE2(routes->reserved, entry, next, owner_next)
		entry_delete(routes, entry, false);
}

void routes_delete(struct routes *routes, struct dataplane_peer *peer,
		   const struct ip_prefix *prefix)
{
	struct route_entry *entry = prefix ? entry_find(routes, peer, prefix) : NULL;

	if (entry)
		entry_delete(routes, entry, false);
	else if (!prefix)
		routes_delete_all(routes, peer);
}

void routes_delete_all(struct routes *routes, struct dataplane_peer *peer)
{
	struct route_entry *entry, *next;
	unsigned int count = 0;

	DL_FOREACH_SAFE2(peer->routes, entry, next, owner_next)
		entry_delete(routes, entry, ++count > DELETED_AT_ONCE);
}

void routes_follow_peer(struct routes *routes, const struct dataplane_peer *peer)
{
	for (const struct route_entry *entry = peer->routes; entry; entry = entry->owner_next) {
		struct route_network *network = entry->network;

		if (network->entries == entry && update_kernel_route(routes, network))
			log_warn("cannot route %s/%u to its client's new address: %s",
				 ip_text(&network->prefix.ip).s, network->prefix.len,
				 ovpn_rtnl_error(routes->rtnl));
	}
}
