// SPDX-License-Identifier: MIT
/* The steps that change the host, and the order of all steps. */
#include <stdlib.h>

#include "netconf/owner.h"
#include "netconf/resolve.h"
#include "netconf/steps.h"
#include "privsep/privsep.h"
#include "util/job.h"
#include "util/log.h"

struct dns_job {
	struct tunnel *tunnel;
	struct dns_settings settings;
	enum dns_result result;
};

static bool device_is_here(struct tunnel *tunnel)
{
	return !tunnel->ctx.dataplane->moved_away;
}

static enum step_result notice_move(void *owner)
{
	struct tunnel *tunnel = owner;
	struct dataplane *plane = tunnel->ctx.dataplane;

	if (device_is_here(tunnel))
		plane->ops->follow_moves(plane);
	return STEP_NEXT;
}

/* That excuses a failure to set it up, which is the mover's job from then on. */
static bool device_has_just_left(struct tunnel *tunnel)
{
	notice_move(tunnel);
	return !device_is_here(tunnel);
}

static enum step_result fail_unless(struct tunnel *tunnel, bool ok)
{
	if (ok)
		return STEP_NEXT;
	tunnel->result = TUNNEL_FAILED;
	return STEP_FAIL;
}

static enum step_result take_params(void *owner)
{
	struct tunnel *tunnel = owner;

	return fail_unless(tunnel, tunnel_take_params(tunnel));
}

/* The name that is to be looked up next, or NULL, and where its address goes. */
static const char *next_name(struct tunnel *tunnel, struct ovpn_ip **address)
{
	for (; tunnel->names_done < 2 * tunnel->route_spec.route_count; tunnel->names_done++) {
		struct route *route = &tunnel->route_spec.routes[tunnel->names_done / 2];
		bool gateway = tunnel->names_done % 2;
		const char *name = gateway ? route->gateway_name : route->network_name;

		*address = gateway ? &route->gateway : &route->network.ip;
		if (route_plan_is_host_name(name))
			return name;
	}
	return NULL;
}

static void on_resolved(void *arg, const struct resolved *result, const char *problem)
{
	struct tunnel *tunnel = arg;
	struct ovpn_ip *address;
	const char *name = next_name(tunnel, &address);

	if (name && problem)
		log_warn("cannot resolve %s for a route: %s", name, problem);
	if (name)
		*address = problem ? (struct ovpn_ip){} : ip_of_endpoint(result->endpoints);
	tunnel->names_done++;
	tunnel->lookup = NULL;
	tunnel_resume(tunnel);
}

static enum step_result look_up_names(void *owner)
{
	struct tunnel *tunnel = owner;
	struct ovpn_ip *address;
	const char *name = next_name(tunnel, &address);

	if (!name)
		return STEP_NEXT;
	tunnel->lookup = tunnel_resolve(tunnel, name, 0, AF_INET, on_resolved, tunnel);
	if (tunnel->lookup)
		return STEP_AGAIN;
	log_error("cannot start to resolve %s", name);
	return fail_unless(tunnel, false);
}

static enum step_result bring_up(void *owner)
{
	struct tunnel *tunnel = owner;
	struct dataplane *plane = tunnel->ctx.dataplane;

	if (plane->ops->bring_up(plane, tunnel->params.config->tun_mtu) ||
	    device_has_just_left(tunnel))
		return STEP_NEXT;
	log_error("%s", plane->cause.text);
	return fail_unless(tunnel, false);
}

static enum step_result add_addresses(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;

	if (!device_is_here(tunnel)) {
		log_event("the device has been moved, so its MTU, addresses (%s, %s) and routes are left to whoever moved it",
			  ip_text(&config->ifconfig_local).s,
			  ip_text(&config->ifconfig_ipv6.ip).s);
	} else if (!config->ifconfig_noexec) {
		tunnel->ctx.ops->assign_ip(tunnel->ctx.owner, config);
		return fail_unless(tunnel, network_add_addresses(tunnel->ctx.network, config) ||
					   device_has_just_left(tunnel));
	}
	return STEP_NEXT;
}

static enum step_result delete_addresses(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->ctx.network)
		network_delete_addresses(tunnel->ctx.network);
	return STEP_NEXT;
}

static void on_delay_over(void *arg)
{
	tunnel_resume(arg);
}

static enum step_result delay_routes(void *owner)
{
	struct tunnel *tunnel = owner;
	unsigned int seconds = tunnel->params.config->route_delay;

	if (seconds)
		tunnel->delay = timer_new(tunnel->ctx.loop, on_delay_over, tunnel);
	if (!tunnel->delay)
		return STEP_NEXT;
	timer_start(tunnel->delay, seconds * MSEC_PER_SEC);
	return STEP_WAIT;
}

static bool routes_are_ours(struct tunnel *tunnel)
{
	return device_is_here(tunnel) && !tunnel->params.config->route_noexec;
}

static void set_blocks(struct tunnel *tunnel, struct route_blocks blocks)
{
	if (blocks.count && !tunnel->route_spec.blocks.count)
		log_event("traffic that does not go through the tunnel is blocked; see 'fail-open'");
	else if (!blocks.count && tunnel->route_spec.blocks.count)
		log_event("traffic outside the tunnel is no longer blocked");
	tunnel->route_spec.blocks = blocks;
}

/* Makes the host's routes what they should be at this point. */
static bool apply_routes(struct tunnel *tunnel)
{
	struct route_spec *route_spec = &tunnel->route_spec;

	if (!route_spec->network)
		return true;
	network_configure(route_spec->network, tunnel->ctx.config);
	if (tunnel->routed && routes_are_ours(tunnel)) {
		set_blocks(tunnel, route_plan_blocks(route_spec));
		route_plan_note_bypasses(route_spec);
		return route_plan_apply(route_spec);
	}
	if (!device_is_here(tunnel))
		set_blocks(tunnel, (struct route_blocks){});
	route_plan_note_own_bypasses(route_spec, tunnel->ctx.config);
	return route_plan_apply_blocks(route_spec);
}

/* An uplink that goes takes the route that keeps the transport out of the tunnel. */
static void on_routes_changed(void *arg)
{
	struct tunnel *tunnel = arg;
	const struct route_spec *route_spec = &tunnel->route_spec;
	bool cut_off;

	if (!tunnel_holds_traffic(tunnel))
		return;
	if (route_spec->blocks.count && device_has_just_left(tunnel))
		apply_routes(tunnel);
	if (!device_is_here(tunnel))
		return;

	cut_off = route_spec->remote.family &&
		  !network_leads_past_tunnel(route_spec->network, &route_spec->remote);
	if (network_check(route_spec->network) || cut_off || route_plan_bypasses_are_stale(route_spec))
		apply_routes(tunnel);
}

static void watch_routes(struct tunnel *tunnel)
{
	if (tunnel->ctx.network && !tunnel->ctx.config->is_server && tunnel_holds_traffic(tunnel))
		network_watch(tunnel->route_spec.network, tunnel->ctx.loop,
			      on_routes_changed, tunnel);
}

/* Before the up script and route-delay, either of which may take a while. */
static enum step_result add_blocks(void *owner)
{
	struct tunnel *tunnel = owner;
	bool ok;

	if (!tunnel->ctx.network)
		return STEP_NEXT;
	set_blocks(tunnel, routes_are_ours(tunnel) ? route_plan_blocks(&tunnel->route_spec) :
						     (struct route_blocks){});
	route_plan_note_bypasses(&tunnel->route_spec);
	ok = apply_routes(tunnel);
	watch_routes(tunnel);
	return fail_unless(tunnel, ok);
}

static enum step_result add_routes(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;
	bool ok;

	if (routes_are_ours(tunnel) && !tunnel->routed && (config->routes || config->redirect))
		tunnel->ctx.ops->add_routes(tunnel->ctx.owner);
	tunnel->routed = true;
	ok = apply_routes(tunnel) || device_has_just_left(tunnel);
	watch_routes(tunnel);
	return fail_unless(tunnel, ok);
}

/* The blocks and bypasses stay, until another connection's options or network_free() end them. */
static enum step_result delete_routes(void *owner)
{
	struct tunnel *tunnel = owner;

	tunnel->routed = false;
	if (tunnel->ctx.config->fail_open & FAIL_OPEN_RECONNECT)
		set_blocks(tunnel, (struct route_blocks){});
	apply_routes(tunnel);
	return STEP_NEXT;
}

void tunnel_add_bypass_route(struct tunnel *tunnel, const union ovpn_endpoint *remote)
{
	tunnel->route_spec.remote = ip_of_endpoint(remote);
	if (tunnel->ctx.config->fail_open & FAIL_OPEN_RECONNECT && tunnel->state == TUNNEL_CLOSED)
		delete_routes(tunnel);
	else if (tunnel_holds_traffic(tunnel))
		apply_routes(tunnel);
}

void tunnel_inherit_blocks(struct tunnel *tunnel)
{
	struct route_blocks *blocks = &tunnel->route_spec.blocks;

	if (!tunnel->ctx.network)
		return;
	blocks->count = network_inherit_blocks(tunnel->ctx.network, tunnel_owner(tunnel->ctx.config),
					       blocks->prefixes, ARRAY_SIZE(blocks->prefixes));
	if (!blocks->count)
		return;
	log_event("took over the blocks of a client that did not exit cleanly");
	tunnel->route_spec.network = tunnel->ctx.network;
	tunnel->route_spec.ifindex = tunnel->ctx.dataplane->ifindex;
	route_plan_adopt_bypasses(&tunnel->route_spec);
	delete_routes(tunnel);
	watch_routes(tunnel);
}

static void set_dns_in_thread(void *arg)
{
	struct dns_job *job = arg;

	job->result = privsep_set_dns(&job->settings);
}

static void on_dns_set(void *arg)
{
	struct dns_job *job = arg;
	struct tunnel *tunnel = job->tunnel;

	tunnel->has_dns = dns_report(job->result, tunnel->has_dns);
	free(job);
	tunnel_resume(tunnel);
}

/* Without a @config it restores them. */
static enum step_result set_dns(struct tunnel *tunnel, const struct config *config)
{
	struct dns_job *job = calloc(1, sizeof(*job));

	if (job && config && !dns_settings_from(&job->settings, config)) {
		free(job);
		return STEP_NEXT;
	}
	if (job) {
		job->tunnel = tunnel;
		if (job_start(tunnel->ctx.loop, set_dns_in_thread, on_dns_set, job))
			return STEP_WAIT;
	}
	log_warn("cannot change the DNS settings: out of memory");
	free(job);
	return STEP_NEXT;
}

static enum step_result apply_dns(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;

	if (!config->up.argv && !config->is_server && device_is_here(tunnel))
		return set_dns(tunnel, config);
	return STEP_NEXT;
}

static enum step_result restore_dns(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->has_dns)
		return set_dns(tunnel, NULL);
	return STEP_NEXT;
}

/* Once the tunnel's name servers are gone, programs would tell the LAN's what they look for. */
static enum step_result block_dns(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;

	if (config && config->dns_servers && tunnel->ctx.network &&
	    !(config->fail_open & (FAIL_OPEN_RECONNECT | FAIL_OPEN_DNS)))
		network_block_dns(tunnel->ctx.network, true);
	return STEP_NEXT;
}

static enum step_result unblock_dns(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->ctx.network)
		network_block_dns(tunnel->ctx.network, false);
	return STEP_NEXT;
}

/* An up script takes care of DNS, and may have names of its own to look up. */
static enum step_result unblock_dns_for_up(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->params.config->up.argv)
		unblock_dns(tunnel);
	return STEP_NEXT;
}

static enum step_result forget(void *owner)
{
	struct tunnel *tunnel = owner;

	tunnel_drop_params(&tunnel->params);
	free(tunnel->route_spec.routes);
	env_free(tunnel->env);
	tunnel->route_spec = (struct route_spec){
		.network = tunnel->route_spec.network,
		.ifindex = tunnel->route_spec.ifindex,
		.remote = tunnel->route_spec.remote,
		.blocks = tunnel->route_spec.blocks,
	};
	tunnel->env = NULL;
	tunnel->announced = false;
	return STEP_NEXT;
}

const step_fn tunnel_opening[] = {
	take_params, look_up_names, bring_up, add_blocks, add_addresses, scripts_make_env,
	unblock_dns_for_up, scripts_run_up, notice_move, delay_routes, add_routes, apply_dns,
	unblock_dns, scripts_run_route_up, NULL
};

const step_fn tunnel_resuming[] = {
	take_params, look_up_names, bring_up, add_addresses, scripts_make_env,
	scripts_run_up_on_restart, add_routes, NULL
};

const step_fn tunnel_rerouting[] = {
	take_params, look_up_names, scripts_make_env, add_routes, NULL
};

const step_fn tunnel_keeping[] = {
	scripts_note_signal, scripts_run_down_on_restart, NULL
};

const step_fn tunnel_closing[] = {
	scripts_note_signal, scripts_run_route_pre_down, block_dns, restore_dns, delete_routes,
	scripts_run_down_early, delete_addresses, scripts_run_down, forget, NULL
};
