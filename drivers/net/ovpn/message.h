/* SPDX-License-Identifier: GPL-2.0 */
/* Messages to user space. In every family they are one nest. */
#ifndef _NET_OVPN_MESSAGE_H
#define _NET_OVPN_MESSAGE_H

#include <linux/sizes.h>
#include <net/genetlink.h>

#include "peer.h"

/* A kind of message. @fill puts what the nest holds. */
struct ovpn_message {
	const struct genl_family *family;
	u8 cmd;
	u8 nest;
	int (*fill)(struct sk_buff *msg, void *object);
};

/* For a message about a peer and one number: a reason, a key id or a slot. */
struct ovpn_event_about {
	struct ovpn_peer *peer;
	u8 value;
};

int ovpn_message_dump(struct sk_buff *msg, struct netlink_callback *cb,
		      const struct ovpn_message *kind, void *object);
int ovpn_message_reply(struct genl_info *info, const struct ovpn_message *kind,
		       void *object);
struct sk_buff *ovpn_message_about(struct ovpn_peer *peer, struct net *to,
				   const struct ovpn_message *kind, void *object,
				   size_t size, gfp_t gfp);
void ovpn_message_notify(struct ovpn_peer *peer, struct net *net,
			 const struct ovpn_message *kind, void *object);

#endif /* _NET_OVPN_MESSAGE_H */
