// SPDX-License-Identifier: MIT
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
