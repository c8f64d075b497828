// SPDX-License-Identifier: MIT
/* Decodes the replies and notifications of the "ovpn-dco" family. */
#include <errno.h>
#include <string.h>

#include <netlink/genl/genl.h>

#include "libovpn/conn.h"
#include "libovpn/decode.h"

static struct nlattr *find_top(struct nlmsghdr *msg, int type)
{
	return nlmsg_find_attr(msg, GENL_HDRLEN, type);
}

static void decode_counts(const struct nlattr *nest, uint64_t *counts, int max)
{
	struct nlattr *attr;
	int left;

	if (!nest)
		return;
	nla_for_each_nested(attr, nest, left)
		if (nla_type(attr) && nla_type(attr) <= max)
			counts[nla_type(attr)] = ovpn_attr_uint(attr);
}

static void decode_counters(const struct nlattr *nest, int traffic, int drops,
			    struct ovpn_counters *counters)
{
	decode_counts(ovpn_nest_find(nest, traffic), counters->traffic,
		      OVPN_TRAFFIC_MAX);
	decode_counts(ovpn_nest_find(nest, drops), counters->drops,
		      OVPN_DROP_MAX);
}

static void decode_key(const struct nlattr *nest, struct ovpn_peer_info *peer)
{
	uint64_t slot = ovpn_nest_uint(nest, OVPN_KEY_ATTR_KEY_SLOT);
	struct ovpn_key_info *key;

	if (slot >= OVPN_KEY_SLOTS)
		return;

	key = &peer->keys[slot];
	key->present = true;
	key->key_id = ovpn_nest_uint(nest, OVPN_KEY_ATTR_KEY_ID);
	key->cipher = ovpn_nest_uint(nest, OVPN_KEY_ATTR_CIPHER_ALG);
	key->key_len = ovpn_nest_uint(nest, OVPN_KEY_ATTR_KEY_LEN);
	ovpn_attr_string(ovpn_nest_find(nest, OVPN_KEY_ATTR_DRIVER),
			 key->driver, sizeof(key->driver));
	key->tx_packet_id = ovpn_nest_uint(nest, OVPN_KEY_ATTR_TX_PACKET_ID);
	key->rx_packet_id = ovpn_nest_uint(nest, OVPN_KEY_ATTR_RX_PACKET_ID);
	key->tx_blocks = ovpn_nest_uint(nest, OVPN_KEY_ATTR_TX_BLOCKS);
	key->rx_blocks = ovpn_nest_uint(nest, OVPN_KEY_ATTR_RX_BLOCKS);
	key->epoch = ovpn_nest_find(nest, OVPN_KEY_ATTR_TX_EPOCH);
	key->tx_epoch = ovpn_nest_uint(nest, OVPN_KEY_ATTR_TX_EPOCH);
	key->rx_epoch = ovpn_nest_uint(nest, OVPN_KEY_ATTR_RX_EPOCH);
	key->needs_rekey = ovpn_nest_uint(nest, OVPN_KEY_ATTR_WORN);
}

static void decode_settings(const struct nlattr *nest,
			    struct ovpn_peer_settings *set)
{
	const struct nlattr *options =
		ovpn_nest_find(nest, OVPN_GET_PEER_ATTR_OPTIONS);

	set->present = OVPN_SET_KEEPALIVE_INTERVAL |
		       OVPN_SET_KEEPALIVE_TIMEOUT | OVPN_SET_MSSFIX |
		       OVPN_SET_FRAMING | OVPN_SET_DATA_V1 | OVPN_SET_PASSTOS |
		       OVPN_SET_NO_FLOAT;
	set->keepalive_interval =
		ovpn_nest_uint(nest, OVPN_GET_PEER_ATTR_KEEPALIVE_INTERVAL);
	set->keepalive_timeout =
		ovpn_nest_uint(nest, OVPN_GET_PEER_ATTR_KEEPALIVE_TIMEOUT);
	set->mssfix = ovpn_nest_uint(options, OVPN_OPTION_ATTR_MSSFIX);
	set->framing = ovpn_nest_uint(options, OVPN_OPTION_ATTR_FRAMING);
	set->data_v1 = ovpn_nest_uint(options, OVPN_OPTION_ATTR_DATA_V1);
	set->passtos = ovpn_nest_uint(options, OVPN_OPTION_ATTR_PASSTOS);
	set->no_float = ovpn_nest_uint(options, OVPN_OPTION_ATTR_NO_FLOAT);

	if (nla_memcpy(&set->remote,
		       ovpn_nest_find(nest, OVPN_GET_PEER_ATTR_SOCKADDR_REMOTE),
		       sizeof(set->remote)))
		set->present |= OVPN_SET_REMOTE;
	if (nla_memcpy(&set->vpn_ipv4,
		       ovpn_nest_find(nest, OVPN_GET_PEER_ATTR_IPV4),
		       sizeof(set->vpn_ipv4)))
		set->present |= OVPN_SET_VPN_IPV4;
	if (nla_memcpy(&set->vpn_ipv6,
		       ovpn_nest_find(nest, OVPN_GET_PEER_ATTR_IPV6),
		       sizeof(set->vpn_ipv6)))
		set->present |= OVPN_SET_VPN_IPV6;
	ovpn_attr_ip(ovpn_nest_find(nest, OVPN_GET_PEER_ATTR_LOCAL_IP),
		     &set->local_ip);
	if (set->local_ip.family != AF_UNSPEC)
		set->present |= OVPN_SET_LOCAL_IP;
}

int ovpn_decode_peer(struct nlmsghdr *msg, struct ovpn_peer_info *peer)
{
	const struct nlattr *nest = find_top(msg, OVPN_ATTR_GET_PEER);
	struct nlattr *attr;
	int left;

	memset(peer, 0, sizeof(*peer));
	if (!nest)
		return -EBADMSG;

	peer->id = ovpn_nest_uint(nest, OVPN_GET_PEER_ATTR_PEER_ID);
	peer->cookie = ovpn_nest_uint(nest, OVPN_GET_PEER_ATTR_COOKIE);
	peer->transport = ovpn_nest_uint(nest, OVPN_GET_PEER_ATTR_TRANSPORT);
	peer->local_port =
		ntohs(ovpn_nest_uint(nest, OVPN_GET_PEER_ATTR_LOCAL_PORT));
	peer->rx_confirmed = ovpn_nest_find(nest, OVPN_GET_PEER_ATTR_LAST_RX_MS);
	peer->last_rx_ms = ovpn_nest_uint(nest, OVPN_GET_PEER_ATTR_LAST_RX_MS);
	ovpn_attr_string(ovpn_nest_find(nest, OVPN_GET_PEER_ATTR_FAMILY),
			 peer->family, sizeof(peer->family));
	decode_settings(nest, &peer->settings);
	decode_counters(nest, OVPN_GET_PEER_ATTR_TRAFFIC,
			OVPN_GET_PEER_ATTR_DROPS, &peer->counters);
	nla_for_each_nested(attr, nest, left)
		if (nla_type(attr) == OVPN_GET_PEER_ATTR_KEY)
			decode_key(attr, peer);
	return 0;
}

int ovpn_decode_device(struct nlmsghdr *msg, struct ovpn_device_info *dev)
{
	const struct nlattr *nest = find_top(msg, OVPN_ATTR_GET_DEVICE);

	memset(dev, 0, sizeof(*dev));
	if (!nest)
		return -EBADMSG;

	dev->ifindex = ovpn_nest_uint(nest, OVPN_GET_DEVICE_ATTR_IFINDEX);
	ovpn_attr_string(ovpn_nest_find(nest, OVPN_GET_DEVICE_ATTR_NAME),
			 dev->name, sizeof(dev->name));
	dev->mode = ovpn_nest_uint(nest, OVPN_GET_DEVICE_ATTR_MODE);
	dev->mtu = ovpn_nest_uint(nest, OVPN_GET_DEVICE_ATTR_MTU);
	dev->peers = ovpn_nest_uint(nest, OVPN_GET_DEVICE_ATTR_PEERS);
	dev->listener = ovpn_nest_uint(nest, OVPN_GET_DEVICE_ATTR_LISTENER);
	dev->client_to_client =
		ovpn_nest_uint(nest, OVPN_GET_DEVICE_ATTR_CLIENT_TO_CLIENT);
	decode_counters(nest, OVPN_GET_DEVICE_ATTR_TRAFFIC,
			OVPN_GET_DEVICE_ATTR_DROPS, &dev->counters);
	decode_counts(ovpn_nest_find(nest, OVPN_GET_DEVICE_ATTR_EVENTS),
		      dev->events, OVPN_EVENT_MAX);
	return 0;
}

int ovpn_decode_cipher(struct nlmsghdr *msg, struct ovpn_cipher_info *info)
{
	const struct nlattr *nest = find_top(msg, OVPN_ATTR_GET_CIPHER);

	info->cipher = ovpn_nest_uint(nest, OVPN_GET_CIPHER_ATTR_CIPHER_ALG);
	ovpn_attr_string(ovpn_nest_find(nest, OVPN_GET_CIPHER_ATTR_DRIVER),
			 info->driver, sizeof(info->driver));
	return nest ? 0 : -EBADMSG;
}

static bool decode_del_peer(const struct nlattr *nest, struct ovpn_notification *out)
{
	out->peer_id = ovpn_nest_uint(nest, OVPN_DEL_PEER_ATTR_PEER_ID);
	out->cookie = ovpn_nest_uint(nest, OVPN_DEL_PEER_ATTR_COOKIE);
	out->reason = ovpn_nest_uint(nest, OVPN_DEL_PEER_ATTR_REASON);
	decode_counters(nest, OVPN_DEL_PEER_ATTR_TRAFFIC,
			OVPN_DEL_PEER_ATTR_DROPS, &out->counters);
	return nest;
}

static bool decode_float(const struct nlattr *nest, struct ovpn_notification *out)
{
	out->peer_id = ovpn_nest_uint(nest, OVPN_FLOAT_PEER_ATTR_PEER_ID);
	out->cookie = ovpn_nest_uint(nest, OVPN_FLOAT_PEER_ATTR_COOKIE);
	nla_memcpy(&out->remote,
		   ovpn_nest_find(nest, OVPN_FLOAT_PEER_ATTR_SOCKADDR_REMOTE),
		   sizeof(out->remote));
	ovpn_attr_ip(ovpn_nest_find(nest, OVPN_FLOAT_PEER_ATTR_LOCAL_IP),
		     &out->local_ip);
	return nest;
}

static bool decode_key_wear(const struct nlattr *nest, struct ovpn_notification *out)
{
	out->peer_id = ovpn_nest_uint(nest, OVPN_KEY_WEAR_ATTR_PEER_ID);
	out->cookie = ovpn_nest_uint(nest, OVPN_KEY_WEAR_ATTR_COOKIE);
	out->key_id = ovpn_nest_uint(nest, OVPN_KEY_WEAR_ATTR_KEY_ID);
	return nest;
}

static bool decode_packet(const struct nlattr *nest, struct ovpn_notification *out)
{
	const struct nlattr *packet =
		ovpn_nest_find(nest, OVPN_PACKET_ATTR_PACKET);

	if (!packet || !nla_len(packet))
		return false;

	out->packet = nla_data(packet);
	out->packet_len = nla_len(packet);
	out->peer_id = ovpn_nest_uint(nest, OVPN_PACKET_ATTR_PEER_ID);
	out->cookie = ovpn_nest_uint(nest, OVPN_PACKET_ATTR_COOKIE);
	nla_memcpy(&out->remote,
		   ovpn_nest_find(nest, OVPN_PACKET_ATTR_SOCKADDR_REMOTE),
		   sizeof(out->remote));
	ovpn_attr_ip(ovpn_nest_find(nest, OVPN_PACKET_ATTR_LOCAL_IP),
		     &out->local_ip);
	return true;
}

static bool decode_notification_body(struct nlmsghdr *msg, struct ovpn_notification *out)
{
	switch (out->cmd) {
	case OVPN_CMD_DEL_PEER:
		return decode_del_peer(find_top(msg, OVPN_ATTR_DEL_PEER), out);
	case OVPN_CMD_FLOAT_PEER:
		return decode_float(find_top(msg, OVPN_ATTR_FLOAT_PEER), out);
	case OVPN_CMD_KEY_WEAR:
		return decode_key_wear(find_top(msg, OVPN_ATTR_KEY_WEAR), out);
	case OVPN_CMD_PACKET:
		return decode_packet(find_top(msg, OVPN_ATTR_PACKET), out);
	default:
		return false;
	}
}

int ovpn_decode_notification(struct nlmsghdr *msg, struct ovpn_notification *ntf)
{
	const struct nlattr *netnsid;

	memset(ntf, 0, sizeof(*ntf));
	if (!genlmsg_valid_hdr(msg, 0))
		return -EBADMSG;

	netnsid = find_top(msg, OVPN_ATTR_NETNSID);
	ntf->cmd = genlmsg_hdr(msg)->cmd;
	ntf->dev.ifindex = ovpn_attr_uint(find_top(msg, OVPN_ATTR_IFINDEX));
	ntf->dev.foreign = netnsid;
	ntf->dev.netnsid = (int32_t)ovpn_attr_uint(netnsid);
	return decode_notification_body(msg, ntf) ? 0 : -EBADMSG;
}
