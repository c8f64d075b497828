// SPDX-License-Identifier: GPL-2.0
/* Counters, and how ip and ethtool see them. */

#include <linux/ethtool.h>

#include "device.h"
#include "peer.h"
#include "stats.h"

static const char *const ovpn_traffic_names[OVPN_TRAFFIC_MAX + 1] = {
	[OVPN_TRAFFIC_VPN_RX_BYTES] = "vpn_rx_bytes",
	[OVPN_TRAFFIC_VPN_TX_BYTES] = "vpn_tx_bytes",
	[OVPN_TRAFFIC_VPN_RX_PACKETS] = "vpn_rx_packets",
	[OVPN_TRAFFIC_VPN_TX_PACKETS] = "vpn_tx_packets",
	[OVPN_TRAFFIC_LINK_RX_BYTES] = "link_rx_bytes",
	[OVPN_TRAFFIC_LINK_TX_BYTES] = "link_tx_bytes",
	[OVPN_TRAFFIC_LINK_RX_PACKETS] = "link_rx_packets",
	[OVPN_TRAFFIC_LINK_TX_PACKETS] = "link_tx_packets",
};

static const char *const ovpn_event_names[OVPN_EVENT_MAX + 1] = {
	[OVPN_EVENT_RX_RING_BATCHES] = "rx_ring_batches",
	[OVPN_EVENT_RX_RING_PACKETS] = "rx_ring_packets",
	[OVPN_EVENT_RX_INLINE_PACKETS] = "rx_inline_packets",
	[OVPN_EVENT_RX_KEEPALIVES] = "rx_keepalives",
	[OVPN_EVENT_RX_CONTROL_PACKETS] = "rx_control_packets",
	[OVPN_EVENT_TX_RING_BATCHES] = "tx_ring_batches",
	[OVPN_EVENT_TX_RING_PACKETS] = "tx_ring_packets",
	[OVPN_EVENT_TX_INLINE_PACKETS] = "tx_inline_packets",
	[OVPN_EVENT_TX_KEEPALIVES] = "tx_keepalives",
	[OVPN_EVENT_TX_CONTROL_PACKETS] = "tx_control_packets",
	[OVPN_EVENT_TX_GSO_BATCHES] = "tx_gso_batches",
	[OVPN_EVENT_ASYNC_CRYPTO] = "async_crypto",
	[OVPN_EVENT_CLIENT_TO_CLIENT] = "client_to_client",
	[OVPN_EVENT_FLOATS] = "floats",
	[OVPN_EVENT_RX_MERGED_PACKETS] = "rx_merged_packets",
};

static const char *const ovpn_drop_names[OVPN_DROP_MAX + 1] = {
	[OVPN_DROP_RX_TRUNCATED] = "drop_rx_truncated",
	[OVPN_DROP_RX_NO_PEER] = "drop_rx_no_peer",
	[OVPN_DROP_RX_NO_KEY] = "drop_rx_no_key",
	[OVPN_DROP_RX_AUTH_FAILED] = "drop_rx_auth_failed",
	[OVPN_DROP_RX_REPLAY] = "drop_rx_replay",
	[OVPN_DROP_RX_WRONG_ENDPOINT] = "drop_rx_wrong_endpoint",
	[OVPN_DROP_RX_COMPRESSED] = "drop_rx_compressed",
	[OVPN_DROP_RX_MALFORMED] = "drop_rx_malformed",
	[OVPN_DROP_RX_BAD_SOURCE] = "drop_rx_bad_source",
	[OVPN_DROP_RX_BAD_ECN] = "drop_rx_bad_ecn",
	[OVPN_DROP_RX_QUEUE_FULL] = "drop_rx_queue_full",
	[OVPN_DROP_RX_NO_MEMORY] = "drop_rx_no_memory",
	[OVPN_DROP_RX_DEVICE_DOWN] = "drop_rx_device_down",
	[OVPN_DROP_RX_CONTROL_OVERFLOW] = "drop_rx_control_overflow",
	[OVPN_DROP_TX_MALFORMED] = "drop_tx_malformed",
	[OVPN_DROP_TX_NO_PEER] = "drop_tx_no_peer",
	[OVPN_DROP_TX_NO_KEY] = "drop_tx_no_key",
	[OVPN_DROP_TX_KEY_EXHAUSTED] = "drop_tx_key_exhausted",
	[OVPN_DROP_TX_CRYPTO_FAILED] = "drop_tx_crypto_failed",
	[OVPN_DROP_TX_QUEUE_FULL] = "drop_tx_queue_full",
	[OVPN_DROP_TX_NO_MEMORY] = "drop_tx_no_memory",
	[OVPN_DROP_TX_NO_ROUTE] = "drop_tx_no_route",
	[OVPN_DROP_TX_LOOP] = "drop_tx_loop",
	[OVPN_DROP_TX_TRANSPORT] = "drop_tx_transport",
	[OVPN_DROP_RX_LINK_LOCAL] = "drop_rx_link_local",
	[OVPN_DROP_RX_CRYPTO_FAILED] = "drop_rx_crypto_failed",
};

/* A peer's counter has one writer at a time: the CPU that is finishing its queue, or
 * the holder of its TCP socket's lock. It is atomic for readers on 32-bit CPUs.
 */
static void ovpn_count_traffic(struct ovpn_peer *peer,
			       enum ovpn_nl_traffic_attrs type, u32 n)
{
	struct ovpn_dev_stats *stats = this_cpu_ptr(peer->ovpn->stats);
	atomic64_t *counter = &peer->stats.traffic[type];

	atomic64_set(counter, atomic64_read(counter) + n);
	u64_stats_update_begin(&stats->syncp);
	u64_stats_add(&stats->traffic[type], n);
	u64_stats_update_end(&stats->syncp);
}

void ovpn_count_rx(struct ovpn_peer *peer, const struct ovpn_batch_stats *stats)
{
	ovpn_count_traffic(peer, OVPN_TRAFFIC_VPN_RX_BYTES, stats->vpn_bytes);
	ovpn_count_traffic(peer, OVPN_TRAFFIC_VPN_RX_PACKETS, stats->vpn_packets);
	ovpn_count_traffic(peer, OVPN_TRAFFIC_LINK_RX_BYTES, stats->link_bytes);
	ovpn_count_traffic(peer, OVPN_TRAFFIC_LINK_RX_PACKETS, stats->link_packets);
}

void ovpn_count_tx(struct ovpn_peer *peer, const struct ovpn_batch_stats *stats)
{
	ovpn_count_traffic(peer, OVPN_TRAFFIC_VPN_TX_BYTES, stats->vpn_bytes);
	ovpn_count_traffic(peer, OVPN_TRAFFIC_VPN_TX_PACKETS, stats->vpn_packets);
	ovpn_count_traffic(peer, OVPN_TRAFFIC_LINK_TX_BYTES, stats->link_bytes);
	ovpn_count_traffic(peer, OVPN_TRAFFIC_LINK_TX_PACKETS, stats->link_packets);
}

void ovpn_count_event(struct ovpn_dev *ovpn, enum ovpn_event event, u32 n)
{
	struct ovpn_dev_stats *stats = this_cpu_ptr(ovpn->stats);

	u64_stats_update_begin(&stats->syncp);
	u64_stats_add(&stats->events[event], n);
	u64_stats_update_end(&stats->syncp);
}

void ovpn_count_dev_drop(struct ovpn_dev *ovpn, enum ovpn_drop why, u32 n)
{
	struct ovpn_dev_stats *stats;

	local_bh_disable();
	stats = this_cpu_ptr(ovpn->stats);
	u64_stats_update_begin(&stats->syncp);
	u64_stats_add(&stats->drops[why], n);
	u64_stats_update_end(&stats->syncp);
	local_bh_enable();
}

void ovpn_count_drop(struct ovpn_peer *peer, enum ovpn_drop why, u32 n)
{
	atomic64_add(n, &peer->stats.drops[why]);
	ovpn_count_dev_drop(peer->ovpn, why, n);
}

static void ovpn_add_counters(u64 *sum, const u64_stats_t *counters, int max,
			      const struct u64_stats_sync *syncp)
{
	unsigned int start;
	u64 value;
	int i;

	for (i = 1; i <= max; i++) {
		do {
			start = u64_stats_fetch_begin(syncp);
			value = u64_stats_read(&counters[i]);
		} while (u64_stats_fetch_retry(syncp, start));
		sum[i] += value;
	}
}

void ovpn_dev_read_counters(struct ovpn_dev *ovpn, struct ovpn_counters *sum)
{
	int cpu;

	memset(sum, 0, sizeof(*sum));
	for_each_possible_cpu(cpu) {
		const struct ovpn_dev_stats *stats = per_cpu_ptr(ovpn->stats, cpu);

		ovpn_add_counters(sum->traffic, stats->traffic, OVPN_TRAFFIC_MAX,
				  &stats->syncp);
		ovpn_add_counters(sum->events, stats->events, OVPN_EVENT_MAX,
				  &stats->syncp);
		ovpn_add_counters(sum->drops, stats->drops, OVPN_DROP_MAX,
				  &stats->syncp);
	}
}

void ovpn_peer_read_counters(struct ovpn_peer *peer, struct ovpn_counters *sum)
{
	int i;

	memset(sum, 0, sizeof(*sum));
	for (i = 1; i <= OVPN_TRAFFIC_MAX; i++)
		sum->traffic[i] = atomic64_read(&peer->stats.traffic[i]);
	for (i = 1; i <= OVPN_DROP_MAX; i++)
		sum->drops[i] = atomic64_read(&peer->stats.drops[i]);
}

void ovpn_get_stats64(struct net_device *dev, struct rtnl_link_stats64 *stats)
{
	struct ovpn_counters sum;
	int i;

	ovpn_dev_read_counters(netdev_priv(dev), &sum);
	stats->rx_bytes = sum.traffic[OVPN_TRAFFIC_VPN_RX_BYTES];
	stats->tx_bytes = sum.traffic[OVPN_TRAFFIC_VPN_TX_BYTES];
	stats->rx_packets = sum.traffic[OVPN_TRAFFIC_VPN_RX_PACKETS];
	stats->tx_packets = sum.traffic[OVPN_TRAFFIC_VPN_TX_PACKETS];

	for (i = 1; i <= OVPN_DROP_MAX; i++) {
		if (str_has_prefix(ovpn_drop_names[i], "drop_rx"))
			stats->rx_dropped += sum.drops[i];
		else
			stats->tx_dropped += sum.drops[i];
	}
}

int ovpn_get_sset_count(struct net_device *dev, int sset)
{
	if (sset != ETH_SS_STATS)
		return -EOPNOTSUPP;
	return OVPN_TRAFFIC_MAX + OVPN_EVENT_MAX + OVPN_DROP_MAX;
}

static u8 *ovpn_put_names(u8 *data, const char *const *names, int max)
{
	int i;

	for (i = 1; i <= max; i++, data += ETH_GSTRING_LEN)
		strscpy((char *)data, names[i], ETH_GSTRING_LEN);
	return data;
}

void ovpn_get_strings(struct net_device *dev, u32 sset, u8 *data)
{
	data = ovpn_put_names(data, ovpn_traffic_names, OVPN_TRAFFIC_MAX);
	data = ovpn_put_names(data, ovpn_event_names, OVPN_EVENT_MAX);
	ovpn_put_names(data, ovpn_drop_names, OVPN_DROP_MAX);
}

void ovpn_get_ethtool_stats(struct net_device *dev, struct ethtool_stats *stats,
			    u64 *data)
{
	struct ovpn_counters sum;
	int i;

	ovpn_dev_read_counters(netdev_priv(dev), &sum);
	for (i = 1; i <= OVPN_TRAFFIC_MAX; i++)
		*data++ = sum.traffic[i];
	for (i = 1; i <= OVPN_EVENT_MAX; i++)
		*data++ = sum.events[i];
	for (i = 1; i <= OVPN_DROP_MAX; i++)
		*data++ = sum.drops[i];
}
