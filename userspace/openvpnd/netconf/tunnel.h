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

#include "dataplane/dataplane.h"
#include "netconf/resolve.h"
#include "netconf/route_plan.h"
#include "util/sequence.h"
#include "util/stop_reason.h"

enum tunnel_result {
	TUNNEL_DONE,
	TUNNEL_FAILED,		/* the failure has been logged, and the set-up undone */
	TUNNEL_FATAL,		/* the up script failed: as TUNNEL_FAILED, but do not retry */
};

typedef void (*tunnel_fn)(void *arg, enum tunnel_result result);

/* What the tunnel asks of its owner, and reports to it for the management interface. */
struct tunnel_ops {
	/* Returns the variables that every hook gets, for the caller to free. */
	struct env *(*new_env)(void *owner, const struct config *config);
	void (*report_assign_ip)(void *owner, const struct config *config);
	void (*report_add_routes)(void *owner);
	/* Only with management-up-down. @env is that of the up and down scripts. */
	void (*up_down)(void *owner, bool up, const struct env *env);
	/* For tunnel_replace_device(). Returns the new data plane, or logs why not. */
	struct dataplane *(*replace_device)(void *owner);
};

struct tunnel_ctx {
	uv_loop_t *loop;
	const struct config *config;	/* the daemon's own, without pushed options */
	struct dataplane *dataplane;
	struct network *network;	/* NULL in unit tests, which leave the host alone */
	const struct tunnel_ops *ops;
	void *owner;
};

struct device_name {
	char s[IF_NAMESIZE];
};

enum tunnel_state {
	TUNNEL_CLOSED,
	TUNNEL_OPEN,
	TUNNEL_PERSISTED,	/* persist-tun, between two connections */
};

/* The tunnel's own copy of a struct tunnel_spec. */
struct tunnel_params {
	struct config *config;
	struct env *env;
	struct ovpn_ip remote;
	bool same;
	bool update;		/* they come from tunnel_update() */
};

/* It holds no memory when closed. */
struct tunnel {
	struct tunnel_ctx ctx;
	enum tunnel_state state, goal;
	struct tunnel_params params, next_params;
	struct route_spec route_spec;	/* its blocks and remote outlast tunnel_close() */
	struct name_servers host_servers;	/* as they were without the tunnel */
	struct env *env;		/* of its scripts */
	bool up_has_run;		/* so the down script is due */
	bool has_routes, has_dns;
	bool replace_device;		/* tunnel_replace_device() is still to be done */
	bool rerun_scripts;		/* its argument, or that of tunnel_update() */
	bool is_stale;			/* steps were cut short, so it may not match @params */

	struct sequence sequence;	/* the steps that lead to @state */
	enum stop_reason stop_reason;	/* of the last tunnel_close() */
	struct timer *delay;		/* route-delay */
	struct lookup *lookup;		/* of a host name in a "route" */
	size_t names_done;		/* counts the network and the gateway of each route */
	enum tunnel_result result;
	tunnel_fn done;
	void *arg;
};

struct tunnel_spec {
	const struct config *config;
	/* The peer's address and its script variables. Both are NULL for a server. */
	const union ovpn_endpoint *remote;
	const struct env *env;
	/*
	 * The options are those of the last tunnel_open(), so the tunnel need not be closed
	 * first: a persisted one is reused, and an open one only has its routes updated.
	 */
	bool same;
};

void tunnel_init(struct tunnel *tunnel, const struct tunnel_ctx *ctx);
/* The name of @plane's device, or the "dev" of @config if there is no device. */
struct device_name tunnel_device_name(const struct dataplane *plane, const struct config *config);

void tunnel_open(struct tunnel *tunnel, const struct tunnel_spec *spec,
		 tunnel_fn done, void *arg);
/*
 * Gives an open tunnel other options, without taking away what stays the same. With
 * @rerun_scripts its scripts run as if it were closed and opened. @spec->same is ignored.
 */
void tunnel_update(struct tunnel *tunnel, const struct tunnel_spec *spec, bool rerun_scripts,
		   tunnel_fn done, void *arg);
/* With @keep (persist-tun) an open tunnel stays set up. Scripts get @reason as $signal. */
void tunnel_close(struct tunnel *tunnel, bool keep, enum stop_reason reason, tunnel_fn done,
		  void *arg);

/*
 * Has the owner replace the device, once tunnel_close() is done. A persisted tunnel is
 * set up again on the new device, and its traffic is blocked meanwhile. With @rerun_scripts
 * its scripts run as if it were closed and opened. TUNNEL_FATAL: there may be no device.
 */
void tunnel_replace_device(struct tunnel *tunnel, bool rerun_scripts, tunnel_fn done, void *arg);

/* A tunnel_open() or tunnel_close() that is under way goes on, but its @done will not run. */
static inline void tunnel_cancel_callback(struct tunnel *tunnel)
{
	tunnel->done = NULL;
}

/* Gives @remote a host route by the uplink, if our routes or blocks would catch its packets. */
void tunnel_set_remote(struct tunnel *tunnel, const union ovpn_endpoint *remote);
/* From the next tunnel_set_remote() on, @proxy gets such a route too. It may be NULL. */
void tunnel_set_proxy(struct tunnel *tunnel, const union ovpn_endpoint *proxy);

/* Whether our routes or blocks are in place, so that traffic depends on a connection. */
static inline bool tunnel_captures_traffic(const struct tunnel *tunnel)
{
	return tunnel->route_spec.blocks.count || tunnel->has_routes;
}

/* As resolve_start(), but neither the tunnel's routes nor its DNS get in the way. */
struct lookup *tunnel_resolve(struct tunnel *tunnel, const char *host, uint16_t port,
			      int family, resolve_fn fn, void *arg);

/* Takes over the blocks of this client's last run, if that was killed. Call it at start-up. */
void tunnel_inherit_blocks(struct tunnel *tunnel);

/*
 * For start-up: lets the privileged helper act on the device and read the resolver's
 * files, and undoes the DNS settings of a daemon that was killed. It blocks the loop.
 */
void tunnel_reclaim(struct tunnel *tunnel);

#endif
