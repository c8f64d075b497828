// SPDX-License-Identifier: GPL-2.0
/* VPN addresses, and the choice of a peer: by address first, then by the FIB. */

#include <linux/rhashtable.h>
#include <net/dst_metadata.h>
#include <net/ip6_fib.h>
#include <net/route.h>

#include "device.h"
#include "fib.h"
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

int ovpn_route_claim(struct ovpn_peer *peer, const struct in6_addr *wanted,
		     struct ovpn_address **claimed)
{
	struct ovpn_address *address;
	int i;

	memset(claimed, 0, OVPN_FAMILIES * sizeof(*claimed));
	for (i = 0; i < OVPN_FAMILIES; i++) {
		if (ipv6_addr_any(&wanted[i]))
			continue;

		address = ovpn_dereference(peer->ovpn, peer->addresses[i]);
		if (!address || !ipv6_addr_equal(&address->addr, &wanted[i]))
			address = ovpn_address_new(peer, &wanted[i]);
		if (IS_ERR(address)) {
			ovpn_route_abort(peer, claimed);
			return PTR_ERR(address);
		}
		claimed[i] = address;
	}
	return 0;
}

void ovpn_route_commit(struct ovpn_peer *peer, struct ovpn_address **claimed)
{
	struct ovpn_address *old;
	int i;

	for (i = 0; i < OVPN_FAMILIES; i++) {
		old = rcu_replace_pointer(peer->addresses[i], claimed[i],
					  lockdep_is_held(&peer->ovpn->lock));
		if (old != claimed[i])
			ovpn_address_delete(peer->ovpn, old);
	}
}

void ovpn_route_abort(struct ovpn_peer *peer, struct ovpn_address **claimed)
{
	int i;

	for (i = 0; i < OVPN_FAMILIES; i++) {
		if (claimed[i] != rcu_access_pointer(peer->addresses[i]))
			ovpn_address_delete(peer->ovpn, claimed[i]);
	}
}

struct ovpn_peer *ovpn_route_owner(struct ovpn_dev *ovpn,
				   const struct in6_addr *addr)
{
	const struct ovpn_address *address;

	address = rhashtable_lookup(&ovpn->addresses, addr, ovpn_address_params);
	return address ? address->peer : NULL;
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

	/* The stack has applied its rules already, unless tc sent this here. */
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

	/* No route, however wide, covers another peer's own address. */
	return !ovpn_route_owner(peer->ovpn, &flow->src) &&
	       ovpn_fib_leads_back(peer, flow);
}
