/* SPDX-License-Identifier: MIT */
/*
 * Timers and descriptor watches on libuv. Unlike bare handles they can be freed at any
 * time, even by their own callback, and no callback runs after that. Timers that come due
 * together run in order, a few milliseconds' worth in each turn of the loop.
 */
#ifndef OPENVPND_UTIL_EVENT_H
#define OPENVPND_UTIL_EVENT_H

#include <uv.h>

typedef void (*event_fn)(void *arg);

struct timer;
struct watch;

struct timer *timer_new(uv_loop_t *loop, event_fn fn, void *arg);
void timer_start(struct timer *timer, uint64_t delay_ms);
/* Makes the timer due without a delay. Long work goes on through this after each slice. */
void timer_soon(struct timer *timer);
void timer_stop(struct timer *timer);
/* Accepts NULL. */
void timer_free(struct timer *timer);

/* @fn runs while @fd is ready for @events (UV_READABLE...), or in error. */
struct watch *watch_new(uv_loop_t *loop, int fd, int events, event_fn fn,
			void *arg);
/* Changes the events to wait for; 0 pauses the watch. */
void watch_set(struct watch *watch, int events);
/* Accepts NULL. Call it before closing the descriptor. */
void watch_free(struct watch *watch);

#endif
