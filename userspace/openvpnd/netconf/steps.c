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
	return !daemon_of(tunnel)->dataplane->moved_away;
}

static void notice_move(struct tunnel *tunnel)
{
	struct dataplane *plane = daemon_of(tunnel)->dataplane;

	if (device_is_here(tunnel))
		plane->ops->follow_moves(plane);
}

/* That excuses a failure to set it up, which is the mover's job from then on. */
static bool device_has_just_left(struct tunnel *tunnel)
{
	notice_move(tunnel);
	return !device_is_here(tunnel);
}

static void fail_unless(struct tunnel *tunnel, bool ok)
{
	if (!ok)
		tunnel->result = TUNNEL_FAILED;
}

static void take_params(struct tunnel *tunnel)
{
	fail_unless(tunnel, tunnel_take_params(tunnel));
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
	/* The same step, for the next name. */
	tunnel->steps--;
	tunnel_go_on(tunnel);
}

static void look_up_names(struct tunnel *tunnel)
{
	struct ovpn_ip *address;
	const char *name = next_name(tunnel, &address);

	if (!name)
		return;
	tunnel->lookup = tunnel_resolve(daemon_of(tunnel), name, 0, AF_INET, on_resolved, tunnel);
	tunnel->waiting = tunnel->lookup;
	if (!tunnel->lookup)
		log_error("cannot start to resolve %s", name);
	fail_unless(tunnel, tunnel->lookup);
}

static void bring_up(struct tunnel *tunnel)
{
	struct dataplane *plane = daemon_of(tunnel)->dataplane;

	if (plane->ops->bring_up(plane, tunnel->params.config->tun_mtu) ||
	    device_has_just_left(tunnel))
		return;
	log_error("%s", plane->cause.text);
	tunnel->result = TUNNEL_FAILED;
}

static void add_addresses(struct tunnel *tunnel)
{
	const struct config *config = tunnel->params.config;
	struct daemon *daemon = daemon_of(tunnel);

	if (!device_is_here(tunnel)) {
		log_event("the device has been moved, so its MTU, addresses (%s, %s) and routes are left to whoever moved it",
			  ip_text(&config->ifconfig_local).s,
			  ip_text(&config->ifconfig_ipv6.ip).s);
	} else if (!config->ifconfig_noexec) {
		daemon_set_state(daemon, &(struct state_change){
			.name = "ASSIGN_IP",
			.ipv4 = config->ifconfig_local,
			.ipv6 = config->ifconfig_ipv6.ip,
		});
		fail_unless(tunnel, network_add_addresses(daemon->network, config) ||
				    device_has_just_left(tunnel));
	}
}

static void delete_addresses(struct tunnel *tunnel)
{
	if (daemon_of(tunnel)->network)
		network_delete_addresses(daemon_of(tunnel)->network);
}

static void on_delay_over(void *arg)
{
	tunnel_go_on(arg);
}

static void delay_routes(struct tunnel *tunnel)
{
	unsigned int seconds = tunnel->params.config->route_delay;

	if (seconds)
		tunnel->delay = timer_new(daemon_of(tunnel)->loop, on_delay_over, tunnel);
	if (tunnel->delay)
		timer_start(tunnel->delay, seconds * MSEC_PER_SEC);
	tunnel->waiting = tunnel->delay;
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
	struct daemon *daemon = daemon_of(tunnel);
	struct route_spec *route_spec = &tunnel->route_spec;

	if (!route_spec->network)
		return true;
	network_configure(route_spec->network, daemon->config);
	if (tunnel->routed && routes_are_ours(tunnel)) {
		set_blocks(tunnel, route_plan_blocks(route_spec));
		route_plan_note_bypasses(route_spec);
		return route_plan_apply(route_spec);
	}
	if (!device_is_here(tunnel))
		set_blocks(tunnel, (struct route_blocks){});
	route_plan_note_own_bypasses(route_spec, daemon->config);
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
	if (!daemon_of(tunnel)->config->is_server && tunnel_holds_traffic(tunnel))
		network_watch(tunnel->route_spec.network, daemon_of(tunnel)->loop,
			      on_routes_changed, tunnel);
}

/* Before the up script and route-delay, either of which may take a while. */
static void add_blocks(struct tunnel *tunnel)
{
	set_blocks(tunnel, routes_are_ours(tunnel) ? route_plan_blocks(&tunnel->route_spec) :
						     (struct route_blocks){});
	route_plan_note_bypasses(&tunnel->route_spec);
	fail_unless(tunnel, apply_routes(tunnel));
	watch_routes(tunnel);
}

static void add_routes(struct tunnel *tunnel)
{
	const struct config *config = tunnel->params.config;

	if (routes_are_ours(tunnel) && !tunnel->routed && (config->routes || config->redirect))
		daemon_set_state(daemon_of(tunnel), &(struct state_change){ .name = "ADD_ROUTES" });
	tunnel->routed = true;
	fail_unless(tunnel, apply_routes(tunnel) || device_has_just_left(tunnel));
	watch_routes(tunnel);
}

/* The blocks and bypasses stay, until another connection's options or network_free() end them. */
static void delete_routes(struct tunnel *tunnel)
{
	tunnel->routed = false;
	if (daemon_of(tunnel)->config->fail_open & FAIL_OPEN_RECONNECT)
		set_blocks(tunnel, (struct route_blocks){});
	apply_routes(tunnel);
}

void tunnel_add_bypass_route(struct daemon *daemon, const union ovpn_endpoint *remote)
{
	struct tunnel *tunnel = &daemon->tunnel;

	tunnel->route_spec.remote = ip_of_endpoint(remote);
	if (daemon->config->fail_open & FAIL_OPEN_RECONNECT && tunnel->state == TUNNEL_CLOSED)
		delete_routes(tunnel);
	else if (tunnel_holds_traffic(tunnel))
		apply_routes(tunnel);
}

void tunnel_inherit_blocks(struct daemon *daemon)
{
	struct tunnel *tunnel = &daemon->tunnel;
	struct route_blocks *blocks = &tunnel->route_spec.blocks;

	blocks->count = network_inherit_blocks(daemon->network, tunnel_owner(daemon->config),
					       blocks->prefixes, ARRAY_SIZE(blocks->prefixes));
	if (!blocks->count)
		return;
	log_event("took over the blocks of a client that did not exit cleanly");
	tunnel->route_spec.network = daemon->network;
	tunnel->route_spec.ifindex = daemon->dataplane->ifindex;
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
	tunnel_go_on(tunnel);
}

/* Without a @config it restores them. */
static void set_dns(struct tunnel *tunnel, const struct config *config)
{
	struct dns_job *job = calloc(1, sizeof(*job));

	if (job && config && !dns_settings_from(&job->settings, config)) {
		free(job);
		return;
	}
	if (job) {
		job->tunnel = tunnel;
		tunnel->waiting = job_start(daemon_of(tunnel)->loop, set_dns_in_thread,
					    on_dns_set, job);
	}
	if (!tunnel->waiting) {
		log_warn("cannot change the DNS settings: out of memory");
		free(job);
	}
}

static void apply_dns(struct tunnel *tunnel)
{
	const struct config *config = tunnel->params.config;

	if (!config->up.argv && !config->is_server && device_is_here(tunnel))
		set_dns(tunnel, config);
}

static void restore_dns(struct tunnel *tunnel)
{
	if (tunnel->has_dns)
		set_dns(tunnel, NULL);
}

/* Once the tunnel's name servers are gone, programs would tell the LAN's what they look for. */
static void block_dns(struct tunnel *tunnel)
{
	const struct config *config = tunnel->params.config;

	if (config && config->dns_servers &&
	    !(config->fail_open & (FAIL_OPEN_RECONNECT | FAIL_OPEN_DNS)))
		network_block_dns(tunnel->route_spec.network, true);
}

static void unblock_dns(struct tunnel *tunnel)
{
	network_block_dns(tunnel->route_spec.network, false);
}

/* An up script takes care of DNS, and may have names of its own to look up. */
static void unblock_dns_for_up(struct tunnel *tunnel)
{
	if (tunnel->params.config->up.argv)
		unblock_dns(tunnel);
}

static void forget(struct tunnel *tunnel)
{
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
}

const tunnel_step tunnel_opening[] = {
	take_params, look_up_names, bring_up, add_blocks, add_addresses, scripts_make_env,
	unblock_dns_for_up, scripts_run_up, notice_move, delay_routes, add_routes, apply_dns,
	unblock_dns, scripts_run_route_up, NULL
};

const tunnel_step tunnel_resuming[] = {
	take_params, look_up_names, bring_up, add_addresses, scripts_make_env,
	scripts_run_up_on_restart, add_routes, NULL
};

const tunnel_step tunnel_rerouting[] = {
	take_params, look_up_names, scripts_make_env, add_routes, NULL
};

const tunnel_step tunnel_keeping[] = {
	scripts_note_signal, scripts_run_down_on_restart, NULL
};

const tunnel_step tunnel_closing[] = {
	scripts_note_signal, scripts_run_route_pre_down, block_dns, restore_dns, delete_routes,
	scripts_run_down_early, delete_addresses, scripts_run_down, forget, NULL
};
