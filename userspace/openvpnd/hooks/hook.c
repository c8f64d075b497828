// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "hooks/hook.h"
#include "util/event.h"
#include "util/log.h"

#define SECURITY_PASSWORDS	3
#define DEFAULT_PATH		"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum hook_state {
	HOOK_QUEUED,
	HOOK_RECENT,
	HOOK_SLOW,
	HOOK_OVERDUE,
	HOOK_UNSTARTED,		/* its timer will say so */
};

/* They last as long as the process. */
struct hook_queue {
	struct hook_queue *next;
	char type[32];
	bool pre_auth, for_departed;
	struct hook *waiting;
	unsigned int running, recent;
};

struct hook {
	struct hook *prev, *next;
	struct hook_queue *queue;
	enum hook_state state;
	uv_loop_t *loop;
	uv_process_t process;
	struct timer *timer;
	char **argv;
	struct env *env;
	struct tempfile *files[HOOK_MAX_FILES];
	unsigned int seconds;
	const char *problem;
	hook_fn done;
	void *arg;
};

static struct hook_queue *queues;
static unsigned int security, default_seconds;

void hooks_configure(const struct config *config)
{
	security = config->script_security;
	default_seconds = config->script_timeout;
}

bool hooks_pending(void)
{
	const struct hook_queue *queue;

	LL_FOREACH(queues, queue)
		if (queue->running || queue->waiting)
			return true;
	return false;
}

static struct hook_queue *queue_for(const struct hook_spec *spec)
{
	struct hook_queue *queue;

	LL_FOREACH(queues, queue)
		if (!strcmp(queue->type, spec->type) && queue->pre_auth == spec->pre_auth &&
		    queue->for_departed == spec->for_departed)
			return queue;

	queue = calloc(1, sizeof(*queue));
	if (!queue)
		return NULL;
	snprintf(queue->type, sizeof(queue->type), "%s", spec->type);
	queue->pre_auth = spec->pre_auth;
	queue->for_departed = spec->for_departed;
	LL_PREPEND(queues, queue);
	return queue;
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

	snprintf(outcome, sizeof(outcome), "the %s script %.256s %s", queue->type,
		 hook->argv[0], what);
	queue->running--;
	queue->recent -= hook->state == HOOK_RECENT;
	log_read_hooks();
	if (hook->done)
		hook->done(hook->arg, status, outcome);
	else if (status)
		log_warn("%s", outcome);
	hook_free(hook);
	start_queued(queue);
}

static void on_exit_status(uv_process_t *process, int64_t status, int signal)
{
	struct hook *hook = process->data;
	char what[80];

	if (signal && hook->state == HOOK_OVERDUE)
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

	if (hook->state == HOOK_UNSTARTED) {
		snprintf(what, sizeof(what), "cannot be run: %s", hook->problem);
		finish(hook, HOOK_FAILED, what);
	} else if (hook->state == HOOK_RECENT) {
		hook->state = HOOK_SLOW;
		timer_start(hook->timer, hook->seconds * MSEC_PER_SEC - HOOK_SLOW_MS);
		hook->queue->recent--;
		start_queued(hook->queue);
	} else if (hook->state == HOOK_SLOW) {
		hook->state = HOOK_OVERDUE;
		kill(-hook->process.pid, SIGKILL);
		timer_start(hook->timer, MSEC_PER_SEC);
	} else {
		/* It has become another user, or sleeps in the kernel. */
		finish(hook, HOOK_FAILED, "is past its time limit and cannot be killed");
	}
}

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
	err = uv_spawn(hook->loop, &hook->process, &options);
	hook->process.data = hook;
	return err ? uv_strerror(err) : NULL;
}

static void start_queued(struct hook_queue *queue)
{
	while (queue->waiting && queue->recent < HOOK_MAX_RECENT &&
	       queue->running < HOOK_MAX_RUNNING) {
		struct hook *hook = queue->waiting;

		DL_DELETE(queue->waiting, hook);
		hook->problem = spawn(hook);
		hook->state = hook->problem ? HOOK_UNSTARTED : HOOK_RECENT;
		queue->running++;
		queue->recent += !hook->problem;
		timer_start(hook->timer, hook->problem ? 0 : HOOK_SLOW_MS);
	}
}

static bool copy_arguments(struct hook *hook, const struct hook_spec *spec)
{
	char *const *command = spec->command->argv;
	size_t own = 0, count;

	while (command[own])
		own++;
	for (count = own; count < own + HOOK_MAX_ARGS && spec->args[count - own];)
		count++;

	hook->argv = calloc(count + 1, sizeof(*hook->argv));
	if (!hook->argv)
		return false;
	for (size_t i = 0; i < count; i++) {
		hook->argv[i] = strdup(i < own ? command[i] : spec->args[i - own]);
		if (!hook->argv[i])
			return false;
	}
	return own;
}

struct hook *hook_start(uv_loop_t *loop, const struct hook_spec *spec)
{
	struct hook *hook = calloc(1, sizeof(*hook));

	if (!hook)
		return NULL;
	hook->timer = timer_new(loop, on_timer, hook);
	hook->queue = queue_for(spec);
	if (!hook->timer || !hook->queue || !copy_arguments(hook, spec)) {
		hook_free(hook);
		return NULL;
	}
	hook->loop = loop;
	hook->seconds = spec->seconds ?: default_seconds;
	hook->done = spec->done;
	hook->arg = spec->arg;
	for (size_t i = 0; i < HOOK_MAX_FILES; i++)
		hook->files[i] = tempfile_hold(spec->files[i]);

	hook->env = env_copy(spec->env);
	env_set(hook->env, "script_type", "%s", spec->type);
	env_set_default(hook->env, "PATH", DEFAULT_PATH);
	if (security < SECURITY_PASSWORDS)
		env_unset(hook->env, "password");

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
