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

enum hook_type {
	HOOK_UP,
	HOOK_DOWN,
	HOOK_ROUTE_UP,
	HOOK_ROUTE_PRE_DOWN,
	HOOK_IPCHANGE,
	HOOK_TLS_VERIFY,
	HOOK_TLS_CRYPT_V2_VERIFY,
	HOOK_USER_PASS_VERIFY,
	HOOK_CLIENT_CONNECT,
	HOOK_CLIENT_DISCONNECT,
	HOOK_CLIENT_CRRESPONSE,
	HOOK_LEARN_ADDRESS,
	HOOK_TYPES
};

/* @status is the exit status or HOOK_FAILED. @outcome says the same in words. */
typedef void (*hook_fn)(void *arg, int status, const char *outcome);

/* hook_run() copies whatever it needs. */
struct hook_spec {
	enum hook_type type;
	const struct config *config;		/* has the command for that type */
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
void hooks_configure(uv_loop_t *loop, const struct config *config);
/* Whether any is running or queued, the cancelled ones included. */
bool hooks_pending(void);

bool hook_is_set(enum hook_type type, const struct config *config);

/*
 * Starts or queues a hook that the config sets. ->done() runs exactly once unless the
 * hook is cancelled, and the hook is then gone. Without memory ->done() runs at once,
 * with HOOK_FAILED, and this returns NULL.
 */
struct hook *hook_run(const struct hook_spec *spec);

/*
 * ->done() will not run. A program that has started is left to finish, as half
 * of its work may be worse than all. Accepts NULL.
 */
void hook_cancel(struct hook *hook);

#endif
