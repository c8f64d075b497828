// SPDX-License-Identifier: GPL-2.0
/* What the three netlink families share: building replies, dumps and
 * notifications, and finding, locking and authorising what a request names.
 */

#include <linux/delay.h>
#include <linux/file.h>

#include "device.h"
#include "netlink_common.h"

/* Fills in and ends the message that @header began. Cancels it on failure. */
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

/* Builds a notification about @peer for namespace @to, with room for @size
 * bytes. Returns NULL on failure.
 */
struct sk_buff *ovpn_message_new_ntf(struct ovpn_peer *peer, struct net *to,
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

/* Sends a notification to the family's only multicast group. */
void ovpn_message_notify(struct ovpn_peer *peer, struct net *net,
			 const struct ovpn_message *kind, void *object)
{
	struct sk_buff *msg;

	if (!genl_has_listeners(kind->family, net, 0))
		return;

	msg = ovpn_message_new_ntf(peer, net, kind, object, SZ_1K, GFP_KERNEL);
	if (msg)
		genlmsg_multicast_netns(kind->family, net, msg, 0, 0, GFP_KERNEL);
	else /* Report an overrun, so that subscribers resync. */
		genl_set_err(kind->family, net, 0, 0, -ENOBUFS);
}

int ovpn_refuse(struct ovpn_request *req, const struct nlattr *attr, int err,
		const char *why)
{
	if (req->extack) {
		req->extack->_msg = why;
		NL_SET_BAD_ATTR(req->extack, attr);
	}
	return err;
}

int ovpn_require_attr(struct ovpn_request *req, const struct nlattr *nest,
		      struct nlattr **attrs, int type, const char *why)
{
	if (!NL_REQ_ATTR_CHECK(req->extack, nest, attrs, type))
		return 0;
	return ovpn_refuse(req, NULL, -EINVAL, why);
}

static bool ovpn_request_may_admin(struct ovpn_request *req, const struct net *net)
{
	return netlink_ns_capable(req->skb, net->user_ns, CAP_NET_ADMIN);
}

/* Checks the namespace of the peer's socket, which stays behind when the device
 * is moved into a container.
 */
static bool ovpn_request_may_see(struct ovpn_request *req, const struct ovpn_peer *peer)
{
	return ovpn_request_may_admin(req, sock_net(peer->sk));
}

/* Generic netlink has checked the sender's rights in its own namespace. */
struct net *ovpn_request_get_net(struct ovpn_request *req, const struct nlattr *nsid)
{
	struct net *net = sock_net(req->skb->sk);

	if (!nsid)
		return get_net(net);

	net = get_net_ns_by_id(net, nla_get_s32(nsid));
	if (!net)
		return ERR_PTR(ovpn_refuse(req, nsid, -EINVAL, "NETNSID names no namespace"));

	if (!ovpn_request_may_admin(req, net)) {
		put_net(net);
		return ERR_PTR(ovpn_refuse(req, nsid, -EPERM,
					   "NETNSID needs CAP_NET_ADMIN in that namespace"));
	}
	return net;
}

static void ovpn_request_unlock(struct ovpn_request *req)
{
	mutex_unlock(&req->ovpn->lock);
	dev_put(req->ovpn->dev);
}

/* Every family has the ifindex as attribute 1. Only ours has a NETNSID. */
static int ovpn_request_lock(struct ovpn_request *req, struct nlattr **attrs)
{
	const struct rtnl_link_ops *link_ops = req->frontend->link_ops;
	const struct nlattr *ifindex = attrs[OVPN_ATTR_IFINDEX];
	struct net_device *dev;
	struct net *net;

	if (ovpn_require_attr(req, NULL, attrs, OVPN_ATTR_IFINDEX, "IFINDEX is missing"))
		return -EINVAL;

	net = ovpn_request_get_net(req, req->frontend->has_netnsid ?
					attrs[OVPN_ATTR_NETNSID] : NULL);
	if (IS_ERR(net))
		return PTR_ERR(net);

	dev = dev_get_by_index(net, nla_get_u32(ifindex));
	put_net(net);
	if (!dev)
		return ovpn_refuse(req, ifindex, -ENODEV, "IFINDEX names no device");

	if (!ovpn_dev_is_ours(dev) || (link_ops && link_ops != dev->rtnl_link_ops)) {
		dev_put(dev);
		return ovpn_refuse(req, ifindex, -EINVAL,
				   "IFINDEX is not an ovpn device of this family's kind");
	}

	req->ovpn = netdev_priv(dev);
	mutex_lock(&req->ovpn->lock);
	if (req->ovpn->dying) {
		ovpn_request_unlock(req);
		return ovpn_refuse(req, ifindex, -ENODEV, "IFINDEX is being deleted");
	}
	return 0;
}

static int ovpn_request_parse(struct ovpn_request *req,
			      const struct ovpn_command *command)
{
	const struct nlattr *id;
	int err;

	if (!command->nest)
		return 0;

	/* The command's policy has validated all that is inside. */
	req->nest = req->info->attrs[command->nest];
	err = ovpn_require_attr(req, NULL, req->info->attrs, command->nest,
				command->nest_missing) ?:
	      nla_parse_nested(req->attrs, OVPN_REQUEST_MAX_ATTR, req->nest, NULL,
			       req->extack);
	if (err || !command->peer_id)
		return err;

	err = ovpn_require_in_nest(req, command->peer_id, "PEER_ID is missing");
	if (err)
		return err;

	id = req->attrs[command->peer_id];
	req->peer = xa_load(&req->ovpn->peers, nla_get_u32(id));
	if (!req->peer)
		return ovpn_refuse(req, id, -(command->no_peer ?: ENOENT),
				   "PEER_ID names no peer");

	if (!ovpn_request_may_see(req, req->peer))
		return ovpn_refuse(req, id, -EPERM,
				   "PEER_ID needs CAP_NET_ADMIN in its socket's namespace");
	return 0;
}

static int ovpn_request_try(struct ovpn_request *req, const struct ovpn_command *command)
{
	int err = ovpn_request_lock(req, req->info->attrs);

	if (err)
		return err;

	err = ovpn_request_parse(req, command) ?: command->handle(req);
	ovpn_request_unlock(req);
	return err;
}

int ovpn_request_serve(struct sk_buff *skb, struct genl_info *info,
		       const struct ovpn_frontend *frontend,
		       const struct ovpn_command *command)
{
	unsigned long deadline = jiffies + HZ;
	struct ovpn_request req = {
		.skb = skb,
		.info = info,
		.extack = info->extack,
		.frontend = frontend,
	};
	int err;

	/* -ENOLCK: a TCP socket is locked by its owner. Wait with the device
	 * unlocked.
	 */
	while ((err = ovpn_request_try(&req, command)) == -ENOLCK) {
		if (time_after(jiffies, deadline))
			return ovpn_refuse(&req, NULL, -EBUSY, "SOCKET stays locked");
		fsleep(USEC_PER_MSEC);
	}

	if (err == -ENOMEM && !info->extack->_msg)
		return ovpn_refuse(&req, NULL, err, "out of memory");
	return err;
}

/* Dumps in the order of peer ids, so a peer that exists throughout is listed
 * exactly once. Holds nothing between calls, since the reader may never
 * continue.
 */
int ovpn_request_dump_peers(struct sk_buff *msg, struct netlink_callback *cb,
			    const struct ovpn_frontend *frontend,
			    const struct ovpn_message *kind, bool of_p2p_too)
{
	struct ovpn_request req = { .skb = cb->skb, .extack = cb->extack, .frontend = frontend };
	struct nlattr *attrs[OVPN_ATTR_MAX + 1];
	struct ovpn_peer *peer;
	unsigned long id;
	int err;

	err = nlmsg_parse(cb->nlh, GENL_HDRLEN, attrs, OVPN_ATTR_MAX, NULL, cb->extack) ?:
	      ovpn_request_lock(&req, attrs);
	if (err)
		return err;

	xa_for_each_start(&req.ovpn->peers, id, peer, cb->args[0]) {
		if ((of_p2p_too || req.ovpn->mode == OVPN_MODE_MP) &&
		    ovpn_request_may_see(&req, peer))
			err = ovpn_message_dump(msg, cb, kind, peer);
		if (err)
			break;
		cb->args[0] = id + 1;
	}
	ovpn_request_unlock(&req);
	return msg->len ?: err;
}

/* The socket for a new peer. The caller releases it with sockfd_put(). */
struct socket *ovpn_request_socket(struct ovpn_request *req, const struct nlattr *fd)
{
	const struct ovpn_peer *replaced = ovpn_dereference(req->ovpn, req->ovpn->sole_peer);
	struct socket *sock;
	struct net *net;
	int err;

	if (replaced && !ovpn_request_may_see(req, replaced))
		return ERR_PTR(ovpn_refuse(req, fd, -EPERM,
					   "SOCKET would replace a peer of another namespace"));

	sock = sockfd_lookup(nla_get_u32(fd), &err);
	if (!sock)
		return ERR_PTR(ovpn_refuse(req, fd, -ENOTSOCK, "SOCKET is not an open socket"));

	if (!sock->sk || !ovpn_request_may_admin(req, sock_net(sock->sk))) {
		sockfd_put(sock);
		return ERR_PTR(ovpn_refuse(req, fd, -EPERM,
					   "SOCKET needs CAP_NET_ADMIN in its namespace"));
	}

	/* Notifications name the device's namespace by its id in the socket's
	 * namespace, so make sure that it has one.
	 */
	net = req->frontend->has_netnsid ? ovpn_dev_get_net(req->ovpn) : NULL;
	if (net) {
		if (!net_eq(net, sock_net(sock->sk)))
			peernet2id_alloc(sock_net(sock->sk), net, GFP_KERNEL);
		put_net(net);
	}
	return sock;
}
