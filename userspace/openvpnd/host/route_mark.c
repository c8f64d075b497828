// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "host/log.h"
#include "host/route_mark.h"
#include "util/ip.h"

/* Neither the kernel nor iproute2 gives these to anyone. */
#define FIRST_PROTOCOL	161
#define LAST_PROTOCOL	176

struct marked_routes {
	struct ovpn_route *routes;
	size_t count;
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

static void collect(const struct ovpn_route *route, void *arg)
{
	struct marked_routes *marked = arg;
	struct ovpn_route *routes;

	if (route->protocol < FIRST_PROTOCOL || route->protocol > LAST_PROTOCOL)
		return;
	routes = reallocarray(marked->routes, marked->count + 1, sizeof(*routes));
	if (!routes)
		return;
	routes[marked->count++] = *route;
	marked->routes = routes;
}

void route_mark_delete_orphans(struct ovpn_rtnl *rtnl)
{
	struct marked_routes marked = {};

	ovpn_route_dump(rtnl, AF_UNSPEC, collect, &marked);
	for (size_t i = 0; i < marked.count; i++) {
		const struct ovpn_route *route = &marked.routes[i];
		struct route_mark mark;

		if (!try_to_hold(&mark, route->protocol))
			continue;
		if (!ovpn_route_del(rtnl, route))
			log_event("reclaimed the route to %s/%u from a daemon that did not exit cleanly",
				  ip_text(&route->dst).s, route->prefix_len);
		route_mark_release(&mark);
	}
	free(marked.routes);
}

void route_mark_take(struct route_mark *mark, struct ovpn_rtnl *rtnl)
{
	if (mark->protocol)
		return;
	/* Or those of the number's last holder would pass for ours. */
	route_mark_delete_orphans(rtnl);
	for (int protocol = FIRST_PROTOCOL; protocol <= LAST_PROTOCOL; protocol++)
		if (try_to_hold(mark, protocol))
			return;
}
