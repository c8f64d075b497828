// SPDX-License-Identifier: MIT
/* Ties a client's steps to its member of the firewall. */
#include "firewall/firewall.h"
#include "server/groups.h"
#include "server/instance.h"
#include "server/server.h"

/* A client that was admitted may come back, with the groups that its file has by then. */
static enum step_result refuse(struct instance *instance, const char *problem)
{
	instance_disconnect(instance, instance_is_admitted(instance) ? "RESTART" : "AUTH_FAILED",
			    "it cannot be put in its groups: %s", problem);
	return STEP_FAIL;
}

static void on_member_changed(void *arg, const char *problem)
{
	struct instance *instance = arg;

	if (problem && !instance_is_down(instance))
		refuse(instance, problem);
	else if (!firewall_member_is_busy(instance->member))
		steps_accept_verdict(&instance->steps);
}

static enum step_result join(struct instance *instance, bool with_spare)
{
	const struct daemon *daemon = instance->server->daemon;
	const struct instance_addresses *addresses = &instance->addresses;
	struct ovpn_ip ips[2 * INSTANCE_FAMILIES];
	size_t count = 0;

	if (!daemon->firewall)
		return instance->config->member_of ?
		       refuse(instance, "the server has no 'client-groups'") : STEP_NEXT;

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		if (addresses->vpn[i].ip.family)
			ips[count++] = addresses->vpn[i].ip;
		if (with_spare && addresses->spare_entries[i])
			ips[count++] = addresses->spare[i].ip;
	}
	if (!instance->member)
		instance->member = firewall_member_new(daemon->firewall, on_member_changed,
						       instance);
	if (!instance->member ||
	    !firewall_member_set(instance->member, instance->config, ips, count))
		return refuse(instance, "out of memory");
	return steps_await_verdict(&instance->steps);
}

enum step_result groups_join(void *owner)
{
	return join(owner, false);
}

enum step_result groups_join_with_spare(void *owner)
{
	return join(owner, true);
}

void groups_leave(struct instance *instance)
{
	if (instance->member)
		firewall_member_clear(instance->member);
}

enum step_result groups_await_leave(void *owner)
{
	struct instance *instance = owner;

	if (!instance->member)
		return STEP_NEXT;
	if (firewall_member_is_busy(instance->member)) {
		steps_await_verdict(&instance->steps);
		return STEP_AGAIN;
	}
	firewall_member_free(instance->member);
	instance->member = NULL;
	return STEP_NEXT;
}
