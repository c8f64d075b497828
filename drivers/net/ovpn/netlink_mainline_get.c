// SPDX-License-Identifier: GPL-2.0
/* The front end for OpenVPN 2.7: replies and notices. */

#include "device.h"
#include "key.h"
#include "netlink.h"
#include "netlink_mainline.h"

/* Puts the attribute for the address's family; nothing if it is all zeroes. */
static int ovpn_ml_put_address(struct sk_buff *msg, int ipv4_type, int ipv6_type,
			       const struct in6_addr *addr)
{
	if (ovpn_addr_is_ipv4(addr))
		return nla_put_in_addr(msg, ipv4_type, ovpn_addr_ipv4(addr));
	return ipv6_addr_any(addr) ? 0 : nla_put_in6_addr(msg, ipv6_type, addr);
}

static int ovpn_ml_put_remote(struct sk_buff *msg, const struct ovpn_path *path)
{
	if (ovpn_ml_put_address(msg, OVPN_ML_PEER_REMOTE_IPV4, OVPN_ML_PEER_REMOTE_IPV6,
				&path->remote) ||
	    (!ovpn_addr_is_ipv4(&path->remote) &&
	     nla_put_u32(msg, OVPN_ML_PEER_REMOTE_IPV6_SCOPE_ID, path->scope_id)))
		return -EMSGSIZE;
	return nla_put_net16(msg, OVPN_ML_PEER_REMOTE_PORT, path->port);
}

static int ovpn_ml_put_transport(struct sk_buff *msg, struct ovpn_peer *peer)
{
	struct net *net = ovpn_dev_get_net(peer->ovpn);
	struct ovpn_path path;
	int err = 0;

	if (net) {
		if (!net_eq(net, sock_net(peer->sk)))
			err = nla_put_s32(msg, OVPN_ML_PEER_SOCKET_NETNSID,
					  peernet2id_alloc(net, sock_net(peer->sk), GFP_KERNEL));
		put_net(net);
	}

	err = err ?: nla_put_net16(msg, OVPN_ML_PEER_LOCAL_PORT, inet_sk(peer->sk)->inet_sport);
	if (err || !peer->udp)
		return err;

	ovpn_endpoint_get_path(peer, &path);
	return ovpn_ml_put_remote(msg, &path) ?:
	       ovpn_ml_put_address(msg, OVPN_ML_PEER_LOCAL_IPV4, OVPN_ML_PEER_LOCAL_IPV6,
				   &path.local);
}

/* Each is four bytes for as long as it fits. */
static int ovpn_ml_put_counters(struct sk_buff *msg, struct ovpn_peer *peer)
{
	struct ovpn_counters counters;
	const u64 *value = &counters.traffic[OVPN_TRAFFIC_VPN_RX_BYTES];
	int type;

	ovpn_peer_read_counters(peer, &counters);
	for (type = OVPN_ML_PEER_VPN_RX_BYTES; type <= OVPN_ML_PEER_LINK_TX_PACKETS;
	     type++, value++) {
		if (*value > U32_MAX ? nla_put(msg, type, sizeof(*value), value) :
				       nla_put_u32(msg, type, *value))
			return -EMSGSIZE;
	}
	return 0;
}

static int ovpn_ml_put_peer(struct sk_buff *msg, void *object)
{
	struct ovpn_peer *peer = object;
	struct ovpn_peer_config config;

	ovpn_peer_get_config(peer, &config);
	return nla_put_u32(msg, OVPN_ML_PEER_ID, peer->id) ?:
	       nla_put_u32(msg, OVPN_ML_PEER_TX_ID, config.options.tx_id) ?:
	       ovpn_ml_put_address(msg, OVPN_ML_PEER_VPN_IPV4, OVPN_ML_PEER_VPN_IPV6,
				   &config.addresses[OVPN_IPV4]) ?:
	       ovpn_ml_put_address(msg, OVPN_ML_PEER_VPN_IPV4, OVPN_ML_PEER_VPN_IPV6,
				   &config.addresses[OVPN_IPV6]) ?:
	       nla_put_u32(msg, OVPN_ML_PEER_KEEPALIVE_INTERVAL,
			   config.options.keepalive_interval) ?:
	       nla_put_u32(msg, OVPN_ML_PEER_KEEPALIVE_TIMEOUT,
			   config.options.keepalive_timeout) ?:
	       ovpn_ml_put_transport(msg, peer) ?:
	       ovpn_ml_put_counters(msg, peer);
}

static const struct ovpn_message ovpn_ml_peer_message = {
	&ovpn_ml_family, OVPN_ML_CMD_PEER_GET, OVPN_ML_ATTR_PEER, ovpn_ml_put_peer
};

int ovpn_ml_get_peer(struct ovpn_request *req)
{
	return ovpn_message_reply(req->info, &ovpn_ml_peer_message, req->peer);
}

int ovpn_ml_dump_peers(struct sk_buff *msg, struct netlink_callback *cb)
{
	return ovpn_request_dump_peers(msg, cb, &ovpn_ml_frontend, &ovpn_ml_peer_message,
				       true);
}

static int ovpn_ml_put_key(struct sk_buff *msg, void *object)
{
	const struct ovpn_event_about *slot = object;
	const struct ovpn_key *key = ovpn_key_in_slot(slot->peer, slot->value);

	return nla_put_u32(msg, OVPN_NEW_KEY_ATTR_PEER_ID, slot->peer->id) ?:
	       nla_put_u32(msg, OVPN_NEW_KEY_ATTR_KEY_SLOT, slot->value) ?:
	       nla_put_u32(msg, OVPN_NEW_KEY_ATTR_KEY_ID, key->suite.key_id) ?:
	       nla_put_u32(msg, OVPN_NEW_KEY_ATTR_CIPHER_ALG, key->suite.alg);
}

int ovpn_ml_get_key(struct ovpn_request *req)
{
	static const struct ovpn_message kind = {
		&ovpn_ml_family, OVPN_ML_CMD_KEY_GET, OVPN_ML_ATTR_KEYCONF, ovpn_ml_put_key
	};
	const struct nlattr *attr = req->attrs[OVPN_NEW_KEY_ATTR_KEY_SLOT];
	struct ovpn_event_about slot = { req->peer };

	if (ovpn_require(req, OVPN_NEW_KEY_ATTR, KEY_SLOT))
		return -EINVAL;

	slot.value = nla_get_u32(attr);
	if (!ovpn_key_in_slot(req->peer, slot.value))
		return ovpn_refuse(req, attr, -ENOENT, "KEY_SLOT is empty");
	return ovpn_message_reply(req->info, &kind, &slot);
}

static int ovpn_ml_put_removal(struct sk_buff *msg, void *object)
{
	const struct ovpn_event_about *event = object;

	return nla_put_u32(msg, OVPN_ML_PEER_DEL_REASON, event->value) ?:
	       nla_put_u32(msg, OVPN_ML_PEER_ID, event->peer->id);
}

static void ovpn_ml_peer_removed(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason)
{
	static const struct ovpn_message kind = {
		&ovpn_ml_family, OVPN_ML_CMD_PEER_DEL_NTF, OVPN_ML_ATTR_PEER, ovpn_ml_put_removal
	};
	struct ovpn_event_about event = { peer, ovpn_stock_reason(reason) };

	ovpn_message_notify(peer, sock_net(peer->sk), &kind, &event);
}

static int ovpn_ml_put_float(struct sk_buff *msg, void *object)
{
	struct ovpn_peer *peer = object;
	struct ovpn_path path;

	ovpn_endpoint_get_path(peer, &path);
	return nla_put_u32(msg, OVPN_ML_PEER_ID, peer->id) ?: ovpn_ml_put_remote(msg, &path);
}

static void ovpn_ml_peer_floated(struct ovpn_peer *peer)
{
	static const struct ovpn_message kind = {
		&ovpn_ml_family, OVPN_ML_CMD_PEER_FLOAT_NTF, OVPN_ML_ATTR_PEER, ovpn_ml_put_float
	};

	ovpn_message_notify(peer, sock_net(peer->sk), &kind, peer);
}

/* Here alone the key id is a u16, and OpenVPN reads it so. */
static int ovpn_ml_put_wear(struct sk_buff *msg, void *object)
{
	const struct ovpn_event_about *event = object;

	return nla_put_u32(msg, OVPN_NEW_KEY_ATTR_PEER_ID, event->peer->id) ?:
	       nla_put_u16(msg, OVPN_NEW_KEY_ATTR_KEY_ID, event->value);
}

static void ovpn_ml_key_worn(struct ovpn_peer *peer, u8 key_id)
{
	static const struct ovpn_message kind = {
		&ovpn_ml_family, OVPN_ML_CMD_KEY_SWAP_NTF, OVPN_ML_ATTR_KEYCONF, ovpn_ml_put_wear
	};
	struct ovpn_event_about event = { peer, key_id };

	ovpn_message_notify(peer, sock_net(peer->sk), &kind, &event);
}

const struct ovpn_frontend ovpn_ml_frontend = {
	.name		= OVPN_ML_NAME,
	.link_ops	= &ovpn_ml_link_ops,
	.peer_removed	= ovpn_ml_peer_removed,
	.peer_floated	= ovpn_ml_peer_floated,
	.key_worn	= ovpn_ml_key_worn,
};
