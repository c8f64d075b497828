// SPDX-License-Identifier: MIT
#include <string.h>

#include "libovpn/names.h"

#include "jsonout.h"
#include "text.h"

void jsonout_string(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key,
			       text && *text ? json_object_new_string(text) :
					       NULL);
}

void jsonout_uint(json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

void jsonout_bool(json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

static void add_uint_if(json_object *object, const char *key, bool known,
			uint64_t value)
{
	json_object_object_add(object, key,
			       known ? json_object_new_uint64(value) : NULL);
}

static void add_ip(json_object *object, const char *key, struct ovpn_ip ip)
{
	jsonout_string(object, key, text_ip(&ip).s);
}

static json_object *address_and_port(struct ovpn_ip ip, uint16_t port)
{
	json_object *object = json_object_new_object();

	add_ip(object, "address", ip);
	jsonout_uint(object, "port", port);
	return object;
}

static void add_remote(json_object *object, const union ovpn_endpoint *remote)
{
	json_object *value = NULL;

	if (remote->sa.sa_family != AF_UNSPEC)
		value = address_and_port(endpoint_ip(remote),
					 ntohs(remote->v4.sin_port));
	json_object_object_add(object, "remote", value);
}

static void add_counts(json_object *object, const char *key,
		       const uint64_t *counts, unsigned int max,
		       const char *(*name)(unsigned int))
{
	json_object *value = json_object_new_object();

	for (unsigned int i = 1; i <= max; i++)
		jsonout_uint(value, name(i), counts[i]);
	json_object_object_add(object, key, value);
}

static void add_counters(json_object *object,
			 const struct ovpn_counters *counters)
{
	add_counts(object, "traffic", counters->traffic, OVPN_TRAFFIC_MAX,
		   ovpn_traffic_name);
	add_counts(object, "drops", counters->drops, OVPN_DROP_MAX,
		   ovpn_drop_name);
}

json_object *jsonout_outcome(bool ok)
{
	json_object *object = json_object_new_object();

	jsonout_bool(object, "ok", ok);
	return object;
}

json_object *jsonout_device(const struct ovpn_device_info *dev, bool up)
{
	json_object *object = json_object_new_object();

	jsonout_string(object, "name", dev->name);
	jsonout_uint(object, "ifindex", dev->ifindex);
	jsonout_string(object, "mode", ovpn_mode_name(dev->mode));
	jsonout_uint(object, "mtu", dev->mtu);
	jsonout_bool(object, "up", up);
	jsonout_bool(object, "client_to_client", dev->client_to_client);
	add_uint_if(object, "listener", dev->listener, dev->listener);
	jsonout_uint(object, "peer_count", dev->peers);
	add_counters(object, &dev->counters);
	add_counts(object, "events", dev->events, OVPN_EVENT_MAX,
		   ovpn_event_name);
	return object;
}

static json_object *key_object(const struct ovpn_key_info *key)
{
	json_object *object;

	if (!key->present)
		return NULL;

	object = json_object_new_object();
	jsonout_uint(object, "key_id", key->key_id);
	jsonout_string(object, "cipher",
		       ovpn_cipher_name(key->cipher, key->key_len));
	jsonout_string(object, "format", key->epoch ? "epoch" : "classic");
	jsonout_string(object, "driver", key->driver);
	jsonout_bool(object, "worn", key->worn);
	jsonout_uint(object, "tx_packet_id", key->tx_packet_id);
	jsonout_uint(object, "rx_packet_id", key->rx_packet_id);
	jsonout_uint(object, "tx_blocks", key->tx_blocks);
	jsonout_uint(object, "rx_blocks", key->rx_blocks);
	add_uint_if(object, "tx_epoch", key->epoch, key->tx_epoch);
	add_uint_if(object, "rx_epoch", key->epoch, key->rx_epoch);
	return object;
}

json_object *jsonout_peer(const struct ovpn_peer_info *peer)
{
	const struct ovpn_peer_settings *set = &peer->settings;
	json_object *object = json_object_new_object();
	json_object *keys = json_object_new_object();

	jsonout_uint(object, "id", peer->id);
	jsonout_uint(object, "cookie", peer->cookie);
	jsonout_string(object, "family", peer->family);
	jsonout_string(object, "transport", text_transport(peer));
	add_remote(object, &set->remote);
	json_object_object_add(object, "local",
			       address_and_port(set->local_ip,
						peer->local_port));
	add_ip(object, "vpn4", peer_vpn_ip(peer, AF_INET));
	add_ip(object, "vpn6", peer_vpn_ip(peer, AF_INET6));
	jsonout_uint(object, "keepalive_interval", set->keepalive_interval);
	jsonout_uint(object, "keepalive_timeout", set->keepalive_timeout);
	jsonout_uint(object, "mssfix", set->mssfix);
	jsonout_string(object, "framing", ovpn_framing_name(set->framing));
	jsonout_bool(object, "data_v1", set->data_v1);
	jsonout_bool(object, "passtos", set->passtos);
	jsonout_bool(object, "float", !set->no_float);
	add_uint_if(object, "last_rx_ms", peer->heard, peer->last_rx_ms);
	for (int slot = 0; slot < OVPN_KEY_SLOTS; slot++)
		json_object_object_add(keys, ovpn_key_slot_name(slot),
				       key_object(&peer->keys[slot]));
	json_object_object_add(object, "keys", keys);
	add_counters(object, &peer->counters);
	return object;
}

static void add_packet(json_object *object, const uint8_t *packet, size_t len)
{
	static char hex[2 * UINT16_MAX + 1];	/* as long as any attribute */

	text_to_hex(packet, len, hex);
	jsonout_uint(object, "opcode", packet[0] >> 3);
	jsonout_uint(object, "key_id", packet[0] & OVPN_MAX_KEY_ID);
	jsonout_uint(object, "length", len);
	jsonout_string(object, "hex", hex);
}

json_object *jsonout_notice(const struct ovpn_notice *notice,
			    const char *device)
{
	static const char *const names[] = {
		[OVPN_CMD_DEL_PEER] = "del-peer",
		[OVPN_CMD_FLOAT_PEER] = "float-peer",
		[OVPN_CMD_KEY_WEAR] = "key-wear",
		[OVPN_CMD_PACKET] = "packet",
	};
	const struct ovpn_dev *dev = &notice->dev;
	json_object *object = json_object_new_object();

	jsonout_string(object, "event", names[notice->cmd]);
	jsonout_string(object, "device", device);
	jsonout_uint(object, "ifindex", dev->ifindex);
	json_object_object_add(object, "netnsid",
			       dev->foreign ? json_object_new_int(dev->netnsid) : NULL);
	jsonout_uint(object, "peer", notice->peer_id);
	jsonout_uint(object, "cookie", notice->cookie);

	if (notice->cmd == OVPN_CMD_DEL_PEER) {
		jsonout_string(object, "reason",
			       ovpn_del_reason_name(notice->reason));
		add_counters(object, &notice->counters);
	} else if (notice->cmd == OVPN_CMD_KEY_WEAR) {
		jsonout_uint(object, "key_id", notice->key_id);
	} else {
		add_remote(object, &notice->remote);
		add_ip(object, "local_address", notice->local_ip);
	}
	if (notice->packet)
		add_packet(object, notice->packet, notice->packet_len);
	return object;
}

static const char *serialize(json_object *object)
{
	return json_object_to_json_string_ext(object,
					      JSON_C_TO_STRING_NOSLASHESCAPE);
}

void jsonout_print(json_object *object)
{
	fputs(serialize(object), stdout);
	json_object_put(object);
}

void jsonout_print_line(struct ctl *ctl, json_object *object)
{
	jsonout_print(object);
	putchar('\n');
	ctl->printed = true;
}

void jsonout_print_open(json_object *object, const char *key)
{
	const char *text;

	json_object_object_add(object, key, json_object_new_array());
	text = serialize(object);
	fwrite(text, 1, strlen(text) - strlen("]}"), stdout);
	json_object_put(object);
}
