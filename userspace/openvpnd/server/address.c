// SPDX-License-Identifier: MIT
/* A client's own addresses in the VPN: fixed ones, or a lease from the pool. */
#include <utlist.h>

#include "server/server.h"

static const struct claim *find_claim(const struct server *server,
				      const struct ovpn_ip *ip)
{
	if (!ip->family)
		return NULL;
	return claim_find(&server->claims, ip->family == AF_INET ? CLAIM_IPV4 : CLAIM_IPV6,
			  ip_text(ip).s);
}

bool address_is_claimed(void *server, const struct lease *lease)
{
	return find_claim(server, &lease->ipv4) || find_claim(server, &lease->ipv6);
}

static void return_lease(struct instance *instance)
{
	if (instance->leased)
		pool_release(instance->server->pool, &instance->lease);
	instance->leased = false;
	instance->lease = (struct lease){};
}

/* As in OpenVPN, a client with a fixed IPv4 address gets nothing from the pool. */
static bool needs_lease(const struct config *config)
{
	return !config->ifconfig_push_local.family &&
	       (config->pool_first.family || !config->ifconfig_ipv6_push.ip.family);
}

bool address_choose(struct instance *instance)
{
	struct instance_address *ipv4 = &instance->addresses[INSTANCE_IPV4];
	struct instance_address *ipv6 = &instance->addresses[INSTANCE_IPV6];
	const struct config *config = instance->config;
	const struct lease *lease = &instance->lease;

	if (!needs_lease(config))
		return_lease(instance);
	else if (!instance->leased)
		instance->leased = pool_acquire(instance->server->pool,
						instance->claims[CLAIM_NAME]->text,
						&instance->lease);

	ipv4->fixed = config->ifconfig_push_local.family;
	ipv4->ip = ipv4->fixed ? config->ifconfig_push_local : lease->ipv4;
	ipv4->far = ipv4->fixed ? config->ifconfig_push_peer_or_mask :
				  lease->ipv4_peer_or_mask;

	ipv6->fixed = config->ifconfig_ipv6_push.ip.family;
	ipv6->ip = ipv6->fixed ? config->ifconfig_ipv6_push.ip : lease->ipv6;
	ipv6->bits = ipv6->fixed ? config->ifconfig_ipv6_push.len : config->ifconfig_ipv6.len;
	if (config->ifconfig_ipv6_push_remote.family)
		ipv6->far = config->ifconfig_ipv6_push_remote;
	else if (ipv6->ip.family)
		ipv6->far = config->ifconfig_ipv6.ip;
	return true;
}

static bool check_supply(struct instance *instance)
{
	if (instance->leased || !needs_lease(instance->config))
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

/* A fixed address is taken from whoever has it, once that one's hooks are done. */
bool address_claim(struct instance *instance)
{
	if (!check_supply(instance))
		return true;

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct instance_address *address = &instance->addresses[i];
		const struct claim *claim = find_claim(instance->server, &address->ip);

		if (!claim)
			continue;
		if (!address->fixed) {
			instance_reject_temp(instance, "its address has just gone to a client with ifconfig-push");
			return true;
		}
		instance_disconnect(claim->holder, "RESTART", "its address %s is fixed for %s",
				    claim->text, instance->connection->label);
		if (find_claim(instance->server, &address->ip))
			return instance_poll(instance, &instance->stay);
	}

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct ovpn_ip *ip = &instance->addresses[i].ip;

		if (ip->family && !instance_index_add(instance, CLAIM_IPV4 + i, ip_text(ip).s))
			break;
	}
	return true;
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
	/* A fixed one may lie in a local network, whose route is narrower than a "route". */
	if (!address->fixed)
		DL_FOREACH(config->routes, route)
			if (route->via != ROUTE_VIA_NET && ip_prefix_covers(&route->network, ip))
				return true;
	return false;
}

/* The route goes with the peer, as those of its iroutes do. */
bool address_route(struct instance *instance)
{
	struct dataplane *plane = instance->server->daemon->dataplane;
	const struct connection *connection = instance->connection;

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct instance_address *address = &instance->addresses[i];
		struct ip_prefix host = { address->ip, 8 * ovpn_ip_len(&address->ip) };

		if (address->ip.family && !is_routed(instance->config, address) &&
		    !plane->ops->add_route(plane, connection->peer, &host))
			log_warn("%s: %s", connection->label, plane->cause.text);
	}
	return true;
}

void address_run_hook(struct instance *instance, const struct instance *owner,
		      const char *operation, const char *address, hook_fn done)
{
	struct hook_spec spec = {
		.type = HOOK_LEARN_ADDRESS,
		.config = instance->config,
		.args = { operation, address, owner ? instance_name(owner) : NULL },
		.done = done ?: script_warn,
	};
	struct env *env;

	if (!hook_is_set(spec.type, spec.config)) {
		spec.done(instance, 0, NULL);
		return;
	}
	env = script_env(owner ?: instance);
	spec.env = env;
	sequence_run_hook(&instance->stay, spec);
	env_free(env);
}

static struct instance_address *find_learned(struct instance *instance, bool learned)
{
	for (size_t i = 0; i < INSTANCE_FAMILIES; i++) {
		struct instance_address *address = &instance->addresses[i];

		if (address->ip.family && address->learned == learned)
			return address;
	}
	return NULL;
}

static void learn_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;
	struct instance_address *address = find_learned(instance, false);

	address->learned = !status;
	if (status)
		instance_disconnect(instance, "AUTH_FAILED", "it cannot have %s: %s",
				    ip_text(&address->ip).s, outcome);
}

bool address_learn(struct instance *instance)
{
	const struct instance_address *address = find_learned(instance, false);

	if (address)
		address_run_hook(instance, instance, "add", ip_text(&address->ip).s,
				 learn_done);
	return !address;
}

bool address_forget(struct instance *instance)
{
	struct instance_address *address = find_learned(instance, true);

	if (address) {
		address->learned = false;
		address_run_hook(instance, NULL, "delete", ip_text(&address->ip).s, NULL);
		return false;
	}
	instance_index_remove(instance, CLAIM_IPV4);
	instance_index_remove(instance, CLAIM_IPV6);
	return_lease(instance);
	return true;
}
