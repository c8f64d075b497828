// SPDX-License-Identifier: MIT
/* The task that runs a TLS step. Its thread reads job->step, and no other member. */
#include "connection/tls_job.h"

#include <stdlib.h>

#include "common/macros.h"
#include "proto/tls_step.h"
#include "util/cpu_pool.h"

struct tls_job {
	struct cpu_task task;
	struct cpu_pool *pool;
	struct proto_tls_step *step;
	struct tls_job **handle;	/* NULL once cancelled */
	tls_job_fn fn;
	void *arg;
};

static void run_in_thread(struct cpu_task *task)
{
	proto_tls_step_run(container_of(task, struct tls_job, task)->step);
}

static void finish(struct cpu_task *task)
{
	struct tls_job *job = container_of(task, struct tls_job, task);

	if (job->handle) {
		*job->handle = NULL;
		job->fn(job->arg, job->step);
	} else {
		proto_tls_step_free(job->step);
	}
	free(job);
}

bool tls_job_start(struct cpu_pool *pool, struct tls_job **handle, struct proto_tls_step *step,
		   bool urgent, tls_job_fn fn, void *arg)
{
	struct tls_job *job = malloc(sizeof(*job));

	tls_job_cancel(handle);
	if (!job)
		return false;
	*job = (struct tls_job){
		.task = { .work = run_in_thread, .done = finish, .urgent = urgent },
		.pool = pool,
		.step = step,
		.handle = handle,
		.fn = fn,
		.arg = arg,
	};
	if (!cpu_pool_submit(pool, &job->task)) {
		free(job);
		return false;
	}
	*handle = job;
	return true;
}

void tls_job_cancel(struct tls_job **handle)
{
	struct tls_job *job = *handle;

	if (!job)
		return;
	*handle = NULL;
	job->handle = NULL;
	if (cpu_pool_cancel(job->pool, &job->task))
		finish(&job->task);
}
