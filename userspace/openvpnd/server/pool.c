// SPDX-License-Identifier: MIT
/* The address pool. Its layout is OpenVPN's, so that clients keep the addresses they know. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/macros.h"
#include "common/text.h"
#include "server/pool.h"

#define UTF8_BOM	"\xef\xbb\xbf"
#define BLANKS		" \t"

enum slot_state {
	SLOT_UNUSED,
	SLOT_TAKEN,
	SLOT_RELEASED,
};

struct slot {
	char *name;		/* of its last client; a name has at most one slot */
	struct slot *prev, *next;
	enum slot_state state;
	bool reserved;
};

struct pool {
	struct lease first;
	enum topology topology;
	uint32_t size;
	uint32_t cursor;	/* no slot before it is unused */
	struct slot *released;	/* oldest first, without the reserved */
	void *by_name;
	pool_taken_fn is_taken;
	void *arg;
	struct slot slots[];
};

struct pool_snapshot {
	struct lease first;
	enum topology topology;
	uint32_t size;
	char names[];		/* a string for each slot, which is empty if that has no name */
};

static uint32_t ipv4_step(enum topology topology)
{
	return topology == TOPOLOGY_NET30 ? 4 : 1;
}

/* The last 32 bits of either family. */
static uint32_t low_bits(const struct ovpn_ip *ip)
{
	return ntohl(ip->family == AF_INET ? ip->v4.s_addr : ip->v6.s6_addr32[3]);
}

static uint32_t lay_out_ipv4(const struct config *config, struct lease *first)
{
	uint32_t step = ipv4_step(config->topology);
	uint32_t start = low_bits(&config->pool_first) & ~(step - 1);

	first->ipv4 = (struct ovpn_ip){ .family = AF_INET, .v4.s_addr = htonl(start) };
	first->ipv4_peer_or_mask = config->topology == TOPOLOGY_SUBNET ?
				   config->pool_netmask : config->ifconfig_local;
	return (low_bits(&config->pool_last) - start) / step + 1;
}

static uint32_t lay_out_ipv6(const struct ip_prefix *start, struct lease *first)
{
	uint32_t hosts = 1U << MIN(128 - start->len, 31);

	first->ipv6 = start->ip;
	return hosts - (low_bits(&start->ip) & (hosts - 1));
}

struct pool *pool_new(const struct config *config)
{
	uint32_t ipv4 = UINT32_MAX, ipv6 = UINT32_MAX, size = 0;
	struct lease first = {};
	struct pool *pool;

	if (config->pool_first.family)
		ipv4 = lay_out_ipv4(config, &first);
	if (config->pool_ipv6.ip.family)
		ipv6 = lay_out_ipv6(&config->pool_ipv6, &first);
	if (first.ipv4.family || first.ipv6.family)
		size = MIN(MIN(ipv4, ipv6), OVPN_MAX_PEERS);

	pool = calloc(1, sizeof(*pool) + size * sizeof(pool->slots[0]));
	if (!pool)
		return NULL;
	pool->first = first;
	pool->topology = config->topology;
	pool->size = size;
	return pool;
}

static void free_name(void *slot)
{
	free(((struct slot *)slot)->name);
}

void pool_free(struct pool *pool)
{
	if (pool)
		tdestroy(pool->by_name, free_name);
	free(pool);
}

uint32_t pool_size(const struct pool *pool)
{
	return pool->size;
}

void pool_avoid(struct pool *pool, pool_taken_fn fn, void *arg)
{
	pool->is_taken = fn;
	pool->arg = arg;
}

/* With net30, the IPv4 address is that of the /30, as in the ifconfig-pool-persist file. */
static struct lease block_of(const struct lease *first, enum topology topology, uint32_t id)
{
	struct lease lease = *first;

	lease.id = id;
	if (lease.ipv4.family)
		lease.ipv4 = ip_add(lease.ipv4, id * ipv4_step(topology));
	if (lease.ipv6.family)
		lease.ipv6 = ip_add(lease.ipv6, id);
	return lease;
}

static struct lease lease_of(const struct pool *pool, const struct slot *slot)
{
	struct lease lease = block_of(&pool->first, pool->topology, slot - pool->slots);

	if (lease.ipv4.family && pool->topology == TOPOLOGY_NET30) {
		lease.ipv4_peer_or_mask = ip_add(lease.ipv4, 1);
		lease.ipv4 = ip_add(lease.ipv4, 2);
	}
	return lease;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct slot *)a)->name, ((const struct slot *)b)->name);
}

static struct slot *find_name(const struct pool *pool, const char *name)
{
	const struct slot key = { .name = (char *)name };
	struct slot **node = tfind(&key, &pool->by_name, compare_names);

	return node ? *node : NULL;
}

/* Without memory for the name, the lease is merely not remembered. */
static void set_name(struct pool *pool, struct slot *slot, const char *name)
{
	if (slot->name)
		tdelete(slot, &pool->by_name, compare_names);
	free(slot->name);
	slot->name = *name && !find_name(pool, name) ? strdup(name) : NULL;
	if (slot->name && !tsearch(slot, &pool->by_name, compare_names)) {
		free(slot->name);
		slot->name = NULL;
	}
}

static void release(struct pool *pool, struct slot *slot)
{
	slot->state = SLOT_RELEASED;
	if (!slot->reserved)
		DL_APPEND(pool->released, slot);
}

static bool is_usable(const struct pool *pool, const struct slot *slot)
{
	struct lease lease = lease_of(pool, slot);

	return slot->state != SLOT_TAKEN &&
	       !(pool->is_taken && pool->is_taken(pool->arg, &lease));
}

static struct slot *choose_any(struct pool *pool)
{
	struct slot *slot, *last;

	while (pool->cursor < pool->size) {
		slot = &pool->slots[pool->cursor++];
		if (slot->state != SLOT_UNUSED)
			continue;
		if (is_usable(pool, slot))
			return slot;
		release(pool, slot);
	}
	last = pool->released ? pool->released->prev : NULL;
	while ((slot = pool->released) && !is_usable(pool, slot)) {
		/* Its address is fixed for some client. At the end, it is not tried each time. */
		DL_DELETE(pool->released, slot);
		DL_APPEND(pool->released, slot);
		if (slot == last)
			return NULL;
	}
	return slot;
}

bool pool_acquire(struct pool *pool, const char *name, struct lease *lease)
{
	struct slot *slot = find_name(pool, name);

	if (!slot || !is_usable(pool, slot)) {
		slot = choose_any(pool);
		if (!slot)
			return false;
		set_name(pool, slot, name);
	}
	if (slot->state == SLOT_RELEASED && !slot->reserved)
		DL_DELETE(pool->released, slot);
	slot->state = SLOT_TAKEN;
	*lease = lease_of(pool, slot);
	return true;
}

void pool_release(struct pool *pool, const struct lease *lease)
{
	release(pool, &pool->slots[lease->id]);
}

static void cut_trailing(char *text, const char *characters)
{
	size_t len = strlen(text);

	while (len && strchr(characters, text[len - 1]))
		text[--len] = '\0';
}

/* Cuts the last field off @line if it is empty or an address of @family. */
static bool cut_address(char *line, int family, struct ovpn_ip *ip)
{
	char *comma = strrchr(line, ','), *field;

	if (!comma)
		return false;
	field = comma + 1 + strspn(comma + 1, BLANKS);
	cut_trailing(field, BLANKS);
	if (*field && !ip_parse(field, family, ip))
		return false;
	*comma = '\0';
	return true;
}

static struct slot *find_address(struct pool *pool, const struct ovpn_ip *ip)
{
	const struct lease *first = &pool->first;
	struct ovpn_ip found;
	uint32_t id;

	if (ip->family == AF_INET) {
		id = (low_bits(ip) - low_bits(&first->ipv4)) / ipv4_step(pool->topology);
	} else {
		id = low_bits(ip) - low_bits(&first->ipv6);
		found = ip_add(first->ipv6, id);
		if (!IN6_ARE_ADDR_EQUAL(&found.v6, &ip->v6))
			return NULL;
	}
	return id < pool->size ? &pool->slots[id] : NULL;
}

/* Parses NAME,IPV4 or NAME,IPV4,IPV6 from the right, since a name may have commas. */
const char *pool_remember(struct pool *pool, char *line, bool reserved)
{
	struct ovpn_ip ipv4 = {}, ipv6 = {};
	struct slot *slot = NULL;

	/* People type blanks around addresses. In a name, a blank counts. */
	cut_trailing(line, "," BLANKS);
	cut_address(line, AF_INET6, &ipv6);
	if (!cut_address(line, AF_INET, &ipv4) || !*line)
		return "it is not NAME,IPV4,IPV6";

	if (ipv4.family && pool->first.ipv4.family)
		slot = find_address(pool, &ipv4);
	else if (ipv6.family && pool->first.ipv6.family)
		slot = find_address(pool, &ipv6);
	if (!slot)
		return "its address is not in the pool";
	if (slot->state != SLOT_UNUSED || find_name(pool, line))
		return "an earlier line has the same name or address";

	slot->reserved = reserved;
	set_name(pool, slot, line);
	release(pool, slot);
	return NULL;
}

void *pool_snapshot(const struct pool *pool)
{
	struct pool_snapshot *snapshot;
	size_t len = 0;
	char *next;

	for (uint32_t id = 0; id < pool->size; id++)
		len += strlen(pool->slots[id].name ?: "") + 1;
	snapshot = malloc(sizeof(*snapshot) + len);
	if (!snapshot)
		return NULL;
	snapshot->first = pool->first;
	snapshot->topology = pool->topology;
	snapshot->size = pool->size;
	next = snapshot->names;
	for (uint32_t id = 0; id < pool->size; id++)
		next = stpcpy(next, pool->slots[id].name ?: "") + 1;
	return snapshot;
}

char *pool_format(const void *snapshot)
{
	const struct pool_snapshot *pool = snapshot;
	const char *name = pool->names;
	char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	if (!out)
		return NULL;
	for (uint32_t id = 0; id < pool->size; id++, name += strlen(name) + 1) {
		struct lease block;

		/* Such a name would be read back as a comment, or as a different name. */
		if (!*name || strchr("#; ", *name) || text_after(name, UTF8_BOM))
			continue;
		block = block_of(&pool->first, pool->topology, id);
		fprintf(out, "%s,%s,%s\n", name,
			block.ipv4.family ? ip_text(&block.ipv4).s : "",
			block.ipv6.family ? ip_text(&block.ipv6).s : "");
	}
	if (!fclose(out))
		return text;
	free(text);
	return NULL;
}
