// SPDX-License-Identifier: MIT
/* Runs blocking work in libuv's thread pool, and counts the jobs that are pending. */
#include <stdlib.h>

#include "common/macros.h"
#include "util/job.h"

struct job {
	uv_work_t request;
	event_fn work, done;
	void *arg;
};

static unsigned int pending;

static void run_work(uv_work_t *request)
{
	struct job *job = container_of(request, struct job, request);

	job->work(job->arg);
}

static void run_done(uv_work_t *request, int status __always_unused)
{
	struct job *job = container_of(request, struct job, request);

	pending--;
	job->done(job->arg);
	free(job);
}

bool job_start(uv_loop_t *loop, event_fn work, event_fn done, void *arg)
{
	struct job *job = malloc(sizeof(*job));

	if (!job)
		return false;
	*job = (struct job){ .work = work, .done = done, .arg = arg };
	uv_queue_work(loop, &job->request, run_work, run_done);
	pending++;
	return true;
}

bool jobs_pending(void)
{
	return pending;
}
