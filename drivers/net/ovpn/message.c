// SPDX-License-Identifier: GPL-2.0
/* Builds and sends replies, dumps and notices. */

#include "device.h"
#include "message.h"

/* Ends the message that @header began, or else leaves @msg as it was before. */
static int ovpn_message_complete(struct sk_buff *msg, void *header,
				 const struct ovpn_message *kind, void *object)
{
	struct nlattr *nest = header ? nla_nest_start(msg, kind->nest) : NULL;

	if (!nest || kind->fill(msg, object)) {
		genlmsg_cancel(msg, header);
		return -EMSGSIZE;
	}

	nla_nest_end(msg, nest);
	genlmsg_end(msg, header);
	return 0;
}

int ovpn_message_dump(struct sk_buff *msg, struct netlink_callback *cb,
		      const struct ovpn_message *kind, void *object)
{
	void *header = genlmsg_put(msg, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				   kind->family, NLM_F_MULTI, kind->cmd);

	return ovpn_message_complete(msg, header, kind, object);
}

int ovpn_message_reply(struct genl_info *info, const struct ovpn_message *kind,
		       void *object)
{
	struct sk_buff *msg = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header;

	if (!msg)
		return -ENOMEM;

	header = genlmsg_put_reply(msg, info, kind->family, 0, kind->cmd);
	if (ovpn_message_complete(msg, header, kind, object)) {
		nlmsg_free(msg);
		return -EMSGSIZE;
	}
	return genlmsg_reply(msg, info);
}

/* Names the peer's device as namespace @to sees it. */
static int ovpn_message_put_device(struct sk_buff *msg, struct ovpn_peer *peer,
				   struct net *to)
{
	const struct net_device *dev = peer->ovpn->dev;
	int err = nla_put_u32(msg, OVPN_ATTR_IFINDEX, READ_ONCE(dev->ifindex));

	rcu_read_lock();
	if (!err && peer->frontend->has_netnsid && !net_eq(to, dev_net(dev)))
		err = nla_put_s32(msg, OVPN_ATTR_NETNSID, peernet2id(to, dev_net(dev)));
	rcu_read_unlock();
	return err;
}

/* A message that answers nothing, with room for @size bytes; NULL on failure. */
struct sk_buff *ovpn_message_about(struct ovpn_peer *peer, struct net *to,
				   const struct ovpn_message *kind, void *object,
				   size_t size, gfp_t gfp)
{
	struct sk_buff *msg = genlmsg_new(size, gfp);
	void *header;

	if (!msg)
		return NULL;

	header = genlmsg_put(msg, 0, 0, kind->family, 0, kind->cmd);
	if (ovpn_message_put_device(msg, peer, to) ||
	    ovpn_message_complete(msg, header, kind, object)) {
		nlmsg_free(msg);
		return NULL;
	}
	return msg;
}

/* Tells the family's one group. */
void ovpn_message_notify(struct ovpn_peer *peer, struct net *net,
			 const struct ovpn_message *kind, void *object)
{
	struct sk_buff *msg;

	if (!genl_has_listeners(kind->family, net, 0))
		return;

	msg = ovpn_message_about(peer, net, kind, object, SZ_1K, GFP_KERNEL);
	if (msg)
		genlmsg_multicast_netns(kind->family, net, msg, 0, 0, GFP_KERNEL);
	else /* Like an overrun, this makes listeners read a dump. */
		genl_set_err(kind->family, net, 0, 0, -ENOBUFS);
}
