// SPDX-License-Identifier: MIT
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
	struct route_claim *claims;	/* the first is in force */
	UT_hash_handle hh;
};

struct route_claim {
	struct route_network *network;
	struct route_owner *owner;
	struct route_claim *prev, *next;	/* on the network */
	struct route_claim *sibling;		/* of the owner */
};

void routes_init(struct routes *routes, struct dataplane *plane,
		 struct ovpn_rtnl *rtnl)
{
	*routes = (struct routes){ .plane = plane, .rtnl = rtnl };
}

void route_owner_init(struct route_owner *owner, struct dataplane_peer *peer,
		      const struct peer_spec *spec)
{
	*owner = (struct route_owner){ .peer = peer, .spec = spec };
}

static struct route_key key_for(const struct ovpn_ip *ip, unsigned int len)
{
	struct route_key key = { .ipv6 = ip->family == AF_INET6, .len = len };

	memcpy(key.address, &ip->v6, howmany(len, 8));
	if (len % 8)
		key.address[len / 8] &= 0xff00 >> len % 8;
	return key;
}

static struct route_network *find(const struct routes *routes,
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
		struct route_network *network = lengths[len] ? find(routes, ip, len) : NULL;

		if (network)
			return network->claims->owner->peer;
	}
	return NULL;
}

static struct ovpn_ip gateway_for(const struct peer_spec *spec, int family)
{
	return family == AF_INET && spec->vpn_ipv4.family ? spec->vpn_ipv4 :
							    spec->vpn_ipv6;
}

/* Makes the kernel's route follow the claim that is in force, if any. */
static int publish(struct routes *routes, const struct route_network *network)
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
	if (!network->claims || !network->claims->owner->peer)
		return 0;

	route.gateway = gateway_for(network->claims->owner->spec, route.dst.family);
	/* A route to the peer's own address is what makes that usable as a gateway. */
	if (ip_equal(&route.gateway, &route.dst) && route.prefix_len == 8 * ovpn_ip_len(&route.dst))
		route.gateway = (struct ovpn_ip){};
	route.onlink = route.gateway.family;
	return ovpn_route_add(routes->rtnl, &route);
}

/* Takes the claim that @link points to off its owner's list. */
static void withdraw(struct routes *routes, struct route_claim **link)
{
	struct route_claim *claim = *link;
	struct route_network *network = claim->network;
	bool was_in_force = network->claims == claim && claim->owner->peer;

	*link = claim->sibling;
	DL_DELETE(network->claims, claim);
	free(claim);
	if (was_in_force && publish(routes, network))
		log_warn("cannot route %s/%u to the next client that has it: %s",
			 ip_text(&network->prefix.ip).s, network->prefix.len,
			 ovpn_rtnl_error(routes->rtnl));
	if (network->claims)
		return;

	routes->lengths[network->key.ipv6][network->key.len]--;
	HASH_DELETE(hh, routes->networks, network);
	free(network);
}

/* The link that points to the owner's claim, or the list's final NULL. */
static struct route_claim **claim_on(const struct routes *routes, struct route_owner *owner,
				     const struct ip_prefix *prefix)
{
	const struct route_network *network = find(routes, &prefix->ip, prefix->len);
	struct route_claim **link = &owner->claims;

	while (*link && (*link)->network != network)
		link = &(*link)->sibling;
	return link;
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

static bool refuse(struct routes *routes, const struct ip_prefix *prefix,
		   const char *reason)
{
	errmsg_set(&routes->plane->cause, "cannot route %s/%u to the client: %s",
		   ip_text(&prefix->ip).s, prefix->len, reason);
	return false;
}

/* Puts a claim at the end of its owner's list, which is @link. */
static bool stake(struct routes *routes, struct route_owner *owner,
		  struct route_claim **link, const struct ip_prefix *prefix)
{
	struct route_network *network = find(routes, &prefix->ip, prefix->len);
	struct route_claim *claim = calloc(1, sizeof(*claim));

	if (claim && !network)
		network = network_new(routes, prefix);
	if (!claim || !network) {
		free(claim);
		errmsg_set(&routes->plane->cause, "out of memory");
		return false;
	}
	claim->network = network;
	claim->owner = owner;
	*link = claim;
	if (owner->peer)
		DL_PREPEND(network->claims, claim);
	else
		DL_APPEND(network->claims, claim);
	return true;
}

bool routes_add(struct routes *routes, struct route_owner *owner,
		const struct ip_prefix *prefix)
{
	struct route_claim **link = claim_on(routes, owner, prefix);

	if (*link)
		return true;
	if (!gateway_for(owner->spec, prefix->ip.family).family)
		return refuse(routes, prefix, "it has no address of that family");
	if (!stake(routes, owner, link, prefix))
		return false;
	if (!publish(routes, (*link)->network))
		return true;

	refuse(routes, prefix, ovpn_rtnl_error(routes->rtnl));
	withdraw(routes, link);
	return false;
}

static bool reserve(struct routes *routes, const struct ip_prefix *prefix)
{
	struct route_claim **link;

	if (!prefix->ip.family)
		return true;
	link = claim_on(routes, &routes->nobody, prefix);
	return *link || stake(routes, &routes->nobody, link, prefix);
}

bool routes_reserve(struct routes *routes, const struct config *config)
{
	int mask_len = ip_netmask_len(&config->ifconfig_peer_or_mask);
	struct ip_prefix subnet = { config->ifconfig_local, mask_len > 0 ? mask_len : 32 };
	const struct route *route;

	routes_delete_all(routes, &routes->nobody);
	DL_FOREACH(config->routes, route)
		if (!reserve(routes, &route->network))
			return false;
	return reserve(routes, &subnet) && reserve(routes, &config->ifconfig_ipv6);
}

void routes_delete(struct routes *routes, struct route_owner *owner,
		   const struct ip_prefix *prefix)
{
	struct route_claim **link = claim_on(routes, owner, prefix);

	if (*link)
		withdraw(routes, link);
}

void routes_delete_all(struct routes *routes, struct route_owner *owner)
{
	while (owner->claims)
		withdraw(routes, &owner->claims);
}
