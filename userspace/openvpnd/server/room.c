// SPDX-License-Identifier: MIT
/* Who gives way when too many wait. */
#include <utlist.h>

#include "server/server.h"

/* The most dispensable first. */
enum standing {
	STANDING_CLOSED,
	STANDING_SAME_HOST,	/* a host that has some waiting pays with its own */
	STANDING_UNKNOWN,
	STANDING_CERTIFIED,
	STANDING_NONE,
};

static bool is_from_host(const struct visitor *visitor, const struct path *path)
{
	return !endpoint_compare_hosts(&visitor->connection->path.remote, &path->remote);
}

static bool is_certified(const struct visitor *visitor)
{
	return visitor->connection->authenticated && *visitor->connection->identity.subject;
}

/* Or one certificate could fill the room, and every newcomer be the next to go. */
static bool host_has_its_share(struct visitor *waiting, const struct path *newcomer)
{
	unsigned int count = 0;
	struct visitor *visitor;

	DL_FOREACH(waiting, visitor)
		count += is_from_host(visitor, newcomer) && is_certified(visitor);
	return count > SERVER_HOST_SHARE;
}

static enum standing standing_of(const struct visitor *visitor, const struct path *newcomer,
				 bool has_share)
{
	bool same_host = is_from_host(visitor, newcomer);

	if (visitor->connection->state == CONNECTION_FINISHED)
		return STANDING_NONE;
	if (visitor->connection->state == CONNECTION_LINGERING)
		return STANDING_CLOSED;
	if (is_certified(visitor) && !(same_host && has_share))
		return STANDING_CERTIFIED;
	return same_host ? STANDING_SAME_HOST : STANDING_UNKNOWN;
}

/* Among equals the oldest, since a handshake that is going anywhere is soon over. */
struct visitor *room_choose_victim(struct visitor *waiting, const struct path *newcomer)
{
	bool has_share = host_has_its_share(waiting, newcomer);
	struct visitor *visitor, *victim = NULL;
	enum standing lowest = STANDING_NONE;

	DL_FOREACH(waiting, visitor) {
		enum standing standing = standing_of(visitor, newcomer, has_share);

		if (standing < lowest) {
			lowest = standing;
			victim = visitor;
		}
	}
	return victim;
}
