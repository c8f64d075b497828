/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_MERGE_H
#define _NET_OVPN_MERGE_H

#include "compat.h"

/* IPv6, and TCP with all the options that it can have. */
#define OVPN_MERGE_MAX_HEADER_LEN (40 + 60)

unsigned int ovpn_merge_header_len(const u8 *packet, unsigned int len);
bool ovpn_merge_follows(const struct sk_buff *skb, unsigned int header_len,
			unsigned int count, const u8 *packet);
void ovpn_merge_flags(struct sk_buff *skb, const u8 *packet);
void ovpn_merge_complete(struct sk_buff *skb, unsigned int count, unsigned int mss);

/* The device's settings for GRO hold here too. Lists of skbs are left to it. */
static inline unsigned int ovpn_merge_limit(const struct net_device *dev, const u8 *packet)
{
	if (netif_elide_gro(dev) || dev->features & NETIF_F_GRO_FRAGLIST)
		return 0;

	return min(packet[0] >> 4 == 4 ? ovpn_gro_ipv4_max_size(dev) :
					 READ_ONCE(dev->gro_max_size), GRO_LEGACY_MAX_SIZE);
}

#endif /* _NET_OVPN_MERGE_H */
