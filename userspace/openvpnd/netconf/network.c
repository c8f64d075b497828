// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/fib_rules.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "netconf/network.h"
#include "netconf/route_proto.h"
#include "netconf/route_rules.h"
#include "util/log.h"

#define LOOPBACK_IFINDEX	1
/* What the kernel gives an IPv6 route that names none */
#define IPV6_METRIC		1024

struct added_route {
	struct ovpn_route route;	/* first, for compare_routes() */
	uint32_t metric;		/* the one that it got */
	enum route_need need;
	bool stays;
};

/* The host's IPv6 routes, sorted, which ours may have to outrank by their metric. */
struct rivals {
	struct ovpn_route *routes;
	size_t count, room;
	uint32_t own_ifindex;
	bool listed;
};

struct network {
	struct ovpn_rtnl *rtnl;
	uint32_t ifindex;
	struct route_proto mark;
	struct ovpn_address addresses[2];	/* an unused one has no family */
	struct added_route *routes;		/* sorted */
	size_t route_count;
	bool block_is_ahead;			/* of our routes, having been added later */
	bool block_dns;
	struct bypasses bypasses;
	struct network_flow *flows;
	uint32_t fwmark;
	char bind_dev[IF_NAMESIZE];

	struct ovpn_rtnl *changes;
	struct watch *watch;
	event_fn changed;
	void *changed_arg;
};

struct ovpn_address network_ipv4_address(const struct config *config)
{
	const struct ovpn_ip *second = &config->ifconfig_peer_or_mask;
	int mask_len = ip_netmask_len(second);

	/* No peer is in 255/8, so that is a netmask whatever the topology. */
	if (mask_len >= (config->topology == TOPOLOGY_SUBNET ? 1 : 8))
		return (struct ovpn_address){ config->ifconfig_local,
					      .prefix_len = mask_len };
	return (struct ovpn_address){ config->ifconfig_local, *second, 32 };
}

bool network_device_has_ipv6(struct network *network)
{
	struct ovpn_link link;

	return ovpn_link_get(network->rtnl, &(struct ovpn_dev){ .ifindex = network->ifindex },
			     &link) || link.has_ipv6;
}

bool network_add_addresses(struct network *network, const struct config *config)
{
	const struct ovpn_address addresses[] = {
		network_ipv4_address(config),
		{ config->ifconfig_ipv6.ip, .prefix_len = config->ifconfig_ipv6.len },
	};

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		const struct ovpn_address *address = &addresses[i];

		if (!address->local.family)
			continue;
		if (address->local.family == AF_INET6 && config->ifconfig_local.family &&
		    !config->is_server && !network_device_has_ipv6(network)) {
			log_warn("the device cannot have IPv6 (disable_ipv6, or an MTU below 1280), so the tunnel carries IPv4 only");
			continue;
		}
		if (ovpn_address_add(network->rtnl, network->ifindex, address)) {
			log_error("cannot add the address %s/%u: %s",
				  ip_text(&address->local).s, address->prefix_len,
				  ovpn_rtnl_error(network->rtnl));
			return false;
		}
		if (!network->addresses[i].local.family)
			log_detail("added the address %s/%u",
				   ip_text(&address->local).s, address->prefix_len);
		network->addresses[i] = *address;
	}
	return true;
}

/* What cannot be deleted has gone already, with the device or by hand. */
void network_delete_addresses(struct network *network)
{
	for (size_t i = 0; i < ARRAY_SIZE(network->addresses); i++)
		if (network->addresses[i].local.family)
			ovpn_address_del(network->rtnl, network->ifindex,
					 &network->addresses[i]);
	memset(network->addresses, 0, sizeof(network->addresses));
}

static int compare_ips(const struct ovpn_ip *a, const struct ovpn_ip *b)
{
	if (a->family != b->family || !a->family)
		return a->family - b->family;
	return memcmp(&a->v6, &b->v6, ovpn_ip_len(a));
}

static int compare_numbers(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static int compare_routes(const void *one, const void *other)
{
	const struct ovpn_route *a = one, *b = other;

	return compare_ips(&a->dst, &b->dst) ?:
	       compare_numbers(a->prefix_len, b->prefix_len) ?:
	       compare_ips(&a->gateway, &b->gateway) ?:
	       compare_numbers(a->ifindex, b->ifindex) ?:
	       compare_numbers(a->metric, b->metric) ?:
	       compare_numbers(a->unreachable, b->unreachable);
}

static struct added_route *find_added(const struct network *network,
				      const struct ovpn_route *route)
{
	if (!network->route_count)
		return NULL;
	return bsearch(route, network->routes, network->route_count,
		       sizeof(*network->routes), compare_routes);
}

static struct ovpn_route as_added(const struct added_route *added)
{
	struct ovpn_route route = added->route;

	route.metric = added->metric;
	return route;
}

static int compare_places(const void *one, const void *other)
{
	const struct ovpn_route *a = one, *b = other;

	return compare_ips(&a->dst, &b->dst) ?: compare_numbers(a->prefix_len, b->prefix_len);
}

static void collect_rival(const struct ovpn_route *route, void *arg)
{
	struct rivals *rivals = arg;

	if (route->ifindex == rivals->own_ifindex)
		return;
	if (rivals->count == rivals->room) {
		size_t room = 2 * rivals->room + 16;
		struct ovpn_route *routes = reallocarray(rivals->routes, room, sizeof(*routes));

		if (!routes)
			return;
		rivals->routes = routes;
		rivals->room = room;
	}
	rivals->routes[rivals->count++] = *route;
}

/* The lowest of the host's routes to the same place, or UINT32_MAX. */
static uint32_t rival_metric(struct network *network, struct rivals *rivals,
			     const struct ovpn_route *route)
{
	struct ovpn_route place = *route;
	const struct ovpn_route *rival;
	uint32_t metric = UINT32_MAX;

	if (!rivals->listed) {
		rivals->count = 0;
		rivals->listed = true;
		ovpn_route_dump(network->rtnl, AF_INET6, collect_rival, rivals);
		if (rivals->count)
			qsort(rivals->routes, rivals->count, sizeof(place), compare_places);
	}
	if (!rivals->count)
		return metric;

	for (unsigned int bit = place.prefix_len; bit < 128; bit++)
		place.dst.v6.s6_addr[bit / 8] &= ~(0x80 >> (bit % 8));
	rival = bsearch(&place, rivals->routes, rivals->count, sizeof(place), compare_places);
	while (rival && rival > rivals->routes && !compare_places(rival - 1, &place))
		rival--;
	for (; rival && rival < rivals->routes + rivals->count && !compare_places(rival, &place);
	     rival++)
		metric = MIN(metric, rival->metric);
	return metric;
}

/*
 * Of two IPv6 routes alike the older wins, so ours needs a lower metric. One that was
 * given a metric still yields to lower ones. Where there is no room, adding it fails.
 */
static uint32_t choose_metric(struct network *network, struct rivals *rivals,
			      const struct added_route *added)
{
	uint32_t rival, metric = added->route.metric;

	if (added->route.dst.family == AF_INET || added->need == ROUTE_UNLESS_PRESENT)
		return metric;
	rival = rival_metric(network, rivals, &added->route);
	if (added->need == ROUTE_BLOCK)
		return rival > BLOCK_IPV6_METRIC + 1 ? MIN(rival - 1, IPV6_METRIC + 1) :
						       IPV6_METRIC + 1;
	if (metric ? rival != metric : rival > IPV6_METRIC)
		return metric ?: IPV6_METRIC;
	return MAX(rival, 2) - 1;
}

static int put_route(struct network *network, const struct added_route *added)
{
	const struct ovpn_route route = as_added(added);
	int err = added->need == ROUTE_UNLESS_PRESENT ? ovpn_route_add(network->rtnl, &route) :
							ovpn_route_prepend(network->rtnl, &route);

	network->block_is_ahead |= !err && added->need == ROUTE_BLOCK;
	return err;
}

static void delete_route(struct network *network, const struct added_route *added)
{
	const struct ovpn_route route = as_added(added);

	ovpn_route_del(network->rtnl, &route);
}

static int add_route(struct network *network, struct rivals *rivals, struct added_route *added)
{
	const struct added_route *known = find_added(network, &added->route);
	struct ovpn_route *route = &added->route;
	bool in_device = route->ifindex == network->ifindex;
	int err;

	if (!in_device) {
		route_proto_take(&network->mark, network->rtnl);
		route->protocol = network->mark.protocol;
	}
	if (known && !(network->block_is_ahead && added->need == ROUTE_ESSENTIAL)) {
		added->metric = known->metric;
		err = put_route(network, added);
		rivals->listed &= err || added->need != ROUTE_BLOCK;
		return err == -EEXIST ? 0 : err;
	}

	if (known)
		delete_route(network, known);
	added->metric = choose_metric(network, rivals, added);
	err = put_route(network, added);
	/* The same route into our device was left by a daemon that was killed. */
	if (err == -EEXIST && in_device) {
		delete_route(network, added);
		err = put_route(network, added);
	}
	rivals->listed &= err || added->need != ROUTE_BLOCK;
	if (!err && !known)
		log_detail("added the %s %s/%u", added->need == ROUTE_BLOCK ? "block of" : "route to",
			   ip_text(&route->dst).s, route->prefix_len);
	return err;
}

static bool is_essential(enum route_need need)
{
	return need == ROUTE_ESSENTIAL || need == ROUTE_BLOCK;
}

/* Returns whether the tunnel can do without it. */
static bool report_failure(const struct network *network,
			   const struct wanted_route *wanted, int err)
{
	const struct ovpn_route *route = &wanted->route;
	bool leaks = is_essential(wanted->need);

	/* Where the whole host has no IPv6, none can leak. */
	if (route->dst.family == AF_INET6 && route->unreachable &&
	    (err == -EACCES || err == -EOPNOTSUPP || err == -EAFNOSUPPORT))
		return true;
	if (wanted->need != ROUTE_UNLESS_PRESENT || err != -EEXIST)
		log_line(leaks ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING,
			 "cannot add the route to %s/%u: %s%s", ip_text(&route->dst).s,
			 route->prefix_len, ovpn_rtnl_error(network->rtnl),
			 leaks ? "; without it traffic would bypass the tunnel" : "");
	return !leaks;
}

static void delete_routes_but(struct network *network,
			      const struct wanted_route *routes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct added_route *added = find_added(network, &routes[i].route);

		if (added)
			added->stays = true;
	}
	/* A route that was given twice stands twice, side by side. */
	for (size_t i = 0; i < network->route_count; i++)
		if (!find_added(network, &network->routes[i].route)->stays)
			delete_route(network, &network->routes[i]);
}

/* By ports, since rp_filter would not see a socket's mark on the answers. */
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
	struct rule_spec route_spec = { family, .ifindex = network->ifindex,
					.exceptions = exceptions };
	const struct network_flow *flow;

	for (size_t i = 0; i < network->route_count; i++) {
		const struct added_route *added = &network->routes[i];

		route_spec.block_dns |= network->block_dns && added->need == ROUTE_BLOCK;
		if (added->route.dst.family != family)
			continue;
		route_spec.redirect |= is_essential(added->need);
		route_spec.block |= added->need == ROUTE_BLOCK;
	}
	DL_FOREACH(network->flows, flow)
		if (flow->dst.family == family &&
		    route_spec.exception_count < ARRAY_SIZE(exceptions) - 1)
			exceptions[route_spec.exception_count++] = rule_for(flow);
	/* The kernel shows rp_filter a packet's ports only if a rule without "iif lo" asks. */
	if (family == AF_INET && route_spec.exception_count)
		exceptions[route_spec.exception_count++] = (struct ovpn_rule){
			.source_port = exceptions[0].source_port,
			.action = FR_ACT_NOP,
		};

	if (route_spec.redirect)
		route_proto_take(&network->mark, network->rtnl);
	route_spec.protocol = network->mark.protocol;
	if (!route_spec.protocol)
		return route_spec.redirect ? -EUSERS : 0;
	return route_rules_set(network->rtnl, &route_spec);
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

bool network_set_routes(struct network *network, const struct wanted_route *routes,
			size_t count)
{
	struct added_route *added = count ? calloc(count, sizeof(*added)) : NULL;
	struct rivals rivals = { .own_ifindex = network->ifindex };
	bool ok = true, blocks = false;
	size_t added_count = 0;

	if (count && !added) {
		log_error("out of memory");
		return false;
	}

	for (size_t i = 0; i < count; i++)
		blocks |= routes[i].need == ROUTE_BLOCK;
	if (blocks) {
		route_proto_take(&network->mark, network->rtnl);
		route_mark_show_owner(&network->mark, network->rtnl, true);
	}

	delete_routes_but(network, routes, count);
	for (size_t i = 0; i < count; i++) {
		int err;

		added[added_count] = (struct added_route){ routes[i].route, .need = routes[i].need };
		err = add_route(network, &rivals, &added[added_count]);
		if (err)
			ok &= report_failure(network, &routes[i], err);
		else
			added_count++;
	}
	free(rivals.routes);
	if (!blocks)
		route_mark_show_owner(&network->mark, network->rtnl, false);

	if (added_count)
		qsort(added, added_count, sizeof(*added), compare_routes);
	free(network->routes);
	network->routes = added;
	network->route_count = added_count;
	network->block_is_ahead = false;
	return set_all_rules(network) && ok;
}

bool network_check(struct network *network)
{
	bool lost = false, any = false;

	for (size_t i = 0; i < network->route_count; i++) {
		if (!is_essential(network->routes[i].need) &&
		    network->routes[i].need != ROUTE_BYPASS)
			continue;
		any = true;
		lost |= !put_route(network, &network->routes[i]);
	}
	if (any) {
		route_mark_show_owner(&network->mark, network->rtnl, network->mark.has_owner_route);
		set_rules(network, AF_INET);
		set_rules(network, AF_INET6);
	}
	return lost;
}

struct bypasses *network_bypasses(struct network *network)
{
	return &network->bypasses;
}

void network_note_bypass(struct network *network, const struct bypass *bypass)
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
	struct added_route added = { *route, route->metric, .need = ROUTE_BYPASS };
	struct network *network = arg;
	struct added_route *routes;

	if (route->protocol != network->mark.protocol)
		return;
	routes = reallocarray(network->routes, network->route_count + 1, sizeof(*routes));
	if (!routes)
		return;
	/* The kernel gives an unreachable IPv6 route the loopback link. */
	if (route->unreachable)
		added.route.ifindex = 0;
	if (route_proto_is_block(route)) {
		added.route.metric = 0;
		added.need = ROUTE_BLOCK;
	} else {
		network_note_bypass(network, &(struct bypass){ added.route, .inherited = true });
	}
	routes[network->route_count++] = added;
	network->routes = routes;
}

size_t network_inherit_blocks(struct network *network, uint32_t owner,
			      struct ip_prefix *blocked, size_t max)
{
	size_t count = 0;

	network->mark.owner = owner;
	route_proto_inherit(&network->mark, network->rtnl);
	if (network->mark.protocol)
		ovpn_route_dump(network->rtnl, AF_UNSPEC, inherit_route, network);
	if (network->route_count)
		qsort(network->routes, network->route_count, sizeof(*network->routes),
		      compare_routes);

	for (size_t i = 0; i < network->route_count && count < max; i++)
		if (network->routes[i].need == ROUTE_BLOCK)
			blocked[count++] = (struct ip_prefix){ network->routes[i].route.dst,
							       network->routes[i].route.prefix_len };
	return count;
}

void network_configure(struct network *network, const struct config *config)
{
	network->fwmark = config->mark;
	snprintf(network->bind_dev, sizeof(network->bind_dev), "%s", config->bind_dev ?: "");
}

static bool find_way(struct network *network, struct way_query query, struct ovpn_route *way)
{
	query.own_ifindex = network->ifindex;
	query.own_protocol = network->mark.protocol;
	return route_rules_find_way(network->rtnl, &query, way);
}

bool network_find_way(struct network *network, const struct ovpn_ip *dst,
		      unsigned int max_len, struct ovpn_route *way)
{
	return find_way(network, (struct way_query){ *dst, .max_len = max_len }, way);
}

bool network_find_transport_way(struct network *network, const struct ovpn_ip *dst,
				struct ovpn_route *way)
{
	return find_way(network, (struct way_query){
		*dst, UINT_MAX, network->fwmark,
		.bound_ifindex = *network->bind_dev ? if_nametoindex(network->bind_dev) : 0,
	}, way);
}

void network_begin_flow(struct network *network, struct network_flow *flow, int fd)
{
	const struct way_query query = { flow->dst, UINT_MAX, .fwmark = network->fwmark };
	bool link_local = flow->dst.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&flow->dst.v6);
	struct ovpn_route *route = &flow->route;

	/* A firewall that lets the transport out by its mark then lets this out too. */
	if (network->fwmark)
		setsockopt(fd, SOL_SOCKET, SO_MARK, &network->fwmark, sizeof(network->fwmark));
	if (!link_local &&
	    (network_is_own_address(network, &flow->dst) || !find_way(network, query, route)))
		return;
	route_proto_take(&network->mark, network->rtnl);
	if (!network->mark.protocol)
		return;

	route->dst = flow->dst;
	route->prefix_len = 8 * ovpn_ip_len(&flow->dst);
	route->protocol = network->mark.protocol;
	/* The main table has the route to a link-local address. */
	route->table = link_local ? 0 : route_proto_table(route->protocol);
	/* Another flow to the same place has a route of its own. */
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

bool network_leads_past_tunnel(struct network *network, const struct ovpn_ip *dst)
{
	struct ovpn_route route;

	return !ovpn_route_get(network->rtnl, dst, &route) && !route.unreachable &&
	       route.ifindex != network->ifindex;
}

static void on_change(void *arg)
{
	struct network *network = arg;

	ovpn_rtnl_dispatch(network->changes);
	network->changed(network->changed_arg);
}

void network_watch(struct network *network, uv_loop_t *loop, event_fn fn, void *arg)
{
	if (network->changed)
		return;
	network->changed = fn;
	network->changed_arg = arg;
	if (!ovpn_rtnl_open(&network->changes) && !ovpn_rtnl_follow_routes(network->changes))
		network->watch = watch_new(loop, ovpn_rtnl_fd(network->changes), UV_READABLE,
					   on_change, network);
	if (!network->watch)
		log_warn("cannot follow the host's routes, so a change of uplink will take a reconnection");
}

struct network *network_new(uint32_t ifindex)
{
	struct network *network = calloc(1, sizeof(*network));
	int err = network ? ovpn_rtnl_open(&network->rtnl) : -ENOMEM;

	if (err) {
		log_error("cannot open a routing socket: %s", strerror(-err));
		free(network);
		return NULL;
	}
	network->ifindex = ifindex;
	route_proto_delete_orphans(network->rtnl);
	return network;
}

void network_free(struct network *network)
{
	if (!network)
		return;
	network_set_routes(network, NULL, 0);
	network_delete_addresses(network);
	route_proto_release(&network->mark);
	free(network->bypasses.list);
	watch_free(network->watch);
	ovpn_rtnl_close(network->changes);
	ovpn_rtnl_close(network->rtnl);
	free(network);
}
