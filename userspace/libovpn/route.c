// SPDX-License-Identifier: MIT
/* Adds, deletes and lists addresses and routes through rtnetlink. */
#include <errno.h>
#include <string.h>

#include <linux/rtnetlink.h>

#include "libovpn/rtnl_private.h"

static int change_address(struct ovpn_rtnl *rtnl, int type, int flags,
			  uint32_t ifindex, const struct ovpn_address *address)
{
	bool has_peer = address->peer.family != AF_UNSPEC;
	struct ifaddrmsg header = {
		.ifa_family = address->local.family,
		.ifa_prefixlen = address->prefix_len,
		.ifa_flags = address->local.family == AF_INET6 ? IFA_F_NODAD :
								 0,
		.ifa_index = ifindex,
	};
	struct nl_msg *msg;

	msg = ovpn_conn_begin(&rtnl->conn, type, flags, &header,
			      sizeof(header));
	ovpn_put_ip(msg, IFA_LOCAL, &address->local);
	ovpn_put_ip(msg, IFA_ADDRESS,
		    has_peer ? &address->peer : &address->local);
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

int ovpn_address_add(struct ovpn_rtnl *rtnl, uint32_t ifindex,
		     const struct ovpn_address *address)
{
	return change_address(rtnl, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE,
			      ifindex, address);
}

int ovpn_address_del(struct ovpn_rtnl *rtnl, uint32_t ifindex,
		     const struct ovpn_address *address)
{
	return change_address(rtnl, RTM_DELADDR, 0, ifindex, address);
}

static struct ovpn_ip network_of(const struct ovpn_route *route)
{
	struct ovpn_ip ip = route->dst;

	for (size_t bit = route->prefix_len; bit < ovpn_ip_len(&ip) * 8; bit++)
		ip.v6.s6_addr[bit / 8] &= ~(0x80 >> (bit % 8));
	return ip;
}

static void put_gateway(struct nl_msg *msg, const struct ovpn_route *route)
{
	const struct ovpn_ip *gateway = &route->gateway;
	struct rtvia *via;

	if (gateway->family == AF_UNSPEC ||
	    gateway->family == route->dst.family) {
		ovpn_put_ip(msg, RTA_GATEWAY, gateway);
		return;
	}

	via = nla_data(nla_reserve(msg, RTA_VIA,
				   (int)(sizeof(*via) + ovpn_ip_len(gateway))));
	via->rtvia_family = gateway->family;
	memcpy(via->rtvia_addr, &gateway->v6, ovpn_ip_len(gateway));
}

static int change_route(struct ovpn_rtnl *rtnl, int type, int flags,
			uint8_t scope, const struct ovpn_route *route)
{
	struct ovpn_ip network = network_of(route);
	struct rtmsg header = {
		.rtm_family = route->dst.family,
		.rtm_dst_len = route->prefix_len,
		.rtm_protocol = route->protocol ?: RTPROT_BOOT,
		.rtm_scope = scope,
		.rtm_type = route->unreachable ? RTN_UNREACHABLE : RTN_UNICAST,
		.rtm_flags = route->onlink ? RTNH_F_ONLINK : 0,
	};
	struct nl_msg *msg;

	msg = ovpn_conn_begin(&rtnl->conn, type, flags, &header,
			      sizeof(header));
	ovpn_put_ip(msg, RTA_DST, &network);
	put_gateway(msg, route);
	nla_put_u32(msg, RTA_TABLE, route->table ?: RT_TABLE_MAIN);
	if (route->ifindex)
		nla_put_u32(msg, RTA_OIF, route->ifindex);
	if (route->metric)
		nla_put_u32(msg, RTA_PRIORITY, route->metric);
	if (route->mtu) {
		struct nlattr *metrics = ovpn_nest_start(msg, RTA_METRICS);

		nla_put_u32(msg, RTAX_MTU, route->mtu);
		nla_nest_end(msg, metrics);
	}
	return ovpn_conn_call(&rtnl->conn, NULL, NULL);
}

static int add_route(struct ovpn_rtnl *rtnl, int flags,
		     const struct ovpn_route *route)
{
	/* An unreachable route of link scope would hide the gateways under it. */
	bool on_link = route->gateway.family == AF_UNSPEC && !route->unreachable;

	return change_route(rtnl, RTM_NEWROUTE, NLM_F_CREATE | flags,
			    on_link ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE, route);
}

int ovpn_route_add(struct ovpn_rtnl *rtnl, const struct ovpn_route *route)
{
	return add_route(rtnl, NLM_F_EXCL, route);
}

int ovpn_route_prepend(struct ovpn_rtnl *rtnl, const struct ovpn_route *route)
{
	return add_route(rtnl, route->dst.family == AF_INET ? 0 : NLM_F_EXCL,
			 route);
}

int ovpn_route_del(struct ovpn_rtnl *rtnl, const struct ovpn_route *route)
{
	return change_route(rtnl, RTM_DELROUTE, 0, RT_SCOPE_NOWHERE, route);
}

static void parse_gateway(const struct nlattr *attrs, int len,
			  struct ovpn_ip *gateway)
{
	const struct nlattr *attr = nla_find(attrs, len, RTA_VIA);
	const struct rtvia *via;

	ovpn_attr_ip(nla_find(attrs, len, RTA_GATEWAY), gateway);
	if (!attr || nla_len(attr) != sizeof(*via) + sizeof(gateway->v6))
		return;

	via = nla_data(attr);
	gateway->family = AF_INET6;
	memcpy(&gateway->v6, via->rtvia_addr, sizeof(gateway->v6));
}

static void parse_first_hop(const struct nlattr *multipath,
			    struct ovpn_route *route)
{
	const struct rtnexthop *hop = nla_data(multipath);

	if (nla_len(multipath) < (int)sizeof(*hop) ||
	    !RTNH_OK(hop, nla_len(multipath)))
		return;

	route->ifindex = hop->rtnh_ifindex;
	route->onlink = hop->rtnh_flags & RTNH_F_ONLINK;
	parse_gateway((const struct nlattr *)(hop + 1),
		      hop->rtnh_len - (int)sizeof(*hop), &route->gateway);
}

static int parse_route(struct nlmsghdr *msg, void *arg)
{
	const struct rtmsg *header = nlmsg_data(msg);
	struct ovpn_route *route = arg;
	struct nlattr *tb[RTA_MAX + 1];

	memset(route, 0, sizeof(*route));
	if (nlmsg_parse(msg, sizeof(*header), tb, RTA_MAX, NULL))
		return -EBADMSG;

	ovpn_attr_ip(tb[RTA_DST], &route->dst);
	route->dst.family = header->rtm_family;
	route->prefix_len = header->rtm_dst_len;
	route->ifindex = ovpn_attr_uint(tb[RTA_OIF]);
	route->metric = ovpn_attr_uint(tb[RTA_PRIORITY]);
	route->mtu = ovpn_nest_uint(tb[RTA_METRICS], RTAX_MTU);
	route->protocol = header->rtm_protocol;
	route->onlink = header->rtm_flags & RTNH_F_ONLINK;
	route->unreachable = header->rtm_type == RTN_UNREACHABLE;
	if (header->rtm_table != RT_TABLE_MAIN)
		route->table = ovpn_attr_uint(tb[RTA_TABLE]);
	parse_gateway(nlmsg_attrdata(msg, sizeof(*header)),
		      nlmsg_attrlen(msg, sizeof(*header)), &route->gateway);
	if (tb[RTA_MULTIPATH])
		parse_first_hop(tb[RTA_MULTIPATH], route);
	return 0;
}

int ovpn_route_get_through(struct ovpn_rtnl *rtnl, const struct ovpn_ip *dst,
			   uint32_t ifindex, struct ovpn_route *route)
{
	struct rtmsg header = {
		.rtm_family = dst->family,
		.rtm_dst_len = ovpn_ip_len(dst) * 8,
	};
	struct nl_msg *msg;

	msg = ovpn_conn_begin(&rtnl->conn, RTM_GETROUTE, 0, &header,
			      sizeof(header));
	ovpn_put_ip(msg, RTA_DST, dst);
	if (ifindex)
		nla_put_u32(msg, RTA_OIF, ifindex);
	return ovpn_conn_call(&rtnl->conn, parse_route, route);
}

int ovpn_route_get(struct ovpn_rtnl *rtnl, const struct ovpn_ip *dst,
		   struct ovpn_route *route)
{
	return ovpn_route_get_through(rtnl, dst, 0, route);
}

struct route_dump {
	sa_family_t family;
	ovpn_route_fn fn;
	void *arg;
	bool all_tables;
};

static int dump_one_route(struct nlmsghdr *msg, void *arg)
{
	const struct rtmsg *header = nlmsg_data(msg);
	const struct route_dump *dump = arg;
	struct ovpn_route route;
	int err = parse_route(msg, &route);

	if (err || (route.table && !dump->all_tables) ||
	    (header->rtm_type != RTN_UNICAST && !route.unreachable))
		return err;

	/* A kernel that lacks the requested family dumps all the other families. */
	if (dump->family ? route.dst.family == dump->family :
	    route.dst.family == AF_INET || route.dst.family == AF_INET6)
		dump->fn(&route, dump->arg);
	return 0;
}

static int dump_routes(struct ovpn_rtnl *rtnl, struct route_dump *dump)
{
	struct rtmsg header = { .rtm_family = dump->family };

	ovpn_conn_begin(&rtnl->conn, RTM_GETROUTE, NLM_F_DUMP, &header,
			sizeof(header));
	return ovpn_conn_call(&rtnl->conn, dump_one_route, dump);
}

int ovpn_route_dump(struct ovpn_rtnl *rtnl, sa_family_t family,
		    ovpn_route_fn fn, void *arg)
{
	return dump_routes(rtnl, &(struct route_dump){ family, fn, arg, false });
}

int ovpn_route_dump_tables(struct ovpn_rtnl *rtnl, sa_family_t family,
			   ovpn_route_fn fn, void *arg)
{
	return dump_routes(rtnl, &(struct route_dump){ family, fn, arg, true });
}

int ovpn_rtnl_follow_routes(struct ovpn_rtnl *rtnl)
{
	/* Routes can change silently with their nexthop object. Linux has had those since 5.3. */
	ovpn_conn_join(&rtnl->conn, RTNLGRP_NEXTHOP);
	/* IPv4 routes are removed without a notification when their link or address goes. */
	return ovpn_conn_join(&rtnl->conn, RTNLGRP_LINK) ?:
	       ovpn_conn_join(&rtnl->conn, RTNLGRP_IPV4_IFADDR) ?:
	       ovpn_conn_join(&rtnl->conn, RTNLGRP_IPV4_ROUTE) ?:
	       ovpn_conn_join(&rtnl->conn, RTNLGRP_IPV4_RULE) ?:
	       ovpn_conn_join(&rtnl->conn, RTNLGRP_IPV6_RULE) ?:
	       ovpn_conn_join(&rtnl->conn, RTNLGRP_IPV6_ROUTE);
}

static void deliver_route_event(struct ovpn_conn *conn, struct nlmsghdr *msg, int32_t netnsid)
{
	const struct ovpn_rtnl *rtnl = (struct ovpn_rtnl *)conn;
	struct ovpn_route route;

	if (netnsid < 0 && (msg->nlmsg_type == RTM_NEWROUTE || msg->nlmsg_type == RTM_DELROUTE) &&
	    !parse_route(msg, &route))
		rtnl->route_event_fn(&route, msg->nlmsg_type == RTM_DELROUTE, rtnl->event_arg);
}

int ovpn_rtnl_subscribe_routes(struct ovpn_rtnl *rtnl, ovpn_route_event_fn fn, void *arg)
{
	rtnl->route_event_fn = fn;
	rtnl->event_arg = arg;
	rtnl->conn.notification = deliver_route_event;
	return ovpn_conn_join(&rtnl->conn, RTNLGRP_IPV4_ROUTE) ?:
	       ovpn_conn_join(&rtnl->conn, RTNLGRP_IPV6_ROUTE);
}
