// SPDX-License-Identifier: MIT
/* Builds the arguments and the environment of the tunnel's scripts, and starts them. */
#include <ctype.h>
#include <stdio.h>
#include <utlist.h>

#include "netconf/scripts.h"

/* Each route takes three variables, so a client makes them only if something reads them. */
static bool needs_routes(const struct config *config)
{
	return config->is_server || config->management_up_down || hook_is_set(HOOK_UP, config) ||
	       hook_is_set(HOOK_DOWN, config) || hook_is_set(HOOK_ROUTE_UP, config) ||
	       hook_is_set(HOOK_ROUTE_PRE_DOWN, config);
}

struct env *scripts_new_env(const struct env *base, const struct config *config,
			    const struct route_spec *routes)
{
	const struct ovpn_address ipv4 = ifconfig_ipv4_address(config);
	struct env *env = env_copy(base);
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
	if (routes->network && needs_routes(config))
		route_plan_fill_env(routes, env);
	return env;
}

void scripts_set_signal(struct env *env, enum stop_reason reason)
{
	const char *name = stop_reason_name(reason);
	char signal[32];

	if (!name)
		return;
	snprintf(signal, sizeof(signal), "%s", name);
	for (char *c = signal; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	env_set(env, "signal", "%s", signal);
}

bool scripts_run(const struct script_spec *script)
{
	const struct config *config = script->config;
	const struct ip_text local = ip_text(&config->ifconfig_local);
	const struct ip_text remote_netmask = ip_text(&config->ifconfig_peer_or_mask);
	bool has_ipv4 = config->ifconfig_local.family;
	char mtu[16];

	if (script->context)
		env_set(script->env, "script_context", "%s", script->context);
	if (!hook_is_set(script->type, config))
		return false;
	snprintf(mtu, sizeof(mtu), "%u", config->tun_mtu);
	hook_run(&(struct hook_spec){
		.type = script->type,
		.config = config,
		.args = { script->context ? script->device : NULL, mtu, "0",
			  has_ipv4 ? local.s : "", has_ipv4 ? remote_netmask.s : "",
			  script->context },
		.env = script->env,
		.done = script->done,
		.arg = script->arg,
	});
	return true;
}
