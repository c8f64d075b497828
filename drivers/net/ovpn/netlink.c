// SPDX-License-Identifier: GPL-2.0
/* The "ovpn-dco" family: what each command accepts, and who serves it.
 * Documentation/netlink/specs/ovpn-dco.yaml says the same for user space.
 */

#include <linux/in6.h>

#include "netlink.h"

struct netlink_range_validation ovpn_peer_id_range = {
	.max = OVPN_PEER_ID_NONE,
};

struct netlink_range_validation ovpn_keepalive_range = {
	.max = OVPN_MAX_KEEPALIVE,
};

static const struct nla_policy ovpn_option_policy[] = {
	[OVPN_OPTION_ATTR_MSSFIX] = { .type = NLA_U16 },
	[OVPN_OPTION_ATTR_FRAMING] = NLA_POLICY_MAX(NLA_U8, OVPN_FRAMING_STUB_V2),
	[OVPN_OPTION_ATTR_DATA_V1] = OVPN_POLICY_BOOL,
	[OVPN_OPTION_ATTR_PASSTOS] = OVPN_POLICY_BOOL,
	[OVPN_OPTION_ATTR_NO_FLOAT] = OVPN_POLICY_BOOL,
};

static const struct nla_policy ovpn_new_peer_policy[] = {
	[OVPN_NEW_PEER_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
	[OVPN_NEW_PEER_ATTR_SOCKADDR_REMOTE] = OVPN_POLICY_BYTES,
	[OVPN_NEW_PEER_ATTR_SOCKET] = { .type = NLA_U32 },
	[OVPN_NEW_PEER_ATTR_IPV4] = { .type = NLA_U32 },
	[OVPN_NEW_PEER_ATTR_IPV6] = OVPN_POLICY_IPV6,
	[OVPN_NEW_PEER_ATTR_LOCAL_IP] = OVPN_POLICY_BYTES,
	[OVPN_NEW_PEER_ATTR_COOKIE] = { .type = NLA_U64 },
	[OVPN_NEW_PEER_ATTR_OPTIONS] = NLA_POLICY_NESTED(ovpn_option_policy),
};

static const struct nla_policy ovpn_set_peer_policy[] = {
	[OVPN_SET_PEER_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
	[OVPN_SET_PEER_ATTR_KEEPALIVE_INTERVAL] = OVPN_POLICY_KEEPALIVE,
	[OVPN_SET_PEER_ATTR_KEEPALIVE_TIMEOUT] = OVPN_POLICY_KEEPALIVE,
	[OVPN_SET_PEER_ATTR_SOCKADDR_REMOTE] = OVPN_POLICY_BYTES,
	[OVPN_SET_PEER_ATTR_LOCAL_IP] = OVPN_POLICY_BYTES,
	[OVPN_SET_PEER_ATTR_IPV4] = { .type = NLA_U32 },
	[OVPN_SET_PEER_ATTR_IPV6] = OVPN_POLICY_IPV6,
	[OVPN_SET_PEER_ATTR_OPTIONS] = NLA_POLICY_NESTED(ovpn_option_policy),
};

static const struct nla_policy ovpn_del_peer_policy[] = {
	[OVPN_DEL_PEER_ATTR_REASON] = { .type = NLA_U8 },
	[OVPN_DEL_PEER_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
};

const struct nla_policy ovpn_key_dir_policy[OVPN_KEY_DIR_ATTR_MAX + 1] = {
	[OVPN_KEY_DIR_ATTR_CIPHER_KEY] = OVPN_POLICY_BYTES,
	[OVPN_KEY_DIR_ATTR_NONCE_TAIL] = NLA_POLICY_EXACT_LEN(OVPN_NONCE_TAIL_LEN),
};

static const struct nla_policy ovpn_epoch_dir_policy[] = {
	[OVPN_EPOCH_DIR_ATTR_SECRET] = NLA_POLICY_EXACT_LEN(OVPN_EPOCH_SECRET_LEN),
	[OVPN_EPOCH_DIR_ATTR_KEY_LEN] = { .type = NLA_U32 },
};

static const struct nla_policy ovpn_new_key_policy[] = {
	[OVPN_NEW_KEY_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
	[OVPN_NEW_KEY_ATTR_KEY_SLOT] = OVPN_POLICY_SLOT(NLA_U8),
	[OVPN_NEW_KEY_ATTR_KEY_ID] = NLA_POLICY_MAX(NLA_U8, OVPN_MAX_KEY_ID),
	[OVPN_NEW_KEY_ATTR_CIPHER_ALG] = OVPN_POLICY_CIPHER_ALG(NLA_U16),
	[OVPN_NEW_KEY_ATTR_ENCRYPT_KEY] = NLA_POLICY_NESTED(ovpn_key_dir_policy),
	[OVPN_NEW_KEY_ATTR_DECRYPT_KEY] = NLA_POLICY_NESTED(ovpn_key_dir_policy),
	[OVPN_NEW_KEY_ATTR_ENCRYPT_EPOCH] = NLA_POLICY_NESTED(ovpn_epoch_dir_policy),
	[OVPN_NEW_KEY_ATTR_DECRYPT_EPOCH] = NLA_POLICY_NESTED(ovpn_epoch_dir_policy),
	[OVPN_NEW_KEY_ATTR_PACKET_LIMIT] = NLA_POLICY_MIN(NLA_U64, OVPN_MIN_PACKET_LIMIT),
	[OVPN_NEW_KEY_ATTR_BLOCK_LIMIT] = NLA_POLICY_MIN(NLA_U64, OVPN_MIN_BLOCK_LIMIT),
};

/* For SWAP_KEYS, GET_PEER and SEND_EXIT. */
static const struct nla_policy ovpn_peer_id_policy[] = {
	[OVPN_GET_PEER_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
};

static const struct nla_policy ovpn_del_key_policy[] = {
	[OVPN_DEL_KEY_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
	[OVPN_DEL_KEY_ATTR_KEY_SLOT] = OVPN_POLICY_SLOT(NLA_U8),
};

static const struct nla_policy ovpn_packet_policy[] = {
	[OVPN_PACKET_ATTR_PACKET] =
		NLA_POLICY_RANGE(NLA_BINARY, OVPN_MIN_CONTROL_LEN, OVPN_MAX_CONTROL_LEN),
	[OVPN_PACKET_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
};

static const struct nla_policy ovpn_set_device_policy[] = {
	[OVPN_SET_DEVICE_ATTR_CLIENT_TO_CLIENT] = OVPN_POLICY_BOOL,
};

/* The top level of a request: the device, and the command's own nest. */
static const struct nla_policy ovpn_device_request[OVPN_ATTR_MAX + 1] = {
	[OVPN_ATTR_IFINDEX] = { .type = NLA_U32 },
	[OVPN_ATTR_NETNSID] = { .type = NLA_S32 },
};

#define OVPN_REQUEST_POLICY(name, nested)					\
static const struct nla_policy ovpn_request_##name[OVPN_ATTR_MAX + 1] = {	\
	[OVPN_ATTR_IFINDEX] = { .type = NLA_U32 },				\
	[OVPN_ATTR_NETNSID] = { .type = NLA_S32 },				\
	[OVPN_ATTR_##name] = NLA_POLICY_NESTED(nested),				\
}

OVPN_REQUEST_POLICY(NEW_PEER, ovpn_new_peer_policy);
OVPN_REQUEST_POLICY(SET_PEER, ovpn_set_peer_policy);
OVPN_REQUEST_POLICY(DEL_PEER, ovpn_del_peer_policy);
OVPN_REQUEST_POLICY(NEW_KEY, ovpn_new_key_policy);
OVPN_REQUEST_POLICY(SWAP_KEYS, ovpn_peer_id_policy);
OVPN_REQUEST_POLICY(DEL_KEY, ovpn_del_key_policy);
OVPN_REQUEST_POLICY(PACKET, ovpn_packet_policy);
OVPN_REQUEST_POLICY(GET_PEER, ovpn_peer_id_policy);
OVPN_REQUEST_POLICY(SET_DEVICE, ovpn_set_device_policy);
OVPN_REQUEST_POLICY(SEND_EXIT, ovpn_peer_id_policy);

static const struct ovpn_command ovpn_nl_commands[OVPN_CMD_MAX + 1] = {
	[OVPN_CMD_NEW_PEER] = { ovpn_nl_new_peer, OVPN_NEST(NEW_PEER) },
	[OVPN_CMD_SET_PEER] = { ovpn_nl_set_peer, OVPN_PEER_NEST(SET_PEER) },
	[OVPN_CMD_DEL_PEER] = { ovpn_nl_del_peer, OVPN_PEER_NEST(DEL_PEER) },
	[OVPN_CMD_NEW_KEY] = { ovpn_nl_new_key, OVPN_PEER_NEST(NEW_KEY) },
	[OVPN_CMD_SWAP_KEYS] = { ovpn_nl_swap_keys, OVPN_PEER_NEST(SWAP_KEYS) },
	[OVPN_CMD_DEL_KEY] = { ovpn_nl_del_key, OVPN_PEER_NEST(DEL_KEY) },
	[OVPN_CMD_REGISTER_PACKET] = { ovpn_nl_register_packet },
	[OVPN_CMD_PACKET] = { ovpn_nl_packet, OVPN_PEER_NEST(PACKET),
			      .no_peer = EHOSTUNREACH },
	[OVPN_CMD_GET_PEER] = { ovpn_nl_get_peer, OVPN_PEER_NEST(GET_PEER) },
	[OVPN_CMD_GET_DEVICE] = { ovpn_nl_get_device },
	[OVPN_CMD_SET_DEVICE] = { ovpn_nl_set_device, OVPN_NEST(SET_DEVICE) },
	[OVPN_CMD_SEND_EXIT] = { ovpn_nl_send_exit, OVPN_PEER_NEST(SEND_EXIT) },
};

static int ovpn_nl_doit(struct sk_buff *skb, struct genl_info *info)
{
	return ovpn_request_serve(skb, info, &ovpn_nl_frontend,
				  &ovpn_nl_commands[info->genlhdr->cmd]);
}

#define OVPN_OP(name, request_policy, dump) {	\
	.cmd = OVPN_CMD_##name,			\
	.doit = ovpn_nl_doit,			\
	.dumpit = dump,				\
	.policy = request_policy,		\
	.maxattr = OVPN_ATTR_MAX,		\
	.flags = GENL_UNS_ADMIN_PERM,		\
}

static const struct genl_ops ovpn_nl_ops[] = {
	OVPN_OP(NEW_PEER, ovpn_request_NEW_PEER, NULL),
	OVPN_OP(SET_PEER, ovpn_request_SET_PEER, NULL),
	OVPN_OP(DEL_PEER, ovpn_request_DEL_PEER, NULL),
	OVPN_OP(NEW_KEY, ovpn_request_NEW_KEY, NULL),
	OVPN_OP(SWAP_KEYS, ovpn_request_SWAP_KEYS, NULL),
	OVPN_OP(DEL_KEY, ovpn_request_DEL_KEY, NULL),
	OVPN_OP(REGISTER_PACKET, ovpn_device_request, NULL),
	OVPN_OP(PACKET, ovpn_request_PACKET, NULL),
	OVPN_OP(GET_PEER, ovpn_request_GET_PEER, ovpn_nl_dump_peers),
	OVPN_OP(GET_DEVICE, ovpn_device_request, ovpn_nl_dump_devices),
	OVPN_OP(SET_DEVICE, ovpn_request_SET_DEVICE, NULL),
	OVPN_OP(SEND_EXIT, ovpn_request_SEND_EXIT, NULL),
	{
		.cmd = OVPN_CMD_GET_CIPHER,
		.dumpit = ovpn_nl_dump_ciphers,
		.flags = GENL_UNS_ADMIN_PERM,
	},
};

static const struct genl_multicast_group ovpn_nl_groups[] = {
	{ .name = OVPN_NL_MULTICAST_GROUP_PEERS, OVPN_GROUP_NEEDS_ADMIN },
};

struct genl_family ovpn_nl_family __ro_after_init = {
	.name		= OVPN_NL_NAME,
	.version	= OVPN_NL_VERSION,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.ops		= ovpn_nl_ops,
	.n_ops		= ARRAY_SIZE(ovpn_nl_ops),
	.mcgrps		= ovpn_nl_groups,
	.n_mcgrps	= ARRAY_SIZE(ovpn_nl_groups),
};
