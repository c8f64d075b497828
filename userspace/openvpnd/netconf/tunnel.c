// SPDX-License-Identifier: MIT
/* Chooses the steps that lead from what the tunnel is to what it should be. */
#include <stdlib.h>
#include <utlist.h>

#include "netconf/resolve.h"
#include "netconf/steps.h"
#include "privsep/privsep.h"
#include "util/log.h"

void tunnel_drop_params(struct tunnel_params *params)
{
	config_free(params->config);
	env_free(params->env);
	*params = (struct tunnel_params){};
}

bool tunnel_take_params(struct tunnel *tunnel)
{
	const struct config *config = tunnel->next_params.config;
	const struct route *route;
	struct route *routes;
	size_t count;

	DL_COUNT(config->routes, route, count);
	routes = calloc(count + 1, sizeof(*routes));
	if (!routes) {
		log_error("out of memory");
		return false;
	}
	count = 0;
	DL_FOREACH(config->routes, route)
		routes[count++] = *route;

	tunnel_drop_params(&tunnel->params);
	tunnel->params = tunnel->next_params;
	tunnel->next_params = (struct tunnel_params){};
	free(tunnel->route_spec.routes);
	tunnel->route_spec = (struct route_spec){
		.network = tunnel->ctx.network,
		.ifindex = tunnel->ctx.dataplane->ifindex,
		.config = config,
		.routes = routes,
		.route_count = count,
		.remote = tunnel->params.remote,
		.blocks = tunnel->route_spec.blocks,
	};
	tunnel->names_done = 0;
	return true;
}

/* Returns the next list of steps and sets the state that it leads to, or returns NULL. */
static const step_fn *choose_steps(struct tunnel *tunnel)
{
	enum tunnel_state state = tunnel->state;

	if (tunnel->goal != TUNNEL_OPEN) {
		if (state == TUNNEL_CLOSED || state == tunnel->goal)
			return NULL;
		tunnel->state = tunnel->goal;
		return tunnel->goal == TUNNEL_KEPT ? tunnel_keeping : tunnel_closing;
	}

	if (!tunnel->next_params.config)
		return NULL;
	if (state != TUNNEL_CLOSED && !tunnel->next_params.same) {
		tunnel->state = TUNNEL_CLOSED;
		return tunnel_closing;
	}
	tunnel->state = TUNNEL_OPEN;
	if (state == TUNNEL_CLOSED)
		return tunnel_opening;
	return state == TUNNEL_KEPT ? tunnel_resuming : tunnel_rerouting;
}

static void approach_goal(struct tunnel *tunnel)
{
	const step_fn *steps = choose_steps(tunnel);
	tunnel_fn done = tunnel->done;

	if (steps) {
		sequence_start(&tunnel->sequence, steps);
		return;
	}
	tunnel_drop_params(&tunnel->next_params);
	tunnel->done = NULL;
	if (done)
		done(tunnel->arg, tunnel->result);
}

static void on_steps_ended(void *owner, bool ok)
{
	struct tunnel *tunnel = owner;

	/* persist-tun keeps only a tunnel that has had its routes. */
	if (!ok && (tunnel->result || !tunnel->routed))
		tunnel->goal = TUNNEL_CLOSED;
	approach_goal(tunnel);
}

void tunnel_resume(struct tunnel *tunnel)
{
	bool unwanted = tunnel->goal != TUNNEL_OPEN &&
			(!tunnel->routed || tunnel->delay || tunnel->lookup);

	timer_free(tunnel->delay);
	tunnel->delay = NULL;
	tunnel->lookup = NULL;
	/* Only the steps that open the tunnel may be cut short. */
	if (tunnel->state == TUNNEL_OPEN && (tunnel->result || unwanted))
		sequence_fail(&tunnel->sequence);
	else
		sequence_resume(&tunnel->sequence);
}

static void set_goal(struct tunnel *tunnel, enum tunnel_state goal, tunnel_fn done, void *arg)
{
	tunnel->goal = goal;
	tunnel->done = done;
	tunnel->arg = arg;

	if (!sequence_is_busy(&tunnel->sequence)) {
		approach_goal(tunnel);
	} else if (goal != TUNNEL_OPEN && (tunnel->delay || tunnel->lookup)) {
		/* A script is left to finish, but route-delay and a look-up are not. */
		resolve_cancel(tunnel->lookup);
		tunnel_resume(tunnel);
	}
}

void tunnel_init(struct tunnel *tunnel, const struct tunnel_ctx *ctx)
{
	*tunnel = (struct tunnel){ .ctx = *ctx, .sequence = { tunnel, .ended = on_steps_ended } };
}

struct device_name tunnel_device_name(const struct dataplane *plane, const struct config *config)
{
	struct device_name name;

	if (!plane || !if_indextoname(plane->ifindex, name.s))
		snprintf(name.s, sizeof(name.s), "%s", config->dev);
	return name;
}

void tunnel_open(struct tunnel *tunnel, const struct tunnel_spec *spec,
		 tunnel_fn done, void *arg)
{
	struct tunnel_params *params = &tunnel->next_params;

	tunnel_drop_params(params);
	params->config = config_derive(spec->config);
	params->env = spec->env ? env_copy(spec->env) :
				  tunnel->ctx.ops->new_env(tunnel->ctx.owner, spec->config);
	params->same = spec->same;
	if (spec->remote)
		params->remote = ip_of_endpoint(spec->remote);

	if (!params->config)
		log_error("out of memory");
	tunnel->result = params->config ? TUNNEL_DONE : TUNNEL_FAILED;
	set_goal(tunnel, params->config ? TUNNEL_OPEN : TUNNEL_CLOSED, done, arg);
}

void tunnel_close(struct tunnel *tunnel, bool keep, enum stop_reason reason, tunnel_fn done,
		  void *arg)
{
	tunnel->stop_reason = reason;
	set_goal(tunnel, keep && tunnel->goal != TUNNEL_CLOSED ? TUNNEL_KEPT : TUNNEL_CLOSED,
		 done, arg);
}

static void list_name_servers(const struct config *config, struct name_servers *servers)
{
	const struct prefix_item *item;

	DL_FOREACH(config->dns_servers, item) {
		struct sockaddr_in6 mapped = { AF_INET6, .sin6_addr = ip_map(&item->prefix.ip) };
		const union ovpn_endpoint server = endpoint_from_sockaddr((void *)&mapped);

		name_servers_add(servers, &server);
	}
}

struct lookup *tunnel_resolve(struct tunnel *tunnel, const char *host, uint16_t port,
			      int family, resolve_fn fn, void *arg)
{
	struct resolve_spec spec = { tunnel->ctx.loop, host, port, .family = family };

	if (!tunnel->ctx.config->is_server && !tunnel->ctx.dataplane->moved_away) {
		network_configure(tunnel->ctx.network, tunnel->ctx.config);
		spec.network = tunnel->ctx.network;
		spec.by_uplink = tunnel_holds_traffic(tunnel);
		spec.remembered = &tunnel->host_servers;
		spec.dns_changed = tunnel->announced;
		spec.first_family = tunnel->route_spec.remote.family;
		if (tunnel->announced)
			list_name_servers(tunnel->params.config, &spec.tunnel_servers);
	}
	return resolve_start(&spec, fn, arg);
}

void tunnel_reclaim(struct tunnel *tunnel)
{
	static const struct dns_settings none;
	const struct device_name device = tunnel_device_name(tunnel->ctx.dataplane,
							     tunnel->ctx.config);

	privsep_allow_device(device.s);
	if (!tunnel->ctx.config->is_server)
		name_servers_entrust();
	if (dns_has_leftover(device.s) && privsep_set_dns(&none) == DNS_NONE)
		log_event("reclaimed the DNS settings of a daemon that did not exit cleanly");
}
