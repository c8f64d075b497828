// SPDX-License-Identifier: GPL-2.0
/* The front end for OpenVPN 2.6: family "ovpn-dco-v2". It shares its link kind
 * and most of its numbers with "ovpn-dco", so only the differences are here.
 */

#include "device.h"
#include "netlink.h"
#include "peer.h"
#include "tx.h"

#define OVPN_V2_NAME "ovpn-dco-v2"

/* This family has no REGISTER_PACKET or PACKET, so GET_PEER has lower numbers. */
enum {
	OVPN_V2_CMD_GET_PEER = 7,
	OVPN_V2_ATTR_GET_PEER = 8,
};

enum {
	OVPN_V2_PEER_ATTR_LINK_RX_BYTES = 13,
	OVPN_V2_PEER_ATTR_LINK_TX_BYTES,
	OVPN_V2_PEER_ATTR_LINK_RX_PACKETS,
	OVPN_V2_PEER_ATTR_LINK_TX_PACKETS,
};

static const struct nla_policy ovpn_v2_new_peer_policy[] = {
	[OVPN_NEW_PEER_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
	[OVPN_NEW_PEER_ATTR_SOCKADDR_REMOTE] = OVPN_POLICY_BYTES,
	[OVPN_NEW_PEER_ATTR_SOCKET] = { .type = NLA_U32 },
	[OVPN_NEW_PEER_ATTR_IPV4] = { .type = NLA_BE32 },
	[OVPN_NEW_PEER_ATTR_IPV6] = OVPN_POLICY_IPV6,
	[OVPN_NEW_PEER_ATTR_LOCAL_IP] = OVPN_POLICY_BYTES,
};

static const struct nla_policy ovpn_v2_set_peer_policy[] = {
	[OVPN_SET_PEER_ATTR_PEER_ID] = { .type = NLA_U32 },
	[OVPN_SET_PEER_ATTR_KEEPALIVE_INTERVAL] = { .type = NLA_U32 },
	[OVPN_SET_PEER_ATTR_KEEPALIVE_TIMEOUT] = { .type = NLA_U32 },
};

static const struct nla_policy ovpn_v2_del_peer_policy[] = {
	[OVPN_DEL_PEER_ATTR_REASON] = { .type = NLA_U8 },
	[OVPN_DEL_PEER_ATTR_PEER_ID] = { .type = NLA_U32 },
};

static const struct nla_policy ovpn_v2_new_key_policy[] = {
	[OVPN_NEW_KEY_ATTR_PEER_ID] = { .type = NLA_U32 },
	[OVPN_NEW_KEY_ATTR_KEY_SLOT] = OVPN_POLICY_SLOT(NLA_U8),
	[OVPN_NEW_KEY_ATTR_KEY_ID] = NLA_POLICY_MAX(NLA_U8, OVPN_MAX_KEY_ID),
	[OVPN_NEW_KEY_ATTR_CIPHER_ALG] = OVPN_POLICY_CIPHER_ALG(NLA_U16),
	[OVPN_NEW_KEY_ATTR_ENCRYPT_KEY] = NLA_POLICY_NESTED(ovpn_key_dir_policy),
	[OVPN_NEW_KEY_ATTR_DECRYPT_KEY] = NLA_POLICY_NESTED(ovpn_key_dir_policy),
};

static const struct nla_policy ovpn_v2_del_key_policy[] = {
	[OVPN_DEL_KEY_ATTR_PEER_ID] = { .type = NLA_U32 },
	[OVPN_DEL_KEY_ATTR_KEY_SLOT] = OVPN_POLICY_SLOT(NLA_U8),
};

static const struct nla_policy ovpn_v2_peer_id_policy[] = {
	[OVPN_GET_PEER_ATTR_PEER_ID] = { .type = NLA_U32 },
};

static const struct nla_policy ovpn_v2_policy[] = {
	[OVPN_ATTR_IFINDEX] = { .type = NLA_U32 },
	[OVPN_ATTR_NEW_PEER] = NLA_POLICY_NESTED(ovpn_v2_new_peer_policy),
	[OVPN_ATTR_SET_PEER] = NLA_POLICY_NESTED(ovpn_v2_set_peer_policy),
	[OVPN_ATTR_DEL_PEER] = NLA_POLICY_NESTED(ovpn_v2_del_peer_policy),
	[OVPN_ATTR_NEW_KEY] = NLA_POLICY_NESTED(ovpn_v2_new_key_policy),
	[OVPN_ATTR_SWAP_KEYS] = NLA_POLICY_NESTED(ovpn_v2_peer_id_policy),
	[OVPN_ATTR_DEL_KEY] = NLA_POLICY_NESTED(ovpn_v2_del_key_policy),
	[OVPN_V2_ATTR_GET_PEER] = NLA_POLICY_NESTED(ovpn_v2_peer_id_policy),
};

static int ovpn_v2_put_removal(struct sk_buff *msg, void *object)
{
	const struct ovpn_peer_event *event = object;

	return nla_put_u8(msg, OVPN_DEL_PEER_ATTR_REASON, event->value) ?:
	       nla_put_u32(msg, OVPN_DEL_PEER_ATTR_PEER_ID, event->peer->id);
}

static void ovpn_v2_peer_removed(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason)
{
	static const struct ovpn_message kind = {
		&ovpn_v2_family, OVPN_CMD_DEL_PEER, OVPN_ATTR_DEL_PEER, ovpn_v2_put_removal
	};
	struct ovpn_peer_event event = { peer, ovpn_stock_reason(reason) };
	struct net *net = ovpn_dev_get_net(peer->ovpn);

	if (!net)
		return;

	ovpn_message_notify(peer, net, &kind, &event);
	put_net(net);
}

/* This family cannot ask OpenVPN 2.6 to renegotiate, but the daemon reconnects
 * when its peer expires. Send an exit notification first, so that the other end
 * need not wait for its own timeout.
 */
static void ovpn_v2_rekey_needed(struct ovpn_peer *peer, u8 key_id)
{
	if (!peer->tcp && !ovpn_peer_can_report_exit(peer))
		return;

	ovpn_tx_exit(peer);
	ovpn_peer_request_removal(peer, OVPN_DEL_PEER_REASON_EXIT);
}

static const struct ovpn_frontend ovpn_v2_frontend = {
	.name		= OVPN_V2_NAME,
	.link_ops	= &ovpn_link_ops,
	.peer_removed	= ovpn_v2_peer_removed,
	.rekey_needed	= ovpn_v2_rekey_needed,
};

static int ovpn_v2_set_peer(struct ovpn_request *req)
{
	if (!req->attrs[OVPN_SET_PEER_ATTR_KEEPALIVE_INTERVAL] ||
	    !req->attrs[OVPN_SET_PEER_ATTR_KEEPALIVE_TIMEOUT])
		return 0;
	return ovpn_nl_set_peer(req);
}

static int ovpn_v2_put_peer(struct sk_buff *msg, void *object)
{
	struct ovpn_peer *peer = object;
	struct ovpn_counters counters;
	const u64 *traffic = counters.traffic;

	ovpn_peer_read_counters(peer, &counters);
	return ovpn_nl_put_peer_basics(msg, peer, traffic, peer->udp) ?:
	       ovpn_nl_put_u64(msg, OVPN_V2_PEER_ATTR_LINK_RX_BYTES,
			       traffic[OVPN_TRAFFIC_LINK_RX_BYTES]) ?:
	       ovpn_nl_put_u64(msg, OVPN_V2_PEER_ATTR_LINK_TX_BYTES,
			       traffic[OVPN_TRAFFIC_LINK_TX_BYTES]) ?:
	       nla_put_u32(msg, OVPN_V2_PEER_ATTR_LINK_RX_PACKETS,
			   traffic[OVPN_TRAFFIC_LINK_RX_PACKETS]) ?:
	       nla_put_u32(msg, OVPN_V2_PEER_ATTR_LINK_TX_PACKETS,
			   traffic[OVPN_TRAFFIC_LINK_TX_PACKETS]);
}

static const struct ovpn_message ovpn_v2_peer_message = {
	&ovpn_v2_family, OVPN_V2_CMD_GET_PEER, OVPN_V2_ATTR_GET_PEER, ovpn_v2_put_peer
};

static int ovpn_v2_get_peer(struct ovpn_request *req)
{
	return ovpn_message_reply(req->info, &ovpn_v2_peer_message, req->peer);
}

static int ovpn_v2_dump_peers(struct sk_buff *msg, struct netlink_callback *cb)
{
	return ovpn_request_dump_peers(msg, cb, &ovpn_v2_frontend,
				       &ovpn_v2_peer_message, false);
}

static const struct ovpn_command ovpn_v2_commands[] = {
	[OVPN_CMD_NEW_PEER] = { ovpn_nl_new_peer, OVPN_NEST(NEW_PEER) },
	[OVPN_CMD_SET_PEER] = { ovpn_v2_set_peer, OVPN_PEER_NEST(SET_PEER) },
	[OVPN_CMD_DEL_PEER] = { ovpn_nl_del_peer, OVPN_PEER_NEST(DEL_PEER) },
	[OVPN_CMD_NEW_KEY] = { ovpn_nl_new_stock_key, OVPN_PEER_NEST(NEW_KEY) },
	[OVPN_CMD_SWAP_KEYS] = { ovpn_nl_swap_keys, OVPN_PEER_NEST(SWAP_KEYS) },
	[OVPN_CMD_DEL_KEY] = { ovpn_nl_del_key, OVPN_PEER_NEST(DEL_KEY) },
	[OVPN_V2_CMD_GET_PEER] = { ovpn_v2_get_peer, OVPN_V2_ATTR_GET_PEER,
				   "GET_PEER is missing", OVPN_GET_PEER_ATTR_PEER_ID },
};

static int ovpn_v2_doit(struct sk_buff *skb, struct genl_info *info)
{
	return ovpn_request_serve(skb, info, &ovpn_v2_frontend,
				  &ovpn_v2_commands[info->genlhdr->cmd]);
}

#define OVPN_V2_OP(command) \
	.cmd = (command), .doit = ovpn_v2_doit, .flags = GENL_UNS_ADMIN_PERM

static const struct genl_small_ops ovpn_v2_ops[] = {
	{ OVPN_V2_OP(OVPN_CMD_NEW_PEER) },
	{ OVPN_V2_OP(OVPN_CMD_SET_PEER) },
	{ OVPN_V2_OP(OVPN_CMD_DEL_PEER) },
	{ OVPN_V2_OP(OVPN_CMD_NEW_KEY) },
	{ OVPN_V2_OP(OVPN_CMD_SWAP_KEYS) },
	{ OVPN_V2_OP(OVPN_CMD_DEL_KEY) },
	{ OVPN_V2_OP(OVPN_V2_CMD_GET_PEER), .dumpit = ovpn_v2_dump_peers },
};

static const struct genl_multicast_group ovpn_v2_groups[] = {
	{ .name = OVPN_NL_MULTICAST_GROUP_PEERS, OVPN_GROUP_NEEDS_ADMIN },
};

struct genl_family ovpn_v2_family __ro_after_init = {
	.name		= OVPN_V2_NAME,
	.version	= 1,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.policy		= ovpn_v2_policy,
	.maxattr	= ARRAY_SIZE(ovpn_v2_policy) - 1,
	.small_ops	= ovpn_v2_ops,
	.n_small_ops	= ARRAY_SIZE(ovpn_v2_ops),
	.mcgrps		= ovpn_v2_groups,
	.n_mcgrps	= ARRAY_SIZE(ovpn_v2_groups),
};

MODULE_ALIAS_GENL_FAMILY(OVPN_V2_NAME);
