// SPDX-License-Identifier: MIT
/* The layout is OpenVPN's, so that clients keep the addresses they know. */
#include <stdlib.h>
#include <string.h>

#include "server/pool.h"
#include "util/macros.h"

struct slot {
	char *last_holder;
	uint64_t released;	/* rises with each release; 0 while taken */
};

struct pool {
	const struct config *config;
	uint32_t size;
	uint32_t touched;	/* slots from here on have never been taken */
	uint64_t releases;
	struct slot slots[];
};

static uint32_t ipv4_size(const struct config *config)
{
	uint32_t addresses = 1U << (32 - config->server.len);
	/* The first four are the server's; the last four only in a /29 not. */
	uint32_t usable = addresses == 8 ? 4 : addresses - 8;

	if (config->topology == TOPOLOGY_SUBNET)
		return addresses - 3;
	if (config->topology == TOPOLOGY_NET30)
		return usable / 4;
	return addresses == 8 ? 3 : usable;
}

static uint32_t ipv6_start(const struct config *config)
{
	return config->server_ipv6.len < 112 ? 0x1000 : 2;
}

static uint32_t ipv6_size(const struct config *config)
{
	unsigned int host_bits = MIN(128 - config->server_ipv6.len, 31);

	return (1U << host_bits) - ipv6_start(config);
}

struct pool *pool_new(const struct config *config)
{
	uint32_t size = OVPN_MAX_PEERS;
	struct pool *pool;

	if (config->server.ip.family)
		size = MIN(size, ipv4_size(config));
	if (config->server_ipv6.ip.family)
		size = MIN(size, ipv6_size(config));

	pool = calloc(1, sizeof(*pool) + size * sizeof(pool->slots[0]));
	if (!pool)
		return NULL;
	pool->config = config;
	pool->size = size;
	return pool;
}

void pool_free(struct pool *pool)
{
	for (uint32_t id = 0; pool && id < pool->touched; id++)
		free(pool->slots[id].last_holder);
	free(pool);
}

uint32_t pool_size(const struct pool *pool)
{
	return pool->size;
}

static struct lease lease_for(const struct config *config, uint32_t id)
{
	struct ovpn_ip network = config->server.ip;
	struct lease lease = { .id = id };

	if (config->server_ipv6.ip.family)
		lease.ipv6 = ip_add(config->server_ipv6.ip, ipv6_start(config) + id);
	if (!network.family)
		return lease;

	switch (config->topology) {
	case TOPOLOGY_SUBNET:
		lease.ipv4 = ip_add(network, 2 + id);
		lease.ipv4_peer_or_mask = ip_netmask(config->server.len);
		break;
	case TOPOLOGY_NET30:
		lease.ipv4 = ip_add(network, 6 + 4 * id);
		lease.ipv4_peer_or_mask = ip_add(network, 5 + 4 * id);
		break;
	case TOPOLOGY_P2P:
		lease.ipv4 = ip_add(network, 4 + id);
		lease.ipv4_peer_or_mask = config->ifconfig_local;
		break;
	}
	return lease;
}

static struct slot *choose_slot(struct pool *pool, const char *common_name)
{
	struct slot *oldest = NULL;

	for (uint32_t id = 0; id < pool->touched; id++) {
		struct slot *slot = &pool->slots[id];

		if (!slot->released)
			continue;
		if (slot->last_holder && !strcmp(slot->last_holder, common_name))
			return slot;
		if (!oldest || slot->released < oldest->released)
			oldest = slot;
	}
	return pool->touched < pool->size ? &pool->slots[pool->touched++] : oldest;
}

bool pool_acquire(struct pool *pool, const char *common_name,
		  struct lease *lease)
{
	struct slot *slot = choose_slot(pool, common_name);

	if (!slot)
		return false;
	/* Without memory for the name, the lease is merely not remembered. */
	free(slot->last_holder);
	slot->last_holder = strdup(common_name);
	slot->released = 0;
	*lease = lease_for(pool->config, slot - pool->slots);
	return true;
}

void pool_release(struct pool *pool, const struct lease *lease)
{
	pool->slots[lease->id].released = ++pool->releases;
}
