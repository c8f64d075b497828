/* SPDX-License-Identifier: MIT */
/*
 * Runs hooks: the scripts that options such as "up" and "client-connect" name. They
 * run without a shell, and the event loop does not wait for them. Each gets its own
 * process group, which is killed at the hook's time limit.
 *
 * Each type of hook has three independent queues: for unauthenticated peers, for
 * connected peers and for disconnected clients. So a flood of logins cannot delay
 * the hooks of connected clients. A queue starts its hooks in order, and runs up to
 * HOOK_MAX_RECENT at once. A hook that has run for HOOK_SLOW_MS no longer counts
 * against that limit, but only against HOOK_MAX_RUNNING.
 *
 * Before its script, a hook calls each plugin that asked for its event. Those plugins and
 * the script are the hook's handlers, and it fails if any of them does.
 */
#ifndef OPENVPND_HOOKS_HOOK_H
#define OPENVPND_HOOKS_HOOK_H

#include <uv.h>

#include "config/config.h"
#include "hooks/env.h"
#include "plugin/plugin.h"
#include "util/tempfile.h"

#define HOOK_MAX_RECENT		48
#define HOOK_MAX_RUNNING	256
#define HOOK_SLOW_MS		500
#define HOOK_MAX_ARGS		8
#define HOOK_MAX_FILES		4

/* The status of a hook that could not be started, was killed, or timed out. */
#define HOOK_FAILED		(-1)

/* A set of handlers is a set of plugins, with one more bit for the script. */
#define HOOK_SCRIPT		(1U << CONFIG_MAX_PLUGINS)
#define HOOK_PLUGINS		(HOOK_SCRIPT - 1)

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
	/* Only plugins have these. */
	HOOK_TLS_FINAL,
	HOOK_CLIENT_CONNECT_V2,
	HOOK_CLIENT_CONNECT_DEFER,
	HOOK_CLIENT_CONNECT_DEFER_V2,
	HOOK_TYPES
};

/* @status is an exit status, a plugin's result or HOOK_FAILED. @outcome is for the log. */
typedef void (*hook_fn)(void *arg, int status, const char *outcome);

/* hook_run() copies whatever it needs. */
struct hook_spec {
	enum hook_type type;
	const struct config *config;		/* has the command for that type */
	const char *args[HOOK_MAX_ARGS];	/* appended to the command's own */
	const struct env *env;
	struct tempfile *files[HOOK_MAX_FILES];	/* kept until the hook has ended */
	unsigned int seconds;			/* time limit; 0 means script-timeout */
	bool pre_auth;				/* the peer is not authenticated yet */
	bool after_disconnect;			/* the client has disconnected */
	hook_fn done;				/* if NULL, a failure is logged */
	void *arg;

	unsigned int handlers;			/* run only these; 0 means all */
	/* For plugins */
	struct plugin_client *client;		/* lasts until ->done() or hook_cancel() */
	const char *cert;			/* in PEM, for tls-verify */
	int cert_depth;
	char **options;				/* gets the options that one returns, to be freed */
};

struct hook;

/* Applies script-timeout, and script-security: below 3, no hook gets $password. */
void hooks_configure(uv_loop_t *loop, const struct config *config);
/* Whether any hook is queued or running, even a cancelled one. */
bool hooks_pending(void);

unsigned int hook_handlers(enum hook_type type, const struct config *config);
/* Whether the hook has any handler. */
bool hook_is_set(enum hook_type type, const struct config *config);
/* The first of @handlers that comes after @previous, which may be 0. Returns 0 at the end. */
unsigned int hook_next_handler(unsigned int handlers, unsigned int previous);

/* For the log: "the plugin NAME", or @option if @handler is the script. */
struct hook_handler_name {
	char s[128];
} hook_handler_name(unsigned int handler, const char *option);

/* The argument of "ipchange". */
struct hook_address {
	char s[96];
} hook_address(const union ovpn_endpoint *remote);

/*
 * Starts or queues a hook that has a handler. ->done() runs exactly once unless the
 * hook is cancelled, and the hook is then freed. If out of memory, ->done() runs at
 * once with HOOK_FAILED, and this returns NULL.
 */
struct hook *hook_run(const struct hook_spec *spec);

/*
 * ->done() will not run. A script that has started is left to finish, since killing
 * it could leave its changes half made. Accepts NULL.
 */
void hook_cancel(struct hook *hook);

#endif
