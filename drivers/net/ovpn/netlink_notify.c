// SPDX-License-Identifier: GPL-2.0
/* The notifications of the "ovpn-dco" family. */

#include "netlink.h"

struct ovpn_control_packet {
	struct ovpn_peer *peer;
	const struct ovpn_path *path;
	const struct sk_buff *skb;
	unsigned int offset;
};

static int ovpn_nl_put_removal(struct sk_buff *msg, void *object)
{
	const struct ovpn_peer_event *event = object;
	struct ovpn_counters counters;

	ovpn_peer_read_counters(event->peer, &counters);
	return nla_put_u8(msg, OVPN_DEL_PEER_ATTR_REASON, event->value) ?:
	       nla_put_u32(msg, OVPN_DEL_PEER_ATTR_PEER_ID, event->peer->id) ?:
	       ovpn_nl_put_u64(msg, OVPN_DEL_PEER_ATTR_COOKIE, event->peer->cookie) ?:
	       ovpn_nl_put_counters(msg, &counters, OVPN_DEL_PEER_ATTR_TRAFFIC,
				    OVPN_DEL_PEER_ATTR_DROPS);
}

static void ovpn_nl_peer_removed(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason)
{
	static const struct ovpn_message kind = {
		&ovpn_nl_family, OVPN_CMD_DEL_PEER, OVPN_ATTR_DEL_PEER, ovpn_nl_put_removal
	};
	struct ovpn_peer_event event = { peer, reason };

	ovpn_message_notify(peer, sock_net(peer->sk), &kind, &event);
}

static int ovpn_nl_put_float(struct sk_buff *msg, void *object)
{
	struct ovpn_peer *peer = object;
	struct ovpn_path path;

	ovpn_endpoint_get_path(peer, &path);
	return nla_put_u32(msg, OVPN_FLOAT_PEER_ATTR_PEER_ID, peer->id) ?:
	       ovpn_nl_put_u64(msg, OVPN_FLOAT_PEER_ATTR_COOKIE, peer->cookie) ?:
	       ovpn_nl_put_path(msg, &path, OVPN_FLOAT_PEER_ATTR_SOCKADDR_REMOTE,
				OVPN_FLOAT_PEER_ATTR_LOCAL_IP);
}

static void ovpn_nl_peer_floated(struct ovpn_peer *peer)
{
	static const struct ovpn_message kind = {
		&ovpn_nl_family, OVPN_CMD_FLOAT_PEER, OVPN_ATTR_FLOAT_PEER, ovpn_nl_put_float
	};

	ovpn_message_notify(peer, sock_net(peer->sk), &kind, peer);
}

static int ovpn_nl_put_rekey(struct sk_buff *msg, void *object)
{
	const struct ovpn_peer_event *event = object;

	return nla_put_u32(msg, OVPN_KEY_WEAR_ATTR_PEER_ID, event->peer->id) ?:
	       ovpn_nl_put_u64(msg, OVPN_KEY_WEAR_ATTR_COOKIE, event->peer->cookie) ?:
	       nla_put_u8(msg, OVPN_KEY_WEAR_ATTR_KEY_ID, event->value);
}

static void ovpn_nl_rekey_needed(struct ovpn_peer *peer, u8 key_id)
{
	static const struct ovpn_message kind = {
		&ovpn_nl_family, OVPN_CMD_KEY_WEAR, OVPN_ATTR_KEY_WEAR, ovpn_nl_put_rekey
	};
	struct ovpn_peer_event event = { peer, key_id };

	ovpn_message_notify(peer, sock_net(peer->sk), &kind, &event);
}

static int ovpn_nl_put_packet(struct sk_buff *msg, void *object)
{
	const struct ovpn_control_packet *control = object;
	unsigned int len = control->skb->len - control->offset;
	struct nlattr *packet = nla_reserve(msg, OVPN_PACKET_ATTR_PACKET, len);

	if (!packet || skb_copy_bits(control->skb, control->offset, nla_data(packet), len) ||
	    nla_put_u32(msg, OVPN_PACKET_ATTR_PEER_ID, control->peer->id) ||
	    ovpn_nl_put_u64(msg, OVPN_PACKET_ATTR_COOKIE, control->peer->cookie))
		return -EMSGSIZE;

	if (!control->path)
		return 0;
	return ovpn_nl_put_path(msg, control->path, OVPN_PACKET_ATTR_SOCKADDR_REMOTE,
				OVPN_PACKET_ATTR_LOCAL_IP);
}

static int ovpn_nl_send_packet(const struct ovpn_ctrl_sock *ctrl_sock, struct ovpn_peer *peer,
			       const struct sk_buff *skb, unsigned int offset,
			       const struct ovpn_path *path)
{
	static const struct ovpn_message kind = {
		&ovpn_nl_family, OVPN_CMD_PACKET, OVPN_ATTR_PACKET, ovpn_nl_put_packet
	};
	struct ovpn_control_packet control = { peer, path, skb, offset };
	struct sk_buff *msg;

	msg = ovpn_message_new_ntf(peer, ctrl_sock->net, &kind, &control,
				   skb->len - offset + SZ_128, GFP_ATOMIC | __GFP_NOWARN);
	return msg ? genlmsg_unicast(ctrl_sock->net, msg, ctrl_sock->portid) : -ENOMEM;
}

const struct ovpn_frontend ovpn_nl_frontend = {
	.name		= OVPN_NL_NAME,
	.uses_ctrl_sock	= true,
	.has_netnsid	= true,
	.peer_removed	= ovpn_nl_peer_removed,
	.peer_floated	= ovpn_nl_peer_floated,
	.rekey_needed	= ovpn_nl_rekey_needed,
	.control_packet	= ovpn_nl_send_packet,
};
