/* SPDX-License-Identifier: MIT */
/*
 * Threads for computation, up to one for each CPU. Work that may block belongs in job.h,
 * whose threads are others, so that neither kind can hold up the other.
 *
 * A thread starts when a task finds none idle, and all end when no task has come for a
 * while. A thread has the user and the capabilities that the loop's thread had when it
 * started, so submit nothing before privileges are dropped.
 *
 * All functions are for the loop's thread.
 */
#ifndef OPENVPND_UTIL_CPU_POOL_H
#define OPENVPND_UTIL_CPU_POOL_H

#include <stdbool.h>
#include <uv.h>

/* With more, the loop could not keep them busy. */
#define CPU_POOL_MAX_THREADS	32
/* One normal task starts after this many urgent ones, so that those cannot starve it. */
#define CPU_POOL_URGENT_RUN	15

struct cpu_task {
	void (*work)(struct cpu_task *task);	/* runs in a thread */
	void (*done)(struct cpu_task *task);	/* runs in the loop, afterwards */
	bool urgent;

	/* Under the pool's lock. */
	bool queued;
	struct cpu_task *prev, *next;
};

struct cpu_pool;

/* @name is that of the threads, and must outlive the pool. NULL means no memory or descriptor. */
struct cpu_pool *cpu_pool_new(uv_loop_t *loop, const char *name, unsigned int max_threads);
/* Finishes the tasks that are left, and ends the threads. Accepts NULL. */
void cpu_pool_free(struct cpu_pool *pool);

/* False if not even one thread can be started; neither callback will run then. */
bool cpu_pool_submit(struct cpu_pool *pool, struct cpu_task *task);
/* True if @task had not begun, and neither callback will run. Else ->done() still does. */
bool cpu_pool_cancel(struct cpu_pool *pool, struct cpu_task *task);

#endif
