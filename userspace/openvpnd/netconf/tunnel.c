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
	const struct daemon *daemon = daemon_of(tunnel);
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
		.network = daemon->network,
		.ifindex = daemon->dataplane->ifindex,
		.config = config,
		.routes = routes,
		.route_count = count,
		.remote = tunnel->params.remote,
		.blocks = tunnel->route_spec.blocks,
	};
	tunnel->names_done = 0;
	return true;
}

static void begin(struct tunnel *tunnel, const tunnel_step *steps,
		  enum tunnel_state outcome)
{
	tunnel->steps = steps;
	tunnel->state = outcome;
	tunnel->may_break_off = outcome == TUNNEL_OPEN;
}

/* False if the tunnel is what it should be. */
static bool choose_steps(struct tunnel *tunnel)
{
	enum tunnel_state state = tunnel->state;

	if (tunnel->goal == TUNNEL_OPEN) {
		if (!tunnel->next_params.config)
			return false;
		if (state == TUNNEL_CLOSED)
			begin(tunnel, tunnel_opening, TUNNEL_OPEN);
		else if (!tunnel->next_params.same)
			begin(tunnel, tunnel_closing, TUNNEL_CLOSED);
		else
			begin(tunnel, state == TUNNEL_KEPT ? tunnel_resuming : tunnel_rerouting,
			      TUNNEL_OPEN);
		return true;
	}

	if (state == TUNNEL_CLOSED || state == tunnel->goal)
		return false;
	begin(tunnel, tunnel->goal == TUNNEL_KEPT ? tunnel_keeping : tunnel_closing,
	      tunnel->goal);
	return true;
}

/* Half a tunnel is not worth keeping, but one that was whole before is. */
static void break_off(struct tunnel *tunnel)
{
	if (tunnel->result || !tunnel->routed)
		tunnel->goal = TUNNEL_CLOSED;
	tunnel->steps = NULL;
}

static void advance(struct tunnel *tunnel)
{
	tunnel_fn done;

	if (tunnel->advancing)
		return;
	tunnel->advancing = true;
	while (!tunnel->waiting) {
		if (tunnel->steps && tunnel->may_break_off &&
		    (tunnel->result || (tunnel->goal != TUNNEL_OPEN && !tunnel->routed)))
			break_off(tunnel);
		if (tunnel->steps && *tunnel->steps)
			(*tunnel->steps++)(tunnel);
		else if (!choose_steps(tunnel))
			break;
	}
	tunnel->advancing = false;
	if (tunnel->waiting)
		return;

	tunnel->steps = NULL;
	tunnel_drop_params(&tunnel->next_params);
	done = tunnel->done;
	tunnel->done = NULL;
	if (done)
		done(tunnel->arg, tunnel->result);
}

void tunnel_go_on(struct tunnel *tunnel)
{
	timer_free(tunnel->delay);
	tunnel->delay = NULL;
	tunnel->lookup = NULL;
	tunnel->waiting = false;
	advance(tunnel);
}

static void aim(struct tunnel *tunnel, enum tunnel_state goal, tunnel_fn done, void *arg)
{
	tunnel->goal = goal;
	tunnel->done = done;
	tunnel->arg = arg;

	/* A script is left to finish, but these two need not be waited for. */
	if (goal != TUNNEL_OPEN && (tunnel->delay || tunnel->lookup)) {
		resolve_cancel(tunnel->lookup);
		break_off(tunnel);
		tunnel_go_on(tunnel);
	} else {
		advance(tunnel);
	}
}

void tunnel_open(struct daemon *daemon, const struct tunnel_spec *spec,
		 tunnel_fn done, void *arg)
{
	struct tunnel *tunnel = &daemon->tunnel;
	struct tunnel_params *params = &tunnel->next_params;

	tunnel_drop_params(params);
	params->config = config_derive(spec->config);
	params->env = spec->env ? env_copy(spec->env) : daemon_bare_env(daemon, spec->config);
	params->same = spec->same;
	if (spec->remote)
		params->remote = ip_of_endpoint(spec->remote);

	if (!params->config)
		log_error("out of memory");
	tunnel->result = params->config ? TUNNEL_DONE : TUNNEL_FAILED;
	aim(tunnel, params->config ? TUNNEL_OPEN : TUNNEL_CLOSED, done, arg);
}

void tunnel_close(struct daemon *daemon, bool keep, tunnel_fn done, void *arg)
{
	struct tunnel *tunnel = &daemon->tunnel;

	aim(tunnel, keep && tunnel->goal != TUNNEL_CLOSED ? TUNNEL_KEPT : TUNNEL_CLOSED,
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

struct lookup *tunnel_resolve(struct daemon *daemon, const char *host, uint16_t port,
			      int family, resolve_fn fn, void *arg)
{
	struct resolve_spec spec = { daemon->loop, host, port, .family = family };
	struct tunnel *tunnel = &daemon->tunnel;

	if (!daemon->config->is_server && !daemon->dataplane->moved_away) {
		network_configure(daemon->network, daemon->config);
		spec.network = daemon->network;
		spec.by_uplink = tunnel_holds_traffic(tunnel);
		spec.remembered = &tunnel->host_servers;
		spec.dns_changed = tunnel->announced;
		spec.first_family = tunnel->route_spec.remote.family;
		if (tunnel->announced)
			list_name_servers(tunnel->params.config, &spec.tunnel_servers);
	}
	return resolve_start(&spec, fn, arg);
}

void tunnel_reclaim(struct daemon *daemon)
{
	static const struct dns_settings none;
	const struct device_name device = daemon_device(daemon);

	privsep_allow_device(device.s);
	if (!daemon->config->is_server)
		name_servers_entrust();
	if (dns_has_leftover(device.s) && privsep_set_dns(&none) == DNS_NONE)
		log_event("reclaimed the DNS settings of a daemon that did not exit cleanly");
}
