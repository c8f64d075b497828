// SPDX-License-Identifier: MIT
/* Wraps libuv's timer and poll handles, and frees each once libuv has closed it. */
#include <stdbool.h>
#include <stdlib.h>
#include <utlist.h>

#include "common/macros.h"
#include "util/event.h"

/* How long the callbacks of timers may run before the rest must wait in the backlog. */
#define TIMERS_BUDGET_NS 5000000

struct timer {
	uv_timer_t handle;
	event_fn fn;
	void *arg;
	struct timer *prev, *next;	/* in the backlog, if @prev is set */
};

/*
 * The timers that are due and have not run yet. libuv would run all in one turn of the
 * loop, and thousands come due together when that many clients time out or are released.
 */
static struct {
	struct timer *timers;	/* oldest first */
	unsigned int count;
	uv_idle_t *idle;	/* exists while there are @timers */
	uint64_t spent_ns;
} backlog;

struct watch {
	uv_poll_t handle;
	int events;
	event_fn fn;
	void *arg;
};

static void free_closed(uv_handle_t *handle)
{
	free(handle->data);
}

struct timer *timer_new(uv_loop_t *loop, event_fn fn, void *arg)
{
	struct timer *timer = calloc(1, sizeof(*timer));

	if (!timer)
		return NULL;
	uv_timer_init(loop, &timer->handle);
	timer->handle.data = timer;
	timer->fn = fn;
	timer->arg = arg;
	return timer;
}

static void backlog_remove(struct timer *timer)
{
	if (!timer->prev)
		return;
	DL_DELETE(backlog.timers, timer);
	timer->prev = NULL;
	if (--backlog.count)
		return;
	uv_close((uv_handle_t *)backlog.idle, free_closed);
	backlog.idle = NULL;
}

static void timer_run(struct timer *timer)
{
	uint64_t start = uv_hrtime();

	timer->fn(timer->arg);
	backlog.spent_ns += uv_hrtime() - start;
}

/* The count keeps a timer that comes back through timer_soon() for the next turn. */
static void backlog_run(uv_idle_t *idle)
{
	unsigned int count = backlog.count;

	backlog.spent_ns = 0;
	while (count-- && backlog.idle == idle && backlog.spent_ns < TIMERS_BUDGET_NS) {
		struct timer *timer = backlog.timers;

		backlog_remove(timer);
		timer_run(timer);
	}
}

static bool backlog_add(struct timer *timer)
{
	if (!backlog.idle) {
		backlog.idle = malloc(sizeof(*backlog.idle));
		if (!backlog.idle)
			return false;
		uv_idle_init(timer->handle.loop, backlog.idle);
		backlog.idle->data = backlog.idle;
		uv_idle_start(backlog.idle, backlog_run);
	}
	DL_APPEND(backlog.timers, timer);
	backlog.count++;
	return true;
}

static void timer_expired(uv_timer_t *handle)
{
	bool must_wait = backlog.timers || backlog.spent_ns >= TIMERS_BUDGET_NS;
	struct timer *timer = handle->data;

	if (!must_wait || !backlog_add(timer))
		timer_run(timer);
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	backlog_remove(timer);
	/* With a delay of 0, a timer that restarts itself would keep libuv from polling. */
	uv_timer_start(&timer->handle, timer_expired, MAX(delay_ms, 1), 0);
}

void timer_soon(struct timer *timer)
{
	uv_timer_stop(&timer->handle);
	if (!timer->prev && !backlog_add(timer))
		timer_start(timer, 0);
}

void timer_stop(struct timer *timer)
{
	backlog_remove(timer);
	uv_timer_stop(&timer->handle);
}

void timer_free(struct timer *timer)
{
	if (!timer)
		return;
	backlog_remove(timer);
	uv_close((uv_handle_t *)&timer->handle, free_closed);
}

static void watch_ready(uv_poll_t *handle, int status, int events __always_unused)
{
	struct watch *watch = handle->data;

	/* libuv stops polling at POLLERR, which is also how netlink shows an overrun. */
	if (status < 0)
		watch_set(watch, watch->events);
	watch->fn(watch->arg);
}

struct watch *watch_new(uv_loop_t *loop, int fd, int events, event_fn fn,
			void *arg)
{
	struct watch *watch = calloc(1, sizeof(*watch));

	if (!watch || uv_poll_init(loop, &watch->handle, fd)) {
		free(watch);
		return NULL;
	}
	watch->handle.data = watch;
	watch->fn = fn;
	watch->arg = arg;
	watch_set(watch, events);
	return watch;
}

void watch_set(struct watch *watch, int events)
{
	watch->events = events;
	uv_poll_start(&watch->handle, events, watch_ready);
}

void watch_free(struct watch *watch)
{
	if (watch)
		uv_close((uv_handle_t *)&watch->handle, free_closed);
}
