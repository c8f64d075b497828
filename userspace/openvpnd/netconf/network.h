/* SPDX-License-Identifier: MIT */
/*
 * Owns the addresses, routes and policy rules that the daemon adds to the host. Its
 * rtnetlink requests are synchronous. This folder uses these terms:
 *
 * uplink  The route that a packet would take if there were no tunnel.
 * block   An unreachable route that ranks just behind a redirect-gateway route. It stops
 *         traffic from leaving by the uplink while the tunnel is down ("failing closed").
 * bypass  A route that is narrower than a block and leads outside the tunnel, such as
 *         "route ADDRESS NETMASK net_gateway". It lasts as long as the blocks.
 * hole    An unreachable route for a part of a bypass that belongs in the tunnel, so
 *         that this part does not follow the bypass while the tunnel is down.
 * flow    The packets of one of the daemon's own DNS sockets, which a temporary rule
 *         sends by the uplink in spite of the tunnel and the blocks.
 */
#ifndef OPENVPND_NETCONF_NETWORK_H
#define OPENVPND_NETCONF_NETWORK_H

#include "netconf/ifconfig.h"
#include "netconf/route_set.h"
#include "util/event.h"

/* A bypass, or a hole if @route is unreachable. */
struct bypass {
	struct ovpn_route route;
	bool by_net_gateway;	/* its next hop follows the host's default route */
	bool inherited;		/* from a client that was killed */
};

struct bypasses {
	struct bypass *list;
	size_t count;
	struct ovpn_route net_gateway4, net_gateway6;	/* when the routes were last set */
};

struct network_flow {
	struct ovpn_ip dst;
	uint8_t ip_protocol;
	uint16_t source_port;

	/* Private to network.c */
	struct network_flow *prev, *next;
	struct ovpn_route route;
};

struct network;

/* Also deletes the routes that a killed daemon left. Logs why it fails. */
struct network *network_new(uv_loop_t *loop, uint32_t ifindex);
/* Deletes every address, route and rule that was added. Accepts NULL. */
void network_free(struct network *network);
/* Copies "mark" and "bind-dev", which affect how the daemon's own packets are routed. */
void network_configure(struct network *network, const struct config *config);
struct ifconfig *network_ifconfig(struct network *network);
/* The tunnel's device has been deleted, with its addresses and routes, and @ifindex replaces it. */
void network_set_device(struct network *network, uint32_t ifindex);
/* Sets whether the device's present routes are backed by unreachable ones: see route_hold.h. */
void network_hold_routes(struct network *network, bool hold);

/*
 * Takes over the blocks and bypasses that a killed client with the same @owner left,
 * and returns how many blocks it has put into @blocked. New blocks get that owner too,
 * which must not be 0. Call it before any route is set.
 */
size_t network_inherit_blocks(struct network *network, uint32_t owner,
			      struct ip_prefix *blocked, size_t max);
/* The network owns the list, since bypasses outlast the pushed options that they came from. */
struct bypasses *network_bypasses(struct network *network);
/* Appends to the list, or logs that memory ran out. It adds no route to the kernel. */
void network_add_bypass(struct network *network, const struct bypass *bypass);

/*
 * Calls route_set_replace(), and finishes a long list from the loop. A family with
 * essential routes also gets the rules that put them ahead of a default route in another
 * table. Failures are logged, and false means that traffic may leak.
 */
bool network_set_routes(struct network *network, const struct planned_route *routes, size_t count);
/* Returns false if all routes are set. Otherwise @fn runs when they are. */
bool network_await_routes(struct network *network, event_fn fn, void *arg);
/* Sets whether DNS queries, other than our own flows, are refused while there are blocks. */
void network_block_dns(struct network *network, bool block);
/*
 * Restores rules, essential routes and bypasses that have vanished. Returns true if a
 * route had vanished; the caller must then call network_set_routes() to order the routes.
 */
bool network_repair(struct network *network);

/* Routes the bound socket @fd by the uplink, if there is one, until network_end_flow(). */
void network_begin_flow(struct network *network, struct network_flow *flow, int fd);
/* Accepts a flow that has not begun. */
void network_end_flow(struct network *network, struct network_flow *flow);

/* Finds the uplink to @dst, among the routes whose prefix is at most @max_len long. */
bool network_find_uplink(struct network *network, const struct ovpn_ip *dst,
			 unsigned int max_len, struct ovpn_route *uplink);
/* Finds the uplink to @dst for the transport socket, which has "mark" and "bind-dev". */
bool network_find_transport_uplink(struct network *network, const struct ovpn_ip *dst,
				   struct ovpn_route *uplink);
bool network_is_own_address(struct network *network, const struct ovpn_ip *ip);
/* Whether a packet to @dst would now leave by another link than the tunnel. */
bool network_routes_outside_tunnel(struct network *network, const struct ovpn_ip *dst);

/* Runs @fn whenever the host's routes may have changed. Only the first call counts. */
void network_watch(struct network *network, event_fn fn, void *arg);

#endif
