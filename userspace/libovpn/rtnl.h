/* SPDX-License-Identifier: MIT */
/*
 * Typed rtnetlink calls: links, addresses, routes and rules. They need no module.
 *
 * Errors, callbacks and dispatch work as in genl.h. Use one socket for
 * requests and another for link events.
 */
#ifndef LIBOVPN_RTNL_H
#define LIBOVPN_RTNL_H

#include <string.h>

#include "libovpn/types.h"

#define OVPN_LINK_KIND_SIZE	64
#define OVPN_LINK_ALIAS_SIZE	256

struct ovpn_rtnl;

/* A link of any kind. */
struct ovpn_link {
	struct ovpn_dev dev;
	char name[IF_NAMESIZE];
	char kind[OVPN_LINK_KIND_SIZE];		/* empty if it has none */
	char alias[OVPN_LINK_ALIAS_SIZE];
	enum ovpn_mode mode;			/* if ovpn_link_is_ovpn() */
	uint32_t mtu;
	bool up;
	bool has_ipv6;		/* not with disable_ipv6, or an MTU below 1280 */
};

/* The module serves its own link kind, and the one that OpenVPN 2.7 asks for. */
static inline bool ovpn_link_is_ovpn(const struct ovpn_link *link)
{
	return !strcmp(link->kind, OVPN_LINK_KIND) || !strcmp(link->kind, "ovpn");
}

struct ovpn_address {
	struct ovpn_ip local;
	struct ovpn_ip peer;		/* of a point-to-point link, or none */
	uint8_t prefix_len;
};

struct ovpn_route {
	struct ovpn_ip dst;		/* host bits are ignored */
	uint8_t prefix_len;
	struct ovpn_ip gateway;		/* or none; IPv4 may go via IPv6 */
	uint32_t ifindex;		/* or 0, to derive it from @gateway */
	uint32_t metric;		/* 0 for the kernel's default */
	uint32_t table;			/* 0 for the main table */
	uint32_t mtu;			/* 0 for the link's */
	uint8_t protocol;		/* RTPROT_*; 0 for RTPROT_BOOT */
	bool onlink;			/* @gateway needs no route of its own */
	bool unreachable;		/* then it has no gateway or link */
};

/* A policy routing rule. A selector that is zero matches every packet. */
struct ovpn_rule {
	sa_family_t family;
	uint8_t protocol;		/* RTPROT_* */
	uint32_t priority;

	struct ovpn_ip dst;
	uint32_t mark, mark_mask;
	uint16_t source_port, dest_port;
	uint8_t dst_len;
	uint8_t ip_protocol;
	bool local_only;		/* "iif lo" */
	bool selects_more;		/* in a dump: it has other selectors too */
	bool invert;

	uint8_t action;			/* FR_ACT_* */
	uint32_t table;			/* 0 for the main table */
	uint32_t min_prefix_len;	/* one more than "suppress_prefixlength" */
	uint32_t target;		/* of FR_ACT_GOTO */
};

enum ovpn_link_change {
	OVPN_LINK_CHANGED,		/* or is new */
	OVPN_LINK_DELETED,
	OVPN_LINK_MOVED,		/* to another network namespace */
};

struct ovpn_link_event {
	enum ovpn_link_change change;
	struct ovpn_link link;		/* where it was when this happened */
	/*
	 * OVPN_LINK_MOVED: where it is now. The ifindex is 0 if it went from
	 * one foreign namespace to another, where it cannot be followed.
	 */
	struct ovpn_dev moved_to;
};

typedef void (*ovpn_link_event_fn)(const struct ovpn_link_event *event,
				   void *arg);

typedef void (*ovpn_route_fn)(const struct ovpn_route *route, void *arg);
typedef void (*ovpn_route_event_fn)(const struct ovpn_route *route, bool deleted, void *arg);
typedef void (*ovpn_rule_fn)(const struct ovpn_rule *rule, void *arg);

int ovpn_rtnl_open(struct ovpn_rtnl **out);
/* Accepts NULL. */
void ovpn_rtnl_close(struct ovpn_rtnl *rtnl);
int ovpn_rtnl_fd(const struct ovpn_rtnl *rtnl);
const char *ovpn_rtnl_error(const struct ovpn_rtnl *rtnl);

/*
 * Calls @fn for the link events of this namespace. With CAP_NET_BROADCAST that includes
 * every namespace that this one has an id for, such as one that a link has moved to. A
 * namespace that is being destroyed sends no events.
 */
int ovpn_rtnl_subscribe(struct ovpn_rtnl *rtnl, ovpn_link_event_fn fn,
			void *arg);
int ovpn_rtnl_dispatch(struct ovpn_rtnl *rtnl);

/*
 * Creates an ovpn-dco link, down, and fills in @link. @name may hold one "%d"
 * for the first free number. @mtu 0 is the default. -EEXIST: the name is taken.
 * -EOPNOTSUPP: there is no module.
 */
int ovpn_link_new(struct ovpn_rtnl *rtnl, const char *name, enum ovpn_mode mode,
		  uint32_t mtu, struct ovpn_link *link);
/* ovpn_link_find() and ovpn_link_get() give -ENODEV if there is no such link. */
int ovpn_link_find(struct ovpn_rtnl *rtnl, const char *name,
		   struct ovpn_link *link);
int ovpn_link_get(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
		  struct ovpn_link *link);
/* The ovpn_link_set_*() calls give -EXDEV for a link in another namespace. */
int ovpn_link_set_alias(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
			const char *alias);
int ovpn_link_set_queue_length(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
			       uint32_t packets);
int ovpn_link_set_mtu(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
		      uint32_t mtu);
int ovpn_link_set_up(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev,
		     bool up);
int ovpn_link_del(struct ovpn_rtnl *rtnl, const struct ovpn_dev *dev);
/*
 * A link that is changing namespaces is in neither for a while, both before and after its
 * OVPN_LINK_MOVED is sent. With CAP_NET_ADMIN, this call waits until any link that is
 * leaving or entering this namespace has arrived.
 */
void ovpn_link_await_moves(struct ovpn_rtnl *rtnl);

/* This namespace's id for the namespace @fd, assigned now if it had none. */
int ovpn_netns_id(struct ovpn_rtnl *rtnl, int fd, int32_t *netnsid);

/*
 * Addresses and routes are those of this namespace. Adding an address that is
 * there succeeds. An IPv6 address is usable at once.
 */
int ovpn_address_add(struct ovpn_rtnl *rtnl, uint32_t ifindex,
		     const struct ovpn_address *address);
int ovpn_address_del(struct ovpn_rtnl *rtnl, uint32_t ifindex,
		     const struct ovpn_address *address);

/* -EEXIST: the table has a route with this destination and metric. */
int ovpn_route_add(struct ovpn_rtnl *rtnl, const struct ovpn_route *route);
/*
 * Like ovpn_route_add(), but an IPv4 route goes ahead of others with its destination and
 * metric, and only an identical route gives -EEXIST. IPv6 routes have no such order.
 */
int ovpn_route_prepend(struct ovpn_rtnl *rtnl, const struct ovpn_route *route);
/* -ESRCH: there is no such route. */
int ovpn_route_del(struct ovpn_rtnl *rtnl, const struct ovpn_route *route);
/* The route that a packet to @dst would take now, as a host route. */
int ovpn_route_get(struct ovpn_rtnl *rtnl, const struct ovpn_ip *dst,
		   struct ovpn_route *route);
/* Like ovpn_route_get(), for a socket that is bound to the device @ifindex, unless that is 0. */
int ovpn_route_get_through(struct ovpn_rtnl *rtnl, const struct ovpn_ip *dst,
			   uint32_t ifindex, struct ovpn_route *route);
/*
 * The main table's unicast and unreachable routes of @family, or of both for
 * AF_UNSPEC. @fn must make no request on @rtnl.
 */
int ovpn_route_dump(struct ovpn_rtnl *rtnl, sa_family_t family,
		    ovpn_route_fn fn, void *arg);
/* Like ovpn_route_dump(), for every table. */
int ovpn_route_dump_tables(struct ovpn_rtnl *rtnl, sa_family_t family,
			   ovpn_route_fn fn, void *arg);

/* Adds @rule after the other rules of its priority, even if one of them is identical. */
int ovpn_rule_add(struct ovpn_rtnl *rtnl, const struct ovpn_rule *rule);
/* Deletes the first rule that matches. -ENOENT: there is none. */
int ovpn_rule_del(struct ovpn_rtnl *rtnl, const struct ovpn_rule *rule);
/* Lists the rules in the order in which they apply. @fn must make no request on @rtnl. */
int ovpn_rule_dump(struct ovpn_rtnl *rtnl, sa_family_t family, ovpn_rule_fn fn,
		   void *arg);

/*
 * Makes the socket readable whenever routes or rules may have changed.
 * ovpn_rtnl_dispatch() empties it.
 */
int ovpn_rtnl_follow_routes(struct ovpn_rtnl *rtnl);
/*
 * Has ovpn_rtnl_dispatch() call @fn for each IPv4 or IPv6 route that is added or deleted, in
 * any table. The socket can then have no other subscription.
 */
int ovpn_rtnl_subscribe_routes(struct ovpn_rtnl *rtnl, ovpn_route_event_fn fn, void *arg);

#endif /* LIBOVPN_RTNL_H */
