// SPDX-License-Identifier: GPL-2.0
/* The front end for OpenVPN 2.7: family and link kind "ovpn", with the ABI of
 * Linux 6.16 and later. That ABI's header clashes with ours, so its numbers are
 * repeated here.
 */

#include <linux/file.h>

#include "crypto_key.h"
#include "device.h"
#include "netlink.h"

#define OVPN_ML_NAME		"ovpn"
#define OVPN_ML_DEFAULT_MTU	1416

enum {
	OVPN_ML_CMD_PEER_NEW = 1,
	OVPN_ML_CMD_PEER_SET,
	OVPN_ML_CMD_PEER_GET,
	OVPN_ML_CMD_PEER_DEL,
	OVPN_ML_CMD_PEER_DEL_NTF,
	OVPN_ML_CMD_KEY_NEW,
	OVPN_ML_CMD_KEY_GET,
	OVPN_ML_CMD_KEY_SWAP,
	OVPN_ML_CMD_KEY_SWAP_NTF,
	OVPN_ML_CMD_KEY_DEL,
	OVPN_ML_CMD_PEER_FLOAT_NTF,
};

/* KEYCONF uses the numbers of OVPN_NEW_KEY_ATTR_PEER_ID to
 * OVPN_NEW_KEY_ATTR_DECRYPT_KEY, but every integer is a u32.
 */
enum {
	OVPN_ML_ATTR_PEER = 2,
	OVPN_ML_ATTR_KEYCONF,
};

enum {
	OVPN_ML_PEER_ID = 1,
	OVPN_ML_PEER_REMOTE_IPV4,
	OVPN_ML_PEER_REMOTE_IPV6,
	OVPN_ML_PEER_REMOTE_IPV6_SCOPE_ID,
	OVPN_ML_PEER_REMOTE_PORT,
	OVPN_ML_PEER_SOCKET,
	OVPN_ML_PEER_SOCKET_NETNSID,
	OVPN_ML_PEER_VPN_IPV4,
	OVPN_ML_PEER_VPN_IPV6,
	OVPN_ML_PEER_LOCAL_IPV4,
	OVPN_ML_PEER_LOCAL_IPV6,
	OVPN_ML_PEER_LOCAL_PORT,
	OVPN_ML_PEER_KEEPALIVE_INTERVAL,
	OVPN_ML_PEER_KEEPALIVE_TIMEOUT,
	OVPN_ML_PEER_DEL_REASON,
	/* Eight counters, in the order of enum ovpn_nl_traffic_attrs. */
	OVPN_ML_PEER_VPN_RX_BYTES,
	OVPN_ML_PEER_LINK_TX_PACKETS = 23,
	OVPN_ML_PEER_TX_ID,
};

/* Our device, with the defaults that Linux gives to link kind "ovpn". */
static void ovpn_ml_setup(struct net_device *dev)
{
	struct ovpn_dev *ovpn = netdev_priv(dev);

	ovpn_setup(dev);
	dev->mtu = OVPN_ML_DEFAULT_MTU;
	dev->flags &= ~IFF_MULTICAST;
	ovpn->carrier_needs_peer = true;
}

struct rtnl_link_ops ovpn_ml_link_ops __read_mostly = OVPN_LINK_OPS(OVPN_ML_NAME, ovpn_ml_setup);

static const struct ovpn_frontend ovpn_ml_frontend;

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

/* Each counter is a u32 while its value fits, and a u64 after that. */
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

static int ovpn_ml_get_peer(struct ovpn_request *req)
{
	return ovpn_message_reply(req->info, &ovpn_ml_peer_message, req->peer);
}

static int ovpn_ml_dump_peers(struct sk_buff *msg, struct netlink_callback *cb)
{
	return ovpn_request_dump_peers(msg, cb, &ovpn_ml_frontend, &ovpn_ml_peer_message,
				       true);
}

static int ovpn_ml_put_key(struct sk_buff *msg, void *object)
{
	const struct ovpn_peer_event *slot = object;
	const struct ovpn_key *key = ovpn_key_in_slot(slot->peer, slot->value);

	return nla_put_u32(msg, OVPN_NEW_KEY_ATTR_PEER_ID, slot->peer->id) ?:
	       nla_put_u32(msg, OVPN_NEW_KEY_ATTR_KEY_SLOT, slot->value) ?:
	       nla_put_u32(msg, OVPN_NEW_KEY_ATTR_KEY_ID, key->suite.key_id) ?:
	       nla_put_u32(msg, OVPN_NEW_KEY_ATTR_CIPHER_ALG, key->suite.alg);
}

static int ovpn_ml_get_key(struct ovpn_request *req)
{
	static const struct ovpn_message kind = {
		&ovpn_ml_family, OVPN_ML_CMD_KEY_GET, OVPN_ML_ATTR_KEYCONF, ovpn_ml_put_key
	};
	const struct nlattr *attr = req->attrs[OVPN_NEW_KEY_ATTR_KEY_SLOT];
	struct ovpn_peer_event slot = { req->peer };

	if (ovpn_require(req, OVPN_NEW_KEY_ATTR, KEY_SLOT))
		return -EINVAL;

	slot.value = nla_get_u32(attr);
	if (!ovpn_key_in_slot(req->peer, slot.value))
		return ovpn_refuse(req, attr, -ENOENT, "KEY_SLOT is empty");
	return ovpn_message_reply(req->info, &kind, &slot);
}

static int ovpn_ml_put_removal(struct sk_buff *msg, void *object)
{
	const struct ovpn_peer_event *event = object;

	return nla_put_u32(msg, OVPN_ML_PEER_DEL_REASON, event->value) ?:
	       nla_put_u32(msg, OVPN_ML_PEER_ID, event->peer->id);
}

static void ovpn_ml_peer_removed(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason)
{
	static const struct ovpn_message kind = {
		&ovpn_ml_family, OVPN_ML_CMD_PEER_DEL_NTF, OVPN_ML_ATTR_PEER, ovpn_ml_put_removal
	};
	struct ovpn_peer_event event = { peer, ovpn_stock_reason(reason) };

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

/* Only in this notification is the key id a u16, and OpenVPN reads it as one. */
static int ovpn_ml_put_rekey(struct sk_buff *msg, void *object)
{
	const struct ovpn_peer_event *event = object;

	return nla_put_u32(msg, OVPN_NEW_KEY_ATTR_PEER_ID, event->peer->id) ?:
	       nla_put_u16(msg, OVPN_NEW_KEY_ATTR_KEY_ID, event->value);
}

static void ovpn_ml_rekey_needed(struct ovpn_peer *peer, u8 key_id)
{
	static const struct ovpn_message kind = {
		&ovpn_ml_family, OVPN_ML_CMD_KEY_SWAP_NTF, OVPN_ML_ATTR_KEYCONF, ovpn_ml_put_rekey
	};
	struct ovpn_peer_event event = { peer, key_id };

	ovpn_message_notify(peer, sock_net(peer->sk), &kind, &event);
}

static const struct ovpn_frontend ovpn_ml_frontend = {
	.name		= OVPN_ML_NAME,
	.link_ops	= &ovpn_ml_link_ops,
	.peer_removed	= ovpn_ml_peer_removed,
	.peer_floated	= ovpn_ml_peer_floated,
	.rekey_needed	= ovpn_ml_rekey_needed,
};

/* User space dumps these policies to detect features, so they list exactly what
 * is supported.
 */
#define OVPN_ML_PEER_SET_POLICY						\
	[OVPN_ML_PEER_ID] = OVPN_POLICY_PEER_ID,			\
	[OVPN_ML_PEER_REMOTE_IPV4] = { .type = NLA_BE32 },		\
	[OVPN_ML_PEER_REMOTE_IPV6] = OVPN_POLICY_IPV6,			\
	[OVPN_ML_PEER_REMOTE_IPV6_SCOPE_ID] = { .type = NLA_U32 },	\
	[OVPN_ML_PEER_REMOTE_PORT] = NLA_POLICY_MIN(NLA_BE16, 1),	\
	[OVPN_ML_PEER_VPN_IPV4] = { .type = NLA_BE32 },			\
	[OVPN_ML_PEER_VPN_IPV6] = OVPN_POLICY_IPV6,			\
	[OVPN_ML_PEER_LOCAL_IPV4] = { .type = NLA_BE32 },		\
	[OVPN_ML_PEER_LOCAL_IPV6] = OVPN_POLICY_IPV6,			\
	[OVPN_ML_PEER_KEEPALIVE_INTERVAL] = OVPN_POLICY_KEEPALIVE,	\
	[OVPN_ML_PEER_KEEPALIVE_TIMEOUT] = OVPN_POLICY_KEEPALIVE,	\
	[OVPN_ML_PEER_TX_ID] = OVPN_POLICY_PEER_ID

static const struct nla_policy ovpn_ml_peer_new_policy[] = {
	OVPN_ML_PEER_SET_POLICY,
	[OVPN_ML_PEER_SOCKET] = { .type = NLA_U32 },
};

static const struct nla_policy ovpn_ml_peer_set_policy[] = {
	OVPN_ML_PEER_SET_POLICY,
};

static const struct nla_policy ovpn_ml_id_policy[] = {
	[OVPN_ML_PEER_ID] = OVPN_POLICY_PEER_ID,
};

static const struct nla_policy ovpn_ml_slot_policy[] = {
	[OVPN_NEW_KEY_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
	[OVPN_NEW_KEY_ATTR_KEY_SLOT] = OVPN_POLICY_SLOT(NLA_U32),
};

static const struct nla_policy ovpn_ml_key_policy[] = {
	[OVPN_NEW_KEY_ATTR_PEER_ID] = OVPN_POLICY_PEER_ID,
	[OVPN_NEW_KEY_ATTR_KEY_SLOT] = OVPN_POLICY_SLOT(NLA_U32),
	[OVPN_NEW_KEY_ATTR_KEY_ID] = NLA_POLICY_MAX(NLA_U32, OVPN_MAX_KEY_ID),
	[OVPN_NEW_KEY_ATTR_CIPHER_ALG] = OVPN_POLICY_CIPHER_ALG(NLA_U32),
	[OVPN_NEW_KEY_ATTR_ENCRYPT_KEY] = NLA_POLICY_NESTED(ovpn_key_dir_policy),
	[OVPN_NEW_KEY_ATTR_DECRYPT_KEY] = NLA_POLICY_NESTED(ovpn_key_dir_policy),
};

#define OVPN_ML_REQUEST_POLICY(name, nest, nested)			\
static const struct nla_policy name[OVPN_ML_ATTR_KEYCONF + 1] = {	\
	[OVPN_ATTR_IFINDEX] = { .type = NLA_U32 },			\
	[OVPN_ML_ATTR_##nest] = NLA_POLICY_NESTED(nested),		\
}

OVPN_ML_REQUEST_POLICY(ovpn_ml_peer_new_request, PEER, ovpn_ml_peer_new_policy);
OVPN_ML_REQUEST_POLICY(ovpn_ml_peer_set_request, PEER, ovpn_ml_peer_set_policy);
OVPN_ML_REQUEST_POLICY(ovpn_ml_peer_id_request, PEER, ovpn_ml_id_policy);
OVPN_ML_REQUEST_POLICY(ovpn_ml_key_new_request, KEYCONF, ovpn_ml_key_policy);
OVPN_ML_REQUEST_POLICY(ovpn_ml_key_slot_request, KEYCONF, ovpn_ml_slot_policy);
OVPN_ML_REQUEST_POLICY(ovpn_ml_key_swap_request, KEYCONF, ovpn_ml_id_policy);

/* Returns what is wrong with the combination of attributes, if anything. */
static const char *ovpn_ml_check_peer(const struct ovpn_request *req)
{
	struct nlattr *const *attrs = req->attrs;
	bool ipv4 = attrs[OVPN_ML_PEER_REMOTE_IPV4];
	bool ipv6 = attrs[OVPN_ML_PEER_REMOTE_IPV6];

	if (ipv4 && ipv6)
		return "REMOTE_IPV4 excludes REMOTE_IPV6";
	if ((ipv4 || ipv6) != !!attrs[OVPN_ML_PEER_REMOTE_PORT])
		return "REMOTE_PORT and a remote address need each other";
	if (attrs[OVPN_ML_PEER_LOCAL_IPV4] && !ipv4)
		return "LOCAL_IPV4 needs REMOTE_IPV4";
	if (attrs[OVPN_ML_PEER_LOCAL_IPV6] && !ipv6)
		return "LOCAL_IPV6 needs REMOTE_IPV6";
	if (attrs[OVPN_ML_PEER_REMOTE_IPV6_SCOPE_ID] && !ipv6)
		return "REMOTE_IPV6_SCOPE_ID needs REMOTE_IPV6";
	if (req->ovpn->mode == OVPN_MODE_P2P &&
	    (attrs[OVPN_ML_PEER_VPN_IPV4] || attrs[OVPN_ML_PEER_VPN_IPV6]))
		return "VPN_IPV4 and VPN_IPV6 need an MP device";
	if (!attrs[OVPN_ML_PEER_KEEPALIVE_INTERVAL] != !attrs[OVPN_ML_PEER_KEEPALIVE_TIMEOUT])
		return "KEEPALIVE_INTERVAL and KEEPALIVE_TIMEOUT need each other";
	return NULL;
}

static void ovpn_ml_parse_path(struct nlattr **attrs, struct ovpn_path *path)
{
	const struct nlattr *scope = attrs[OVPN_ML_PEER_REMOTE_IPV6_SCOPE_ID];

	if (!attrs[OVPN_ML_PEER_REMOTE_PORT])
		return;

	path->port = nla_get_be16(attrs[OVPN_ML_PEER_REMOTE_PORT]);
	ovpn_nl_get_address(attrs[OVPN_ML_PEER_REMOTE_IPV4], &path->remote);
	ovpn_nl_get_address(attrs[OVPN_ML_PEER_REMOTE_IPV6], &path->remote);
	ovpn_nl_get_address(attrs[OVPN_ML_PEER_LOCAL_IPV4], &path->local);
	ovpn_nl_get_address(attrs[OVPN_ML_PEER_LOCAL_IPV6], &path->local);
	if (scope)
		path->scope_id = ipv6_iface_scope_id(&path->remote, nla_get_u32(scope));
}

static int ovpn_ml_parse_peer(struct ovpn_request *req, struct ovpn_peer_config *config)
{
	struct ovpn_peer_options *options = &config->options;
	const char *wrong = ovpn_ml_check_peer(req);
	struct nlattr **attrs = req->attrs;

	if (wrong)
		return ovpn_refuse(req, req->nest, -EINVAL, wrong);

	ovpn_ml_parse_path(attrs, &config->path);
	ovpn_nl_get_address(attrs[OVPN_ML_PEER_VPN_IPV4], &config->addresses[OVPN_IPV4]);
	ovpn_nl_get_address(attrs[OVPN_ML_PEER_VPN_IPV6], &config->addresses[OVPN_IPV6]);
	if (attrs[OVPN_ML_PEER_TX_ID])
		options->tx_id = nla_get_u32(attrs[OVPN_ML_PEER_TX_ID]);
	if (attrs[OVPN_ML_PEER_KEEPALIVE_INTERVAL]) {
		options->keepalive_interval = nla_get_u32(attrs[OVPN_ML_PEER_KEEPALIVE_INTERVAL]);
		options->keepalive_timeout = nla_get_u32(attrs[OVPN_ML_PEER_KEEPALIVE_TIMEOUT]);
	}
	return 0;
}

/* Turns an error of ovpn_peer_add() or ovpn_peer_change() into the errno and
 * extended ack of this family.
 */
static int ovpn_ml_explain_peer(struct ovpn_request *req, int err)
{
	switch (err) {
	case -EEXIST:
		return ovpn_refuse(req, req->attrs[OVPN_ML_PEER_ID], err, "ID is in use");
	case -ERANGE:
		return ovpn_refuse(req, req->attrs[OVPN_ML_PEER_ID], -EINVAL,
				   "ID 0xffffff is for a P2P device only");
	case -ENOSPC:
		return ovpn_refuse(req, NULL, err, "the device has 65,536 peers already");
	case -ENODATA:
		return ovpn_refuse(req, NULL, -EINVAL,
				   "a peer of an MP device needs VPN_IPV4 or VPN_IPV6");
	case -EADDRNOTAVAIL:
		return ovpn_refuse(req, NULL, err, "VPN_IPV4 or VPN_IPV6 is not a unicast address");
	case -EADDRINUSE:
		return ovpn_refuse(req, NULL, err, "VPN_IPV4 or VPN_IPV6 belongs to another peer");
	case -EOPNOTSUPP:
	case -EBUSY:
	case -ENOTCONN:
		return ovpn_refuse(req, req->attrs[OVPN_ML_PEER_SOCKET], -ENOTSOCK,
				   "SOCKET must be unused, and bound UDP or established TCP");
	case -EDESTADDRREQ:
		return ovpn_refuse(req, NULL, -EINVAL, "UDP needs REMOTE_IPV4 or REMOTE_IPV6");
	case -EAFNOSUPPORT:
		return ovpn_refuse(req, NULL, -EINVAL,
				   "REMOTE_IPV4 or REMOTE_IPV6 is of a family that SOCKET cannot reach");
	case -EISCONN:
		return ovpn_refuse(req, NULL, -EINVAL, "TCP takes no REMOTE_IPV4 or REMOTE_IPV6");
	}
	return err;
}

static int ovpn_ml_new_peer(struct ovpn_request *req)
{
	struct ovpn_peer_config config = {};
	struct socket *sock;
	u32 id;
	int err;

	err = ovpn_require(req, OVPN_ML_PEER, ID) ?: ovpn_require(req, OVPN_ML_PEER, SOCKET);
	if (err)
		return err;

	id = nla_get_u32(req->attrs[OVPN_ML_PEER_ID]);
	config.options.tx_id = id;
	err = ovpn_ml_parse_peer(req, &config);
	if (err)
		return err;

	sock = ovpn_request_socket(req, req->attrs[OVPN_ML_PEER_SOCKET]);
	if (IS_ERR(sock))
		return PTR_ERR(sock);

	if (sock->type == SOCK_STREAM && config.path.port)
		err = -EISCONN;
	else
		err = ovpn_peer_add(req->ovpn, req->frontend, id, 0, sock, &config);
	sockfd_put(sock);
	return ovpn_ml_explain_peer(req, err);
}

static int ovpn_ml_set_peer(struct ovpn_request *req)
{
	struct ovpn_peer_config config;

	ovpn_peer_get_config(req->peer, &config);
	return ovpn_ml_parse_peer(req, &config) ?:
	       ovpn_ml_explain_peer(req, ovpn_peer_change(req->peer, &config));
}

#define OVPN_ML_NEST(name) OVPN_ML_ATTR_##name, #name " is missing"

static const struct ovpn_command ovpn_ml_commands[] = {
	[OVPN_ML_CMD_PEER_NEW] = { ovpn_ml_new_peer, OVPN_ML_NEST(PEER) },
	[OVPN_ML_CMD_PEER_SET] = { ovpn_ml_set_peer, OVPN_ML_NEST(PEER), OVPN_ML_PEER_ID },
	[OVPN_ML_CMD_PEER_GET] = { ovpn_ml_get_peer, OVPN_ML_NEST(PEER), OVPN_ML_PEER_ID },
	[OVPN_ML_CMD_PEER_DEL] = { ovpn_nl_del_peer, OVPN_ML_NEST(PEER), OVPN_ML_PEER_ID },
	[OVPN_ML_CMD_KEY_NEW] = { ovpn_nl_new_stock_key, OVPN_ML_NEST(KEYCONF), OVPN_ML_PEER_ID },
	[OVPN_ML_CMD_KEY_GET] = { ovpn_ml_get_key, OVPN_ML_NEST(KEYCONF), OVPN_ML_PEER_ID },
	[OVPN_ML_CMD_KEY_SWAP] = { ovpn_nl_swap_keys, OVPN_ML_NEST(KEYCONF), OVPN_ML_PEER_ID },
	[OVPN_ML_CMD_KEY_DEL] = { ovpn_nl_del_key, OVPN_ML_NEST(KEYCONF), OVPN_ML_PEER_ID },
};

static int ovpn_ml_doit(struct sk_buff *skb, struct genl_info *info)
{
	return ovpn_request_serve(skb, info, &ovpn_ml_frontend,
				  &ovpn_ml_commands[info->genlhdr->cmd]);
}

#define OVPN_ML_OP(name, request_policy, dump) {	\
	.cmd = OVPN_ML_CMD_##name,			\
	.doit = ovpn_ml_doit,				\
	.dumpit = dump,					\
	.policy = request_policy,			\
	.maxattr = OVPN_ML_ATTR_KEYCONF,		\
	.flags = GENL_UNS_ADMIN_PERM,			\
}

static const struct genl_ops ovpn_ml_ops[] = {
	OVPN_ML_OP(PEER_NEW, ovpn_ml_peer_new_request, NULL),
	OVPN_ML_OP(PEER_SET, ovpn_ml_peer_set_request, NULL),
	OVPN_ML_OP(PEER_GET, ovpn_ml_peer_id_request, ovpn_ml_dump_peers),
	OVPN_ML_OP(PEER_DEL, ovpn_ml_peer_id_request, NULL),
	OVPN_ML_OP(KEY_NEW, ovpn_ml_key_new_request, NULL),
	OVPN_ML_OP(KEY_GET, ovpn_ml_key_slot_request, NULL),
	OVPN_ML_OP(KEY_SWAP, ovpn_ml_key_swap_request, NULL),
	OVPN_ML_OP(KEY_DEL, ovpn_ml_key_slot_request, NULL),
};

static const struct genl_multicast_group ovpn_ml_groups[] = {
	{ .name = OVPN_NL_MULTICAST_GROUP_PEERS, OVPN_GROUP_NEEDS_ADMIN },
};

struct genl_family ovpn_ml_family __ro_after_init = {
	.name		= OVPN_ML_NAME,
	.version	= 1,
	.netnsok	= true,
	.parallel_ops	= true,
	.module		= THIS_MODULE,
	.ops		= ovpn_ml_ops,
	.n_ops		= ARRAY_SIZE(ovpn_ml_ops),
	.mcgrps		= ovpn_ml_groups,
	.n_mcgrps	= ARRAY_SIZE(ovpn_ml_groups),
};

MODULE_ALIAS_RTNL_LINK(OVPN_ML_NAME);
MODULE_ALIAS_GENL_FAMILY(OVPN_ML_NAME);
