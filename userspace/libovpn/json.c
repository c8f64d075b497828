// SPDX-License-Identifier: MIT
/* Builds the JSON objects that describe a device and a peer. */
#include <arpa/inet.h>

#include "libovpn/json.h"
#include "libovpn/names.h"

void ovpn_json_string(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key,
			       text && *text ? json_object_new_string(text) :
					       NULL);
}

void ovpn_json_uint(json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

void ovpn_json_bool(json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

static void add_uint_if(json_object *object, const char *key, bool known,
			uint64_t value)
{
	json_object_object_add(object, key,
			       known ? json_object_new_uint64(value) : NULL);
}

void ovpn_json_ip(json_object *object, const char *key, struct ovpn_ip ip)
{
	char text[INET6_ADDRSTRLEN];

	ovpn_json_string(object, key,
			 inet_ntop(ip.family, &ip.v6, text, sizeof(text)));
}

static json_object *address_and_port(struct ovpn_ip ip, uint16_t port)
{
	json_object *object = json_object_new_object();

	ovpn_json_ip(object, "address", ip);
	ovpn_json_uint(object, "port", port);
	return object;
}

void ovpn_json_remote(json_object *object, const union ovpn_endpoint *remote)
{
	json_object *value = NULL;

	if (remote->sa.sa_family != AF_UNSPEC)
		value = address_and_port(ovpn_endpoint_ip(remote),
					 ntohs(remote->v4.sin_port));
	json_object_object_add(object, "remote", value);
}

static void add_counts(json_object *object, const char *key,
		       const uint64_t *counts, unsigned int max,
		       const char *(*name)(unsigned int))
{
	json_object *value = json_object_new_object();

	for (unsigned int i = 1; i <= max; i++)
		ovpn_json_uint(value, name(i), counts[i]);
	json_object_object_add(object, key, value);
}

void ovpn_json_counters(json_object *object, const struct ovpn_counters *counters)
{
	add_counts(object, "traffic", counters->traffic, OVPN_TRAFFIC_MAX,
		   ovpn_traffic_name);
	add_counts(object, "drops", counters->drops, OVPN_DROP_MAX,
		   ovpn_drop_name);
}

json_object *ovpn_json_device(const struct ovpn_device_info *dev, bool up)
{
	json_object *object = json_object_new_object();

	ovpn_json_string(object, "name", dev->name);
	ovpn_json_uint(object, "ifindex", dev->ifindex);
	ovpn_json_string(object, "mode", ovpn_mode_name(dev->mode));
	ovpn_json_uint(object, "mtu", dev->mtu);
	ovpn_json_bool(object, "up", up);
	ovpn_json_bool(object, "client_to_client", dev->client_to_client);
	add_uint_if(object, "listener", dev->listener, dev->listener);
	ovpn_json_uint(object, "peer_count", dev->peers);
	ovpn_json_counters(object, &dev->counters);
	add_counts(object, "events", dev->events, OVPN_EVENT_MAX,
		   ovpn_event_name);
	return object;
}

const char *ovpn_key_cipher_name(const struct ovpn_key_info *key)
{
	return *key->cipher_name ? key->cipher_name : ovpn_cipher_name(key->cipher, key->key_len);
}

static json_object *key_object(const struct ovpn_key_info *key)
{
	json_object *object;

	if (!key->present)
		return NULL;

	object = json_object_new_object();
	ovpn_json_uint(object, "key_id", key->key_id);
	ovpn_json_string(object, "cipher", ovpn_key_cipher_name(key));
	ovpn_json_string(object, "format", key->epoch ? "epoch" : "classic");
	ovpn_json_string(object, "driver", key->driver);
	ovpn_json_bool(object, "worn", key->needs_rekey);
	ovpn_json_uint(object, "tx_packet_id", key->tx_packet_id);
	ovpn_json_uint(object, "rx_packet_id", key->rx_packet_id);
	ovpn_json_uint(object, "tx_blocks", key->tx_blocks);
	ovpn_json_uint(object, "rx_blocks", key->rx_blocks);
	add_uint_if(object, "tx_epoch", key->epoch, key->tx_epoch);
	add_uint_if(object, "rx_epoch", key->epoch, key->rx_epoch);
	return object;
}

json_object *ovpn_json_peer(const struct ovpn_peer_info *peer)
{
	const struct ovpn_peer_settings *set = &peer->settings;
	json_object *object = json_object_new_object();
	json_object *keys = json_object_new_object();

	ovpn_json_uint(object, "id", peer->id);
	ovpn_json_uint(object, "cookie", peer->cookie);
	ovpn_json_string(object, "family", peer->family);
	ovpn_json_string(object, "transport", peer->transport == IPPROTO_TCP ? "tcp" : "udp");
	ovpn_json_remote(object, &set->remote);
	json_object_object_add(object, "local",
			       address_and_port(set->local_ip,
						peer->local_port));
	ovpn_json_ip(object, "vpn4", ovpn_peer_vpn_ip(peer, AF_INET));
	ovpn_json_ip(object, "vpn6", ovpn_peer_vpn_ip(peer, AF_INET6));
	ovpn_json_uint(object, "keepalive_interval", set->keepalive_interval);
	ovpn_json_uint(object, "keepalive_timeout", set->keepalive_timeout);
	ovpn_json_uint(object, "mssfix", set->mssfix);
	ovpn_json_string(object, "framing", ovpn_framing_name(set->framing));
	ovpn_json_bool(object, "data_v1", set->data_v1);
	ovpn_json_bool(object, "passtos", set->passtos);
	ovpn_json_bool(object, "float", !set->no_float);
	add_uint_if(object, "last_rx_ms", peer->rx_confirmed, peer->last_rx_ms);
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		json_object_object_add(keys, ovpn_key_slot_name(slot),
				       key_object(&peer->keys[slot]));
	json_object_object_add(object, "keys", keys);
	ovpn_json_counters(object, &peer->counters);
	return object;
}

json_object *ovpn_json_notification(const struct ovpn_notification *ntf, const char *device)
{
	const struct ovpn_dev *dev = &ntf->dev;
	json_object *object = json_object_new_object();

	ovpn_json_string(object, "event", ovpn_notification_name(ntf->cmd));
	ovpn_json_string(object, "device", device);
	ovpn_json_uint(object, "ifindex", dev->ifindex);
	json_object_object_add(object, "netnsid",
			       dev->foreign ? json_object_new_int(dev->netnsid) : NULL);
	ovpn_json_uint(object, "peer", ntf->peer_id);
	ovpn_json_uint(object, "cookie", ntf->cookie);

	if (ntf->cmd == OVPN_CMD_DEL_PEER) {
		ovpn_json_string(object, "reason", ovpn_del_reason_name(ntf->reason));
		ovpn_json_counters(object, &ntf->counters);
	} else if (ntf->cmd == OVPN_CMD_KEY_WEAR) {
		ovpn_json_uint(object, "key_id", ntf->key_id);
	} else {
		ovpn_json_remote(object, &ntf->remote);
		ovpn_json_ip(object, "local_address", ntf->local_ip);
	}
	return object;
}
