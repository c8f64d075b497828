/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_MERGE_H
#define _NET_OVPN_MERGE_H

#include <linux/skbuff.h>

/* IPv6, and TCP with all the options that it can have. */
#define OVPN_MERGE_MAX_HEADER_LEN (40 + 60)

unsigned int ovpn_merge_header_len(const u8 *packet, unsigned int len);
bool ovpn_merge_follows(const struct sk_buff *skb, unsigned int header_len,
			unsigned int count, const u8 *packet);
void ovpn_merge_flags(struct sk_buff *skb, const u8 *packet);
void ovpn_merge_complete(struct sk_buff *skb, unsigned int count, unsigned int mss);

#endif /* _NET_OVPN_MERGE_H */
