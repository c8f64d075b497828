/* SPDX-License-Identifier: MIT */
/* Runs work that may block in a worker thread, so that the event loop goes on. */
#ifndef OPENVPND_UTIL_JOB_H
#define OPENVPND_UTIL_JOB_H

#include <stdbool.h>
#include <uv.h>

#include "util/event.h"

/*
 * Calls @work in a thread and then @done in the loop, never before returning.
 * False means no memory, and that neither will run.
 */
bool job_start(uv_loop_t *loop, event_fn work, event_fn done, void *arg);
bool jobs_pending(void);

#endif
