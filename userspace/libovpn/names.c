// SPDX-License-Identifier: MIT
/* Tables of names for the module's counters, enums and ciphers. */
#include <strings.h>

#include "libovpn/names.h"

#define COUNT(table) (sizeof(table) / sizeof((table)[0]))

static const char *const traffic_names[] = {
	[OVPN_TRAFFIC_VPN_RX_BYTES] = "vpn_rx_bytes",
	[OVPN_TRAFFIC_VPN_TX_BYTES] = "vpn_tx_bytes",
	[OVPN_TRAFFIC_VPN_RX_PACKETS] = "vpn_rx_packets",
	[OVPN_TRAFFIC_VPN_TX_PACKETS] = "vpn_tx_packets",
	[OVPN_TRAFFIC_LINK_RX_BYTES] = "link_rx_bytes",
	[OVPN_TRAFFIC_LINK_TX_BYTES] = "link_tx_bytes",
	[OVPN_TRAFFIC_LINK_RX_PACKETS] = "link_rx_packets",
	[OVPN_TRAFFIC_LINK_TX_PACKETS] = "link_tx_packets",
};

static const char *const drop_names[] = {
	[OVPN_DROP_RX_TRUNCATED] = "rx_truncated",
	[OVPN_DROP_RX_NO_PEER] = "rx_no_peer",
	[OVPN_DROP_RX_NO_KEY] = "rx_no_key",
	[OVPN_DROP_RX_AUTH_FAILED] = "rx_auth_failed",
	[OVPN_DROP_RX_REPLAY] = "rx_replay",
	[OVPN_DROP_RX_WRONG_ENDPOINT] = "rx_wrong_endpoint",
	[OVPN_DROP_RX_COMPRESSED] = "rx_compressed",
	[OVPN_DROP_RX_MALFORMED] = "rx_malformed",
	[OVPN_DROP_RX_BAD_SOURCE] = "rx_bad_source",
	[OVPN_DROP_RX_BAD_ECN] = "rx_bad_ecn",
	[OVPN_DROP_RX_QUEUE_FULL] = "rx_queue_full",
	[OVPN_DROP_RX_NO_MEMORY] = "rx_no_memory",
	[OVPN_DROP_RX_DEVICE_DOWN] = "rx_device_down",
	[OVPN_DROP_RX_CONTROL_OVERFLOW] = "rx_control_overflow",
	[OVPN_DROP_TX_MALFORMED] = "tx_malformed",
	[OVPN_DROP_TX_NO_PEER] = "tx_no_peer",
	[OVPN_DROP_TX_NO_KEY] = "tx_no_key",
	[OVPN_DROP_TX_KEY_EXHAUSTED] = "tx_key_exhausted",
	[OVPN_DROP_TX_CRYPTO_FAILED] = "tx_crypto_failed",
	[OVPN_DROP_TX_QUEUE_FULL] = "tx_queue_full",
	[OVPN_DROP_TX_NO_MEMORY] = "tx_no_memory",
	[OVPN_DROP_TX_NO_ROUTE] = "tx_no_route",
	[OVPN_DROP_TX_LOOP] = "tx_loop",
	[OVPN_DROP_TX_TRANSPORT] = "tx_transport",
	[OVPN_DROP_RX_LINK_LOCAL] = "rx_link_local",
	[OVPN_DROP_RX_CRYPTO_FAILED] = "rx_crypto_failed",
};

static const char *const event_names[] = {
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

static const char *const del_reason_names[] = {
	[OVPN_DEL_PEER_REASON_TEARDOWN] = "teardown",
	[OVPN_DEL_PEER_REASON_USERSPACE] = "userspace",
	[OVPN_DEL_PEER_REASON_EXPIRED] = "expired",
	[OVPN_DEL_PEER_REASON_TRANSPORT_ERROR] = "transport-error",
	[OVPN_DEL_PEER_REASON_TRANSPORT_DISCONNECT] = "transport-disconnect",
	[OVPN_DEL_PEER_REASON_EXIT] = "exit",
};

static const char *const mode_names[] = {
	[OVPN_MODE_P2P] = "p2p",
	[OVPN_MODE_MP] = "mp",
};

static const char *const key_slot_names[] = {
	[OVPN_KEY_SLOT_PRIMARY] = "primary",
	[OVPN_KEY_SLOT_SECONDARY] = "secondary",
};

static const char *const framing_names[] = {
	[OVPN_FRAMING_NONE] = "none",
	[OVPN_FRAMING_LZO_STUB] = "lzo-stub",
	[OVPN_FRAMING_STUB] = "stub",
	[OVPN_FRAMING_STUB_V2] = "stub-v2",
};

_Static_assert(COUNT(traffic_names) == OVPN_TRAFFIC_MAX + 1, "unnamed counter");
_Static_assert(COUNT(drop_names) == OVPN_DROP_MAX + 1, "unnamed drop");
_Static_assert(COUNT(event_names) == OVPN_EVENT_MAX + 1, "unnamed event");

static const struct {
	const char *name;
	enum ovpn_cipher_alg cipher;
	uint32_t key_len;
} ciphers[] = {
	{ "AES-128-GCM", OVPN_CIPHER_ALG_AES_GCM, 16 },
	{ "AES-192-GCM", OVPN_CIPHER_ALG_AES_GCM, 24 },
	{ "AES-256-GCM", OVPN_CIPHER_ALG_AES_GCM, 32 },
	{ "CHACHA20-POLY1305", OVPN_CIPHER_ALG_CHACHA20_POLY1305, 32 },
};

static const char *lookup(const char *const *names, size_t count, size_t value)
{
	return value < count && names[value] ? names[value] : "unknown";
}

const char *ovpn_traffic_name(unsigned int counter)
{
	return lookup(traffic_names, COUNT(traffic_names), counter);
}

const char *ovpn_drop_name(unsigned int drop)
{
	return lookup(drop_names, COUNT(drop_names), drop);
}

const char *ovpn_event_name(unsigned int event)
{
	return lookup(event_names, COUNT(event_names), event);
}

const char *ovpn_del_reason_name(unsigned int reason)
{
	return lookup(del_reason_names, COUNT(del_reason_names), reason);
}

const char *ovpn_notification_name(unsigned int cmd)
{
	static const char *const names[] = {
		[OVPN_CMD_DEL_PEER] = "del-peer",
		[OVPN_CMD_FLOAT_PEER] = "float-peer",
		[OVPN_CMD_KEY_WEAR] = "key-wear",
		[OVPN_CMD_PACKET] = "packet",
	};

	return lookup(names, COUNT(names), cmd);
}

const char *ovpn_mode_name(unsigned int mode)
{
	return lookup(mode_names, COUNT(mode_names), mode);
}

const char *ovpn_key_slot_name(unsigned int slot)
{
	return lookup(key_slot_names, COUNT(key_slot_names), slot);
}

const char *ovpn_framing_name(unsigned int framing)
{
	return lookup(framing_names, COUNT(framing_names), framing);
}

const char *ovpn_cipher_name(enum ovpn_cipher_alg cipher, uint32_t key_len)
{
	for (size_t i = 0; i < COUNT(ciphers); i++)
		if (ciphers[i].cipher == cipher &&
		    ciphers[i].key_len == key_len)
			return ciphers[i].name;
	return "unknown";
}

bool ovpn_cipher_by_name(const char *name, enum ovpn_cipher_alg *cipher,
			 uint32_t *key_len)
{
	for (size_t i = 0; i < COUNT(ciphers); i++) {
		if (strcasecmp(name, ciphers[i].name) != 0)
			continue;
		*cipher = ciphers[i].cipher;
		*key_len = ciphers[i].key_len;
		return true;
	}
	return false;
}
