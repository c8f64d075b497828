/* SPDX-License-Identifier: GPL-2.0 */
/* Which peer an address inside the tunnel belongs to. */
#ifndef _NET_OVPN_ROUTE_H
#define _NET_OVPN_ROUTE_H

#include "address.h"
#include "peer.h"

/* A VPN address. Only an MP device has them in its table. */
struct ovpn_address {
	struct in6_addr addr;
	struct rhash_head node;
	struct ovpn_peer *peer;
	struct rcu_head rcu;
};

int ovpn_route_init(struct ovpn_dev *ovpn);
void ovpn_route_destroy(struct ovpn_dev *ovpn);

/* Changing a peer's VPN addresses, under the device's lock. Each array has an
 * entry for each family. ovpn_route_reserve() may fail. After it succeeds, call
 * ovpn_route_commit() or ovpn_route_abort(), which cannot fail.
 */
int ovpn_route_reserve(struct ovpn_peer *peer, const struct in6_addr *wanted,
		       struct ovpn_address **reserved);
void ovpn_route_commit(struct ovpn_peer *peer, struct ovpn_address **reserved);
void ovpn_route_abort(struct ovpn_peer *peer, struct ovpn_address **reserved);

/* Under RCU, for an MP device. */
struct ovpn_peer *ovpn_route_owner(struct ovpn_dev *ovpn,
				   const struct in6_addr *addr);
struct ovpn_peer *ovpn_route_output(struct ovpn_dev *ovpn,
				    const struct sk_buff *skb,
				    const struct ovpn_flow *flow);
struct ovpn_peer *ovpn_route_relay(struct ovpn_dev *ovpn,
				   const struct ovpn_flow *flow);
bool ovpn_route_source_is_valid(struct ovpn_peer *peer,
				const struct ovpn_flow *flow);

#endif /* _NET_OVPN_ROUTE_H */
