// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "host/log.h"
#include "host/route_mark.h"
#include "host/route_rules.h"
#include "util/ip.h"

/* Neither the kernel nor iproute2 gives these to anyone. */
#define FIRST_PROTOCOL	161
#define LAST_PROTOCOL	176

struct marked_routes {
	struct ovpn_route *routes;
	size_t count;
	/* By protocol number */
	bool used[LAST_PROTOCOL + 1], blocks[LAST_PROTOCOL + 1];
};

static bool try_to_hold(struct route_mark *mark, uint8_t protocol)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int len = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
			   "openvpnd/route-protocol/%u", protocol);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;
	if (bind(fd, (struct sockaddr *)&name,
		 offsetof(struct sockaddr_un, sun_path) + 1 + len)) {
		close(fd);
		return false;
	}
	*mark = (struct route_mark){ protocol, fd };
	return true;
}

void route_mark_release(struct route_mark *mark)
{
	if (mark->protocol)
		close(mark->fd);
	mark->protocol = 0;
}

bool route_mark_is_reserved(uint8_t protocol)
{
	return protocol >= FIRST_PROTOCOL && protocol <= LAST_PROTOCOL;
}

bool route_mark_is_block(const struct ovpn_route *route)
{
	return route->unreachable && route->prefix_len < 8 * ovpn_ip_len(&route->dst) &&
	       route->metric != BLOCK_IPV6_METRIC;
}

static void collect(const struct ovpn_route *route, void *arg)
{
	struct marked_routes *marked = arg;
	struct ovpn_route *routes;

	if (!route_mark_is_reserved(route->protocol) ||
	    (route->table && route->table != route_mark_table(route->protocol)))
		return;
	marked->used[route->protocol] = true;
	marked->blocks[route->protocol] |= route_mark_is_block(route);
	routes = reallocarray(marked->routes, marked->count + 1, sizeof(*routes));
	if (!routes)
		return;
	routes[marked->count++] = *route;
	marked->routes = routes;
}

static void note_rule(const struct ovpn_rule *rule, void *arg)
{
	struct marked_routes *marked = arg;

	if (route_mark_is_reserved(rule->protocol))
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

static void reclaim(struct ovpn_rtnl *rtnl, const struct marked_routes *marked,
		    uint8_t protocol, bool stay_closed)
{
	for (size_t i = 0; i < marked->count; i++) {
		const struct ovpn_route *route = &marked->routes[i];

		if (route->protocol == protocol && !(stay_closed && route_mark_is_block(route)) &&
		    !ovpn_route_del(rtnl, route))
			log_event("reclaimed the route to %s/%u from a daemon that did not exit cleanly",
				  ip_text(&route->dst).s, route->prefix_len);
	}
	if (stay_closed)
		return;
	route_rules_set(rtnl, &(struct rule_wishes){ AF_INET, .protocol = protocol });
	route_rules_set(rtnl, &(struct rule_wishes){ AF_INET6, .protocol = protocol });
}

/* @heir may be NULL. */
static void reclaim_all(struct ovpn_rtnl *rtnl, struct route_mark *heir)
{
	struct marked_routes marked = list_marked(rtnl);

	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++) {
		bool blocks = marked.blocks[protocol];
		bool inherits = heir && blocks && !heir->protocol;
		struct route_mark mark;

		if (!marked.used[protocol] || (blocks && !heir) || !try_to_hold(&mark, protocol))
			continue;
		reclaim(rtnl, &marked, protocol, inherits);
		if (inherits)
			*heir = mark;
		else
			route_mark_release(&mark);
	}
	free(marked.routes);
}

void route_mark_delete_orphans(struct ovpn_rtnl *rtnl)
{
	reclaim_all(rtnl, NULL);
}

void route_mark_inherit(struct route_mark *mark, struct ovpn_rtnl *rtnl)
{
	reclaim_all(rtnl, mark);
}

void route_mark_take(struct route_mark *mark, struct ovpn_rtnl *rtnl)
{
	struct marked_routes marked;

	if (mark->protocol)
		return;
	/* Or those of the number's last holder would pass for ours. */
	route_mark_delete_orphans(rtnl);
	marked = list_marked(rtnl);
	free(marked.routes);
	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++)
		if (!marked.used[protocol] && try_to_hold(mark, protocol))
			return;
}
