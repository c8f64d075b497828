// SPDX-License-Identifier: MIT
/* Turns the JSON objects of a device, a peer and a notification back into their structs. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "libovpn/json_read.h"
#include "libovpn/names.h"

const char *ovpn_json_get_string(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

uint64_t ovpn_json_get_uint(json_object *object, const char *key)
{
	return json_object_get_uint64(json_object_object_get(object, key));
}

bool ovpn_json_get_bool(json_object *object, const char *key)
{
	return json_object_get_boolean(json_object_object_get(object, key));
}

static void copy_string(json_object *object, const char *key, char *out, size_t size)
{
	snprintf(out, size, "%s", ovpn_json_get_string(object, key) ?: "");
}

static bool member_is(json_object *object, const char *key, const char *text)
{
	return !strcmp(ovpn_json_get_string(object, key) ?: "", text);
}

/* The value that @name gives the member's text for, or 0. */
static unsigned int get_enum(json_object *object, const char *key,
			     const char *(*name)(unsigned int))
{
	for (unsigned int value = 0; value <= UINT8_MAX; value++)
		if (member_is(object, key, name(value)))
			return value;
	return 0;
}

static struct ovpn_ip get_ip(json_object *object, const char *key)
{
	const char *text = ovpn_json_get_string(object, key) ?: "";
	struct ovpn_ip ip = { .family = strchr(text, ':') ? AF_INET6 : AF_INET };

	return inet_pton(ip.family, text, &ip.v6) == 1 ? ip : (struct ovpn_ip){};
}

union ovpn_endpoint ovpn_json_get_remote(json_object *object)
{
	json_object *remote = json_object_object_get(object, "remote");
	uint16_t port = htons(ovpn_json_get_uint(remote, "port"));
	struct ovpn_ip ip = get_ip(remote, "address");
	union ovpn_endpoint endpoint = {};

	if (ip.family == AF_INET)
		endpoint.v4 = (struct sockaddr_in){ AF_INET, port, .sin_addr = ip.v4 };
	else if (ip.family == AF_INET6)
		endpoint.v6 = (struct sockaddr_in6){ AF_INET6, port, .sin6_addr = ip.v6 };
	return endpoint;
}

static void read_counts(json_object *object, const char *key, uint64_t *counts,
			unsigned int max, const char *(*name)(unsigned int))
{
	json_object *value = json_object_object_get(object, key);

	for (unsigned int i = 1; i <= max; i++)
		counts[i] = ovpn_json_get_uint(value, name(i));
}

static void read_counters(json_object *object, struct ovpn_counters *counters)
{
	read_counts(object, "traffic", counters->traffic, OVPN_TRAFFIC_MAX, ovpn_traffic_name);
	read_counts(object, "drops", counters->drops, OVPN_DROP_MAX, ovpn_drop_name);
}

void ovpn_json_read_device(json_object *object, struct ovpn_device_info *dev)
{
	*dev = (struct ovpn_device_info){
		.ifindex = ovpn_json_get_uint(object, "ifindex"),
		.mode = get_enum(object, "mode", ovpn_mode_name),
		.mtu = ovpn_json_get_uint(object, "mtu"),
		.peers = ovpn_json_get_uint(object, "peer_count"),
		.listener = ovpn_json_get_uint(object, "listener"),
		.client_to_client = ovpn_json_get_bool(object, "client_to_client"),
	};
	copy_string(object, "name", dev->name, sizeof(dev->name));
	read_counters(object, &dev->counters);
	read_counts(object, "events", dev->events, OVPN_EVENT_MAX, ovpn_event_name);
}

static void read_key(json_object *object, struct ovpn_key_info *key)
{
	*key = (struct ovpn_key_info){
		.present = object,
		.key_id = ovpn_json_get_uint(object, "key_id"),
		.epoch = member_is(object, "format", "epoch"),
		.needs_rekey = ovpn_json_get_bool(object, "worn"),
		.tx_packet_id = ovpn_json_get_uint(object, "tx_packet_id"),
		.rx_packet_id = ovpn_json_get_uint(object, "rx_packet_id"),
		.tx_blocks = ovpn_json_get_uint(object, "tx_blocks"),
		.rx_blocks = ovpn_json_get_uint(object, "rx_blocks"),
		.tx_epoch = ovpn_json_get_uint(object, "tx_epoch"),
		.rx_epoch = ovpn_json_get_uint(object, "rx_epoch"),
	};
	copy_string(object, "cipher", key->cipher_name, sizeof(key->cipher_name));
	copy_string(object, "driver", key->driver, sizeof(key->driver));
}

static struct ovpn_peer_settings get_settings(json_object *object)
{
	struct ovpn_ip vpn4 = get_ip(object, "vpn4"), vpn6 = get_ip(object, "vpn6");

	return (struct ovpn_peer_settings){
		.present = (vpn4.family ? OVPN_SET_VPN_IPV4 : 0) |
			   (vpn6.family ? OVPN_SET_VPN_IPV6 : 0),
		.remote = ovpn_json_get_remote(object),
		.local_ip = get_ip(json_object_object_get(object, "local"), "address"),
		.vpn_ipv4 = vpn4.v4,
		.vpn_ipv6 = vpn6.v6,
		.keepalive_interval = ovpn_json_get_uint(object, "keepalive_interval"),
		.keepalive_timeout = ovpn_json_get_uint(object, "keepalive_timeout"),
		.mssfix = ovpn_json_get_uint(object, "mssfix"),
		.framing = get_enum(object, "framing", ovpn_framing_name),
		.data_v1 = ovpn_json_get_bool(object, "data_v1"),
		.passtos = ovpn_json_get_bool(object, "passtos"),
		.no_float = !ovpn_json_get_bool(object, "float"),
	};
}

void ovpn_json_read_peer(json_object *object, struct ovpn_peer_info *peer)
{
	json_object *keys = json_object_object_get(object, "keys");

	*peer = (struct ovpn_peer_info){
		.id = ovpn_json_get_uint(object, "id"),
		.cookie = ovpn_json_get_uint(object, "cookie"),
		.transport = member_is(object, "transport", "tcp") ? IPPROTO_TCP : IPPROTO_UDP,
		.local_port = ovpn_json_get_uint(json_object_object_get(object, "local"), "port"),
		.settings = get_settings(object),
		.rx_confirmed = json_object_object_get(object, "last_rx_ms"),
		.last_rx_ms = ovpn_json_get_uint(object, "last_rx_ms"),
	};
	copy_string(object, "family", peer->family, sizeof(peer->family));
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		read_key(json_object_object_get(keys, ovpn_key_slot_name(slot)), &peer->keys[slot]);
	read_counters(object, &peer->counters);
}

bool ovpn_json_read_notification(json_object *object, struct ovpn_notification *ntf)
{
	*ntf = (struct ovpn_notification){
		.cmd = get_enum(object, "event", ovpn_notification_name),
		.dev.ifindex = ovpn_json_get_uint(object, "ifindex"),
		.peer_id = ovpn_json_get_uint(object, "peer"),
		.cookie = ovpn_json_get_uint(object, "cookie"),
		.reason = get_enum(object, "reason", ovpn_del_reason_name),
		.remote = ovpn_json_get_remote(object),
		.local_ip = get_ip(object, "local_address"),
		.key_id = ovpn_json_get_uint(object, "key_id"),
	};
	read_counters(object, &ntf->counters);
	return ntf->cmd == OVPN_CMD_DEL_PEER || ntf->cmd == OVPN_CMD_FLOAT_PEER ||
	       ntf->cmd == OVPN_CMD_KEY_WEAR;
}
