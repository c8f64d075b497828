/* SPDX-License-Identifier: GPL-2.0 */
/* The "ovpn-dco" generic netlink family, and the policies and handlers that the
 * front ends for OpenVPN 2.6 and 2.7 share with it.
 */
#ifndef _NET_OVPN_NETLINK_H
#define _NET_OVPN_NETLINK_H

#include "ctrl_sock.h"
#include "netlink_common.h"

#define OVPN_POLICY_PEER_ID	NLA_POLICY_FULL_RANGE(NLA_U32, &ovpn_peer_id_range)
#define OVPN_POLICY_KEEPALIVE	NLA_POLICY_FULL_RANGE(NLA_U32, &ovpn_keepalive_range)
#define OVPN_POLICY_SLOT(type)	NLA_POLICY_MAX(type, OVPN_KEY_SLOT_SECONDARY)
#define OVPN_POLICY_CIPHER_ALG(type) NLA_POLICY_MAX(type, OVPN_CIPHER_ALG_CHACHA20_POLY1305)
#define OVPN_POLICY_BOOL	NLA_POLICY_MAX(NLA_U8, 1)
#define OVPN_POLICY_IPV6	NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr))
/* The handler checks the length, so that its error can name the valid ones. */
#define OVPN_POLICY_BYTES	{ .type = NLA_BINARY }

/* Initialisers for the members of struct ovpn_command that describe the nest. */
#define OVPN_NEST(name)							\
	.nest = OVPN_ATTR_##name, .nest_missing = #name " is missing"
#define OVPN_PEER_NEST(name)						\
	.nest = OVPN_ATTR_##name, .nest_missing = #name " is missing",	\
	.peer_id = OVPN_##name##_ATTR_PEER_ID

/* netlink_v2.c and netlink_mainline.c: the front ends for OpenVPN 2.6 and 2.7. */
extern struct genl_family ovpn_v2_family;
extern struct genl_family ovpn_ml_family;
extern struct rtnl_link_ops ovpn_ml_link_ops;

/* netlink.c: policies and dispatch. */
extern struct genl_family ovpn_nl_family;
extern struct netlink_range_validation ovpn_peer_id_range, ovpn_keepalive_range;
extern const struct nla_policy ovpn_key_dir_policy[OVPN_KEY_DIR_ATTR_MAX + 1];

/* netlink_set.c: the commands that change something. */
void ovpn_nl_get_address(const struct nlattr *attr, struct in6_addr *addr);
int ovpn_nl_new_peer(struct ovpn_request *req);
int ovpn_nl_set_peer(struct ovpn_request *req);
int ovpn_nl_del_peer(struct ovpn_request *req);
int ovpn_nl_register_packet(struct ovpn_request *req);
int ovpn_nl_packet(struct ovpn_request *req);
int ovpn_nl_set_device(struct ovpn_request *req);
int ovpn_nl_send_exit(struct ovpn_request *req);

/* netlink_key.c: the commands that change keys. */
int ovpn_nl_new_key(struct ovpn_request *req);
int ovpn_nl_new_stock_key(struct ovpn_request *req);
int ovpn_nl_swap_keys(struct ovpn_request *req);
int ovpn_nl_del_key(struct ovpn_request *req);

/* netlink_get.c: the commands that read. */
int ovpn_nl_get_peer(struct ovpn_request *req);
int ovpn_nl_get_device(struct ovpn_request *req);
int ovpn_nl_dump_peers(struct sk_buff *msg, struct netlink_callback *cb);
int ovpn_nl_dump_devices(struct sk_buff *msg, struct netlink_callback *cb);
int ovpn_nl_dump_ciphers(struct sk_buff *msg, struct netlink_callback *cb);
int ovpn_nl_put_path(struct sk_buff *msg, const struct ovpn_path *path,
		     int remote_type, int local_type);
int ovpn_nl_put_peer_basics(struct sk_buff *msg, struct ovpn_peer *peer,
			    const u64 *traffic, bool with_path);
int ovpn_nl_put_counters(struct sk_buff *msg, const struct ovpn_counters *counters,
			 int traffic_type, int drops_type);

/* netlink_notify.c: notifications. */
extern const struct ovpn_frontend ovpn_nl_frontend;

/* OpenVPN 2.6 and 2.7 do not know the reason EXIT, but handle EXPIRED suitably. */
static inline u8 ovpn_stock_reason(enum ovpn_del_peer_reason reason)
{
	return reason == OVPN_DEL_PEER_REASON_EXIT ? OVPN_DEL_PEER_REASON_EXPIRED : reason;
}

/* Type 0 is padding in every set of attributes. */
static inline int ovpn_nl_put_u64(struct sk_buff *msg, int type, u64 value)
{
	return nla_put_u64_64bit(msg, type, value, 0);
}

#endif /* _NET_OVPN_NETLINK_H */
