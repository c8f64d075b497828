/* SPDX-License-Identifier: MIT */
/*
 * The routes that this daemon has added to the host's main table. New routes are added
 * before old ones are deleted, so that traffic which both cover never takes another way.
 * Each call makes a bounded number of requests, and leaves the rest of a long list for later.
 */
#ifndef OPENVPND_NETCONF_ROUTE_SET_H
#define OPENVPND_NETCONF_ROUTE_SET_H

#include "netconf/route_hold.h"
#include "netconf/route_proto.h"

enum route_kind {
	ROUTE_OPTIONAL,		/* failing to add it is a warning */
	ROUTE_BYPASS,		/* optional, but restored if it vanishes */
	ROUTE_ESSENTIAL,	/* traffic would leak without it, so a failure is an error */
	ROUTE_UNLESS_PRESENT,	/* optional, and an existing route to the prefix will do */
	/*
	 * Essential and unreachable. It ranks behind the tunnel's route to the same prefix
	 * and ahead of the host's. In a list it must come before the tunnel's route.
	 */
	ROUTE_BLOCK,
};

static inline bool route_is_essential(enum route_kind kind)
{
	return kind == ROUTE_ESSENTIAL || kind == ROUTE_BLOCK;
}

struct planned_route {
	struct ovpn_route route;
	enum route_kind kind;
};

struct added_route {
	struct ovpn_route route;	/* as planned; the first member, since it is the sort key */
	uint32_t metric;		/* the metric that it has in the kernel */
	enum route_kind kind;
	bool installed;
	bool wanted;			/* else it is outdated, and is still to be deleted */
	bool queued;
};

/* The host's IPv6 routes that do not lead into the tunnel, sorted and dumped on demand. */
struct host_routes {
	struct ovpn_route *routes;
	size_t count, capacity;
	bool listed;
};

/* The owner sets @rtnl, @ifindex and @proto, and leaves the other members zero. */
struct route_set {
	struct ovpn_rtnl *rtnl;
	uint32_t ifindex;		/* of the tunnel's device */
	struct route_proto *proto;	/* for the routes that do not lead into the device */

	struct added_route *routes;	/* sorted */
	size_t count;
	bool has_blocks;
	bool block_is_ahead;		/* a block was added after the tunnel's routes, and wins */
	struct route_hold hold;		/* while the device is replaced */

	/* The work that is left */
	size_t *queue;			/* places in @routes; has room for all of them */
	size_t queue_next, queue_end;
	bool restoring;			/* the queue is that of route_set_restore() */
	struct host_routes host;
	bool deleting;
	size_t delete_next;
};

enum route_set_result {
	ROUTE_SET_OK,
	ROUTE_SET_LEAKS,	/* an essential route could not be added */
	ROUTE_SET_NO_MEMORY,	/* nothing has changed */
};

/*
 * Begins to add @routes in order, in place of any work that is left. The essential ones
 * are added at once. A route that is in place is not disturbed, and one that has vanished
 * is added again. Failures are logged. The caller must go on with route_set_continue().
 */
enum route_set_result route_set_replace(struct route_set *set, const struct planned_route *routes,
					size_t count);
/* Adds some more routes or, if all had been added, deletes some that are outdated. */
void route_set_continue(struct route_set *set);

static inline bool route_set_is_adding(const struct route_set *set)
{
	return set->queue_next < set->queue_end;
}

static inline bool route_set_is_busy(const struct route_set *set)
{
	return route_set_is_adding(set) || set->deleting;
}

/* Whether traffic depends on @added. It does on an outdated route until all are added. */
static inline bool route_set_relies_on(const struct route_set *set, const struct added_route *added)
{
	return added->installed && (added->wanted || route_set_is_adding(set));
}

/* Deletes all routes at once, and frees the set's memory. */
void route_set_clear(struct route_set *set);
/*
 * Adds the essential routes and the bypasses again, and sets @lost if one had vanished.
 * Returns whether the set has any such route. The set must not be busy, and may be afterwards.
 */
bool route_set_restore(struct route_set *set, bool *lost);
/* Records @route, which a killed client has left in the kernel. Returns NULL without memory. */
const struct added_route *route_set_inherit(struct route_set *set, const struct ovpn_route *route);
/* Must follow the last route_set_inherit(). */
void route_set_sort(struct route_set *set);

#endif
