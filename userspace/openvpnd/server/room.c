// SPDX-License-Identifier: MIT
/* Who gives way when too many wait. */
#include <uthash.h>
#include <utlist.h>

#include "server/server.h"

/* Hosts that collide have one share between them. */
#define HOST_BUCKETS 1024

/* The most dispensable first. */
enum standing {
	STANDING_CLOSED,
	STANDING_SAME_HOST,	/* a host that has some waiting pays with its own */
	STANDING_SURPLUS,	/* or one certificate could fill the room */
	STANDING_UNKNOWN,
	STANDING_CERTIFIED,
	STANDING_NONE,
};

static unsigned int bucket_of(const struct path *path)
{
	struct in6_addr host = endpoint_for_family(&path->remote, AF_INET6).v6.sin6_addr;
	unsigned int hash;

	HASH_VALUE(&host, sizeof(host), hash);
	return hash % HOST_BUCKETS;
}

/* @certified counts those of each host that have been looked at. */
static enum standing standing_of(const struct connection *connection,
				 const struct path *newcomer, uint16_t *certified)
{
	enum standing standing = STANDING_UNKNOWN;

	if (connection->state == CONNECTION_FINISHED)
		return STANDING_NONE;
	if (connection->state == CONNECTION_LINGERING)
		return STANDING_CLOSED;
	if (connection->authenticated && *connection->identity.subject) {
		if (++certified[bucket_of(&connection->path)] <= SERVER_HOST_SHARE)
			return STANDING_CERTIFIED;
		standing = STANDING_SURPLUS;
	}
	if (!endpoint_compare_hosts(&connection->path.remote, &newcomer->remote))
		return STANDING_SAME_HOST;
	return standing;
}

/* Among equals the oldest, since a handshake that is going anywhere is soon over. */
struct visitor *room_choose_victim(struct visitor *waiting, const struct path *newcomer)
{
	struct visitor *visitor, *victim = NULL;
	uint16_t certified[HOST_BUCKETS] = {};
	enum standing lowest = STANDING_NONE;

	DL_FOREACH(waiting, visitor) {
		enum standing standing = standing_of(visitor->connection, newcomer, certified);

		if (standing < lowest) {
			lowest = standing;
			victim = visitor;
		}
	}
	return victim;
}
