// SPDX-License-Identifier: GPL-2.0
/* Which peer an address inside the tunnel belongs to.
 *
 * A peer's own VPN addresses are in a hash table. Any other address is looked up
 * in the system's FIB, and belongs to the peer whose VPN address is the route's
 * gateway. Nothing is cached, so a new route holds from the next packet on.
 */

#include <linux/rhashtable.h>
#include <net/dst_metadata.h>
#include <net/ip6_fib.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/l3mdev.h>
#include <net/nexthop.h>
#include <net/route.h>

#include "device.h"
#include "route.h"

static const struct rhashtable_params ovpn_address_params = {
	.key_offset = offsetof(struct ovpn_address, addr),
	.key_len = sizeof(struct in6_addr),
	.head_offset = offsetof(struct ovpn_address, node),
	.automatic_shrinking = true,
};

int ovpn_route_init(struct ovpn_dev *ovpn)
{
	return rhashtable_init(&ovpn->addresses, &ovpn_address_params);
}

void ovpn_route_destroy(struct ovpn_dev *ovpn)
{
	rhashtable_destroy(&ovpn->addresses);
}

static struct ovpn_address *ovpn_address_new(struct ovpn_peer *peer,
					     const struct in6_addr *addr)
{
	struct ovpn_address *address;
	int err;

	address = kzalloc(sizeof(*address), GFP_KERNEL_ACCOUNT);
	if (!address)
		return ERR_PTR(-ENOMEM);

	address->addr = *addr;
	address->peer = peer;
	if (peer->ovpn->mode == OVPN_MODE_P2P)
		return address;

	err = rhashtable_lookup_insert_fast(&peer->ovpn->addresses, &address->node,
					    ovpn_address_params);
	if (err) {
		kfree(address);
		return ERR_PTR(err == -EEXIST ? -EADDRINUSE : -ENOMEM);
	}
	return address;
}

static void ovpn_address_delete(struct ovpn_dev *ovpn, struct ovpn_address *address)
{
	if (!address)
		return;

	if (ovpn->mode == OVPN_MODE_MP)
		rhashtable_remove_fast(&ovpn->addresses, &address->node,
				       ovpn_address_params);
	kfree_rcu(address, rcu);
}

int ovpn_route_reserve(struct ovpn_peer *peer, const struct in6_addr *wanted,
		       struct ovpn_address **reserved)
{
	struct ovpn_address *address;
	int i;

	memset(reserved, 0, OVPN_FAMILIES * sizeof(*reserved));
	for (i = 0; i < OVPN_FAMILIES; i++) {
		if (ipv6_addr_any(&wanted[i]))
			continue;

		address = ovpn_dereference(peer->ovpn, peer->addresses[i]);
		if (!address || !ipv6_addr_equal(&address->addr, &wanted[i]))
			address = ovpn_address_new(peer, &wanted[i]);
		if (IS_ERR(address)) {
			ovpn_route_abort(peer, reserved);
			return PTR_ERR(address);
		}
		reserved[i] = address;
	}
	return 0;
}

void ovpn_route_commit(struct ovpn_peer *peer, struct ovpn_address **reserved)
{
	struct ovpn_address *old;
	int i;

	for (i = 0; i < OVPN_FAMILIES; i++) {
		old = rcu_replace_pointer(peer->addresses[i], reserved[i],
					  lockdep_is_held(&peer->ovpn->lock));
		if (old != reserved[i])
			ovpn_address_delete(peer->ovpn, old);
	}
}

void ovpn_route_abort(struct ovpn_peer *peer, struct ovpn_address **reserved)
{
	int i;

	for (i = 0; i < OVPN_FAMILIES; i++) {
		if (reserved[i] != rcu_access_pointer(peer->addresses[i]))
			ovpn_address_delete(peer->ovpn, reserved[i]);
	}
}

struct ovpn_peer *ovpn_route_owner(struct ovpn_dev *ovpn,
				   const struct in6_addr *addr)
{
	const struct ovpn_address *address;

	address = rhashtable_lookup(&ovpn->addresses, addr, ovpn_address_params);
	return address ? address->peer : NULL;
}

/**
 * struct ovpn_fib_query - a lookup and its answer
 * @ovpn: the device
 * @src: the source address to look up
 * @dst: the destination address to look up
 * @iif: the input device to look up with
 * @oif: if not 0, routes through other devices are passed over
 * @wanted: the peer to prefer, where a route has several next hops
 * @routed: result: the route leads to the device
 * @peer: result: the peer that is the route's gateway, if any
 */
struct ovpn_fib_query {
	struct ovpn_dev *ovpn;
	const struct in6_addr *src;
	const struct in6_addr *dst;
	int iif;
	int oif;
	struct ovpn_peer *wanted;
	bool routed;
	struct ovpn_peer *peer;
};

static struct ovpn_peer *ovpn_fib_gateway(struct ovpn_dev *ovpn, int family,
					  const void *gateway)
{
	struct in6_addr addr;

	if (family == AF_INET6)
		return ovpn_route_owner(ovpn, gateway);
	if (family != AF_INET)
		return NULL;

	ipv6_addr_set_v4mapped(*(const __be32 *)gateway, &addr);
	return ovpn_route_owner(ovpn, &addr);
}

static void ovpn_fib_visit(struct ovpn_fib_query *query,
			   const struct fib_nh_common *nhc)
{
	struct ovpn_peer *peer;

	if (!nhc || nhc->nhc_dev != query->ovpn->dev)
		return;

	query->routed = true;
	peer = ovpn_fib_gateway(query->ovpn, nhc->nhc_gw_family, &nhc->nhc_gw);
	if (!query->peer || (peer && peer == query->wanted))
		query->peer = peer;
}

/* Looks in @table, or if that is NULL, where the policy rules say. */
static void ovpn_fib4_lookup(struct ovpn_fib_query *query, struct fib_table *table)
{
	struct net_device *dev = query->ovpn->dev;
	struct flowi4 fl4 = {
		.flowi4_iif = query->iif,
		.flowi4_oif = query->oif,
		.flowi4_l3mdev = l3mdev_master_ifindex_rcu(dev),
		.saddr = ovpn_addr_ipv4(query->src),
		.daddr = ovpn_addr_ipv4(query->dst),
	};
	struct fib_result res = {};
	unsigned int i;
	int err;

	err = table ? fib_table_lookup(table, &fl4, &res, FIB_LOOKUP_NOREF) :
		      fib_lookup(dev_net(dev), &fl4, &res, 0);
	if (err)
		return;

	/* As in the stack's own lookup, a default route gives a group no gateway,
	 * and no route gives one to a link-local group.
	 */
	if (ipv4_is_multicast(fl4.daddr) &&
	    (res.prefixlen < 4 || ipv4_is_local_multicast(fl4.daddr)))
		return;

	for (i = 0; i < fib_info_num_path(res.fi); i++)
		ovpn_fib_visit(query, fib_info_nhc(res.fi, i));
}

static void ovpn_fib4_search_tables(struct ovpn_fib_query *query, struct net *net)
{
	struct fib_table *table;
	int i;

	for (i = 0; i < FIB_TABLE_HASHSZ; i++) {
		hlist_for_each_entry_rcu(table, &net->ipv4.fib_table_hash[i], tb_hlist)
			ovpn_fib4_lookup(query, table);
	}
}

#if IS_ENABLED(CONFIG_IPV6)
static int ovpn_fib6_visit(struct fib6_nh *nh, void *query)
{
	ovpn_fib_visit(query, &nh->nh_common);
	return 0;
}

static struct flowi6 ovpn_fib6_flow(const struct ovpn_fib_query *query)
{
	return (struct flowi6){
		.flowi6_iif = query->iif,
		.flowi6_oif = query->oif,
		.flowi6_l3mdev = l3mdev_master_ifindex_rcu(query->ovpn->dev),
		.saddr = *query->src,
		.daddr = *query->dst,
	};
}

static void ovpn_fib6_lookup(struct ovpn_fib_query *query)
{
	int flags = RT6_LOOKUP_F_HAS_SADDR | (query->oif ? RT6_LOOKUP_F_IFACE : 0);
	struct flowi6 fl6 = ovpn_fib6_flow(query);
	struct fib6_info *first, *route;

	if (!ipv6_mod_enabled())
		return;

	/* The paths of a multipath route follow each other, with one metric. */
	first = ovpn_fib6_rules_lookup(dev_net(query->ovpn->dev), &fl6, flags);
	for (route = first; route && route->fib6_metric == first->fib6_metric;
	     route = rcu_dereference(route->fib6_next)) {
		if (fib6_check_expired(route))
			continue;
		if (route->nh)
			nexthop_for_each_fib6_nh(route->nh, ovpn_fib6_visit, query);
		else
			ovpn_fib6_visit(route->fib6_nh, query);
	}
}

/* For a single table, IPv6 exports only the lookup that builds a dst. */
static void ovpn_fib6_lookup_table(struct ovpn_fib_query *query, struct net *net,
				   struct fib6_table *table)
{
	struct flowi6 fl6 = ovpn_fib6_flow(query);
	struct rt6_info *rt;

	rt = ip6_pol_route(net, table, query->oif, &fl6, NULL,
			   RT6_LOOKUP_F_HAS_SADDR | RT6_LOOKUP_F_IFACE);
	if (READ_ONCE(rt->dst.dev) == query->ovpn->dev && rt->rt6i_flags & RTF_GATEWAY &&
	    ovpn_route_owner(query->ovpn, &rt->rt6i_gateway) == query->wanted)
		query->peer = query->wanted;
	dst_release(&rt->dst);
}

static void ovpn_fib6_search_tables(struct ovpn_fib_query *query, struct net *net)
{
	struct fib6_table *table;
	int i;

	for (i = 0; ipv6_mod_enabled() && i < FIB6_TABLE_HASHSZ; i++) {
		hlist_for_each_entry_rcu(table, &net->ipv6.fib_table_hash[i], tb6_hlist)
			ovpn_fib6_lookup_table(query, net, table);
	}
}
#else
static void ovpn_fib6_lookup(struct ovpn_fib_query *query)
{
}

static void ovpn_fib6_search_tables(struct ovpn_fib_query *query, struct net *net)
{
}
#endif

static struct ovpn_peer *ovpn_fib_lookup(struct ovpn_fib_query *query)
{
	if (ovpn_addr_is_ipv4(query->dst))
		ovpn_fib4_lookup(query, NULL);
	else
		ovpn_fib6_lookup(query);
	return query->peer;
}

/* The peer for a packet that was put on the device without a route. */
static struct ovpn_peer *ovpn_fib_output(struct ovpn_dev *ovpn,
					 const struct ovpn_flow *flow)
{
	struct ovpn_fib_query query = {
		.ovpn = ovpn,
		.src = &flow->src,
		.dst = &flow->dst,
		.iif = LOOPBACK_IFINDEX,
		.oif = ovpn->dev->ifindex,
	};

	return ovpn_fib_lookup(&query);
}

/* The peer for a received packet, if its best route leads to one. */
static struct ovpn_peer *ovpn_fib_forward(struct ovpn_dev *ovpn,
					  const struct ovpn_flow *flow)
{
	struct ovpn_fib_query query = {
		.ovpn = ovpn,
		.src = &flow->src,
		.dst = &flow->dst,
		.iif = ovpn->dev->ifindex,
	};

	return ovpn_fib_lookup(&query);
}

/* Whether a reply to @flow, sent through the device, would go to @peer. */
static bool ovpn_fib_check_reverse_path(struct ovpn_peer *peer, const struct ovpn_flow *flow)
{
	struct net_device *dev = peer->ovpn->dev;
	struct ovpn_fib_query query = {
		.ovpn = peer->ovpn,
		.src = &flow->dst,
		.dst = &flow->src,
		.iif = LOOPBACK_IFINDEX,
		.oif = dev->ifindex,
		.wanted = peer,
	};

	ovpn_fib_lookup(&query);
	if (query.routed)
		return query.peer == peer;

	/* The policy rules found no route through the device, but they may
	 * depend on something that we cannot know, such as the reply's mark.
	 * They name no other peer, so accept any table that routes the source
	 * to @peer.
	 */
	if (ovpn_addr_is_ipv4(&flow->src))
		ovpn_fib4_search_tables(&query, dev_net(dev));
	else
		ovpn_fib6_search_tables(&query, dev_net(dev));
	return query.peer == peer;
}

static struct ovpn_peer *ovpn_route_gateway(struct ovpn_dev *ovpn,
					    const struct dst_entry *dst)
{
	const struct rt6_info *rt6 = container_of(dst, struct rt6_info, dst);
	const struct rtable *rt = container_of(dst, struct rtable, dst);

	if (dst->ops->family == AF_INET)
		return ovpn_fib_gateway(ovpn, rt->rt_gw_family, &rt->rt_gw4);
	if (dst->ops->family == AF_INET6 && rt6->rt6i_flags & RTF_GATEWAY)
		return ovpn_fib_gateway(ovpn, AF_INET6, &rt6->rt6i_gateway);
	return NULL;
}

/* The peer to send @skb to. */
struct ovpn_peer *ovpn_route_output(struct ovpn_dev *ovpn,
				    const struct sk_buff *skb,
				    const struct ovpn_flow *flow)
{
	struct ovpn_peer *peer = ovpn_route_owner(ovpn, &flow->dst);

	if (peer)
		return peer;

	/* Use the route that the stack chose. A packet redirected by tc has
	 * none.
	 */
	if (skb_valid_dst(skb) && READ_ONCE(skb_dst(skb)->dev) == ovpn->dev)
		return ovpn_route_gateway(ovpn, skb_dst(skb));
	return ovpn_fib_output(ovpn, flow);
}

/* The peer that the host would forward a received packet to, if any. */
struct ovpn_peer *ovpn_route_relay(struct ovpn_dev *ovpn,
				   const struct ovpn_flow *flow)
{
	return ovpn_route_owner(ovpn, &flow->dst) ?: ovpn_fib_forward(ovpn, flow);
}

bool ovpn_route_source_is_valid(struct ovpn_peer *peer,
				const struct ovpn_flow *flow)
{
	int family = ovpn_addr_is_ipv4(&flow->src) ? OVPN_IPV4 : OVPN_IPV6;
	const struct ovpn_address *own = rcu_dereference(peer->addresses[family]);

	if (likely(own && ipv6_addr_equal(&own->addr, &flow->src)))
		return true;

	/* Another peer's VPN address is never valid, whatever route covers it. */
	return !ovpn_route_owner(peer->ovpn, &flow->src) &&
	       ovpn_fib_check_reverse_path(peer, flow);
}
