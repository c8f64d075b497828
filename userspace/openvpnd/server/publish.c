// SPDX-License-Identifier: MIT
/* Publishes clients' addresses and iroutes, and disconnects a client that is now elsewhere. */
#include "server/publish.h"
#include "server/server.h"

/* As for a duplicate on this server, no RESTART is sent: two live clients would take turns. */
static void on_superseded(struct route_owner *owner, const struct ip_prefix *prefix)
{
	instance_disconnect(container_of(owner, struct instance, published), NULL,
			    "replaced by a newer connection with the address %s on another server",
			    ip_text(&prefix->ip).s);
}

bool publish_start(struct server *server)
{
	const struct config *config = server->daemon->config;

	if (!config->publish_table)
		return true;
	server->published = published_routes_open(&(struct published_routes_spec){
		.loop = server->daemon->loop,
		.table = config->publish_table,
		.protocol = config->publish_protocol,
		.superseded = on_superseded,
	});
	return server->published;
}

void publish_stop(struct server *server)
{
	published_routes_close(server->published);
}

/* An address is one client's. An iroute may be shared, as by two routers of one site. */
static void publish(struct instance *instance, const struct ip_prefix *prefix, bool exclusive)
{
	struct published_routes *routes = instance->server->published;

	if (routes && !instance_is_down(instance) &&
	    !published_routes_add(routes, &instance->published, prefix, exclusive))
		instance_disconnect(instance, NULL, "out of memory");
}

static void withdraw(struct instance *instance, const struct ip_prefix *prefix, bool exclusive)
{
	if (instance->server->published)
		published_routes_remove(instance->server->published, &instance->published, prefix,
					exclusive);
}

void publish_address(struct instance *instance, const struct ovpn_ip *ip)
{
	if (ip->family && !(ip->family == AF_INET6 && instance->config->block_ipv6))
		publish(instance, &(struct ip_prefix){ *ip, 8 * ovpn_ip_len(ip) }, true);
}

void publish_iroute(struct instance *instance, const struct ip_prefix *prefix)
{
	publish(instance, prefix, false);
}

enum step_result publish_addresses(void *owner)
{
	struct instance *instance = owner;

	for (size_t i = 0; i < INSTANCE_FAMILIES; i++)
		publish_address(instance, &instance->addresses.vpn[i].ip);
	return instance_is_down(instance) ? STEP_FAIL : STEP_NEXT;
}

void publish_withdraw_address(struct instance *instance, const struct ovpn_ip *ip)
{
	withdraw(instance, &(struct ip_prefix){ *ip, 8 * ovpn_ip_len(ip) }, true);
}

void publish_withdraw_iroute(struct instance *instance, const struct ip_prefix *prefix)
{
	withdraw(instance, prefix, false);
}

void publish_withdraw_all(struct instance *instance)
{
	if (instance->server->published)
		published_routes_remove_all(instance->server->published, &instance->published);
}
