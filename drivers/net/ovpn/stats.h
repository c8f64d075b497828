/* SPDX-License-Identifier: GPL-2.0 */
/* Counters. Unless stated, they are written with bottom halves off. */
#ifndef _NET_OVPN_STATS_H
#define _NET_OVPN_STATS_H

#include <linux/atomic.h>
#include <linux/u64_stats_sync.h>

#include "main.h"

struct ethtool_stats;
struct ovpn_dev;
struct ovpn_peer;

/* Each array is indexed by its netlink attribute type. */
struct ovpn_dev_stats {
	u64_stats_t traffic[OVPN_TRAFFIC_MAX + 1];
	u64_stats_t events[OVPN_EVENT_MAX + 1];
	u64_stats_t drops[OVPN_DROP_MAX + 1];
	struct u64_stats_sync syncp;
};

struct ovpn_peer_stats {
	atomic64_t traffic[OVPN_TRAFFIC_MAX + 1];
	atomic64_t drops[OVPN_DROP_MAX + 1];
};

/* A snapshot of a device's or a peer's counters. A peer has no events. */
struct ovpn_counters {
	u64 traffic[OVPN_TRAFFIC_MAX + 1];
	u64 events[OVPN_EVENT_MAX + 1];
	u64 drops[OVPN_DROP_MAX + 1];
};

/* One direction's traffic, summed up over a batch. */
struct ovpn_batch_stats {
	u32 vpn_bytes;
	u32 vpn_packets;
	u32 link_bytes;
	u32 link_packets;
};

void ovpn_count_rx(struct ovpn_peer *peer, const struct ovpn_batch_stats *stats);
void ovpn_count_tx(struct ovpn_peer *peer, const struct ovpn_batch_stats *stats);
void ovpn_count_event(struct ovpn_dev *ovpn, enum ovpn_event event, u32 n);

/* Drops may also be counted with bottom halves on. */
void ovpn_count_dev_drop(struct ovpn_dev *ovpn, enum ovpn_drop why, u32 n);
void ovpn_count_drop(struct ovpn_peer *peer, enum ovpn_drop why, u32 n);

void ovpn_dev_read_counters(struct ovpn_dev *ovpn, struct ovpn_counters *sum);
void ovpn_peer_read_counters(struct ovpn_peer *peer, struct ovpn_counters *sum);

void ovpn_get_stats64(struct net_device *dev, struct rtnl_link_stats64 *stats);
int ovpn_get_sset_count(struct net_device *dev, int sset);
void ovpn_get_strings(struct net_device *dev, u32 sset, u8 *data);
void ovpn_get_ethtool_stats(struct net_device *dev, struct ethtool_stats *stats,
			    u64 *data);

#endif /* _NET_OVPN_STATS_H */
