// SPDX-License-Identifier: MIT
/* Opens the rtnetlink socket, makes requests about links, and decodes link events. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <linux/ipv6.h>
#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>

#include "libovpn/rtnl_private.h"

#define MAX_LINK_NUMBER	1023
#define LOOPBACK_IFINDEX 1

int ovpn_rtnl_open(struct ovpn_rtnl **out)
{
	struct ovpn_rtnl *rtnl = calloc(1, sizeof(*rtnl));
	int err;

	*out = NULL;
	if (!rtnl)
		return -ENOMEM;

	err = ovpn_conn_open(&rtnl->conn, NETLINK_ROUTE);
	if (err)
		free(rtnl);
	else
		*out = rtnl;
	return err;
}

void ovpn_rtnl_close(struct ovpn_rtnl *rtnl)
{
	while (rtnl) {
		struct ovpn_rtnl *lookups = rtnl->lookups;

		ovpn_conn_close(&rtnl->conn);
		free(rtnl);
		rtnl = lookups;
	}
}

int ovpn_rtnl_fd(const struct ovpn_rtnl *rtnl)
{
	return ovpn_conn_fd(&rtnl->conn);
}

const char *ovpn_rtnl_error(const struct ovpn_rtnl *rtnl)
{
	return rtnl->conn.error;
}

static struct nl_msg *begin_nsid(struct ovpn_rtnl *rtnl, int type)
{
	struct rtgenmsg header = { .rtgen_family = AF_UNSPEC };

	return ovpn_conn_begin(&rtnl->conn, type, 0, &header, sizeof(header));
}

static int parse_nsid(struct nlmsghdr *reply, void *netnsid)
{
	struct nlattr *attr;

	attr = nlmsg_find_attr(reply, sizeof(struct rtgenmsg), NETNSA_NSID);
	*(int32_t *)netnsid = (int32_t)ovpn_attr_uint(attr);
	return attr ? 0 : -EBADMSG;
}

int ovpn_netns_id(struct ovpn_rtnl *rtnl, int fd, int32_t *netnsid)
{
	struct nl_msg *msg = begin_nsid(rtnl, RTM_NEWNSID);
	int err;

	nla_put_u32(msg, NETNSA_FD, fd);
	nla_put_s32(msg, NETNSA_NSID, NETNSA_NSID_NOT_ASSIGNED);
	err = ovpn_conn_call(&rtnl->conn, NULL, NULL);
	if (err && err != -EEXIST)
		return err;

	nla_put_u32(begin_nsid(rtnl, RTM_GETNSID), NETNSA_FD, fd);
	return ovpn_conn_call(&rtnl->conn, parse_nsid, netnsid);
}

/* Whether @netnsid, as seen from the namespace of @viewer, is this process's namespace. */
static bool is_own_netns(struct ovpn_rtnl *rtnl, const struct ovpn_dev *viewer,
			 int32_t netnsid)
{
	struct nl_msg *msg = begin_nsid(rtnl, RTM_GETNSID);
	int32_t own_id = NETNSA_NSID_NOT_ASSIGNED;

	nla_put_u32(msg, NETNSA_PID, getpid());
	if (viewer->foreign)
		nla_put_s32(msg, NETNSA_TARGET_NSID, viewer->netnsid);
	return !ovpn_conn_call(&rtnl->conn, parse_nsid, &own_id) &&
	       own_id == netnsid;
}

static struct nlattr *link_attr(struct nlmsghdr *msg, int type)
{
	return nlmsg_find_attr(msg, sizeof(struct ifinfomsg), type);
}

static bool has_ipv6(struct nlmsghdr *msg)
{
	const struct nlattr *ipv6 = ovpn_nest_find(link_attr(msg, IFLA_AF_SPEC), AF_INET6);
	const struct nlattr *conf = ovpn_nest_find(ipv6, IFLA_INET6_CONF);
	int32_t values[DEVCONF_DISABLE_IPV6 + 1] = {};

	if (conf)
		nla_memcpy(values, conf, sizeof(values));
	return conf && !values[DEVCONF_DISABLE_IPV6];
}

static int parse_link(struct nlmsghdr *msg, void *arg)
{
	const struct ifinfomsg *header = nlmsg_data(msg);
	const struct nlattr *info, *data;
	struct ovpn_link *link = arg;

	/* A bridge reports its ports coming and going under AF_BRIDGE. */
	if (!nlmsg_valid_hdr(msg, sizeof(*header)) ||
	    header->ifi_family != AF_UNSPEC)
		return -EBADMSG;

	memset(link, 0, sizeof(*link));
	link->dev.ifindex = header->ifi_index;
	link->up = header->ifi_flags & IFF_UP;
	link->has_ipv6 = has_ipv6(msg);
	link->mtu = ovpn_attr_uint(link_attr(msg, IFLA_MTU));
	ovpn_attr_string(link_attr(msg, IFLA_IFNAME), link->name,
			 sizeof(link->name));
	ovpn_attr_string(link_attr(msg, IFLA_IFALIAS), link->alias,
			 sizeof(link->alias));

	info = link_attr(msg, IFLA_LINKINFO);
	data = ovpn_nest_find(info, IFLA_INFO_DATA);
	ovpn_attr_string(ovpn_nest_find(info, IFLA_INFO_KIND), link->kind,
			 sizeof(link->kind));
	if (ovpn_link_is_ovpn(link))
		link->mode = ovpn_nest_uint(data, IFLA_OVPN_MODE);
	return 0;
}

/* IFLA_NEW_NETNSID is relative to the namespace that the link left. */
static void parse_move(struct ovpn_rtnl *rtnl, struct nlmsghdr *msg,
		       struct ovpn_link_event *event)
{
	int32_t netnsid =
		(int32_t)ovpn_attr_uint(link_attr(msg, IFLA_NEW_NETNSID));
	uint32_t ifindex = ovpn_attr_uint(link_attr(msg, IFLA_NEW_IFINDEX));

	event->change = OVPN_LINK_MOVED;
	if (!event->link.dev.foreign)
		event->moved_to = (struct ovpn_dev) { ifindex, true, netnsid };
	else if (is_own_netns(rtnl->lookups, &event->link.dev, netnsid))
		event->moved_to.ifindex = ifindex;
}

static void deliver_event(struct ovpn_conn *conn, struct nlmsghdr *msg,
			  int32_t netnsid)
{
	struct ovpn_link_event event = { .change = OVPN_LINK_CHANGED };
	struct ovpn_rtnl *rtnl = (struct ovpn_rtnl *)conn;

	if (msg->nlmsg_type != RTM_NEWLINK && msg->nlmsg_type != RTM_DELLINK)
		return;
	if (parse_link(msg, &event.link))
		return;

	/* A namespace may have an id for itself, and its own events then carry that id. */
	if (netnsid >= 0 &&
	    !is_own_netns(rtnl->lookups, &event.link.dev, netnsid)) {
		event.link.dev.foreign = true;
		event.link.dev.netnsid = netnsid;
	}

	if (link_attr(msg, IFLA_NEW_NETNSID))
		parse_move(rtnl, msg, &event);
	else if (msg->nlmsg_type == RTM_DELLINK)
		event.change = OVPN_LINK_DELETED;
	rtnl->event_fn(&event, rtnl->event_arg);
}

int ovpn_rtnl_subscribe(struct ovpn_rtnl *rtnl, ovpn_link_event_fn fn,
			void *arg)
{
	int err = rtnl->lookups ? 0 : ovpn_rtnl_open(&rtnl->lookups);
	int on = 1;

	if (err)
		return ovpn_conn_fail(&rtnl->conn, err, NULL);

	rtnl->event_fn = fn;
	rtnl->event_arg = arg;
	rtnl->conn.notification = deliver_event;
	if (setsockopt(ovpn_rtnl_fd(rtnl), SOL_NETLINK, NETLINK_LISTEN_ALL_NSID,
		       &on, sizeof(on)) && errno != EPERM)
		return ovpn_conn_fail(&rtnl->conn, -errno, NULL);
	return ovpn_conn_join(&rtnl->conn, RTNLGRP_LINK);
}

int ovpn_rtnl_dispatch(struct ovpn_rtnl *rtnl)
{
	return ovpn_conn_dispatch(&rtnl->conn);
}

static struct nl_msg *begin_link(struct ovpn_rtnl *rtnl, int type, int flags,
				 const struct ovpn_dev *dev)
{
	struct ifinfomsg header = { .ifi_index = dev ? (int)dev->ifindex : 0 };
	struct nl_msg *msg;

	msg = ovpn_conn_begin(&rtnl->conn, type, flags, &header,
			      sizeof(header));
	if (dev && dev->foreign)
		nla_put_s32(msg, IFLA_TARGET_NETNSID, dev->netnsid);
	return msg;
}

int ovpn_link_find(struct ovpn_rtnl *rtnl, const char *name,
		   struct ovpn_link *link)
{
	if (strlen(name) >= IF_NAMESIZE)
		return ovpn_conn_fail(&rtnl->conn, -ENODEV, NULL);

	nla_put_string(begin_link(rtnl, RTM_GETLINK, 0, NULL), IFLA_IFNAME,
		       name);
	return ovpn_conn_call(&rtnl->conn, parse_link, link);
}

int ovpn_link_get(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
		  struct ovpn_link *link)
{
	struct ovpn_dev asked = *dev;	/* @dev may point into @link */
	int err;

	begin_link(rtnl, RTM_GETLINK, 0, dev);
	err = ovpn_conn_call(&rtnl->conn, parse_link, link);
	/* The id of a namespace that has gone is refused as invalid. */
	if (err == -EINVAL && asked.foreign)
		return ovpn_conn_fail(&rtnl->conn, -ENODEV, NULL);
	link->dev = asked;
	return err;
}

static int create_link(struct ovpn_rtnl *rtnl, const char *name,
		       enum ovpn_mode mode, uint32_t mtu,
		       struct ovpn_link *link)
{
	struct nlattr *info, *data;
	struct nl_msg *msg;

	if (!name[0] || strlen(name) >= IF_NAMESIZE ||
	    strpbrk(name, "%/: \t\n"))
		return ovpn_conn_fail(&rtnl->conn, -EINVAL,
				      "a link's name has 1 to 15 bytes, without '/', ':' or blanks");

	msg = begin_link(rtnl, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, NULL);
	nla_put_string(msg, IFLA_IFNAME, name);
	if (mtu)
		nla_put_u32(msg, IFLA_MTU, mtu);
	info = ovpn_nest_start(msg, IFLA_LINKINFO);
	nla_put_string(msg, IFLA_INFO_KIND, OVPN_LINK_KIND);
	data = ovpn_nest_start(msg, IFLA_INFO_DATA);
	nla_put_u8(msg, IFLA_OVPN_MODE, mode);
	nla_nest_end(msg, data);
	nla_nest_end(msg, info);
	return ovpn_conn_call(&rtnl->conn, NULL, NULL) ?:
	       ovpn_link_find(rtnl, name, link);
}

int ovpn_link_new(struct ovpn_rtnl *rtnl, const char *name, enum ovpn_mode mode,
		  uint32_t mtu, struct ovpn_link *link)
{
	const char *placeholder = strstr(name, "%d");
	char numbered[IF_NAMESIZE + 1];
	int err = -EEXIST;

	if (!placeholder)
		return create_link(rtnl, name, mode, mtu, link);

	/* Linux 6.1 would pick a number, but not say which. */
	for (int i = 0; i <= MAX_LINK_NUMBER && err == -EEXIST; i++) {
		snprintf(numbered, sizeof(numbered), "%.*s%d%s",
			 (int)(placeholder - name), name, i, placeholder + 2);
		err = create_link(rtnl, numbered, mode, mtu, link);
	}
	return err;
}

/* RTM_SETLINK takes a namespace id as a request to move a local link there. */
static int refuse_foreign(struct ovpn_rtnl *rtnl)
{
	return ovpn_conn_fail(&rtnl->conn, -EXDEV,
			      "the link is in another network namespace");
}

int ovpn_link_set_alias(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
			const char *alias)
{
	size_t len = strlen(alias);

	if (dev->foreign)
		return refuse_foreign(rtnl);
	if (len >= OVPN_LINK_ALIAS_SIZE)
		return ovpn_conn_fail(&rtnl->conn, -EINVAL,
				      "the alias is too long");

	nla_put(begin_link(rtnl, RTM_SETLINK, 0, dev), IFLA_IFALIAS, (int)len,
		alias);
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

int ovpn_link_set_queue_length(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
			       uint32_t packets)
{
	if (dev->foreign)
		return refuse_foreign(rtnl);

	nla_put_u32(begin_link(rtnl, RTM_SETLINK, 0, dev), IFLA_TXQLEN, packets);
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

int ovpn_link_set_mtu(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
		      uint32_t mtu)
{
	if (dev->foreign)
		return refuse_foreign(rtnl);

	nla_put_u32(begin_link(rtnl, RTM_SETLINK, 0, dev), IFLA_MTU, mtu);
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

int ovpn_link_set_up(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
		     bool up)
{
	struct ifinfomsg *header;

	if (dev->foreign)
		return refuse_foreign(rtnl);

	header = nlmsg_data(nlmsg_hdr(begin_link(rtnl, RTM_SETLINK, 0, dev)));
	header->ifi_change = IFF_UP;
	header->ifi_flags = up ? IFF_UP : 0;
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

/* A move holds the RTNL lock. An empty RTM_SETLINK waits for that lock; a query may not. */
void ovpn_link_await_moves(struct ovpn_rtnl *rtnl)
{
	const struct ovpn_dev loopback = { .ifindex = LOOPBACK_IFINDEX };

	begin_link(rtnl, RTM_SETLINK, 0, &loopback);
	ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

int ovpn_link_del(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev)
{
	begin_link(rtnl, RTM_DELLINK, 0, dev);
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}
