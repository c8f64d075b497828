// SPDX-License-Identifier: MIT
/* Queues hooks, spawns their scripts and enforces their time limits. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "hooks/hook.h"
#include "util/event.h"
#include "util/log.h"

#define SECURITY_PASSWORDS	3	/* the script-security that lets hooks see passwords */
#define DEFAULT_PATH		"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum hook_state {
	HOOK_QUEUED,
	HOOK_RECENT,		/* has run for less than HOOK_SLOW_MS */
	HOOK_SLOW,
	HOOK_KILLED,		/* was sent SIGKILL at its time limit */
	HOOK_SPAWN_FAILED,	/* the timer reports it, so that ->done() runs from the loop */
};

static const struct {
	const char *script_type;
	size_t command_offset;		/* in struct config */
} types[HOOK_TYPES] = {
#define TYPE(name, member) { name, offsetof(struct config, member) }
	[HOOK_UP] = TYPE("up", up),
	[HOOK_DOWN] = TYPE("down", down),
	[HOOK_ROUTE_UP] = TYPE("route-up", route_up),
	[HOOK_ROUTE_PRE_DOWN] = TYPE("route-pre-down", route_pre_down),
	[HOOK_IPCHANGE] = TYPE("ipchange", ipchange),
	[HOOK_TLS_VERIFY] = TYPE("tls-verify", tls_verify),
	[HOOK_TLS_CRYPT_V2_VERIFY] = TYPE("tls-crypt-v2-verify", tls_crypt_v2_verify),
	[HOOK_USER_PASS_VERIFY] = TYPE("user-pass-verify", auth_user_pass_verify),
	[HOOK_CLIENT_CONNECT] = TYPE("client-connect", client_connect),
	[HOOK_CLIENT_DISCONNECT] = TYPE("client-disconnect", client_disconnect),
	[HOOK_CLIENT_CRRESPONSE] = TYPE("client-crresponse", client_crresponse),
	[HOOK_LEARN_ADDRESS] = TYPE("learn-address", learn_address),
#undef TYPE
};

/* The state of the peer that a hook runs for. With the type, it selects the queue. */
enum peer_stage {
	STAGE_PRE_AUTH,
	STAGE_CONNECTED,
	STAGE_DISCONNECTED,
	STAGES
};

struct hook_queue {
	struct hook *waiting;
	unsigned int running;
	unsigned int recent;	/* how many of @running are in the state HOOK_RECENT */
};

struct hook {
	struct hook *prev, *next;
	struct hook_queue *queue;
	enum hook_state state;
	enum hook_type type;
	uv_process_t process;
	struct timer *timer;
	char **argv;
	struct env *env;
	struct tempfile *files[HOOK_MAX_FILES];
	unsigned int seconds;
	const char *spawn_error;
	hook_fn done;
	void *arg;
};

static struct hook_queue queues[HOOK_TYPES][STAGES];
static unsigned int script_security, script_timeout;
static uv_loop_t *hook_loop;

void hooks_configure(uv_loop_t *loop, const struct config *config)
{
	hook_loop = loop;
	script_security = config->script_security;
	script_timeout = config->script_timeout;
}

bool hooks_pending(void)
{
	for (size_t type = 0; type < HOOK_TYPES; type++)
		for (size_t stage = 0; stage < STAGES; stage++)
			if (queues[type][stage].running || queues[type][stage].waiting)
				return true;
	return false;
}

static char *const *command_of(enum hook_type type, const struct config *config)
{
	const void *member = (const char *)config + types[type].command_offset;

	return ((const struct command *)member)->argv;
}

bool hook_is_set(enum hook_type type, const struct config *config)
{
	return command_of(type, config);
}

static struct hook_queue *queue_for(const struct hook_spec *spec)
{
	if (spec->after_disconnect)
		return &queues[spec->type][STAGE_DISCONNECTED];
	return &queues[spec->type][spec->pre_auth ? STAGE_PRE_AUTH : STAGE_CONNECTED];
}

static void report(hook_fn done, void *arg, int status, const char *outcome)
{
	if (done)
		done(arg, status, outcome);
	else if (status)
		log_warn("%s", outcome);
}

static void free_closed(uv_handle_t *handle)
{
	free(handle->data);
}

static void hook_free(struct hook *hook)
{
	for (size_t i = 0; hook->argv && hook->argv[i]; i++)
		free(hook->argv[i]);
	free(hook->argv);
	for (size_t i = 0; i < HOOK_MAX_FILES; i++)
		tempfile_put(hook->files[i]);
	env_free(hook->env);
	timer_free(hook->timer);
	if (hook->process.data)
		uv_close((uv_handle_t *)&hook->process, free_closed);
	else
		free(hook);
}

static void start_queued(struct hook_queue *queue);

static void finish(struct hook *hook, int status, const char *what)
{
	struct hook_queue *queue = hook->queue;
	char outcome[512];

	snprintf(outcome, sizeof(outcome), "the %s script %.256s %s",
		 types[hook->type].script_type, hook->argv[0], what);
	queue->running--;
	queue->recent -= hook->state == HOOK_RECENT;
	log_read_hooks();
	report(hook->done, hook->arg, status, outcome);
	hook_free(hook);
	start_queued(queue);
}

static void on_exit_status(uv_process_t *process, int64_t status, int signal)
{
	struct hook *hook = process->data;
	char what[80];

	if (signal && hook->state == HOOK_KILLED)
		snprintf(what, sizeof(what), "was killed at its time limit of %u s",
			 hook->seconds);
	else if (signal)
		snprintf(what, sizeof(what), "died of signal %d", signal);
	else
		snprintf(what, sizeof(what), "exited with status %d", (int)status);
	finish(hook, signal ? HOOK_FAILED : (int)status, what);
}

static void on_timer(void *arg)
{
	struct hook *hook = arg;
	char what[128];

	if (hook->state == HOOK_SPAWN_FAILED) {
		snprintf(what, sizeof(what), "cannot be run: %s", hook->spawn_error);
		finish(hook, HOOK_FAILED, what);
	} else if (hook->state == HOOK_RECENT) {
		hook->state = HOOK_SLOW;
		timer_start(hook->timer, hook->seconds * MSEC_PER_SEC - HOOK_SLOW_MS);
		hook->queue->recent--;
		start_queued(hook->queue);
	} else if (hook->state == HOOK_SLOW) {
		hook->state = HOOK_KILLED;
		kill(-hook->process.pid, SIGKILL);
		timer_start(hook->timer, MSEC_PER_SEC);
	} else {
		/* SIGKILL had no effect: the script changed its user, or sleeps in the kernel. */
		finish(hook, HOOK_FAILED, "is past its time limit and cannot be killed");
	}
}

/* Returns NULL, or why the script cannot be run. */
static const char *spawn(struct hook *hook)
{
	uv_stdio_container_t stdio[] = {
		{ .flags = UV_IGNORE },
		{ .flags = UV_INHERIT_FD, .data.fd = log_hook_fd(STDOUT_FILENO) },
		{ .flags = UV_INHERIT_FD, .data.fd = log_hook_fd(STDERR_FILENO) },
	};
	char path[PATH_MAX + 2];
	const uv_process_options_t options = {
		.exit_cb = on_exit_status,
		.file = path,
		.args = hook->argv,
		.env = env_strings(hook->env),
		.flags = UV_PROCESS_DETACHED,
		.stdio = stdio,
		.stdio_count = ARRAY_SIZE(stdio),
	};
	int err;

	if (!options.env)
		return "out of memory";

	/* Like OpenVPN, search no PATH. */
	snprintf(path, sizeof(path), "%s%s", strchr(hook->argv[0], '/') ? "" : "./",
		 hook->argv[0]);
	err = uv_spawn(hook_loop, &hook->process, &options);
	hook->process.data = hook;
	return err ? uv_strerror(err) : NULL;
}

static void start_queued(struct hook_queue *queue)
{
	while (queue->waiting && queue->recent < HOOK_MAX_RECENT &&
	       queue->running < HOOK_MAX_RUNNING) {
		struct hook *hook = queue->waiting;

		DL_DELETE(queue->waiting, hook);
		hook->spawn_error = spawn(hook);
		hook->state = hook->spawn_error ? HOOK_SPAWN_FAILED : HOOK_RECENT;
		queue->running++;
		queue->recent += !hook->spawn_error;
		timer_start(hook->timer, hook->spawn_error ? 0 : HOOK_SLOW_MS);
	}
}

static bool copy_arguments(struct hook *hook, const struct hook_spec *spec)
{
	char *const *command = command_of(spec->type, spec->config);
	size_t command_argc = 0, count;

	while (command[command_argc])
		command_argc++;
	count = command_argc;
	while (count < command_argc + HOOK_MAX_ARGS && spec->args[count - command_argc])
		count++;

	hook->argv = calloc(count + 1, sizeof(*hook->argv));
	if (!hook->argv)
		return false;
	for (size_t i = 0; i < count; i++) {
		hook->argv[i] = strdup(i < command_argc ? command[i] :
				       spec->args[i - command_argc]);
		if (!hook->argv[i])
			return false;
	}
	return command_argc;
}

static struct hook *hook_new(const struct hook_spec *spec)
{
	struct hook *hook = calloc(1, sizeof(*hook));

	if (!hook)
		return NULL;
	hook->timer = timer_new(hook_loop, on_timer, hook);
	if (!hook->timer || !copy_arguments(hook, spec)) {
		hook_free(hook);
		return NULL;
	}
	hook->type = spec->type;
	hook->queue = queue_for(spec);
	hook->seconds = spec->seconds ?: script_timeout;
	hook->done = spec->done;
	hook->arg = spec->arg;
	for (size_t i = 0; i < HOOK_MAX_FILES; i++)
		hook->files[i] = tempfile_hold(spec->files[i]);

	hook->env = env_copy(spec->env);
	env_set(hook->env, "script_type", "%s", types[spec->type].script_type);
	env_set_default(hook->env, "PATH", DEFAULT_PATH);
	if (script_security < SECURITY_PASSWORDS)
		env_unset(hook->env, "password");
	return hook;
}

struct hook *hook_run(const struct hook_spec *spec)
{
	struct hook *hook;

	assert(hook_is_set(spec->type, spec->config));
	hook = hook_new(spec);
	if (!hook) {
		report(spec->done, spec->arg, HOOK_FAILED, "a script cannot be run: out of memory");
		return NULL;
	}
	DL_APPEND(hook->queue->waiting, hook);
	start_queued(hook->queue);
	return hook;
}

static void ignore_outcome(void *arg __always_unused, int status __always_unused,
			   const char *outcome __always_unused)
{
}

void hook_cancel(struct hook *hook)
{
	if (!hook)
		return;
	hook->done = ignore_outcome;
	if (hook->state == HOOK_QUEUED) {
		DL_DELETE(hook->queue->waiting, hook);
		hook_free(hook);
	}
}
