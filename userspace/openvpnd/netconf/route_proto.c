// SPDX-License-Identifier: MIT
/* Acquires a routing protocol number, and cleans up after daemons that were killed. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/ip.h"
#include "libovpn/nflog.h"
#include "netconf/route_proto.h"
#include "netconf/route_rules.h"
#include "util/log.h"

/* Neither the kernel nor iproute2 assigns these routing protocol numbers. */
#define FIRST_PROTOCOL	161
#define LAST_PROTOCOL	176
/* Far from the low groups that firewalls log to. */
#define LOG_GROUP_BASE	61000

/* The routes of all daemons in this network namespace, running or killed. */
struct daemon_routes {
	struct ovpn_route *routes;
	size_t count;
	/* By protocol number */
	bool used[LAST_PROTOCOL + 1], blocks[LAST_PROTOCOL + 1];
	uint32_t owners[LAST_PROTOCOL + 1];
};

/* The fallback for a kernel without nflog. It is weaker, as any user can bind such a name. */
static int bind_abstract_name(uint8_t protocol)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int len = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
			   "openvpnd/route-protocol/%u", protocol);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0 && bind(fd, (struct sockaddr *)&name,
			    offsetof(struct sockaddr_un, sun_path) + 1 + len)) {
		close(fd);
		return -1;
	}
	return fd;
}

static bool try_acquire(struct route_proto *proto, uint8_t protocol)
{
	int fd = ovpn_nflog_bind(LOG_GROUP_BASE + protocol);

	if (fd == -EOPNOTSUPP)
		fd = bind_abstract_name(protocol);
	if (fd < 0)
		return false;
	proto->protocol = protocol;
	proto->fd = fd;
	return true;
}

void route_proto_release(struct route_proto *proto)
{
	if (proto->protocol)
		close(proto->fd);
	proto->protocol = 0;
}

bool route_proto_is_reserved(uint8_t protocol)
{
	return protocol >= FIRST_PROTOCOL && protocol <= LAST_PROTOCOL;
}

bool route_proto_is_block(const struct ovpn_route *route)
{
	return route->unreachable && route->prefix_len < 8 * ovpn_ip_len(&route->dst) &&
	       route->metric != BLOCK_IPV6_METRIC && route->metric != BYPASS_HOLE_METRIC;
}

/* No packet takes a route to 0.0.0.0/32. Its metric records the owner id of the blocks. */
static bool is_owner_route(const struct ovpn_route *route)
{
	return route->unreachable && route->dst.family == AF_INET && route->prefix_len == 32 &&
	       !route->dst.v4.s_addr;
}

static void collect(const struct ovpn_route *route, void *arg)
{
	struct daemon_routes *found = arg;
	struct ovpn_route *routes;

	if (!route_proto_is_reserved(route->protocol) ||
	    (route->table && route->table != route_proto_table(route->protocol)))
		return;
	found->used[route->protocol] = true;
	found->blocks[route->protocol] |= route_proto_is_block(route);
	if (is_owner_route(route))
		found->owners[route->protocol] = route->metric;
	routes = reallocarray(found->routes, found->count + 1, sizeof(*routes));
	if (!routes)
		return;
	routes[found->count++] = *route;
	found->routes = routes;
}

static void note_rule(const struct ovpn_rule *rule, void *arg)
{
	struct daemon_routes *found = arg;

	if (route_proto_is_reserved(rule->protocol))
		found->used[rule->protocol] = true;
}

static struct daemon_routes list_daemon_routes(struct ovpn_rtnl *rtnl)
{
	struct daemon_routes found = {};

	ovpn_route_dump_tables(rtnl, AF_UNSPEC, collect, &found);
	ovpn_rule_dump(rtnl, AF_INET, note_rule, &found);
	ovpn_rule_dump(rtnl, AF_INET6, note_rule, &found);
	return found;
}

static bool is_fail_closed_route(const struct ovpn_route *route)
{
	return route_proto_is_block(route) || is_owner_route(route) ||
	       (!route->table && (!route->unreachable || route->metric == BYPASS_HOLE_METRIC));
}

static void reclaim(struct ovpn_rtnl *rtnl, const struct daemon_routes *found,
		    uint8_t protocol, bool keep_blocks)
{
	for (size_t i = 0; i < found->count; i++) {
		const struct ovpn_route *route = &found->routes[i];

		if (route->protocol == protocol && !(keep_blocks && is_fail_closed_route(route)) &&
		    !ovpn_route_del(rtnl, route))
			log_event("reclaimed the route to %s/%u from a daemon that did not exit cleanly",
				  ip_text(&route->dst).s, route->prefix_len);
	}
	if (keep_blocks)
		return;
	route_rules_set(rtnl, &(struct rule_spec){ AF_INET, .protocol = protocol });
	route_rules_set(rtnl, &(struct rule_spec){ AF_INET6, .protocol = protocol });
}

void route_proto_delete_orphans(struct ovpn_rtnl *rtnl)
{
	struct daemon_routes found = list_daemon_routes(rtnl);

	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++) {
		struct route_proto proto;

		if (!found.used[protocol] || found.blocks[protocol] ||
		    !try_acquire(&proto, protocol))
			continue;
		reclaim(rtnl, &found, protocol, false);
		route_proto_release(&proto);
	}
	free(found.routes);
}

void route_proto_inherit(struct route_proto *proto, struct ovpn_rtnl *rtnl)
{
	struct daemon_routes found = list_daemon_routes(rtnl);

	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++) {
		struct route_proto other;

		if (!found.blocks[protocol])
			continue;
		if (!proto->protocol && found.owners[protocol] == proto->owner &&
		    try_acquire(proto, protocol)) {
			proto->has_owner_route = true;
			reclaim(rtnl, &found, protocol, true);
		} else if (try_acquire(&other, protocol)) {
			route_proto_release(&other);
			log_warn("another client did not exit cleanly, and its blocks still stop traffic; start it again, or clear them with: for f in -4 -6; do ip $f route flush table all proto %d; ip $f rule flush protocol %d; done",
				 protocol, protocol);
		}
	}
	free(found.routes);
}

void route_proto_set_owner_route(struct route_proto *proto, struct ovpn_rtnl *rtnl, bool present)
{
	const struct ovpn_route route = {
		.dst.family = AF_INET,
		.prefix_len = 32,
		.metric = proto->owner,
		.table = route_proto_table(proto->protocol),
		.protocol = proto->protocol,
		.unreachable = true,
	};

	if (!proto->protocol)
		return;
	if (present)
		ovpn_route_add(rtnl, &route);
	else if (proto->has_owner_route)
		ovpn_route_del(rtnl, &route);
	proto->has_owner_route = present;
}

void route_proto_acquire(struct route_proto *proto, struct ovpn_rtnl *rtnl)
{
	struct daemon_routes found;

	if (proto->protocol)
		return;
	/* Routes left with the number that we get would otherwise look like ours. */
	route_proto_delete_orphans(rtnl);
	found = list_daemon_routes(rtnl);
	free(found.routes);
	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++)
		if (!found.used[protocol] && try_acquire(proto, protocol))
			return;
}
