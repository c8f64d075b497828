// SPDX-License-Identifier: MIT
/* Who gives way when too many wait. */
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#include "server/server.h"

/* Hosts, or subjects, that collide have one share between them. */
#define BUCKETS 1024

/* The protected connections among those that have been looked at. */
struct shares {
	uint16_t by_host[BUCKETS], by_subject[BUCKETS];
};

/* The most dispensable first. */
enum standing {
	STANDING_CLOSED,
	STANDING_SAME_HOST,	/* a host that has some waiting pays with its own */
	STANDING_SURPLUS,	/* or one certificate could fill the room */
	STANDING_UNKNOWN,
	STANDING_CERTIFIED,
	STANDING_NONE,
};

/* With IPv6, one host can send from any address of its /64. */
static struct in6_addr host_of(const struct path *path)
{
	struct in6_addr host = endpoint_for_family(&path->remote, AF_INET6).v6.sin6_addr;

	if (!IN6_IS_ADDR_V4MAPPED(&host))
		memset(host.s6_addr + 8, 0, 8);
	return host;
}

static bool is_same_host(const struct path *a, const struct path *b)
{
	struct in6_addr x = host_of(a), y = host_of(b);

	return IN6_ARE_ADDR_EQUAL(&x, &y);
}

static unsigned int bucket_of(const void *key, size_t len)
{
	unsigned int hash;

	HASH_VALUE(key, len, hash);
	return hash % BUCKETS;
}

static bool take_share(struct shares *shares, const struct connection *connection)
{
	const char *subject = connection->identity.subject;
	struct in6_addr host = host_of(&connection->path);
	uint16_t *of_host = &shares->by_host[bucket_of(&host, sizeof(host))];
	uint16_t *of_subject = &shares->by_subject[bucket_of(subject, strlen(subject))];

	if (*of_host == SERVER_HOST_SHARE || *of_subject == SERVER_SUBJECT_SHARE)
		return false;
	++*of_host;
	++*of_subject;
	return true;
}

static enum standing standing_of(const struct connection *connection,
				 const struct path *newcomer, struct shares *shares)
{
	enum standing standing = STANDING_UNKNOWN;

	if (connection->state == CONNECTION_FINISHED)
		return STANDING_NONE;
	if (connection->state == CONNECTION_LINGERING)
		return STANDING_CLOSED;
	if (connection->authenticated && *connection->identity.subject) {
		if (take_share(shares, connection))
			return STANDING_CERTIFIED;
		standing = STANDING_SURPLUS;
	}
	if (is_same_host(&connection->path, newcomer))
		return STANDING_SAME_HOST;
	return standing;
}

/* Among equals the oldest, since a handshake that is going anywhere is soon over. */
struct instance *pending_pick_eviction(struct instance *waiting, const struct path *newcomer)
{
	struct instance *instance, *victim = NULL;
	struct shares shares = {};
	enum standing lowest = STANDING_NONE;

	DL_FOREACH(waiting, instance) {
		enum standing standing = standing_of(instance->connection, newcomer, &shares);

		if (standing < lowest) {
			lowest = standing;
			victim = instance;
		}
	}
	return victim;
}
