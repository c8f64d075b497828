// SPDX-License-Identifier: MIT
/* Chooses a client's VPN addresses, reserves and routes them, and tells learn-address. */
#include <utlist.h>

#include "server/address.h"
#include "server/script.h"
#include "server/server.h"

static const struct index_entry *find_entry(const struct server *server, const struct ovpn_ip *ip)
{
	if (!ip->family)
		return NULL;
	return index_find(&server->index, ip->family == AF_INET ? INDEX_IPV4 : INDEX_IPV6,
			  ip_text(ip).s);
}

bool address_is_reserved(void *server, const struct lease *lease)
{
	return find_entry(server, &lease->ipv4) || find_entry(server, &lease->ipv6);
}

static void return_lease(struct instance *instance)
{
	if (instance->addresses.has_lease)
		pool_release(instance->server->pool, &instance->addresses.lease);
	instance->addresses.has_lease = false;
	instance->addresses.lease = (struct lease){};
}

/* As in OpenVPN, a client with a fixed IPv4 address gets nothing from the pool. */
static bool needs_lease(const struct config *config)
{
	return !config->ifconfig_push_local.family &&
	       (config->pool_first.family || !config->ifconfig_ipv6_push.ip.family);
}

enum step_result address_choose(void *owner)
{
	struct instance *instance = owner;
	struct instance_addresses *addresses = &instance->addresses;
	struct instance_address *ipv4 = &addresses->vpn[INSTANCE_IPV4];
	struct instance_address *ipv6 = &addresses->vpn[INSTANCE_IPV6];
	const struct config *config = instance->config;
	struct lease *lease = &addresses->lease;

	if (!needs_lease(config))
		return_lease(instance);
	else if (!addresses->has_lease)
		addresses->has_lease = pool_acquire(instance->server->pool,
						    instance->entries[INDEX_NAME]->text, lease);

	ipv4->fixed = config->ifconfig_push_local.family;
	ipv4->ip = ipv4->fixed ? config->ifconfig_push_local : lease->ipv4;
	ipv4->remote_netmask = ipv4->fixed ? config->ifconfig_push_peer_or_mask :
					     lease->ipv4_peer_or_mask;

	ipv6->fixed = config->ifconfig_ipv6_push.ip.family;
	ipv6->ip = ipv6->fixed ? config->ifconfig_ipv6_push.ip : lease->ipv6;
	ipv6->netbits = ipv6->fixed ? config->ifconfig_ipv6_push.len : config->ifconfig_ipv6.len;
	if (config->ifconfig_ipv6_push_remote.family)
		ipv6->remote_netmask = config->ifconfig_ipv6_push_remote;
	else if (ipv6->ip.family)
		ipv6->remote_netmask = config->ifconfig_ipv6.ip;
	return STEP_NEXT;
}

/* Disconnects the client and returns false if it needs a lease and has none. */
static bool check_lease(struct instance *instance)
{
	if (instance->addresses.has_lease || !needs_lease(instance->config))
		return true;
	if (pool_size(instance->server->pool)) {
		instance_reject_temp(instance, "the address pool is exhausted");
	} else {
		instance->failure = CLIENT_FAILURE_FULL;
		instance_disconnect(instance, "AUTH_FAILED",
				    "there is no pool, and it has no ifconfig-push");
	}
	return false;
}

/* A fixed address is taken from the instance that has it, once that instance's hooks have run. */
enum step_result address_reserve(void *owner)
{
	struct instance *instance = owner;

	if (!check_lease(instance))
		return STEP_FAIL;

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct instance_address *address = &instance->addresses.vpn[i];
		const struct index_entry *entry = find_entry(instance->server, &address->ip);

		if (!entry)
			continue;
		if (!address->fixed) {
			instance_reject_temp(instance,
					     "its address has just gone to a client with ifconfig-push");
			return STEP_FAIL;
		}
		instance_disconnect(entry->instance, "RESTART", "its address %s is fixed for %s",
				    entry->text, instance->connection->label);
		if (find_entry(instance->server, &address->ip))
			return instance_poll(instance, &instance->steps);
	}

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct ovpn_ip *ip = &instance->addresses.vpn[i].ip;

		if (ip->family && !instance_index_add(instance, INDEX_IPV4 + i, ip_text(ip).s))
			return STEP_FAIL;
	}
	return STEP_NEXT;
}

/* Whether the server's own addresses and routes already lead @address to the device. */
static bool is_routed(const struct config *config, const struct instance_address *address)
{
	int mask_len = ip_netmask_len(&config->ifconfig_peer_or_mask);
	struct ip_prefix subnet = { config->ifconfig_local, mask_len > 0 ? mask_len : 32 };
	const struct ovpn_ip *ip = &address->ip;
	const struct route *route;

	if (ip_prefix_covers(&subnet, ip) || ip_prefix_covers(&config->server, ip) ||
	    ip_prefix_covers(&config->ifconfig_ipv6, ip))
		return true;
	/* A fixed address may lie in a LAN whose route is more specific than a "route" option. */
	if (!address->fixed)
		DL_FOREACH(config->routes, route)
			if (route->via != ROUTE_VIA_NET && ip_prefix_covers(&route->network, ip))
				return true;
	return false;
}

/* The data plane deletes these routes when it deletes the peer. */
enum step_result address_add_routes(void *owner)
{
	struct instance *instance = owner;
	struct dataplane *plane = instance->server->daemon->dataplane;
	const struct connection *connection = instance->connection;

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct instance_address *address = &instance->addresses.vpn[i];
		struct ip_prefix host = { address->ip, 8 * ovpn_ip_len(&address->ip) };

		if (i == INSTANCE_IPV6 && instance->config->block_ipv6)
			continue;
		if (address->ip.family && !is_routed(instance->config, address) &&
		    !plane->ops->add_route(plane, connection->peer, &host))
			log_warn("%s: %s", connection->label, plane->cause.text);
	}
	return STEP_NEXT;
}

enum step_result learn_address_run_hook(struct instance *instance,
					const struct instance *new_owner, const char *operation,
					const char *address, hook_fn done)
{
	struct hook_spec spec = {
		.type = HOOK_LEARN_ADDRESS,
		.config = instance->config,
		.args = { operation, address, new_owner ? instance_name(new_owner) : NULL },
		.done = done ?: script_warn,
		/* As in OpenVPN, plugins get no context of a client that gives an address up. */
		.client = new_owner == instance ? &instance->plugin_client : NULL,
	};
	enum step_result result;
	struct env *env;

	if (!hook_is_set(spec.type, spec.config)) {
		spec.done(instance, 0, NULL);
		return STEP_NEXT;
	}
	env = script_env(new_owner ?: instance);
	spec.env = env;
	result = instance_run_hook(instance, spec);
	env_free(env);
	return result;
}

static struct instance_address *find_address(struct instance *instance, bool learned)
{
	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		struct instance_address *address = &instance->addresses.vpn[i];

		if (address->ip.family && address->learned == learned)
			return address;
	}
	return NULL;
}

static void on_learn_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;
	struct instance_address *address = find_address(instance, false);

	address->learned = !status;
	if (status)
		instance_disconnect(instance, "AUTH_FAILED", "it cannot have %s: %s",
				    ip_text(&address->ip).s, outcome);
}

enum step_result address_learn(void *owner)
{
	struct instance *instance = owner;
	const struct instance_address *address;

	while ((address = find_address(instance, false))) {
		if (learn_address_run_hook(instance, instance, "add", ip_text(&address->ip).s,
					   on_learn_done) == STEP_WAIT)
			return STEP_AGAIN;
		if (instance_is_down(instance))
			return STEP_FAIL;
	}
	return STEP_NEXT;
}

enum step_result address_release(void *owner)
{
	struct instance *instance = owner;
	struct instance_address *address;

	while ((address = find_address(instance, true))) {
		address->learned = false;
		if (learn_address_run_hook(instance, NULL, "delete", ip_text(&address->ip).s,
					   NULL) == STEP_WAIT)
			return STEP_AGAIN;
	}
	instance_index_remove(instance, INDEX_IPV4);
	instance_index_remove(instance, INDEX_IPV6);
	return_lease(instance);
	return STEP_NEXT;
}
