// SPDX-License-Identifier: MIT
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

/* Neither the kernel nor iproute2 gives these to anyone. */
#define FIRST_PROTOCOL	161
#define LAST_PROTOCOL	176
/* Far from the low groups that firewalls log to. */
#define LOG_GROUP_BASE	61000

struct marked_routes {
	struct ovpn_route *routes;
	size_t count;
	/* By protocol number */
	bool used[LAST_PROTOCOL + 1], blocks[LAST_PROTOCOL + 1];
	uint32_t owners[LAST_PROTOCOL + 1];
};

/* For a kernel without log groups. Any user could take such a name. */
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

static bool try_to_hold(struct route_proto *mark, uint8_t protocol)
{
	int fd = ovpn_nflog_bind(LOG_GROUP_BASE + protocol);

	if (fd == -EOPNOTSUPP)
		fd = bind_abstract_name(protocol);
	if (fd < 0)
		return false;
	mark->protocol = protocol;
	mark->fd = fd;
	return true;
}

void route_proto_release(struct route_proto *mark)
{
	if (mark->protocol)
		close(mark->fd);
	mark->protocol = 0;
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

/* No packet takes a route to 0.0.0.0/32. Its metric is the owner. */
static bool is_owner_route(const struct ovpn_route *route)
{
	return route->unreachable && route->dst.family == AF_INET && route->prefix_len == 32 &&
	       !route->dst.v4.s_addr;
}

static void collect(const struct ovpn_route *route, void *arg)
{
	struct marked_routes *marked = arg;
	struct ovpn_route *routes;

	if (!route_proto_is_reserved(route->protocol) ||
	    (route->table && route->table != route_proto_table(route->protocol)))
		return;
	marked->used[route->protocol] = true;
	marked->blocks[route->protocol] |= route_proto_is_block(route);
	if (is_owner_route(route))
		marked->owners[route->protocol] = route->metric;
	routes = reallocarray(marked->routes, marked->count + 1, sizeof(*routes));
	if (!routes)
		return;
	routes[marked->count++] = *route;
	marked->routes = routes;
}

static void note_rule(const struct ovpn_rule *rule, void *arg)
{
	struct marked_routes *marked = arg;

	if (route_proto_is_reserved(rule->protocol))
		marked->used[rule->protocol] = true;
}

static struct marked_routes list_marked(struct ovpn_rtnl *rtnl)
{
	struct marked_routes marked = {};

	ovpn_route_dump_tables(rtnl, AF_UNSPEC, collect, &marked);
	ovpn_rule_dump(rtnl, AF_INET, note_rule, &marked);
	ovpn_rule_dump(rtnl, AF_INET6, note_rule, &marked);
	return marked;
}

static bool lasts_with_blocks(const struct ovpn_route *route)
{
	return route_proto_is_block(route) || is_owner_route(route) ||
	       (!route->table && (!route->unreachable || route->metric == BYPASS_HOLE_METRIC));
}

static void reclaim(struct ovpn_rtnl *rtnl, const struct marked_routes *marked,
		    uint8_t protocol, bool stay_closed)
{
	for (size_t i = 0; i < marked->count; i++) {
		const struct ovpn_route *route = &marked->routes[i];

		if (route->protocol == protocol && !(stay_closed && lasts_with_blocks(route)) &&
		    !ovpn_route_del(rtnl, route))
			log_event("reclaimed the route to %s/%u from a daemon that did not exit cleanly",
				  ip_text(&route->dst).s, route->prefix_len);
	}
	if (stay_closed)
		return;
	route_rules_set(rtnl, &(struct rule_spec){ AF_INET, .protocol = protocol });
	route_rules_set(rtnl, &(struct rule_spec){ AF_INET6, .protocol = protocol });
}

void route_proto_delete_orphans(struct ovpn_rtnl *rtnl)
{
	struct marked_routes marked = list_marked(rtnl);

	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++) {
		struct route_proto mark;

		if (!marked.used[protocol] || marked.blocks[protocol] ||
		    !try_to_hold(&mark, protocol))
			continue;
		reclaim(rtnl, &marked, protocol, false);
		route_proto_release(&mark);
	}
	free(marked.routes);
}

void route_proto_inherit(struct route_proto *mark, struct ovpn_rtnl *rtnl)
{
	struct marked_routes marked = list_marked(rtnl);

	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++) {
		struct route_proto other;

		if (!marked.blocks[protocol])
			continue;
		if (!mark->protocol && marked.owners[protocol] == mark->owner &&
		    try_to_hold(mark, protocol)) {
			mark->has_owner_route = true;
			reclaim(rtnl, &marked, protocol, true);
		} else if (try_to_hold(&other, protocol)) {
			route_proto_release(&other);
			log_warn("another client did not exit cleanly, and its blocks still stop traffic; start it again, or clear them with: for f in -4 -6; do ip $f route flush table all proto %d; ip $f rule flush protocol %d; done",
				 protocol, protocol);
		}
	}
	free(marked.routes);
}

void route_mark_show_owner(struct route_proto *mark, struct ovpn_rtnl *rtnl, bool show)
{
	const struct ovpn_route route = {
		.dst.family = AF_INET,
		.prefix_len = 32,
		.metric = mark->owner,
		.table = route_proto_table(mark->protocol),
		.protocol = mark->protocol,
		.unreachable = true,
	};

	if (!mark->protocol)
		return;
	if (show)
		ovpn_route_add(rtnl, &route);
	else if (mark->has_owner_route)
		ovpn_route_del(rtnl, &route);
	mark->has_owner_route = show;
}

void route_proto_take(struct route_proto *mark, struct ovpn_rtnl *rtnl)
{
	struct marked_routes marked;

	if (mark->protocol)
		return;
	/* Or those of the number's last holder would pass for ours. */
	route_proto_delete_orphans(rtnl);
	marked = list_marked(rtnl);
	free(marked.routes);
	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++)
		if (!marked.used[protocol] && try_to_hold(mark, protocol))
			return;
}
