// SPDX-License-Identifier: MIT
/* Wraps libuv's timer and poll handles, and frees each once libuv has closed it. */
#include <stdlib.h>

#include "common/macros.h"
#include "util/event.h"

struct timer {
	uv_timer_t handle;
	event_fn fn;
	void *arg;
};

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

static void timer_expired(uv_timer_t *handle)
{
	struct timer *timer = handle->data;

	timer->fn(timer->arg);
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	/* With a delay of 0, a timer that restarts itself would keep libuv from polling. */
	uv_timer_start(&timer->handle, timer_expired, MAX(delay_ms, 1), 0);
}

void timer_stop(struct timer *timer)
{
	uv_timer_stop(&timer->handle);
}

void timer_free(struct timer *timer)
{
	if (timer)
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
