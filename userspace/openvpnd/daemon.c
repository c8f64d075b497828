// SPDX-License-Identifier: MIT
#include <unistd.h>
#include <utlist.h>

#include "daemon.h"
#include "host/log.h"

bool daemon_bring_up(struct daemon *daemon, const struct config *config)
{
	struct dataplane *plane = daemon->dataplane;

	if (!plane->ops->bring_up(plane, config->tun_mtu)) {
		log_error("%s", plane->cause.text);
		return false;
	}
	if (!plane->moved_away)
		return network_apply(daemon->network, config);

	log_event("the device has been moved, so its MTU, addresses (%s, %s) and routes are left to whoever moved it",
		  ip_text(&config->ifconfig_local).s,
		  ip_text(&config->ifconfig_ipv6.ip).s);
	return true;
}

struct env *daemon_env(const struct daemon *daemon, const struct config *config)
{
	const struct variable *variable;
	struct env *env = env_new();
	char dev[IF_NAMESIZE];

	env_set(env, "daemon_pid", "%d", getpid());
	env_set(env, "daemon_start_time", "%lld", (long long)daemon->started);
	env_set(env, "dev", "%s",
		if_indextoname(daemon->dataplane->ifindex, dev) ?: config->dev);
	DL_FOREACH(config->setenv, variable)
		env_set(env, variable->name, "%s", variable->value);
	return env;
}
