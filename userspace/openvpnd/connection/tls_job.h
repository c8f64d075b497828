/* SPDX-License-Identifier: MIT */
/* Takes a step of a TLS handshake to a thread of the pool, and back. */
#ifndef OPENVPND_CONNECTION_TLS_JOB_H
#define OPENVPND_CONNECTION_TLS_JOB_H

#include <stdbool.h>

struct cpu_pool;
struct proto_tls_step;
struct tls_job;

/* Runs in the loop, and owns @step from then on. */
typedef void (*tls_job_fn)(void *arg, struct proto_tls_step *step);

/*
 * Takes @step and returns true, unless there is no memory or thread. *@handle is set until
 * @fn runs, which is never before this returns. A job that is still in *@handle is
 * cancelled first.
 */
bool tls_job_start(struct cpu_pool *pool, struct tls_job **handle, struct proto_tls_step *step,
		   bool urgent, tls_job_fn fn, void *arg);
/* The job's function will not run, and its step is freed. Does nothing if *@handle is NULL. */
void tls_job_cancel(struct tls_job **handle);

#endif
