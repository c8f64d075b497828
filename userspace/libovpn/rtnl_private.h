/* SPDX-License-Identifier: MIT */
/* Private to libovpn: what link.c, route.c and rule.c share. */
#ifndef LIBOVPN_RTNL_PRIVATE_H
#define LIBOVPN_RTNL_PRIVATE_H

#include "libovpn/conn.h"
#include "libovpn/rtnl.h"

struct ovpn_rtnl {
	struct ovpn_conn conn;		/* first, for deliver_event() */
	ovpn_link_event_fn event_fn;
	ovpn_route_event_fn route_event_fn;
	void *event_arg;
	struct ovpn_rtnl *lookups;	/* for the requests that decoding an event needs */
};

#endif /* LIBOVPN_RTNL_PRIVATE_H */
