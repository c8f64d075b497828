/* SPDX-License-Identifier: MIT */
/*
 * The host's side of the tunnel: the device's addresses, its routes, DNS, and
 * the scripts that run between them, in OpenVPN's order.
 *
 * Each call says what the tunnel is to become, and overrides an earlier one
 * that is still under way; the earlier one's @done will then not run. @done
 * may be NULL, and may run before the call returns.
 */
#ifndef OPENVPND_NETCONF_TUNNEL_H
#define OPENVPND_NETCONF_TUNNEL_H

#include "netconf/resolve.h"
#include "netconf/route_plan.h"

struct daemon;
struct tunnel;

enum tunnel_result {
	TUNNEL_DONE,
	TUNNEL_FAILED,		/* it has been logged, and undone */
	TUNNEL_FATAL,		/* likewise, and another try is not wanted */
};

typedef void (*tunnel_fn)(void *arg, enum tunnel_result result);
typedef void (*tunnel_step)(struct tunnel *tunnel);

enum tunnel_state {
	TUNNEL_CLOSED,
	TUNNEL_OPEN,
	TUNNEL_KEPT,		/* persist-tun, between two connections */
};

/* What the tunnel is set up for. */
struct tunnel_params {
	struct config *config;
	struct env *env;
	struct ovpn_ip remote;
	bool same;
};

/* Part of the daemon. It starts as all zeroes, and holds no memory when closed. */
struct tunnel {
	enum tunnel_state state, goal;
	struct tunnel_params params, next_params;
	struct route_spec route_spec;	/* its blocks and remote outlast a closing */
	struct name_servers host_servers;	/* as they were without the tunnel */
	struct env *env;		/* of its scripts */
	bool announced, routed, has_dns;

	const tunnel_step *steps;	/* what is left of the present change */
	bool waiting, advancing, may_break_off;
	struct timer *delay;
	struct lookup *lookup;
	size_t names_done;		/* two for each route */
	enum tunnel_result result;
	tunnel_fn done;
	void *arg;
};

struct tunnel_spec {
	const struct config *config;
	/* These two describe the other end, and a server has neither. */
	const union ovpn_endpoint *remote;
	const struct env *env;
	/*
	 * What is there may stay: a kept tunnel is taken up again, and an open
	 * one only has its routes changed.
	 */
	bool same;
};

void tunnel_open(struct daemon *daemon, const struct tunnel_spec *spec,
		 tunnel_fn done, void *arg);
/* With @keep an open tunnel stays set up. Scripts get daemon->why as $signal. */
void tunnel_close(struct daemon *daemon, bool keep, tunnel_fn done, void *arg);

/* What is under way goes on, but its @done will not run. */
static inline void tunnel_forget_caller(struct tunnel *tunnel)
{
	tunnel->done = NULL;
}

/* Sees to it that the tunnel's routes, if it has any, let packets to @remote by. */
void tunnel_add_bypass_route(struct daemon *daemon, const union ovpn_endpoint *remote);

/* Whether the host's traffic has nowhere to go until there is a connection again. */
static inline bool tunnel_holds_traffic(const struct tunnel *tunnel)
{
	return tunnel->route_spec.blocks.count || tunnel->routed;
}

/* As resolve_start(), but neither the tunnel's routes nor its DNS get in the way. */
struct lookup *tunnel_resolve(struct daemon *daemon, const char *host, uint16_t port,
			      int family, resolve_fn fn, void *arg);

/* For a client that starts: if its last run was killed, it stays failed closed. */
void tunnel_inherit_blocks(struct daemon *daemon);

/* Undoes the DNS settings of a daemon that was killed. It blocks. */
void tunnel_reclaim(struct daemon *daemon);

#endif
