// SPDX-License-Identifier: MIT
/* The steps that run scripts, with OpenVPN's arguments and environment. */
#include <ctype.h>
#include <utlist.h>

#include "hooks/hook.h"
#include "netconf/steps.h"
#include "util/log.h"

void scripts_make_env(struct tunnel *tunnel)
{
	const struct config *config = tunnel->params.config;
	const struct ovpn_address ipv4 = network_ipv4_address(config);
	struct env *env = env_copy(tunnel->params.env);
	const struct text_item *option;
	unsigned int number = 0;

	env_set(env, "script_context", "init");
	env_set(env, "dev_type", "tun");
	env_set(env, "tun_mtu", "%u", config->tun_mtu);
	env_set_ip(env, "ifconfig_local", &ipv4.local);
	env_set_ip(env, ipv4.peer.family ? "ifconfig_remote" : "ifconfig_netmask",
		   &config->ifconfig_peer_or_mask);
	env_set_ip(env, "ifconfig_ipv6_local", &config->ifconfig_ipv6.ip);
	env_set_ip(env, "ifconfig_ipv6_remote", &config->ifconfig_ipv6_remote);
	if (config->ifconfig_ipv6.ip.family)
		env_set(env, "ifconfig_ipv6_netbits", "%u", config->ifconfig_ipv6.len);
	DL_FOREACH(config->foreign_options, option)
		env_set_nth(env, "foreign_option", ++number, "%s", option->text);
	if (tunnel->route_spec.network)
		route_plan_fill_env(&tunnel->route_spec, env);

	env_free(tunnel->env);
	tunnel->env = env;
}

static void on_script_done(void *arg, int status, const char *outcome)
{
	if (status)
		log_warn("%s", outcome);
	tunnel_go_on(arg);
}

/* It may be what sets up the firewall. */
static void on_up_done(void *arg, int status, const char *outcome)
{
	struct tunnel *tunnel = arg;

	if (status) {
		log_error("%s", outcome);
		tunnel->result = TUNNEL_FATAL;
		tunnel->announced = tunnel->routed;
	}
	tunnel_go_on(tunnel);
}

/* Without a @context the script gets no arguments. */
static void run_script(struct tunnel *tunnel, const char *type,
		       const struct command *command, const char *context, hook_fn done)
{
	const struct config *config = tunnel->params.config;
	const struct device_name device = daemon_device(daemon_of(tunnel));
	const struct ip_text local = ip_text(&config->ifconfig_local);
	const struct ip_text second = ip_text(&config->ifconfig_peer_or_mask);
	bool has_ipv4 = config->ifconfig_local.family;
	char mtu[16];
	struct hook_spec spec = {
		.type = type,
		.command = command,
		.args = { context ? device.s : NULL, mtu, "0", has_ipv4 ? local.s : "",
			  has_ipv4 ? second.s : "", context },
		.env = tunnel->env,
		.done = done,
		.arg = tunnel,
	};

	if (context)
		env_set(tunnel->env, "script_context", "%s", context);
	if (!command->argv)
		return;
	snprintf(mtu, sizeof(mtu), "%u", config->tun_mtu);
	tunnel->waiting = true;
	if (!hook_start(daemon_of(tunnel)->loop, &spec))
		done(tunnel, HOOK_FAILED, "a script cannot be run: out of memory");
}

static void notify_mgmt(struct tunnel *tunnel, bool up)
{
	struct mgmt_ops *mgmt_ops = daemon_of(tunnel)->mgmt_ops;

	if (mgmt_ops && tunnel->params.config->management_up_down)
		mgmt_ops->up_down(mgmt_ops, up, tunnel->env);
}

static void announce_up(struct tunnel *tunnel, const char *context)
{
	tunnel->announced = true;
	run_script(tunnel, "up", &tunnel->params.config->up, context, on_up_done);
	notify_mgmt(tunnel, true);
}

static void announce_down(struct tunnel *tunnel, const char *context)
{
	run_script(tunnel, "down", &tunnel->params.config->down, context, on_script_done);
	notify_mgmt(tunnel, false);
}

void scripts_run_up(struct tunnel *tunnel)
{
	announce_up(tunnel, "init");
}

void scripts_run_up_on_restart(struct tunnel *tunnel)
{
	if (tunnel->params.config->up_restart)
		announce_up(tunnel, "restart");
}

void scripts_run_route_up(struct tunnel *tunnel)
{
	run_script(tunnel, "route-up", &tunnel->params.config->route_up, NULL,
		   on_script_done);
}

void scripts_note_signal(struct tunnel *tunnel)
{
	const char *why = daemon_of(tunnel)->why;
	char signal[32];

	if (!why)
		return;
	snprintf(signal, sizeof(signal), "%s", why);
	for (char *c = signal; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	env_set(tunnel->env, "signal", "%s", signal);
}

void scripts_run_route_pre_down(struct tunnel *tunnel)
{
	if (tunnel->routed)
		run_script(tunnel, "route-pre-down", &tunnel->params.config->route_pre_down,
			   "init", on_script_done);
}

void scripts_run_down_early(struct tunnel *tunnel)
{
	if (tunnel->announced && tunnel->params.config->down_pre)
		announce_down(tunnel, "init");
}

void scripts_run_down(struct tunnel *tunnel)
{
	if (tunnel->announced && !tunnel->params.config->down_pre)
		announce_down(tunnel, "init");
}

void scripts_run_down_on_restart(struct tunnel *tunnel)
{
	if (tunnel->params.config->up_restart)
		announce_down(tunnel, "restart");
}
