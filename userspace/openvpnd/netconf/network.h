/* SPDX-License-Identifier: MIT */
/* The tunnel's addresses and routes on this host. */
#ifndef OPENVPND_NETCONF_NETWORK_H
#define OPENVPND_NETCONF_NETWORK_H

#include "config/config.h"
#include "libovpn/rtnl.h"
#include "util/event.h"

enum route_need {
	ROUTE_WANTED,		/* a warning if it cannot be added */
	ROUTE_BYPASS,		/* likewise, but it is put back if it vanishes */
	ROUTE_ESSENTIAL,	/* traffic would leak without it */
	ROUTE_UNLESS_PRESENT,	/* anyone's route to there will do */
	/*
	 * Essential too. It is unreachable, and lies behind our route to the same
	 * place and ahead of the host's. It must come before ours in the list.
	 */
	ROUTE_BLOCK,
};

struct wanted_route {
	struct ovpn_route route;
	enum route_need need;
};

/*
 * A route past the tunnel, which lasts as long as the blocks. An unreachable one is
 * a hole in a wider bypass, for addresses that belong in the tunnel.
 */
struct bypass {
	struct ovpn_route route;
	bool by_net_gateway;	/* its gateway and link are worked out each time */
	bool inherited;
};

struct bypasses {
	struct bypass *list;
	size_t count;
	struct ovpn_route net_gateway4, net_gateway6;	/* as the routes were last set */
};

/* The packets of one of our sockets, which are let past the tunnel and the blocks. */
struct network_flow {
	struct ovpn_ip dst;
	uint8_t ip_protocol;
	uint16_t source_port;

	/* The network's */
	struct network_flow *prev, *next;
	struct ovpn_route route;
};

struct network;

/* Deletes the routes that a killed daemon left. Logs why it fails. */
struct network *network_new(uint32_t ifindex);
/* Deletes what was added. Accepts NULL. */
void network_free(struct network *network);
/*
 * Makes ours the blocks and bypasses that a killed client with the same @owner left,
 * and returns how many blocks it has put into @blocked. Our own blocks will have that
 * owner too, which is not 0. It must come before any route is set.
 */
size_t network_inherit_blocks(struct network *network, uint32_t owner,
			      struct ip_prefix *blocked, size_t max);
/* They outlast the options that they came from, and so are the network's to free. */
struct bypasses *network_bypasses(struct network *network);
/* It only adds to the list. Short of memory, it logs that. */
void network_note_bypass(struct network *network, const struct bypass *bypass);
/* Takes note of "mark" and "bind-dev", which have a say in our own packets' way. */
void network_configure(struct network *network, const struct config *config);
bool network_device_has_ipv6(struct network *network);

/* The IPv4 address of "ifconfig", with either a peer or a subnet. */
struct ovpn_address network_ipv4_address(const struct config *config);
/* Logs why it fails. Adding the same again does no harm. */
bool network_add_addresses(struct network *network, const struct config *config);
void network_delete_addresses(struct network *network);

/*
 * Makes these the routes, in this order. Those that were there already are not
 * disturbed, and those that have vanished come back. Failures are logged, and
 * false means that one was essential. A family with essential routes also gets
 * the rules that put them ahead of a default route in another table.
 */
bool network_set_routes(struct network *network, const struct wanted_route *routes,
			size_t count);
/* Whether DNS queries, other than our own flows, are refused for as long as there are blocks. */
void network_block_dns(struct network *network, bool block);
/* Mends the rules. True if essential routes or bypasses had vanished: set all again. */
bool network_check(struct network *network);

/* For the bound socket @fd, until @flow is ended. It may find no way. */
void network_begin_flow(struct network *network, struct network_flow *flow, int fd);
/* Accepts one that has not begun. */
void network_end_flow(struct network *network, struct network_flow *flow);

/*
 * The route that would carry a packet to @dst if there were no tunnel, among
 * those whose prefix is at most @max_len long.
 */
bool network_find_way(struct network *network, const struct ovpn_ip *dst,
		      unsigned int max_len, struct ovpn_route *way);
/* The same for a packet of the transport. */
bool network_find_transport_way(struct network *network, const struct ovpn_ip *dst,
				struct ovpn_route *way);
bool network_is_own_address(struct network *network, const struct ovpn_ip *ip);
/* Whether a packet to @dst would now leave by another link than the tunnel. */
bool network_leads_past_tunnel(struct network *network, const struct ovpn_ip *dst);

/* Has @fn run whenever the host's routes may have changed. Only the first call counts. */
void network_watch(struct network *network, uv_loop_t *loop, event_fn fn, void *arg);

#endif
