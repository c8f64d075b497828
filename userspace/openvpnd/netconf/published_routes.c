// SPDX-License-Identifier: MIT
/* Keeps a kernel table of routes equal to the networks that their owners have added. */
#include <assert.h>
#include <errno.h>
#include <linux/if_tun.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

#include "common/macros.h"
#include "dataplane/dataplane.h"
#include "libovpn/rtnl.h"
#include "netconf/published_routes.h"
#include "util/log.h"
#include "util/slice.h"

#define DEVICE_NAME	"ovpn-routes%d"
#define RETRY_MS	5000
/* How many servers may add a route to one network in the same second. */
#define MAX_TIES	8
/* In seconds. A metric that stands for a still later time is not a time at all. */
#define MAX_CLOCK_LEAD	3600

struct network_key {
	struct in6_addr address;
	uint16_t family, len;
};

struct published_network {
	struct network_key key;
	struct route_claim *claims;
	uint32_t metric;	/* of our route in the kernel, or 0 before there is one */
	bool renew;		/* it has a claim that is newer than @metric */
	struct published_network **list;	/* ->due, ->failed or NULL */
	struct published_network *prev, *next;
	UT_hash_handle hh;
};

struct route_claim {
	struct published_network *network;
	struct route_owner *owner;
	bool exclusive;
	struct route_claim *prev, *next;		/* in network->claims */
	struct route_claim *owner_prev, *owner_next;	/* in owner->claims */
};

struct published_routes {
	struct published_routes_spec spec;
	int fd;				/* holds the device */
	struct ovpn_dev dev;
	struct ovpn_rtnl *requests, *link_events, *route_events;
	struct watch *link_watch, *route_watch;
	struct published_network *networks;
	/* Networks whose route must be added or deleted: now, and after RETRY_MS. */
	struct published_network *due, *failed;
	struct timer *due_timer, *retry_timer;
	struct log_limit failure_limit;
};

static struct network_key key_for(const struct ovpn_ip *ip, unsigned int len)
{
	struct network_key key = { .family = ip->family, .len = len };

	memcpy(&key.address, &ip->v6, ovpn_ip_len(ip));
	return key;
}

static struct ip_prefix prefix_of(const struct published_network *network)
{
	return (struct ip_prefix){
		{ .family = network->key.family, .v6 = network->key.address }, network->key.len
	};
}

static struct published_network *find_network(const struct published_routes *routes,
					      const struct ovpn_ip *ip, unsigned int len)
{
	struct network_key key = key_for(ip, len);
	struct published_network *network;

	HASH_FIND(hh, routes->networks, &key, sizeof(key), network);
	return network;
}

static void move_to(struct published_network *network, struct published_network **list)
{
	if (network->list)
		DL_DELETE(*network->list, network);
	network->list = list;
	if (list)
		DL_APPEND(*list, network);
}

static void free_network(struct published_routes *routes, struct published_network *network)
{
	move_to(network, NULL);
	assert(routes->networks && !routes->networks->hh.prev);
	HASH_DELETE(hh, routes->networks, network);
	free(network);
}

static void make_due(struct published_routes *routes, struct published_network *network)
{
	if (!routes->due)
		timer_start(routes->due_timer, 0);
	move_to(network, &routes->due);
}

static uint32_t metric_now(void)
{
	return UINT32_MAX - (uint32_t)time(NULL);
}

static struct ovpn_route route_for(const struct published_routes *routes,
				   const struct published_network *network, uint32_t metric)
{
	return (struct ovpn_route){
		.dst = prefix_of(network).ip,
		.prefix_len = network->key.len,
		.ifindex = routes->dev.ifindex,
		.metric = metric,
		.table = routes->spec.table,
		.protocol = routes->spec.protocol,
	};
}

static void delete_route(struct published_routes *routes, const struct published_network *network)
{
	struct ovpn_route route = route_for(routes, network, network->metric);

	if (network->metric)
		ovpn_route_del(routes->requests, &route);
}

/* The new route is added before the old one is deleted, so the network is never withdrawn. */
static int renew_route(struct published_routes *routes, struct published_network *network)
{
	struct ovpn_route route = route_for(routes, network, metric_now());
	int err = ovpn_route_add(routes->requests, &route);

	/* The route that has this second's metric already is the older one. */
	for (int ties = 0; err == -EEXIST && ties < MAX_TIES; ties++) {
		route.metric--;
		err = ovpn_route_add(routes->requests, &route);
	}
	if (err)
		return err;
	if (route.metric != network->metric)
		delete_route(routes, network);
	network->metric = route.metric;
	network->renew = false;
	return 0;
}

static int restore_route(struct published_routes *routes, const struct published_network *network)
{
	struct ovpn_route route = route_for(routes, network, network->metric);
	int err = ovpn_route_add(routes->requests, &route);

	return err == -EEXIST ? 0 : err;
}

static void update_route(struct published_routes *routes, struct published_network *network)
{
	struct ip_prefix prefix = prefix_of(network);

	if (!network->claims) {
		delete_route(routes, network);
		free_network(routes, network);
		return;
	}
	if (!(network->renew ? renew_route(routes, network) : restore_route(routes, network))) {
		move_to(network, NULL);
		return;
	}

	if (log_limit_allows(&routes->failure_limit, uv_now(routes->spec.loop)))
		log_warn("cannot publish the route to %s/%u, and will try again: %s",
			 ip_text(&prefix.ip).s, prefix.len, ovpn_rtnl_error(routes->requests));
	if (!routes->failed)
		timer_start(routes->retry_timer, RETRY_MS);
	move_to(network, &routes->failed);
}

static void update_due_routes(void *arg)
{
	struct published_routes *routes = arg;
	struct slice slice = {};

	while (routes->due && slice_take(&slice))
		update_route(routes, routes->due);
	if (routes->due)
		timer_soon(routes->due_timer);
}

static bool create_device(struct published_routes *routes)
{
	struct ifreq request = { .ifr_name = DEVICE_NAME, .ifr_flags = IFF_TUN | IFF_NO_PI };
	int fd = tun_open_clone_device();

	/* After "chroot" there may be no new descriptor, but that of a deleted device is free. */
	if (fd >= 0 && routes->fd >= 0)
		close(routes->fd);
	if (fd >= 0)
		routes->fd = fd;
	if (routes->fd < 0 || ioctl(routes->fd, TUNSETIFF, &request)) {
		log_error("cannot create the tun device for 'publish-routes': %m%s",
			  routes->fd < 0 ? "; try 'modprobe tun', or give the container /dev/net/tun" :
					   "");
		return false;
	}
	routes->dev.ifindex = if_nametoindex(request.ifr_name);
	log_event("publishing routes in table %u with protocol %u, on the device %s",
		  routes->spec.table, routes->spec.protocol, request.ifr_name);
	return true;
}

static bool bring_device_up(struct published_routes *routes)
{
	struct ovpn_link link = {};
	bool missing = !routes->dev.ifindex ||
		       ovpn_link_get(routes->requests, &routes->dev, &link) == -ENODEV;

	if (missing && !create_device(routes))
		return false;
	if (link.up || !ovpn_link_set_up(routes->requests, &routes->dev, true))
		return true;
	log_error("cannot bring up the device for 'publish-routes': %s",
		  ovpn_rtnl_error(routes->requests));
	return false;
}

static void retry_failed_routes(void *arg)
{
	struct published_routes *routes = arg;

	bring_device_up(routes);
	while (routes->failed)
		make_due(routes, routes->failed);
}

static void restore_all(struct published_routes *routes)
{
	bring_device_up(routes);
	for (struct published_network *network = routes->networks; network;
	     network = network->hh.next)
		make_due(routes, network);
}

/* The kernel does not report the IPv4 routes that go with a device. */
static void on_link_event(const struct ovpn_link_event *event, void *arg)
{
	struct published_routes *routes = arg;

	if (!event->link.dev.foreign && event->link.dev.ifindex == routes->dev.ifindex &&
	    (event->change != OVPN_LINK_CHANGED || !event->link.up))
		restore_all(routes);
}

static void on_route_event(const struct ovpn_route *route, bool deleted, void *arg)
{
	struct published_routes *routes = arg;
	struct published_network *network;
	struct route_claim *claim;
	struct ip_prefix prefix;

	if (route->table != routes->spec.table)
		return;
	network = find_network(routes, &route->dst, route->prefix_len);
	if (!network || network->renew)
		return;
	if (route->ifindex == routes->dev.ifindex) {
		if (deleted && route->metric == network->metric)
			make_due(routes, network);
		return;
	}

	if (deleted || route->metric >= network->metric ||
	    route->metric < metric_now() - MAX_CLOCK_LEAD)
		return;
	prefix = prefix_of(network);
	DL_SEARCH_SCALAR(network->claims, claim, exclusive, true);
	if (claim)
		routes->spec.superseded(claim->owner, &prefix);
}

static void read_link_events(void *arg)
{
	struct published_routes *routes = arg;

	if (ovpn_rtnl_dispatch(routes->link_events))
		restore_all(routes);
}

/* If the report of a newer route was lost, the old connection ends by its keepalive timeout. */
static void read_route_events(void *arg)
{
	struct published_routes *routes = arg;

	if (ovpn_rtnl_dispatch(routes->route_events))
		restore_all(routes);
}

static int open_sockets(struct published_routes *routes)
{
	uv_loop_t *loop = routes->spec.loop;
	int err = ovpn_rtnl_open(&routes->requests) ?:
		  ovpn_rtnl_open(&routes->link_events) ?:
		  ovpn_rtnl_subscribe(routes->link_events, on_link_event, routes) ?:
		  ovpn_rtnl_open(&routes->route_events) ?:
		  ovpn_rtnl_subscribe_routes(routes->route_events, on_route_event, routes);

	if (err)
		return err;
	routes->link_watch = watch_new(loop, ovpn_rtnl_fd(routes->link_events), UV_READABLE,
				       read_link_events, routes);
	routes->route_watch = watch_new(loop, ovpn_rtnl_fd(routes->route_events), UV_READABLE,
					read_route_events, routes);
	routes->due_timer = timer_new(loop, update_due_routes, routes);
	routes->retry_timer = timer_new(loop, retry_failed_routes, routes);
	if (!routes->link_watch || !routes->route_watch || !routes->due_timer ||
	    !routes->retry_timer)
		return -ENOMEM;
	return 0;
}

struct published_routes *published_routes_open(const struct published_routes_spec *spec)
{
	struct published_routes *routes = malloc(sizeof(*routes));
	int err = -ENOMEM;

	if (routes) {
		*routes = (struct published_routes){ *spec, .fd = -1 };
		err = open_sockets(routes);
	}
	if (err)
		log_error("cannot publish routes: %s", strerror(-err));
	else if (bring_device_up(routes))
		return routes;
	published_routes_close(routes);
	return NULL;
}

void published_routes_close(struct published_routes *routes)
{
	if (!routes)
		return;
	while (routes->networks)
		free_network(routes, routes->networks);
	timer_free(routes->due_timer);
	timer_free(routes->retry_timer);
	watch_free(routes->link_watch);
	watch_free(routes->route_watch);
	ovpn_rtnl_close(routes->requests);
	ovpn_rtnl_close(routes->link_events);
	ovpn_rtnl_close(routes->route_events);
	if (routes->fd >= 0)
		close(routes->fd);
	free(routes);
}

bool published_routes_add(struct published_routes *routes, struct route_owner *owner,
			  const struct ip_prefix *prefix, bool exclusive)
{
	struct published_network *network = find_network(routes, &prefix->ip, prefix->len);
	struct route_claim *claim = malloc(sizeof(*claim));

	if (claim && !network) {
		network = calloc(1, sizeof(*network));
		if (network) {
			network->key = key_for(&prefix->ip, prefix->len);
			HASH_ADD(hh, routes->networks, key, sizeof(network->key), network);
		}
	}
	if (!claim || !network) {
		free(claim);
		return false;
	}

	*claim = (struct route_claim){ network, owner, .exclusive = exclusive };
	DL_PREPEND(network->claims, claim);
	DL_PREPEND2(owner->claims, claim, owner_prev, owner_next);
	network->renew = true;
	make_due(routes, network);
	return true;
}

static void remove_claim(struct published_routes *routes, struct route_claim *claim)
{
	struct published_network *network = claim->network;

	DL_DELETE(network->claims, claim);
	DL_DELETE2(claim->owner->claims, claim, owner_prev, owner_next);
	free(claim);
	if (!network->claims)
		make_due(routes, network);
}

void published_routes_remove(struct published_routes *routes, struct route_owner *owner,
			     const struct ip_prefix *prefix, bool exclusive)
{
	const struct published_network *network = find_network(routes, &prefix->ip, prefix->len);
	struct route_claim *claim;

	if (!network || !owner->claims)
		return;
	DL_FOREACH(network->claims, claim) {
		if (claim->owner == owner && claim->exclusive == exclusive) {
			remove_claim(routes, claim);
			return;
		}
	}
}

void published_routes_remove_all(struct published_routes *routes, struct route_owner *owner)
{
	struct route_claim *claim, *next;

	DL_FOREACH_SAFE2(owner->claims, claim, next, owner_next)
		remove_claim(routes, claim);
}
