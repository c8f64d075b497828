// SPDX-License-Identifier: MIT
/* The steps that run scripts, with OpenVPN's arguments and environment. */
#include <ctype.h>
#include <utlist.h>

#include "hooks/hook.h"
#include "netconf/steps.h"
#include "util/log.h"

enum step_result scripts_make_env(void *owner)
{
	struct tunnel *tunnel = owner;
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
	return STEP_NEXT;
}

static void on_script_done(void *arg, int status, const char *outcome)
{
	if (status)
		log_warn("%s", outcome);
	tunnel_resume(arg);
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
	tunnel_resume(tunnel);
}

/* Without a @context the script gets no arguments. */
static enum step_result run_script(struct tunnel *tunnel, enum hook_type type,
				   const char *context, hook_fn done)
{
	const struct config *config = tunnel->params.config;
	const struct device_name device = tunnel_device_name(tunnel->ctx.dataplane,
							     tunnel->ctx.config);
	const struct ip_text local = ip_text(&config->ifconfig_local);
	const struct ip_text second = ip_text(&config->ifconfig_peer_or_mask);
	bool has_ipv4 = config->ifconfig_local.family;
	char mtu[16];
	struct hook_spec spec = {
		.type = type,
		.config = config,
		.args = { context ? device.s : NULL, mtu, "0", has_ipv4 ? local.s : "",
			  has_ipv4 ? second.s : "", context },
		.env = tunnel->env,
		.done = done,
		.arg = tunnel,
	};

	if (context)
		env_set(tunnel->env, "script_context", "%s", context);
	if (!hook_is_set(type, config))
		return STEP_NEXT;
	snprintf(mtu, sizeof(mtu), "%u", config->tun_mtu);
	hook_run(&spec);
	return STEP_WAIT;
}

static void notify_mgmt(struct tunnel *tunnel, bool up)
{
	if (tunnel->params.config->management_up_down)
		tunnel->ctx.ops->up_down(tunnel->ctx.owner, up, tunnel->env);
}

static enum step_result announce_up(struct tunnel *tunnel, const char *context)
{
	enum step_result result;

	tunnel->announced = true;
	result = run_script(tunnel, HOOK_UP, context, on_up_done);
	notify_mgmt(tunnel, true);
	return result;
}

static enum step_result announce_down(struct tunnel *tunnel, const char *context)
{
	enum step_result result = run_script(tunnel, HOOK_DOWN, context, on_script_done);

	notify_mgmt(tunnel, false);
	return result;
}

enum step_result scripts_run_up(void *owner)
{
	struct tunnel *tunnel = owner;

	return announce_up(tunnel, "init");
}

enum step_result scripts_run_up_on_restart(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->params.config->up_restart)
		return announce_up(tunnel, "restart");
	return STEP_NEXT;
}

enum step_result scripts_run_route_up(void *owner)
{
	struct tunnel *tunnel = owner;

	return run_script(tunnel, HOOK_ROUTE_UP, NULL, on_script_done);
}

enum step_result scripts_note_signal(void *owner)
{
	struct tunnel *tunnel = owner;
	const char *why = stop_reason_name(tunnel->stop_reason);
	char signal[32];

	if (!why)
		return STEP_NEXT;
	snprintf(signal, sizeof(signal), "%s", why);
	for (char *c = signal; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	env_set(tunnel->env, "signal", "%s", signal);
	return STEP_NEXT;
}

enum step_result scripts_run_route_pre_down(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->routed)
		return run_script(tunnel, HOOK_ROUTE_PRE_DOWN, "init", on_script_done);
	return STEP_NEXT;
}

enum step_result scripts_run_down_early(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->announced && tunnel->params.config->down_pre)
		return announce_down(tunnel, "init");
	return STEP_NEXT;
}

enum step_result scripts_run_down(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->announced && !tunnel->params.config->down_pre)
		return announce_down(tunnel, "init");
	return STEP_NEXT;
}

enum step_result scripts_run_down_on_restart(void *owner)
{
	struct tunnel *tunnel = owner;

	if (tunnel->params.config->up_restart)
		return announce_down(tunnel, "restart");
	return STEP_NEXT;
}
