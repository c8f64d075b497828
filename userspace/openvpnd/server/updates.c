// SPDX-License-Identifier: MIT
/* Checks the options of a PUSH_UPDATE, and works through the clients that are due one. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "proto/push.h"
#include "server/connect.h"
#include "server/instance.h"
#include "server/push.h"
#include "server/readdress.h"
#include "server/server.h"
#include "util/slice.h"

/* Between two slices, so that the clients' acks do not overflow the socket. */
#define PAUSE_MS 1

struct update {
	struct proto_pull options;
	unsigned int references;
	bool has_addresses;
};

struct queued_update {
	struct queued_update *prev, *next;
	struct update *update;
};

static void update_put(struct update *update)
{
	if (--update->references)
		return;
	proto_pull_clear(&update->options);
	free(update);
}

static void drop_first_update(struct instance *instance)
{
	struct queued_update *first = instance->updates.list;

	DL_DELETE(instance->updates.list, first);
	update_put(first->update);
	free(first);
}

static void enqueue(struct instance *instance)
{
	struct update_queue *queue = &instance->server->updates;

	if (instance->updates.prev)
		return;
	if (!queue->instances)
		timer_start(queue->timer, PAUSE_MS);
	DL_APPEND2(queue->instances, instance, updates.prev, updates.next);
}

static void dequeue(struct instance *instance)
{
	struct update_queue *queue = &instance->server->updates;

	if (!instance->updates.prev)
		return;
	assert(instance != queue->instances || instance->updates.prev == instance ||
	       instance->updates.next);
	DL_DELETE2(queue->instances, instance, updates.prev, updates.next);
	instance->updates.prev = NULL;
}

void updates_cancel(struct instance *instance)
{
	dequeue(instance);
	while (instance->updates.list)
		drop_first_update(instance);
}

enum step_result updates_send_first(void *owner)
{
	struct instance *instance = owner;
	struct update *update = instance->updates.list->update;

	/* Sending may disconnect the instance, which empties its list. */
	update->references++;
	drop_first_update(instance);
	push_send_update(instance, proto_pull_options(&update->options), update->options.count);
	update_put(update);
	return instance_is_down(instance) ? STEP_FAIL : STEP_NEXT;
}

static void start_first_update(struct instance *instance)
{
	const struct update *update = instance->updates.list->update;
	struct errmsg cause;
	int moves = 0;

	/* Another client may have got the address since the command was checked. */
	if (update->has_addresses)
		moves = readdress_plan(instance, &update->options, instance->addresses.spare,
				       &cause);
	if (moves < 0) {
		log_warn("%s: is not sent its update: %s", instance->connection->label, cause.text);
		drop_first_update(instance);
	} else if (moves) {
		connect_readdress(instance);
	} else {
		updates_send_first(instance);
	}
}

/* An update waits for the instance's steps, which may be those of the update before it. */
static void serve(struct instance *instance)
{
	dequeue(instance);
	if (instance->updates.reload) {
		instance->updates.reload = false;
		connect_reload_ccd(instance);
	} else if (instance->updates.list && !sequence_is_busy(&instance->steps.sequence)) {
		start_first_update(instance);
	}
	if (instance->updates.list)
		enqueue(instance);
}

static void run_turn(void *arg)
{
	struct server *server = arg;
	struct update_queue *queue = &server->updates;
	struct slice slice = {};

	while (queue->instances && slice_take(&slice))
		serve(queue->instances);
	if (!queue->instances)
		return;
	uv_update_time(server->daemon->loop);
	timer_start(queue->timer, PAUSE_MS);
}

bool updates_init(struct server *server)
{
	server->updates.timer = timer_new(server->daemon->loop, run_turn, server);
	return server->updates.timer;
}

void updates_destroy(struct server *server)
{
	timer_free(server->updates.timer);
}

void updates_queue_reload(struct instance *instance)
{
	instance->updates.reload = true;
	enqueue(instance);
}

/* A client reconnects when it gets an option that it cannot apply, so none is sent. */
static const char *check_option(struct update *update, const char *option)
{
	struct push_change change;
	const char *problem = push_change_parse(option, &change);

	update->has_addresses |= PUSH_BIT(change.name) & PUSH_ADDRESSES;
	if (proto_push_check(option))
		return proto_push_check(option);
	if (change.name == PUSH_NOT_UPDATABLE)
		return change.optional ? NULL : problem;
	return problem ?: change.remove ? NULL : config_check_pushed(change.option);
}

static int parse_options(struct update *update, const char *text, struct errmsg *cause)
{
	struct proto_pull *options = &update->options;

	while (*(text += strspn(text, ", \t"))) {
		size_t len = strcspn(text, ",");
		const char *problem;

		if (proto_pull_append(options, text, len, cause))
			return -1;
		problem = check_option(update, options->options[options->count - 1]);
		if (problem)
			return errmsg_set(cause, "'%.*s': %s", (int)MIN(len, 64), text, problem);
		text += len;
	}
	return options->count ? 0 : errmsg_set(cause, "there is no option to send");
}

/* Without memory, the client is made to reconnect rather than to keep options that are old. */
static bool queue_update(struct instance *instance, struct update *update)
{
	struct queued_update *queued;

	if (!push_can_update(instance))
		return false;
	queued = malloc(sizeof(*queued));
	if (!queued) {
		instance_disconnect(instance, "RESTART", "out of memory");
		return false;
	}
	queued->update = update;
	update->references++;
	DL_APPEND(instance->updates.list, queued);
	enqueue(instance);
	return true;
}

int updates_queue_push(struct server *server, struct instance *only, const char *text,
		       struct errmsg *cause)
{
	struct update *update = calloc(1, sizeof(*update));
	struct instance_address planned[INSTANCE_FAMILIES];
	struct instance *instance, *next;
	int count;

	if (!update)
		return errmsg_set(cause, "out of memory");
	update->references = 1;
	count = parse_options(update, text, cause);
	if (!count && update->has_addresses && !only)
		count = errmsg_set(cause, "addresses are for one client; use push-update-cid");
	else if (!count && update->has_addresses &&
		 readdress_plan(only, &update->options, planned, cause) < 0)
		count = -1;

	if (!count && only)
		count = queue_update(only, update);
	else if (!count)
		DL_FOREACH_SAFE(server->admitted, instance, next)
			count += queue_update(instance, update);
	update_put(update);
	return count;
}
