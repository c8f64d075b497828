// SPDX-License-Identifier: MIT
/* Moves waiting instances through enum admission_stage, within the limit of each stage. */
#include "server/admission.h"

#include <malloc.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "server/eviction.h"
#include "server/instance.h"
#include "server/server.h"

/* A peer that has not answered by then has missed a retransmission too. */
#define STALLED_MS	3000
/* A login that takes this long probably waits for a person, or for nothing. */
#define SLOW_MS		10000
/* How often a queue that cannot advance is looked at, and at most one slow login evicted. */
#define RETRY_MS	100
#define EXPIRY_POLL_MS	1000
/* How many connections one turn of the loop begins, and how many it lets expire. */
#define BUDGET		64
/* This many handshakes at once leave enough free memory behind to be worth giving back. */
#define TRIM_AFTER	128

#define REASON		"too many handshakes are unfinished"

struct host_queue {
	struct in6_addr host;		/* first, since admission->hosts compares by it */
	struct instance *queued;
	unsigned int count;
	struct host_queue *prev, *next;
};

static uint64_t now_of(const struct server *server)
{
	return uv_now(server->daemon->loop);
}

static void schedule(struct server *server, uint64_t delay_ms)
{
	struct admission *admission = &server->admission;
	uint64_t due_at = now_of(server) + delay_ms;

	if (!admission->turns || due_at >= admission->due_at)
		return;
	admission->due_at = due_at;
	timer_start(admission->timer, delay_ms);
}

/* The queues of the hosts */

static int compare_hosts(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct in6_addr));
}

/* A host that is new gets the last turn. NULL means no memory. */
static struct host_queue *host_queue_get(struct admission *admission, const struct path *path)
{
	struct in6_addr host = eviction_host_of(path);
	struct host_queue **node = tfind(&host, &admission->hosts, compare_hosts), *queue;

	if (node)
		return *node;
	queue = calloc(1, sizeof(*queue));
	if (!queue)
		return NULL;
	queue->host = host;
	if (!tsearch(queue, &admission->hosts, compare_hosts)) {
		free(queue);
		return NULL;
	}
	DL_APPEND(admission->turns, queue);
	return queue;
}

static void host_queue_put(struct admission *admission, struct host_queue *queue)
{
	if (--queue->count)
		return;
	tdelete(queue, &admission->hosts, compare_hosts);
	DL_DELETE(admission->turns, queue);
	free(queue);
}

/* The stages */

static struct instance **list_of(struct instance *instance)
{
	struct admission_entry *entry = &instance->admission;

	return entry->host ? &entry->host->queued :
			     &instance->server->admission.lists[entry->stage];
}

static void leave_stage(struct instance *instance)
{
	struct admission *admission = &instance->server->admission;
	struct admission_entry *entry = &instance->admission;
	struct instance **list = list_of(instance);

	if (entry->stage == ADMISSION_NONE)
		return;
	DL_DELETE2(*list, instance, admission.prev, admission.next);
	admission->counts[entry->stage]--;
	if (entry->host)
		host_queue_put(admission, entry->host);
	if (entry->stage >= ADMISSION_SIGNING)
		schedule(instance->server, 0);
	*entry = (struct admission_entry){};
}

/* @host is for ADMISSION_QUEUED, and otherwise NULL. */
static void enter_stage(struct instance *instance, enum admission_stage stage,
			struct host_queue *host)
{
	struct instance **list;

	leave_stage(instance);
	instance->admission = (struct admission_entry){
		.stage = stage,
		.since = now_of(instance->server),
		.host = host,
	};
	list = list_of(instance);
	DL_APPEND2(*list, instance, admission.prev, admission.next);
	instance->server->admission.counts[stage]++;
	if (host)
		host->count++;
}

/* The buffers of a storm's handshakes lie between what its clients keep, so free() keeps them. */
static void trim_after_storm(struct admission *admission)
{
	const unsigned int *counts = admission->counts;
	unsigned int count = counts[ADMISSION_QUEUED] + counts[ADMISSION_SIGNING] +
			     counts[ADMISSION_BEGUN];

	admission->peak = MAX(admission->peak, count);
	if (admission->peak < TRIM_AFTER || count > admission->peak / TRIM_AFTER)
		return;
	admission->peak = count;
	malloc_trim(0);
}

void admission_update(struct instance *instance)
{
	if (!instance->connection || instance_is_admitted(instance) ||
	    instance->state == INSTANCE_FINISHED)
		leave_stage(instance);
	else if (instance->state == INSTANCE_HANDSHAKE || instance->state == INSTANCE_DISCONNECTING)
		enter_stage(instance, ADMISSION_IDLE, NULL);
	trim_after_storm(&instance->server->admission);
}

/* Making room */

/* Moves @instance to ADMISSION_IDLE. Its client is told to try again. */
static void turn_away(struct instance *instance, const char *reason)
{
	if (instance_is_down(instance))
		connection_abort(instance->connection, reason);
	else
		instance_reject_busy(instance, reason);
}

void admission_make_room(struct server *server, const struct path *path)
{
	struct admission *admission = &server->admission;
	struct instance *victim;

	if (admission->counts[ADMISSION_IDLE] < ADMISSION_MAX_IDLE)
		return;
	victim = eviction_pick(admission->lists[ADMISSION_IDLE], path, UINT64_MAX);
	if (victim)
		turn_away(victim, REASON);
}

/*
 * The begun handshake that is to make way for @newcomer, or NULL. One that waits for our
 * own hooks is kept, unless most have been slow and the queue has come to a halt.
 */
static struct instance *pick_begun(struct server *server, const struct instance *newcomer)
{
	struct instance *begun = server->admission.lists[ADMISSION_BEGUN], *instance;
	uint64_t now = now_of(server);
	unsigned int slow = 0;

	DL_FOREACH2(begun, instance, admission.next) {
		uint64_t age = now - instance->admission.since;

		if (age < STALLED_MS)
			break;
		if (proto_session_awaits_peer(instance->connection->session))
			return eviction_pick_stalled(begun, now - STALLED_MS);
		slow += age >= SLOW_MS;
	}
	if (slow < ADMISSION_MAX_BEGUN / 2 || now < server->admission.last_begun_at + RETRY_MS)
		return NULL;
	return eviction_pick(begun, &newcomer->connection->path, now - SLOW_MS);
}

static bool make_room_to_begin(struct server *server, const struct instance *newcomer)
{
	const unsigned int *counts = server->admission.counts;
	struct instance *victim;

	if (counts[ADMISSION_SIGNING] >= ADMISSION_MAX_SIGNING)
		return false;
	if (counts[ADMISSION_SIGNING] + counts[ADMISSION_BEGUN] < ADMISSION_MAX_BEGUN)
		return true;
	victim = pick_begun(server, newcomer);
	if (victim)
		turn_away(victim, REASON);
	return victim;
}

/* The newest connection of the host that has the most. Of equals, @preferred loses one. */
static struct instance *pick_queued(const struct admission *admission,
				    const struct host_queue *preferred)
{
	const struct host_queue *queue, *longest = preferred;

	DL_FOREACH(admission->turns, queue)
		if (queue->count > longest->count)
			longest = queue;
	return longest->queued->admission.prev;
}

/* The queue */

static void begin(struct instance *instance)
{
	instance->server->admission.last_begun_at = now_of(instance->server);
	enter_stage(instance, ADMISSION_SIGNING, NULL);
	connection_begin_tls(instance->connection);
}

/* Returns whether the budget has run out. */
static bool begin_queued(struct server *server)
{
	struct admission *admission = &server->admission;

	for (int i = 0; i < BUDGET; i++) {
		struct host_queue *queue = admission->turns;

		if (!queue || !make_room_to_begin(server, queue->queued))
			return false;
		DL_DELETE(admission->turns, queue);
		DL_APPEND(admission->turns, queue);
		begin(queue->queued);
	}
	return true;
}

/*
 * A handshake that began later would be cut off by the client's own hand-window, and the
 * work lost. Returns whether the budget has run out.
 */
static bool expire_queued(struct server *server)
{
	uint64_t limit_ms = server->daemon->config->hand_window * MSEC_PER_SEC / 2;
	struct admission *admission = &server->admission;
	struct instance *expired[BUDGET], *instance;
	uint64_t now = now_of(server);
	struct host_queue *queue;
	size_t count = 0;

	if (now < admission->expire_at)
		return false;
	for (queue = admission->turns; queue && count < BUDGET; queue = queue->next)
		for (instance = queue->queued;
		     instance && count < BUDGET && now - instance->admission.since >= limit_ms;
		     instance = instance->admission.next)
			expired[count++] = instance;

	for (size_t i = 0; i < count; i++)
		turn_away(expired[i], "its handshake could not begin within half of hand-window");
	if (count < BUDGET)
		admission->expire_at = now + EXPIRY_POLL_MS;
	return count == BUDGET;
}

static void on_timer(void *arg)
{
	struct server *server = arg;
	bool more;

	server->admission.due_at = UINT64_MAX;
	more = expire_queued(server);
	more |= begin_queued(server);
	schedule(server, more ? 0 : RETRY_MS);
}

void admission_on_hello(void *owner)
{
	struct instance *instance = owner;
	struct server *server = instance->server;
	struct admission *admission = &server->admission;
	unsigned int limit = MIN(MAX(server->daemon->config->max_clients, ADMISSION_MIN_QUEUED),
				 ADMISSION_MAX_QUEUED);
	struct host_queue *queue;

	if (!admission->turns && make_room_to_begin(server, instance)) {
		begin(instance);
		return;
	}

	queue = host_queue_get(admission, &instance->connection->path);
	if (!queue) {
		turn_away(instance, "out of memory");
		return;
	}
	enter_stage(instance, ADMISSION_QUEUED, queue);
	if (admission->counts[ADMISSION_QUEUED] > limit)
		turn_away(pick_queued(admission, queue), "too many handshakes wait to begin");
	schedule(server, RETRY_MS);
}

/* The time that the peer has waited for us does not count as its own. */
void admission_on_tls_answered(void *owner)
{
	struct instance *instance = owner;

	if (instance->admission.stage >= ADMISSION_SIGNING)
		enter_stage(instance, ADMISSION_BEGUN, NULL);
}

bool admission_init(struct server *server)
{
	server->admission.due_at = UINT64_MAX;
	server->admission.timer = timer_new(server->daemon->loop, on_timer, server);
	return server->admission.timer;
}

void admission_destroy(struct server *server)
{
	timer_free(server->admission.timer);
}
