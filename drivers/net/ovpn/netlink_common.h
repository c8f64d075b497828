/* SPDX-License-Identifier: GPL-2.0 */
/* Requests and messages, as all three netlink families handle them. */
#ifndef _NET_OVPN_NETLINK_COMMON_H
#define _NET_OVPN_NETLINK_COMMON_H

#include <linux/sizes.h>
#include <net/genetlink.h>

#include "peer.h"

/* One kind of reply or notification. In every family a message has one nest,
 * whose attributes @fill adds.
 */
struct ovpn_message {
	const struct genl_family *family;
	u8 cmd;
	u8 nest;
	int (*fill)(struct sk_buff *msg, void *object);
};

/* For a message about a peer and one number: a reason, a key id or a slot. */
struct ovpn_peer_event {
	struct ovpn_peer *peer;
	u8 value;
};

int ovpn_message_dump(struct sk_buff *msg, struct netlink_callback *cb,
		      const struct ovpn_message *kind, void *object);
int ovpn_message_reply(struct genl_info *info, const struct ovpn_message *kind,
		       void *object);
struct sk_buff *ovpn_message_new_ntf(struct ovpn_peer *peer, struct net *to,
				     const struct ovpn_message *kind, void *object,
				     size_t size, gfp_t gfp);
void ovpn_message_notify(struct ovpn_peer *peer, struct net *net,
			 const struct ovpn_message *kind, void *object);

#define OVPN_REQUEST_MAX_ATTR 31

/**
 * struct ovpn_request - a request, with its device locked
 * @skb: the message
 * @info: from generic netlink; NULL in a dump
 * @extack: takes the reason for a refusal
 * @frontend: the family that it came through
 * @ovpn: the device, held and locked
 * @peer: the peer that it names, if the command needs an existing one
 * @nest: the command's own nest
 * @attrs: the attributes in @nest, by type
 */
struct ovpn_request {
	struct sk_buff *skb;
	struct genl_info *info;
	struct netlink_ext_ack *extack;
	const struct ovpn_frontend *frontend;
	struct ovpn_dev *ovpn;
	struct ovpn_peer *peer;
	struct nlattr *nest;
	struct nlattr *attrs[OVPN_REQUEST_MAX_ATTR + 1];
};

/**
 * struct ovpn_command - how to serve a command
 * @handle: does the work
 * @nest: the type of the command's nest, or 0 if it has none
 * @nest_missing: the extended ack for a request without that nest
 * @peer_id: the type of the attribute in the nest that must name an existing
 *	peer, or 0
 * @no_peer: the errno if there is no such peer; 0 means ENOENT
 */
struct ovpn_command {
	int (*handle)(struct ovpn_request *req);
	u8 nest;
	const char *nest_missing;
	u8 peer_id;
	u8 no_peer;
};

int ovpn_request_serve(struct sk_buff *skb, struct genl_info *info,
		       const struct ovpn_frontend *frontend,
		       const struct ovpn_command *command);
int ovpn_request_dump_peers(struct sk_buff *msg, struct netlink_callback *cb,
			    const struct ovpn_frontend *frontend,
			    const struct ovpn_message *kind, bool of_p2p_too);
struct net *ovpn_request_get_net(struct ovpn_request *req, const struct nlattr *nsid);
struct socket *ovpn_request_socket(struct ovpn_request *req, const struct nlattr *fd);

/* Sets the extended ack and returns @err. @why must outlive the request. */
int ovpn_refuse(struct ovpn_request *req, const struct nlattr *attr, int err,
		const char *why);
int ovpn_require_attr(struct ovpn_request *req, const struct nlattr *nest,
		      struct nlattr **attrs, int type, const char *why);

/* Returns -EINVAL unless the request's nest has the attribute. */
#define ovpn_require(req, set, name) \
	ovpn_require_in_nest(req, set##_##name, #name " is missing")

static inline int ovpn_require_in_nest(struct ovpn_request *req, int type,
				       const char *why)
{
	return ovpn_require_attr(req, req->nest, req->attrs, type, why);
}

#endif /* _NET_OVPN_NETLINK_COMMON_H */
