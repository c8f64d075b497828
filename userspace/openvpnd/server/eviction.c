// SPDX-License-Identifier: MIT
/* Ranks the waiting connections, so that a flood of handshakes evicts its own first. */
#include <string.h>
#include <uthash.h>
#include <utlist.h>

#include "server/eviction.h"
#include "server/instance.h"

/* Hosts, or subjects, whose hashes collide share one quota. */
#define BUCKETS 1024

/* Counts the protected connections that one pass over the list has met so far. */
struct quotas {
	uint16_t by_host[BUCKETS], by_subject[BUCKETS];
};

/* The lowest value is evicted first. */
enum evict_priority {
	EVICT_CLOSED,		/* down already, and only lingering */
	EVICT_SAME_HOST,	/* unprotected, and from the host of the new connection */
	EVICT_OVER_QUOTA,	/* it has a certificate, but its host or subject has too many */
	EVICT_NO_CERTIFICATE,	/* none has been verified so far */
	EVICT_PROTECTED,	/* it has a certificate, and is within both quotas */
	EVICT_NEVER,		/* about to be released anyway */
};

/* With IPv6, one host can send from any address of its /64. */
struct in6_addr eviction_host_of(const struct path *path)
{
	struct in6_addr host = endpoint_for_family(&path->remote, AF_INET6).v6.sin6_addr;

	if (!IN6_IS_ADDR_V4MAPPED(&host))
		memset(host.s6_addr + 8, 0, 8);
	return host;
}

static bool is_same_host(const struct path *a, const struct path *b)
{
	struct in6_addr x = eviction_host_of(a), y = eviction_host_of(b);

	return IN6_ARE_ADDR_EQUAL(&x, &y);
}

static unsigned int bucket_of(const void *key, size_t len)
{
	unsigned int hash;

	HASH_VALUE(key, len, hash);
	return hash % BUCKETS;
}

static unsigned int host_bucket_of(const struct connection *connection)
{
	struct in6_addr host = eviction_host_of(&connection->path);

	return bucket_of(&host, sizeof(host));
}

static bool take_quota(struct quotas *quotas, const struct connection *connection)
{
	const char *subject = connection->identity.subject;
	uint16_t *of_host = &quotas->by_host[host_bucket_of(connection)];
	uint16_t *of_subject = &quotas->by_subject[bucket_of(subject, strlen(subject))];

	if (*of_host == EVICTION_HOST_QUOTA || *of_subject == EVICTION_SUBJECT_QUOTA)
		return false;
	++*of_host;
	++*of_subject;
	return true;
}

static enum evict_priority priority_of(const struct connection *connection,
				       const struct path *new_path, struct quotas *quotas)
{
	enum evict_priority priority = EVICT_NO_CERTIFICATE;

	if (connection->state == CONNECTION_FINISHED)
		return EVICT_NEVER;
	if (connection->state == CONNECTION_LINGERING)
		return EVICT_CLOSED;
	if (connection->tls_authenticated && *connection->identity.subject) {
		if (take_quota(quotas, connection))
			return EVICT_PROTECTED;
		priority = EVICT_OVER_QUOTA;
	}
	if (is_same_host(&connection->path, new_path))
		return EVICT_SAME_HOST;
	return priority;
}

/*
 * Of equal priorities this picks the oldest, since a working handshake finishes quickly.
 * But hooks run in order, so of those that wait for a verify hook it picks the newest.
 */
struct instance *eviction_pick(struct instance *list, const struct path *new_path, uint64_t until)
{
	struct instance *instance, *victim = NULL;
	struct quotas quotas = {};
	enum evict_priority lowest = EVICT_NEVER;

	DL_FOREACH2(list, instance, admission.next) {
		enum evict_priority priority;

		if (instance->admission.since > until || lowest == EVICT_CLOSED)
			break;
		priority = priority_of(instance->connection, new_path, &quotas);
		if (priority < lowest ||
		    (priority == lowest && victim && victim->connection->verify.hook)) {
			lowest = priority;
			victim = instance;
		}
	}
	return victim;
}

/*
 * A real client stalls too, on a lossy link or while its user types a PIN. It would always be
 * older than a flood's handshakes, which are evicted as soon as they are old enough.
 */
struct instance *eviction_pick_stalled(struct instance *list, uint64_t until)
{
	uint16_t by_host[BUCKETS] = {};
	struct instance *instance;
	bool over_quota = false;

	DL_FOREACH2(list, instance, admission.next) {
		const struct connection *connection = instance->connection;

		if (proto_session_awaits_peer(connection->session) &&
		    ++by_host[host_bucket_of(connection)] > EVICTION_HOST_QUOTA)
			over_quota = true;
	}
	DL_FOREACH2(list, instance, admission.next) {
		const struct connection *connection = instance->connection;

		if (instance->admission.since > until)
			break;
		if (proto_session_awaits_peer(connection->session) &&
		    (!over_quota || by_host[host_bucket_of(connection)] > EVICTION_HOST_QUOTA))
			return instance;
	}
	return NULL;
}
