// SPDX-License-Identifier: MIT
/* Keeps the policy rules in step with our routes and flows, and watches the host's routes. */
#include <errno.h>
#include <linux/fib_rules.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "netconf/network.h"
#include "netconf/route_hold.h"
#include "netconf/route_rules.h"
#include "util/log.h"

#define LOOPBACK_IFINDEX 1
/* Between two batches of routes, so that the loop reads its sockets. */
#define PAUSE_MS 1

struct network {
	struct ovpn_rtnl *rtnl;
	uint32_t ifindex;		/* of the tunnel's device */
	struct route_proto proto;
	struct ifconfig ifconfig;
	struct route_set routes;
	struct bypasses bypasses;
	struct network_flow *flows;
	bool block_dns;
	uint32_t fwmark;		/* the option "mark" */
	char bind_dev[IF_NAMESIZE];

	struct ovpn_rtnl *changes;	/* receives the kernel's route notifications */
	struct watch *watch;
	event_fn changed;
	void *changed_arg;
	bool change_is_due;		/* @changed waits for @routes to be no longer busy */

	uv_loop_t *loop;
	struct timer *timer;		/* goes on with @routes */
	event_fn routes_done;
	void *routes_done_arg;
};

struct ifconfig *network_ifconfig(struct network *network)
{
	return &network->ifconfig;
}

void network_set_device(struct network *network, uint32_t ifindex)
{
	network->ifindex = ifindex;
	network->ifconfig = (struct ifconfig){ network->rtnl, .ifindex = ifindex };
	network->routes.ifindex = ifindex;
}

void network_hold_routes(struct network *network, bool hold)
{
	route_hold_delete(&network->routes.hold, network->rtnl);
	if (!hold)
		return;
	route_proto_acquire(&network->proto, network->rtnl);
	route_hold_add(&network->routes.hold, network->rtnl, network->ifindex,
		       network->proto.protocol);
}

/* The rule matches the source port, since rp_filter would not see an fwmark on the answers. */
static struct ovpn_rule rule_for(const struct network_flow *flow)
{
	return (struct ovpn_rule){
		.dst = flow->dst,
		.dst_len = flow->route.prefix_len,
		.ip_protocol = flow->ip_protocol,
		.source_port = flow->source_port,
		.local_only = true,
		.action = FR_ACT_TO_TBL,
		.table = flow->route.table,
	};
}

static int set_rules(struct network *network, sa_family_t family)
{
	struct ovpn_rule exceptions[ROUTE_RULES_MAX_EXCEPTIONS];
	struct rule_spec spec = { family, .ifindex = network->ifindex, .exceptions = exceptions };
	const struct network_flow *flow;

	for (size_t i = 0; i < network->routes.count; i++) {
		const struct added_route *added = &network->routes.routes[i];

		if (!route_set_relies_on(&network->routes, added))
			continue;
		spec.block_dns |= network->block_dns && added->kind == ROUTE_BLOCK;
		if (added->route.dst.family != family)
			continue;
		spec.redirect |= route_is_essential(added->kind);
		spec.block |= added->kind == ROUTE_BLOCK;
	}
	DL_FOREACH(network->flows, flow)
		if (flow->dst.family == family &&
		    spec.exception_count < ARRAY_SIZE(exceptions) - 1)
			exceptions[spec.exception_count++] = rule_for(flow);
	/* The kernel shows rp_filter a packet's ports only if a rule without "iif lo" asks. */
	if (family == AF_INET && spec.exception_count)
		exceptions[spec.exception_count++] = (struct ovpn_rule){
			.source_port = exceptions[0].source_port,
			.action = FR_ACT_NOP,
		};

	if (spec.redirect)
		route_proto_acquire(&network->proto, network->rtnl);
	spec.protocol = network->proto.protocol;
	if (!spec.protocol)
		return spec.redirect ? -EUSERS : 0;
	return route_rules_set(network->rtnl, &spec);
}

static bool set_all_rules(struct network *network)
{
	int err4 = set_rules(network, AF_INET), err6 = set_rules(network, AF_INET6);

	if (err4 || err6)
		log_error("cannot set the routing rules: %s; without them traffic may bypass the tunnel",
			  strerror(-(err4 ?: err6)));
	return !err4 && !err6;
}

void network_block_dns(struct network *network, bool block)
{
	if (network->block_dns == block)
		return;
	network->block_dns = block;
	set_all_rules(network);
}

/* Returns whether there is work left. */
static bool schedule_routes(struct network *network)
{
	if (!route_set_is_busy(&network->routes))
		return false;
	uv_update_time(network->loop);
	timer_start(network->timer, PAUSE_MS);
	return true;
}

static void continue_routes(void *arg)
{
	struct network *network = arg;
	bool was_adding = route_set_is_adding(&network->routes);
	event_fn done = network->routes_done;

	route_set_continue(&network->routes);
	if (was_adding && !route_set_is_adding(&network->routes))
		set_all_rules(network);
	if (schedule_routes(network))
		return;

	network->routes_done = NULL;
	if (done)
		done(network->routes_done_arg);
	if (network->change_is_due && !route_set_is_busy(&network->routes)) {
		network->change_is_due = false;
		network->changed(network->changed_arg);
	}
}

bool network_set_routes(struct network *network, const struct planned_route *routes, size_t count)
{
	enum route_set_result result = route_set_replace(&network->routes, routes, count);
	bool ok;

	if (result == ROUTE_SET_NO_MEMORY)
		return false;
	/* Before old blocks go, or our rules would refuse what is now to leave by the uplink. */
	ok = set_all_rules(network);
	if (!route_set_is_adding(&network->routes))
		route_set_continue(&network->routes);
	schedule_routes(network);
	return ok && result == ROUTE_SET_OK;
}

bool network_await_routes(struct network *network, event_fn fn, void *arg)
{
	if (!route_set_is_busy(&network->routes))
		return false;
	network->routes_done = fn;
	network->routes_done_arg = arg;
	return true;
}

bool network_repair(struct network *network)
{
	bool lost;

	if (route_set_restore(&network->routes, &lost)) {
		set_rules(network, AF_INET);
		set_rules(network, AF_INET6);
	}
	schedule_routes(network);
	return lost;
}

struct bypasses *network_bypasses(struct network *network)
{
	return &network->bypasses;
}

void network_add_bypass(struct network *network, const struct bypass *bypass)
{
	struct bypasses *bypasses = &network->bypasses;
	struct bypass *list = reallocarray(bypasses->list, bypasses->count + 1, sizeof(*list));

	if (!list) {
		log_error("out of memory");
		return;
	}
	list[bypasses->count++] = *bypass;
	bypasses->list = list;
}

static void inherit_route(const struct ovpn_route *route, void *arg)
{
	struct network *network = arg;
	const struct added_route *added;

	if (route->protocol != network->proto.protocol)
		return;
	added = route_set_inherit(&network->routes, route);
	if (added && added->kind == ROUTE_BYPASS)
		network_add_bypass(network, &(struct bypass){ added->route, .inherited = true });
}

size_t network_inherit_blocks(struct network *network, uint32_t owner,
			      struct ip_prefix *blocked, size_t max)
{
	size_t count = 0;

	network->proto.owner = owner;
	route_proto_inherit(&network->proto, network->rtnl);
	if (network->proto.protocol)
		ovpn_route_dump(network->rtnl, AF_UNSPEC, inherit_route, network);
	route_set_sort(&network->routes);

	for (size_t i = 0; i < network->routes.count && count < max; i++) {
		const struct added_route *added = &network->routes.routes[i];

		if (added->kind == ROUTE_BLOCK)
			blocked[count++] = (struct ip_prefix){ added->route.dst,
							       added->route.prefix_len };
	}
	return count;
}

void network_configure(struct network *network, const struct config *config)
{
	network->fwmark = config->mark;
	snprintf(network->bind_dev, sizeof(network->bind_dev), "%s", config->bind_dev ?: "");
}

static bool find_uplink(struct network *network, struct uplink_query query,
			struct ovpn_route *uplink)
{
	query.own_ifindex = network->ifindex;
	query.own_protocol = network->proto.protocol;
	return route_rules_find_uplink(network->rtnl, &query, uplink);
}

bool network_find_uplink(struct network *network, const struct ovpn_ip *dst,
			 unsigned int max_len, struct ovpn_route *uplink)
{
	return find_uplink(network, (struct uplink_query){ *dst, .max_len = max_len }, uplink);
}

bool network_find_transport_uplink(struct network *network, const struct ovpn_ip *dst,
				   struct ovpn_route *uplink)
{
	return find_uplink(network, (struct uplink_query){
		*dst, UINT_MAX, network->fwmark,
		.bound_ifindex = *network->bind_dev ? if_nametoindex(network->bind_dev) : 0,
	}, uplink);
}

void network_begin_flow(struct network *network, struct network_flow *flow, int fd)
{
	const struct uplink_query query = { flow->dst, UINT_MAX, .fwmark = network->fwmark };
	bool link_local = flow->dst.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&flow->dst.v6);
	struct ovpn_route *route = &flow->route;

	/* A firewall that accepts the transport by its "mark" then accepts this flow too. */
	if (network->fwmark)
		setsockopt(fd, SOL_SOCKET, SO_MARK, &network->fwmark, sizeof(network->fwmark));
	if (!link_local &&
	    (network_is_own_address(network, &flow->dst) || !find_uplink(network, query, route)))
		return;
	route_proto_acquire(&network->proto, network->rtnl);
	if (!network->proto.protocol)
		return;

	route->dst = flow->dst;
	route->prefix_len = 8 * ovpn_ip_len(&flow->dst);
	route->protocol = network->proto.protocol;
	/* The main table has the route to a link-local address. */
	route->table = link_local ? 0 : route_proto_table(route->protocol);
	/* A metric of its own keeps the route apart from that of another flow to @dst. */
	route->metric = flow->ip_protocol << 16 | flow->source_port;
	DL_APPEND(network->flows, flow);
	if (set_rules(network, flow->dst.family) ||
	    (route->table && ovpn_route_add(network->rtnl, route)))
		log_warn("cannot route our look-up at %s past the tunnel: %s",
			 ip_text(&flow->dst).s, ovpn_rtnl_error(network->rtnl));
}

void network_end_flow(struct network *network, struct network_flow *flow)
{
	if (!flow->prev)
		return;
	DL_DELETE(network->flows, flow);
	flow->prev = NULL;
	set_rules(network, flow->dst.family);
	if (flow->route.table)
		ovpn_route_del(network->rtnl, &flow->route);
}

bool network_is_own_address(struct network *network, const struct ovpn_ip *ip)
{
	struct ovpn_route route;

	return !ovpn_route_get(network->rtnl, ip, &route) &&
	       route.ifindex == LOOPBACK_IFINDEX;
}

bool network_routes_outside_tunnel(struct network *network, const struct ovpn_ip *dst)
{
	struct ovpn_route route;

	return !ovpn_route_get(network->rtnl, dst, &route) && !route.unreachable &&
	       route.ifindex != network->ifindex;
}

static void on_change(void *arg)
{
	struct network *network = arg;

	ovpn_rtnl_dispatch(network->changes);
	network->change_is_due = route_set_is_busy(&network->routes);
	if (!network->change_is_due)
		network->changed(network->changed_arg);
}

void network_watch(struct network *network, event_fn fn, void *arg)
{
	if (network->changed)
		return;
	network->changed = fn;
	network->changed_arg = arg;
	if (!ovpn_rtnl_open(&network->changes) && !ovpn_rtnl_follow_routes(network->changes))
		network->watch = watch_new(network->loop, ovpn_rtnl_fd(network->changes),
					   UV_READABLE, on_change, network);
	if (!network->watch)
		log_warn("cannot follow the host's routes, so a change of uplink will take a reconnection");
}

struct network *network_new(uv_loop_t *loop, uint32_t ifindex)
{
	struct network *network = calloc(1, sizeof(*network));
	struct timer *timer = network ? timer_new(loop, continue_routes, network) : NULL;
	int err = timer ? ovpn_rtnl_open(&network->rtnl) : -ENOMEM;

	if (err) {
		log_error("cannot open a routing socket: %s", strerror(-err));
		timer_free(timer);
		free(network);
		return NULL;
	}
	network->loop = loop;
	network->timer = timer;
	network->routes = (struct route_set){ network->rtnl, .proto = &network->proto };
	network_set_device(network, ifindex);
	route_proto_delete_orphans(network->rtnl);
	return network;
}

void network_free(struct network *network)
{
	if (!network)
		return;
	route_set_clear(&network->routes);
	set_all_rules(network);
	timer_free(network->timer);
	ifconfig_delete(&network->ifconfig);
	route_proto_release(&network->proto);
	free(network->bypasses.list);
	watch_free(network->watch);
	ovpn_rtnl_close(network->changes);
	ovpn_rtnl_close(network->rtnl);
	free(network);
}
