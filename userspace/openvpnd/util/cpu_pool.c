// SPDX-License-Identifier: MIT
/* Runs tasks on threads, urgent ones first, and hands them back to the loop. */
#include "util/cpu_pool.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "common/macros.h"
#include "util/event.h"
#include "util/log.h"

/* "mlock" counts a whole stack against its limit, and the default is 8 MiB. */
#define STACK_SIZE	((size_t)512 * 1024)
/* malloc() keeps a cache for each thread, which pins megabytes until the thread ends. */
#define IDLE_MS		2000

struct cpu_pool {
	const char *name;
	int event_fd;			/* readable when @finished has tasks */
	struct watch *watch;
	struct timer *idle_timer;
	pthread_t threads[CPU_POOL_MAX_THREADS];
	unsigned int thread_count, max_threads;
	bool warned;

	pthread_mutex_t lock;		/* protects what follows */
	pthread_cond_t has_work;
	struct cpu_task *urgent, *normal, *finished;
	unsigned int unfinished;	/* tasks that are queued or running */
	unsigned int urgent_run;	/* urgent tasks that have overtaken a normal one */
	bool stopping;
};

static void dequeue(struct cpu_pool *pool, struct cpu_task *task)
{
	struct cpu_task **queue = task->urgent ? &pool->urgent : &pool->normal;

	DL_DELETE(*queue, task);
	task->queued = false;
}

/* Returns NULL when the thread is to end. */
static struct cpu_task *await_task(struct cpu_pool *pool)
{
	struct cpu_task *task;

	while (!pool->urgent && !pool->normal && !pool->stopping)
		pthread_cond_wait(&pool->has_work, &pool->lock);

	if (pool->urgent && pool->normal && pool->urgent_run < CPU_POOL_URGENT_RUN) {
		pool->urgent_run++;
		task = pool->urgent;
	} else {
		pool->urgent_run = 0;
		task = pool->normal ?: pool->urgent;
	}
	if (task)
		dequeue(pool, task);
	return task;
}

/* Returns whether the loop has to be woken. */
static bool add_finished(struct cpu_pool *pool, struct cpu_task *task)
{
	DL_APPEND(pool->finished, task);
	pool->unfinished--;
	return pool->finished == task;
}

static void *run_thread(void *arg)
{
	struct cpu_pool *pool = arg;

	pthread_setname_np(pthread_self(), pool->name);
	for (;;) {
		struct cpu_task *task;
		bool wake;

		pthread_mutex_lock(&pool->lock);
		task = await_task(pool);
		pthread_mutex_unlock(&pool->lock);
		if (!task)
			return NULL;

		task->work(task);

		pthread_mutex_lock(&pool->lock);
		wake = add_finished(pool, task);
		pthread_mutex_unlock(&pool->lock);
		if (wake)
			eventfd_write(pool->event_fd, 1);
	}
}

static void run_done(void *arg)
{
	struct cpu_task *finished, *task, *next;
	struct cpu_pool *pool = arg;
	eventfd_t unused;

	/* This comes first, or the wake-up for a task that ends meanwhile would be lost. */
	eventfd_read(pool->event_fd, &unused);
	pthread_mutex_lock(&pool->lock);
	finished = pool->finished;
	pool->finished = NULL;
	pthread_mutex_unlock(&pool->lock);

	DL_FOREACH_SAFE(finished, task, next)
		task->done(task);
}

/* The thread inherits a mask that leaves every signal to the other threads. */
static void start_thread(struct cpu_pool *pool)
{
	pthread_attr_t attributes;
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&pool->threads[pool->thread_count], &attributes, run_thread, pool);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);

	if (!err) {
		pool->thread_count++;
	} else if (!pool->warned) {
		pool->warned = true;
		errno = err;
		log_warn("cannot start a thread %s, so fewer CPUs are used: %m; see TasksMax= in the unit, and 'ulimit -u'",
			 pool->name);
	}
}

/* Waits for the tasks that are left. */
static void stop_threads(struct cpu_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_work);
	while (pool->thread_count)
		pthread_join(pool->threads[--pool->thread_count], NULL);
	pool->stopping = false;
}

static void stop_if_idle(void *arg)
{
	struct cpu_pool *pool = arg;
	bool busy;

	pthread_mutex_lock(&pool->lock);
	busy = pool->unfinished;
	pthread_mutex_unlock(&pool->lock);
	if (busy)
		timer_start(pool->idle_timer, IDLE_MS);
	else
		stop_threads(pool);
}

bool cpu_pool_submit(struct cpu_pool *pool, struct cpu_task *task)
{
	struct cpu_task **queue = task->urgent ? &pool->urgent : &pool->normal;
	bool all_busy;

	if (!pool->thread_count)
		start_thread(pool);
	if (!pool->thread_count)
		return false;

	pthread_mutex_lock(&pool->lock);
	task->queued = true;
	DL_APPEND(*queue, task);
	all_busy = ++pool->unfinished > pool->thread_count;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->has_work);

	if (all_busy && pool->thread_count < pool->max_threads)
		start_thread(pool);
	timer_start(pool->idle_timer, IDLE_MS);
	return true;
}

bool cpu_pool_cancel(struct cpu_pool *pool, struct cpu_task *task)
{
	bool queued;

	pthread_mutex_lock(&pool->lock);
	queued = task->queued;
	if (queued) {
		dequeue(pool, task);
		pool->unfinished--;
	}
	pthread_mutex_unlock(&pool->lock);
	return queued;
}

struct cpu_pool *cpu_pool_new(uv_loop_t *loop, const char *name, unsigned int max_threads)
{
	struct cpu_pool *pool = malloc(sizeof(*pool));

	if (!pool)
		return NULL;
	/*
	 * Only free() shortens the heap of a thread's arena, and malloc_trim() does not. A
	 * chunk in a fast bin would keep it from that.
	 */
	mallopt(M_MXFAST, 0);
	*pool = (struct cpu_pool){
		.name = name,
		.event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
		.max_threads = MIN(max_threads, CPU_POOL_MAX_THREADS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
	};
	if (pool->event_fd >= 0)
		pool->watch = watch_new(loop, pool->event_fd, UV_READABLE, run_done, pool);
	pool->idle_timer = timer_new(loop, stop_if_idle, pool);
	if (pool->watch && pool->idle_timer)
		return pool;
	cpu_pool_free(pool);
	return NULL;
}

void cpu_pool_free(struct cpu_pool *pool)
{
	if (!pool)
		return;
	stop_threads(pool);
	run_done(pool);
	timer_free(pool->idle_timer);
	watch_free(pool->watch);
	if (pool->event_fd >= 0)
		close(pool->event_fd);
	pthread_cond_destroy(&pool->has_work);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}
