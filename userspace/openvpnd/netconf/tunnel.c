// SPDX-License-Identifier: MIT
/*
 * Sets up and tears down the tunnel, as lists of steps for util/sequence.h.
 * choose_steps() picks the list that leads from the tunnel's state to its goal.
 */
#include <stdlib.h>
#include <utlist.h>

#include "common/text.h"
#include "netconf/owner.h"
#include "netconf/scripts.h"
#include "netconf/tunnel.h"
#include "privsep/privsep.h"
#include "util/job.h"
#include "util/log.h"

struct dns_job {
	struct tunnel *tunnel;
	struct dns_settings settings;
	enum dns_result result;
};

static void free_params(struct tunnel_params *params)
{
	config_free(params->config);
	env_free(params->env);
	*params = (struct tunnel_params){};
}

/* Gives @route the addresses of its host names, if a route of @old has the same names. */
static void reuse_look_ups(struct route *route, const struct route_spec *old, size_t *next)
{
	if (!route_plan_is_host_name(route->network_name) &&
	    !route_plan_is_host_name(route->gateway_name))
		return;
	/* The search starts behind the last match, since routes mostly keep their order. */
	for (size_t i = 0; i < old->route_count; i++) {
		const struct route *known = &old->routes[(*next + i) % old->route_count];

		if (!text_equal(known->network_name, route->network_name) ||
		    !text_equal(known->gateway_name, route->gateway_name))
			continue;
		if (route->network_name)
			route->network.ip = known->network.ip;
		if (route->gateway_name)
			route->gateway = known->gateway;
		*next = known - old->routes + 1;
		return;
	}
}

/* Puts @tunnel->next_params in force. */
static bool activate_params(struct tunnel *tunnel)
{
	const struct config *config = tunnel->next_params.config;
	const struct route *route;
	struct route *routes;
	size_t count, next = 0;

	DL_COUNT(config->routes, route, count);
	routes = calloc(count + 1, sizeof(*routes));
	if (!routes) {
		log_error("out of memory");
		return false;
	}
	count = 0;
	DL_FOREACH(config->routes, route)
		routes[count++] = *route;
	for (size_t i = 0; tunnel->next_params.update && i < count; i++)
		reuse_look_ups(&routes[i], &tunnel->route_spec, &next);

	free_params(&tunnel->params);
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
		.proxy = tunnel->route_spec.proxy,
		.blocks = tunnel->route_spec.blocks,
	};
	tunnel->names_done = 0;
	return true;
}

/* Ends the wait of a step that has returned STEP_WAIT or STEP_AGAIN. */
static void resume(struct tunnel *tunnel)
{
	bool unwanted = tunnel->goal != TUNNEL_OPEN &&
			(!tunnel->has_routes || tunnel->delay || tunnel->lookup);

	timer_free(tunnel->delay);
	tunnel->delay = NULL;
	tunnel->lookup = NULL;
	/* Only the steps that open the tunnel may be cut short. */
	if (tunnel->state == TUNNEL_OPEN && (tunnel->result || unwanted))
		sequence_fail(&tunnel->sequence);
	else
		sequence_resume(&tunnel->sequence);
}

static bool device_in_our_netns(struct tunnel *tunnel)
{
	return !tunnel->ctx.dataplane->moved_away;
}

static enum step_result check_netns(void *owner)
{
	struct tunnel *tunnel = owner;
	struct dataplane *plane = tunnel->ctx.dataplane;

	if (device_in_our_netns(tunnel))
		plane->ops->follow_moves(plane);
	return STEP_NEXT;
}

/*
 * Checks again whether the device has moved to another namespace. Whoever moved it must
 * then set it up, so callers ignore their own failure to configure it.
 */
static bool device_has_moved(struct tunnel *tunnel)
{
	check_netns(tunnel);
	return !device_in_our_netns(tunnel);
}

static enum step_result fail_unless(struct tunnel *tunnel, bool ok)
{
	if (ok)
		return STEP_NEXT;
	tunnel->result = TUNNEL_FAILED;
	return STEP_FAIL;
}

static enum step_result use_next_params(void *owner)
{
	struct tunnel *tunnel = owner;

	return fail_unless(tunnel, activate_params(tunnel));
}

/* Returns the next host name in a "route", or NULL. Its address belongs in *@address. */
static const char *next_name(struct tunnel *tunnel, struct ovpn_ip **address)
{
	for (; tunnel->names_done < 2 * tunnel->route_spec.route_count; tunnel->names_done++) {
		struct route *route = &tunnel->route_spec.routes[tunnel->names_done / 2];
		bool gateway = tunnel->names_done % 2;
		const char *name = gateway ? route->gateway_name : route->network_name;

		*address = gateway ? &route->gateway : &route->network.ip;
		if (route_plan_is_host_name(name) && !(*address)->family)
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
	resume(tunnel);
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
	    device_has_moved(tunnel))
		return STEP_NEXT;
	log_error("%s", plane->cause.text);
	return fail_unless(tunnel, false);
}

static enum step_result set_queue_length(void *owner)
{
	struct tunnel *tunnel = owner;
	unsigned int length = tunnel->params.config->txqueuelen;

	if (length && device_in_our_netns(tunnel))
		ifconfig_set_queue_length(network_ifconfig(tunnel->ctx.network), length);
	return STEP_NEXT;
}

static enum step_result add_addresses(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;

	if (!device_in_our_netns(tunnel)) {
		log_event("the device has been moved, so its MTU, addresses (%s, %s) and routes are left to whoever moved it",
			  ip_text(&config->ifconfig_local).s,
			  ip_text(&config->ifconfig_ipv6.ip).s);
	} else if (!config->ifconfig_noexec) {
		struct ifconfig *ifconfig = network_ifconfig(tunnel->ctx.network);

		tunnel->ctx.ops->report_assign_ip(tunnel->ctx.owner, config);
		return fail_unless(tunnel, ifconfig_add(ifconfig, config) ||
				   device_has_moved(tunnel));
	}
	return STEP_NEXT;
}

static enum step_result replace_addresses(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;

	return fail_unless(tunnel, !device_in_our_netns(tunnel) || config->ifconfig_noexec ||
			   ifconfig_replace(network_ifconfig(tunnel->ctx.network), config) ||
			   device_has_moved(tunnel));
}

static enum step_result delete_addresses(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->ctx.network)
		ifconfig_delete(network_ifconfig(tunnel->ctx.network));
	return STEP_NEXT;
}

static void on_wait_over(void *arg)
{
	resume(arg);
}

static enum step_result delay_routes(void *owner)
{
	struct tunnel *tunnel = owner;
	unsigned int seconds = tunnel->params.config->route_delay;

	if (seconds)
		tunnel->delay = timer_new(tunnel->ctx.loop, on_wait_over, tunnel);
	if (!tunnel->delay)
		return STEP_NEXT;
	timer_start(tunnel->delay, seconds * MSEC_PER_SEC);
	return STEP_WAIT;
}

static bool manages_routes(struct tunnel *tunnel)
{
	return device_in_our_netns(tunnel) && !tunnel->params.config->route_noexec;
}

static void set_blocks(struct tunnel *tunnel, struct route_blocks blocks)
{
	if (blocks.count && !tunnel->route_spec.blocks.count)
		log_event("traffic that does not go through the tunnel is blocked; see 'fail-open'");
	else if (!blocks.count && tunnel->route_spec.blocks.count)
		log_event("traffic outside the tunnel is no longer blocked");
	tunnel->route_spec.blocks = blocks;
}

/* Sets all routes if the tunnel has reached add_routes(), and otherwise only the blocks. */
static bool apply_routes(struct tunnel *tunnel)
{
	struct route_spec *route_spec = &tunnel->route_spec;

	if (!route_spec->network)
		return true;
	network_configure(route_spec->network, tunnel->ctx.config);
	if (tunnel->has_routes && manages_routes(tunnel)) {
		set_blocks(tunnel, route_plan_blocks(route_spec));
		route_plan_set_bypasses(route_spec);
		return route_plan_apply(route_spec);
	}
	if (!device_in_our_netns(tunnel))
		set_blocks(tunnel, (struct route_blocks){});
	route_plan_add_local_bypasses(route_spec, tunnel->ctx.config);
	return route_plan_apply_blocks(route_spec);
}

static bool is_cut_off(const struct route_spec *route_spec, const struct ovpn_ip *ip)
{
	return ip->family && !network_routes_outside_tunnel(route_spec->network, ip);
}

/* When an uplink goes down, the kernel also deletes our host route to the remote. */
static void on_routes_changed(void *arg)
{
	struct tunnel *tunnel = arg;
	const struct route_spec *route_spec = &tunnel->route_spec;
	bool cut_off;

	/* During a look-up some routes have no address yet, and add_routes() is still to come. */
	if (!tunnel_captures_traffic(tunnel) || (tunnel->has_routes && tunnel->lookup))
		return;
	if (route_spec->blocks.count && device_has_moved(tunnel))
		apply_routes(tunnel);
	if (!device_in_our_netns(tunnel))
		return;

	cut_off = is_cut_off(route_spec, &route_spec->remote) ||
		  is_cut_off(route_spec, &route_spec->proxy);
	if (network_repair(route_spec->network) || cut_off ||
	    route_plan_bypasses_are_stale(route_spec))
		apply_routes(tunnel);
}

static void watch_routes(struct tunnel *tunnel)
{
	if (tunnel->ctx.network && !tunnel->ctx.config->is_server &&
	    tunnel_captures_traffic(tunnel))
		network_watch(tunnel->route_spec.network, on_routes_changed, tunnel);
}

/* The blocks come before the up script and route-delay, either of which may take a while. */
static enum step_result add_blocks(void *owner)
{
	struct tunnel *tunnel = owner;
	bool ok;

	if (!tunnel->ctx.network)
		return STEP_NEXT;
	set_blocks(tunnel, manages_routes(tunnel) ? route_plan_blocks(&tunnel->route_spec) :
						    (struct route_blocks){});
	route_plan_set_bypasses(&tunnel->route_spec);
	ok = apply_routes(tunnel);
	watch_routes(tunnel);
	return fail_unless(tunnel, ok);
}

static enum step_result add_routes(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;
	bool ok;

	if (manages_routes(tunnel) && !tunnel->has_routes && (config->routes || config->redirect))
		tunnel->ctx.ops->report_add_routes(tunnel->ctx.owner);
	tunnel->has_routes = true;
	ok = apply_routes(tunnel) || device_has_moved(tunnel);
	watch_routes(tunnel);
	return fail_unless(tunnel, ok);
}

/* The blocks and bypasses stay, until another connection's options or network_free() end them. */
static enum step_result delete_routes(void *owner)
{
	struct tunnel *tunnel = owner;

	tunnel->has_routes = false;
	if (tunnel->ctx.config->fail_open & FAIL_OPEN_RECONNECT)
		set_blocks(tunnel, (struct route_blocks){});
	apply_routes(tunnel);
	return STEP_NEXT;
}

static enum step_result await_routes(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->ctx.network && network_await_routes(tunnel->ctx.network, on_wait_over, tunnel))
		return STEP_WAIT;
	return STEP_NEXT;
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
	resume(tunnel);
}

/* Applies the DNS settings of @config, or restores the host's if @config is NULL. */
static enum step_result set_dns(struct tunnel *tunnel, const struct config *config)
{
	struct dns_job *job = calloc(1, sizeof(*job));

	if (job && config && !dns_settings_from(&job->settings, config) && !tunnel->has_dns) {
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
	bool wanted = config->dns_updown ? config->dns_updown == DNS_UPDOWN_FORCE :
					   !config->up.argv;

	if (wanted && !config->is_server && device_in_our_netns(tunnel))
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

/* Without the tunnel's name servers, the host's queries would leak to those of the LAN. */
static enum step_result block_dns(void *owner)
{
	struct tunnel *tunnel = owner;
	const struct config *config = tunnel->params.config;

	if (config && config->dns_servers && tunnel->ctx.network &&
	    !(config->fail_open & (FAIL_OPEN_RECONNECT | FAIL_OPEN_DNS)))
		network_block_dns(tunnel->ctx.network, true);
	return STEP_NEXT;
}

/* Only a down script takes the name servers away during an update. */
static enum step_result block_dns_for_down(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->params.config->down.argv && !tunnel->has_dns)
		block_dns(tunnel);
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

static enum step_result free_state(void *owner)
{
	struct tunnel *tunnel = owner;

	free_params(&tunnel->params);
	free(tunnel->route_spec.routes);
	env_free(tunnel->env);
	tunnel->route_spec = (struct route_spec){
		.network = tunnel->route_spec.network,
		.ifindex = tunnel->route_spec.ifindex,
		.remote = tunnel->route_spec.remote,
		.proxy = tunnel->route_spec.proxy,
		.blocks = tunnel->route_spec.blocks,
	};
	tunnel->env = NULL;
	tunnel->up_has_run = false;
	tunnel->is_stale = false;
	return STEP_NEXT;
}

static enum step_result make_env(void *owner)
{
	struct tunnel *tunnel = owner;

	env_free(tunnel->env);
	tunnel->env = scripts_new_env(tunnel->params.env, tunnel->params.config,
				      &tunnel->route_spec);
	return STEP_NEXT;
}

static void on_script_done(void *arg, int status, const char *outcome)
{
	if (status)
		log_warn("%s", outcome);
	resume(arg);
}

/* A failure of the up script is fatal, since that script may set up the firewall. */
static void on_up_done(void *arg, int status, const char *outcome)
{
	struct tunnel *tunnel = arg;

	if (status) {
		log_error("%s", outcome);
		tunnel->result = TUNNEL_FATAL;
		tunnel->up_has_run = tunnel->has_routes;
	}
	resume(tunnel);
}

static enum step_result run_script(struct tunnel *tunnel, enum hook_type type,
				   const char *context, hook_fn done)
{
	const struct device_name device = tunnel_device_name(tunnel->ctx.dataplane,
							     tunnel->ctx.config);
	const struct script_spec script = {
		.type = type,
		.config = tunnel->params.config,
		.device = device.s,
		.context = context,
		.env = tunnel->env,
		.done = done,
		.arg = tunnel,
	};

	return scripts_run(&script) ? STEP_WAIT : STEP_NEXT;
}

static void notify_mgmt(struct tunnel *tunnel, bool up)
{
	if (tunnel->params.config->management_up_down)
		tunnel->ctx.ops->up_down(tunnel->ctx.owner, up, tunnel->env);
}

static enum step_result run_up_script(struct tunnel *tunnel, const char *context)
{
	enum step_result result;

	tunnel->up_has_run = true;
	result = run_script(tunnel, HOOK_UP, context, on_up_done);
	notify_mgmt(tunnel, true);
	return result;
}

static enum step_result run_down_script(struct tunnel *tunnel, const char *context)
{
	enum step_result result = run_script(tunnel, HOOK_DOWN, context, on_script_done);

	notify_mgmt(tunnel, false);
	return result;
}

static enum step_result run_up(void *owner)
{
	struct tunnel *tunnel = owner;

	return run_up_script(tunnel, "init");
}

static enum step_result run_up_on_restart(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->params.config->up_restart)
		return run_up_script(tunnel, "restart");
	return STEP_NEXT;
}

static enum step_result run_route_up(void *owner)
{
	struct tunnel *tunnel = owner;

	return run_script(tunnel, HOOK_ROUTE_UP, NULL, on_script_done);
}

static enum step_result set_signal(void *owner)
{
	struct tunnel *tunnel = owner;

	scripts_set_signal(tunnel->env, tunnel->stop_reason);
	return STEP_NEXT;
}

static enum step_result run_route_pre_down(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->has_routes)
		return run_script(tunnel, HOOK_ROUTE_PRE_DOWN, "init", on_script_done);
	return STEP_NEXT;
}

/* With down-pre, the down script runs while the device still has its addresses. */
static enum step_result run_down_pre(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->up_has_run && tunnel->params.config->down_pre)
		return run_down_script(tunnel, "init");
	return STEP_NEXT;
}

static enum step_result run_down(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->up_has_run && !tunnel->params.config->down_pre)
		return run_down_script(tunnel, "init");
	return STEP_NEXT;
}

static enum step_result run_down_on_restart(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->params.config->up_restart)
		return run_down_script(tunnel, "restart");
	return STEP_NEXT;
}

static enum step_result hold_routes(void *owner)
{
	struct tunnel *tunnel = owner;

	network_hold_routes(tunnel->ctx.network, true);
	return STEP_NEXT;
}

static enum step_result release_routes(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->ctx.network)
		network_hold_routes(tunnel->ctx.network, false);
	return STEP_NEXT;
}

static enum step_result replace_device(void *owner)
{
	struct tunnel *tunnel = owner;
	struct dataplane *plane = tunnel->ctx.ops->replace_device(tunnel->ctx.owner);

	if (!plane) {
		tunnel->result = TUNNEL_FATAL;
		return STEP_FAIL;
	}
	tunnel->ctx.dataplane = plane;
	tunnel->route_spec.ifindex = plane->ifindex;
	network_set_device(tunnel->ctx.network, plane->ifindex);
	return STEP_NEXT;
}

static enum step_result warn_of_skipped_scripts(void *owner)
{
	const struct config *config = ((struct tunnel *)owner)->params.config;

	if (hook_is_set(HOOK_UP, config) || hook_is_set(HOOK_ROUTE_UP, config))
		log_warn("'up' and 'route-up' are not run again without privileges, so the new device lacks what they set on the old one; 'disable-dco' avoids that");
	return STEP_NEXT;
}

static enum step_result warn_of_outdated_scripts(void *owner)
{
	const struct config *config = ((struct tunnel *)owner)->params.config;

	if (hook_is_set(HOOK_UP, config) || hook_is_set(HOOK_ROUTE_UP, config))
		log_warn("'up' and 'route-up' are not run again without privileges, so what they set does not follow the server's update; add 'up-restart' if they need none");
	return STEP_NEXT;
}

static const step_fn open_steps[] = {
	use_next_params, look_up_names, bring_up, set_queue_length, add_blocks, add_addresses,
	make_env, unblock_dns_for_up, run_up, check_netns, delay_routes, add_routes, await_routes,
	apply_dns, unblock_dns, run_route_up, NULL
};

/* With persist-tun, for a new connection whose pushed options are unchanged */
static const step_fn reopen_steps[] = {
	use_next_params, look_up_names, bring_up, add_addresses, make_env, run_up_on_restart,
	add_routes, await_routes, NULL
};

/* For an open tunnel of which only the routes may have changed */
static const step_fn reroute_steps[] = {
	use_next_params, look_up_names, make_env, add_routes, await_routes, NULL
};

/* For tunnel_update(). The scripts come in the order of OpenVPN 2.7. */
static const step_fn update_steps[] = {
	warn_of_outdated_scripts, use_next_params, look_up_names, bring_up, replace_addresses,
	make_env, add_routes, await_routes, apply_dns, NULL
};

static const step_fn update_with_scripts_steps[] = {
	run_route_pre_down, block_dns_for_down, run_down_pre, run_down, use_next_params,
	look_up_names, bring_up, replace_addresses, make_env, add_routes, await_routes,
	unblock_dns_for_up, run_up, check_netns, apply_dns, unblock_dns, run_route_up, NULL
};

/* With persist-tun, when a connection ends */
static const step_fn persist_steps[] = {
	set_signal, run_down_on_restart, NULL
};

static const step_fn close_steps[] = {
	set_signal, run_route_pre_down, block_dns, restore_dns, delete_routes, await_routes,
	run_down_pre, delete_addresses, release_routes, run_down, free_state, NULL
};

/* For tunnel_replace_device(), on a closed tunnel and on a persisted one */
static const step_fn replace_closed_steps[] = {
	replace_device, NULL
};

static const step_fn replace_steps[] = {
	warn_of_skipped_scripts, hold_routes, block_dns, replace_device, bring_up,
	set_queue_length, add_addresses, add_routes, await_routes, release_routes, apply_dns,
	unblock_dns, NULL
};

static const step_fn replace_with_scripts_steps[] = {
	hold_routes, run_route_pre_down, block_dns, run_down_pre, replace_device, run_down,
	bring_up, set_queue_length, add_addresses, make_env, unblock_dns_for_up, run_up,
	check_netns, add_routes, await_routes, apply_dns, unblock_dns, run_route_up,
	release_routes, NULL
};

/* Returns the next list of steps and sets the state that it leads to, or returns NULL. */
static const step_fn *choose_steps(struct tunnel *tunnel)
{
	enum tunnel_state state = tunnel->state;

	if (tunnel->replace_device) {
		tunnel->replace_device = false;
		if (state == TUNNEL_CLOSED)
			return replace_closed_steps;
		return tunnel->rerun_scripts ? replace_with_scripts_steps : replace_steps;
	}
	if (tunnel->goal != TUNNEL_OPEN) {
		if (state == TUNNEL_CLOSED || state == tunnel->goal)
			return NULL;
		tunnel->state = tunnel->goal;
		return tunnel->goal == TUNNEL_PERSISTED ? persist_steps : close_steps;
	}

	if (!tunnel->next_params.config)
		return NULL;
	if (state == TUNNEL_OPEN && tunnel->next_params.update)
		return tunnel->rerun_scripts ? update_with_scripts_steps : update_steps;
	if (state != TUNNEL_CLOSED && (!tunnel->next_params.same || tunnel->is_stale)) {
		tunnel->state = TUNNEL_CLOSED;
		return close_steps;
	}
	tunnel->state = TUNNEL_OPEN;
	if (state == TUNNEL_CLOSED)
		return open_steps;
	return state == TUNNEL_PERSISTED ? reopen_steps : reroute_steps;
}

static void run_next_steps(struct tunnel *tunnel)
{
	const step_fn *steps = choose_steps(tunnel);
	tunnel_fn done = tunnel->done;

	if (steps) {
		sequence_start(&tunnel->sequence, steps);
		return;
	}
	free_params(&tunnel->next_params);
	tunnel->done = NULL;
	if (done)
		done(tunnel->arg, tunnel->result);
}

static void on_steps_ended(void *owner, bool ok)
{
	struct tunnel *tunnel = owner;

	/* persist-tun keeps only a tunnel that has had its routes. */
	if (!ok && (tunnel->result || !tunnel->has_routes))
		tunnel->goal = TUNNEL_CLOSED;
	tunnel->is_stale |= !ok && tunnel->params.update;
	run_next_steps(tunnel);
}

static void set_goal(struct tunnel *tunnel, enum tunnel_state goal, tunnel_fn done, void *arg)
{
	tunnel->goal = goal;
	tunnel->done = done;
	tunnel->arg = arg;

	if (!sequence_is_busy(&tunnel->sequence)) {
		run_next_steps(tunnel);
	} else if (goal != TUNNEL_OPEN && (tunnel->delay || tunnel->lookup)) {
		/* A script is left to finish, but route-delay and a look-up are not. */
		resolve_cancel(tunnel->lookup);
		resume(tunnel);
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

static void open_with(struct tunnel *tunnel, const struct tunnel_spec *spec, bool update,
		      tunnel_fn done, void *arg)
{
	struct tunnel_params *params = &tunnel->next_params;

	free_params(params);
	params->config = config_derive(spec->config);
	params->env = spec->env ? env_copy(spec->env) :
				  tunnel->ctx.ops->new_env(tunnel->ctx.owner, spec->config);
	params->same = spec->same && !update;
	params->update = update;
	if (spec->remote)
		params->remote = ip_of_endpoint(spec->remote);

	if (!params->config)
		log_error("out of memory");
	tunnel->result = params->config ? TUNNEL_DONE : TUNNEL_FAILED;
	set_goal(tunnel, params->config ? TUNNEL_OPEN : TUNNEL_CLOSED, done, arg);
}

void tunnel_open(struct tunnel *tunnel, const struct tunnel_spec *spec,
		 tunnel_fn done, void *arg)
{
	open_with(tunnel, spec, false, done, arg);
}

void tunnel_update(struct tunnel *tunnel, const struct tunnel_spec *spec, bool rerun_scripts,
		   tunnel_fn done, void *arg)
{
	tunnel->rerun_scripts = rerun_scripts;
	open_with(tunnel, spec, true, done, arg);
}

void tunnel_close(struct tunnel *tunnel, bool keep, enum stop_reason reason, tunnel_fn done,
		  void *arg)
{
	tunnel->stop_reason = reason;
	set_goal(tunnel, keep && tunnel->goal != TUNNEL_CLOSED ? TUNNEL_PERSISTED : TUNNEL_CLOSED,
		 done, arg);
}

void tunnel_replace_device(struct tunnel *tunnel, bool rerun_scripts, tunnel_fn done, void *arg)
{
	tunnel->replace_device = true;
	tunnel->rerun_scripts = rerun_scripts;
	tunnel->result = TUNNEL_DONE;
	set_goal(tunnel, tunnel->state, done, arg);
}

void tunnel_set_remote(struct tunnel *tunnel, const union ovpn_endpoint *remote)
{
	tunnel->route_spec.remote = ip_of_endpoint(remote);
	if (tunnel->ctx.config->fail_open & FAIL_OPEN_RECONNECT && tunnel->state == TUNNEL_CLOSED)
		delete_routes(tunnel);
	else if (tunnel_captures_traffic(tunnel))
		apply_routes(tunnel);
}

void tunnel_set_proxy(struct tunnel *tunnel, const union ovpn_endpoint *proxy)
{
	tunnel->route_spec.proxy = proxy ? ip_of_endpoint(proxy) : (struct ovpn_ip){};
}

void tunnel_inherit_blocks(struct tunnel *tunnel)
{
	struct route_blocks *blocks = &tunnel->route_spec.blocks;

	if (!tunnel->ctx.network)
		return;
	blocks->count = network_inherit_blocks(tunnel->ctx.network, owner_id(tunnel->ctx.config),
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
		spec.by_uplink = tunnel_captures_traffic(tunnel);
		spec.host_servers = &tunnel->host_servers;
		spec.dns_changed = tunnel->up_has_run;
		spec.first_family = tunnel->route_spec.remote.family;
		if (tunnel->up_has_run)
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
		name_servers_allow_files();
	if (dns_has_leftover(device.s) && privsep_set_dns(&none) == DNS_NONE)
		log_event("reclaimed the DNS settings of a daemon that did not exit cleanly");
}
