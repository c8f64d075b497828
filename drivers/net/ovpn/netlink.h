/* SPDX-License-Identifier: GPL-2.0 */
/* The "ovpn-dco" generic netlink family. */
#ifndef _NET_OVPN_NETLINK_H
#define _NET_OVPN_NETLINK_H

#include "listener.h"
#include "request.h"

/* netlink.c: policies and dispatch. */
extern struct genl_family ovpn_nl_family;

/* netlink_set.c: the commands that change something. */
int ovpn_nl_new_peer(struct ovpn_request *req);
int ovpn_nl_set_peer(struct ovpn_request *req);
int ovpn_nl_del_peer(struct ovpn_request *req);
int ovpn_nl_register_packet(struct ovpn_request *req);
int ovpn_nl_packet(struct ovpn_request *req);
int ovpn_nl_set_device(struct ovpn_request *req);
int ovpn_nl_send_exit(struct ovpn_request *req);

/* netlink_key.c: likewise, for keys. */
int ovpn_nl_new_key(struct ovpn_request *req);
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

/* netlink_notify.c: what the kernel says unasked. */
extern const struct ovpn_frontend ovpn_nl_frontend;
int ovpn_nl_send_packet(const struct ovpn_listener *listener, struct ovpn_peer *peer,
			const struct sk_buff *skb, unsigned int offset,
			const struct ovpn_path *path);

/* Type 0 is padding in every set of attributes. */
static inline int ovpn_nl_put_u64(struct sk_buff *msg, int type, u64 value)
{
	return nla_put_u64_64bit(msg, type, value, 0);
}

#endif /* _NET_OVPN_NETLINK_H */
