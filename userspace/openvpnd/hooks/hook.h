/* SPDX-License-Identifier: MIT */
/*
 * Runs the administrator's programs, without a shell and without waiting. Each
 * gets a process group, which is killed if the program outlasts its time limit.
 *
 * Each type of hook has a queue for peers that are not in yet, one for those that
 * are, and one for those that have left, and no queue waits for another. A queue
 * runs HOOK_MAX_RECENT at once, in the order they came. One that has run for
 * HOOK_SLOW_MS lets the next start beside it, up to HOOK_MAX_RUNNING in all.
 */
#ifndef OPENVPND_HOOKS_HOOK_H
#define OPENVPND_HOOKS_HOOK_H

#include <uv.h>

#include "config/config.h"
#include "hooks/env.h"
#include "util/tempfile.h"

#define HOOK_MAX_RECENT		48
#define HOOK_MAX_RUNNING	256
#define HOOK_SLOW_MS		500
#define HOOK_MAX_ARGS		8
#define HOOK_MAX_FILES		4

/* It could not be started, was killed, or ran out of time. */
#define HOOK_FAILED		(-1)

/* @status is the exit status or HOOK_FAILED. @outcome says the same in words. */
typedef void (*hook_fn)(void *arg, int status, const char *outcome);

/* hook_start() copies whatever it needs. */
struct hook_spec {
	const char *type;			/* becomes $script_type */
	const struct command *command;
	const char *args[HOOK_MAX_ARGS];	/* these follow the command's */
	const struct env *env;
	struct tempfile *files[HOOK_MAX_FILES];	/* held until it has ended */
	unsigned int seconds;			/* 0 means script-timeout */
	bool pre_auth;				/* of a peer that is not in yet */
	bool for_departed;			/* of a client that has left */
	hook_fn done;				/* if NULL, a failure is logged */
	void *arg;
};

struct hook;

/* Takes the time limit, and script-security: below 3, no hook gets $password. */
void hooks_configure(const struct config *config);
/* Whether any is running or queued, the cancelled ones included. */
bool hooks_pending(void);

/*
 * The hook is gone once ->done() runs, which is never before this returns.
 * NULL means no memory, and that ->done() will not run.
 */
struct hook *hook_start(uv_loop_t *loop, const struct hook_spec *spec);

/*
 * ->done() will not run. A program that has started is left to finish, as half
 * of its work may be worse than all. Accepts NULL.
 */
void hook_cancel(struct hook *hook);

#endif
