// SPDX-License-Identifier: MIT
/* Checks a client's new VPN addresses, and swaps them for its old ones. */
#include "server/address.h"
#include "server/iroute.h"
#include "server/publish.h"
#include "server/readdress.h"
#include "server/server.h"

static void ignore_report(bool fatal __always_unused, const char *text __always_unused)
{
}

/* @option is an ifconfig or ifconfig-ipv6 whose syntax has been checked. */
static bool parse_address(const struct instance *instance, const char *option,
			  enum instance_family family, struct instance_address *address)
{
	struct config *config = config_derive(instance->server->daemon->config);
	bool ok = config && config_apply_pushed(config, option, ignore_report);

	if (ok && family == INSTANCE_IPV4)
		*address = (struct instance_address){ config->ifconfig_local,
						      config->ifconfig_peer_or_mask, .fixed = true };
	else if (ok)
		*address = (struct instance_address){ config->ifconfig_ipv6.ip,
						      config->ifconfig_ipv6_remote,
						      config->ifconfig_ipv6.len, .fixed = true };
	config_free(config);
	return ok;
}

static bool is_taken(const struct instance *instance, enum instance_family family,
		     const struct ovpn_ip *ip)
{
	const struct index_entry *entry = index_find(&instance->server->index, INDEX_IPV4 + family,
						     ip_text(ip).s);

	return (entry && entry->instance != instance) ||
	       ip_equal(ip, &instance->config->ifconfig_local) ||
	       ip_equal(ip, &instance->config->ifconfig_ipv6.ip);
}

int readdress_plan(const struct instance *instance, const struct proto_pull *update,
		   struct instance_address planned[INSTANCE_FAMILIES], struct errmsg *cause)
{
	const struct instance_address *present = instance->addresses.vpn;
	bool differs = false;

	memcpy(planned, present, sizeof(instance->addresses.vpn));
	for (size_t i = 0; i < update->count; i++) {
		enum instance_family family;
		struct push_change change;

		push_change_parse(update->options[i], &change);
		if (!(PUSH_BIT(change.name) & PUSH_ADDRESSES))
			continue;
		family = change.name == PUSH_IFCONFIG ? INSTANCE_IPV4 : INSTANCE_IPV6;
		if (change.remove)
			planned[family] = (struct instance_address){};
		else if (!parse_address(instance, change.option, family, &planned[family]))
			return errmsg_set(cause, "out of memory");
	}

	if (!planned[INSTANCE_IPV4].ip.family &&
	    (!planned[INSTANCE_IPV6].ip.family || instance->config->block_ipv6))
		return errmsg_set(cause, "the client would be left without an address");
	for (enum instance_family i = 0; i < INSTANCE_FAMILIES; i++) {
		if (ip_equal(&planned[i].ip, &present[i].ip))
			continue;
		if (planned[i].ip.family && is_taken(instance, i, &planned[i].ip))
			return errmsg_set(cause, "%s is in use", ip_text(&planned[i].ip).s);
		differs = true;
	}
	return differs;
}

static bool changes(const struct instance *instance, enum instance_family family)
{
	return !ip_equal(&instance->addresses.spare[family].ip, &instance->addresses.vpn[family].ip);
}

static struct instance_address *next_to_learn(struct instance *instance)
{
	struct instance_addresses *addresses = &instance->addresses;

	for (enum instance_family i = 0; i < INSTANCE_FAMILIES; i++)
		if (addresses->spare_entries[i] && !addresses->spare[i].learned)
			return &addresses->spare[i];
	return NULL;
}

static void on_learn_done(void *arg, int status, const char *outcome)
{
	struct instance *instance = arg;
	struct instance_address *address = next_to_learn(instance);

	address->learned = !status;
	if (status)
		instance_disconnect(instance, "RESTART", "it cannot have %s: %s",
				    ip_text(&address->ip).s, outcome);
}

enum step_result readdress_acquire(void *owner)
{
	struct instance *instance = owner;
	struct instance_addresses *addresses = &instance->addresses;
	const struct instance_address *address;

	for (enum instance_family i = 0; i < INSTANCE_FAMILIES; i++) {
		const struct ovpn_ip *ip = &addresses->spare[i].ip;

		if (!ip->family || !changes(instance, i) || addresses->spare_entries[i])
			continue;
		addresses->spare_entries[i] = index_add(&instance->server->index, INDEX_IPV4 + i,
							ip_text(ip).s, instance);
		if (!addresses->spare_entries[i]) {
			instance_disconnect(instance, NULL, "out of memory");
			return STEP_FAIL;
		}
	}
	while ((address = next_to_learn(instance))) {
		if (learn_address_run_hook(instance, instance, "add", ip_text(&address->ip).s,
					   on_learn_done) == STEP_WAIT)
			return STEP_AGAIN;
		if (instance_is_down(instance))
			return STEP_FAIL;
	}
	return STEP_NEXT;
}

static void swap_address(struct instance *instance, enum instance_family family)
{
	struct dataplane *plane = instance->server->daemon->dataplane;
	struct instance_addresses *addresses = &instance->addresses;
	const struct instance_address old = addresses->vpn[family];
	const struct ip_prefix host = { old.ip, 8 * ovpn_ip_len(&old.ip) };
	struct index_entry *entry = addresses->spare_entries[family];

	if (old.ip.family && !iroute_is_listed(instance->config->iroutes, &host))
		plane->ops->delete_route(plane, instance->connection->peer, &host);
	addresses->vpn[family] = addresses->spare[family];
	addresses->spare[family] = old;
	addresses->spare_entries[family] = instance->entries[INDEX_IPV4 + family];
	instance->entries[INDEX_IPV4 + family] = entry;
	if (entry)
		client_list_notify(instance, (struct client_event){
			.event = CLIENT_EVENT_ADDRESS,
			.text = entry->text,
			.primary = true,
		});
}

enum step_result readdress_switch(void *owner)
{
	struct instance *instance = owner;
	const struct ovpn_ip *ipv4 = &instance->addresses.vpn[INSTANCE_IPV4].ip;
	const struct ovpn_ip *ipv6 = &instance->addresses.vpn[INSTANCE_IPV6].ip;

	for (enum instance_family i = 0; i < INSTANCE_FAMILIES; i++)
		if (changes(instance, i))
			swap_address(instance, i);
	if (!connection_set_addresses(instance->connection, ipv4,
				      instance->config->block_ipv6 ? &(struct ovpn_ip){} : ipv6))
		return STEP_FAIL;
	log_event("%s: now has IPv4 %s, IPv6 %s", instance->connection->label, ip_text(ipv4).s,
		  ip_text(ipv6).s);
	for (enum instance_family i = 0; i < INSTANCE_FAMILIES; i++) {
		if (!changes(instance, i))
			continue;
		publish_withdraw_address(instance, &instance->addresses.spare[i].ip);
		publish_address(instance, &instance->addresses.vpn[i].ip);
	}
	return instance_is_down(instance) ? STEP_FAIL : STEP_NEXT;
}

enum step_result readdress_release(void *owner)
{
	struct instance *instance = owner;
	struct instance_addresses *addresses = &instance->addresses;

	for (enum instance_family i = 0; i < INSTANCE_FAMILIES; i++) {
		struct instance_address *address = &addresses->spare[i];

		if (addresses->spare_entries[i] && address->learned) {
			address->learned = false;
			if (learn_address_run_hook(instance, NULL, "delete",
						   ip_text(&address->ip).s, NULL) == STEP_WAIT)
				return STEP_AGAIN;
		}
		index_remove(&instance->server->index, addresses->spare_entries[i]);
		addresses->spare_entries[i] = NULL;
	}
	return STEP_NEXT;
}
