// SPDX-License-Identifier: MIT
/* Queues hooks, spawns their scripts and enforces their time limits. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "common/errmsg.h"
#include "hooks/child.h"
#include "hooks/hook.h"
#include "util/event.h"
#include "util/log.h"

#define SECURITY_PASSWORDS	3	/* the script-security that lets hooks see passwords */
#define DEFAULT_PATH		"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum hook_state {
	HOOK_IN_PLUGIN,
	HOOK_QUEUED,
	HOOK_RECENT,		/* has run for less than HOOK_SLOW_MS */
	HOOK_SLOW,
	HOOK_KILLED,		/* was sent SIGKILL at its time limit */
	HOOK_SPAWN_FAILED,	/* the timer reports it, so that ->done() runs from the loop */
	HOOK_ENDING,		/* its last handler was a plugin, and ->done() is running */
};

static const struct {
	enum plugin_event event;
	const char *script_type;	/* NULL if only plugins have the hook */
	size_t command_offset;		/* in struct config */
} types[HOOK_TYPES] = {
#define TYPE(event, name, member) { PLUGIN_##event, name, offsetof(struct config, member) }
	[HOOK_UP] = TYPE(UP, "up", up),
	[HOOK_DOWN] = TYPE(DOWN, "down", down),
	[HOOK_ROUTE_UP] = TYPE(ROUTE_UP, "route-up", route_up),
	[HOOK_ROUTE_PRE_DOWN] = TYPE(ROUTE_PREDOWN, "route-pre-down", route_pre_down),
	[HOOK_IPCHANGE] = TYPE(IPCHANGE, "ipchange", ipchange),
	[HOOK_TLS_VERIFY] = TYPE(TLS_VERIFY, "tls-verify", tls_verify),
	[HOOK_TLS_CRYPT_V2_VERIFY] = TYPE(NO_EVENT, "tls-crypt-v2-verify", tls_crypt_v2_verify),
	[HOOK_USER_PASS_VERIFY] = TYPE(AUTH_USER_PASS_VERIFY, "user-pass-verify",
				       auth_user_pass_verify),
	[HOOK_CLIENT_CONNECT] = TYPE(CLIENT_CONNECT, "client-connect", client_connect),
	[HOOK_CLIENT_DISCONNECT] = TYPE(CLIENT_DISCONNECT, "client-disconnect", client_disconnect),
	[HOOK_CLIENT_CRRESPONSE] = TYPE(CLIENT_CRRESPONSE, "client-crresponse", client_crresponse),
	[HOOK_LEARN_ADDRESS] = TYPE(LEARN_ADDRESS, "learn-address", learn_address),
	[HOOK_TLS_FINAL] = { .event = PLUGIN_TLS_FINAL },
	[HOOK_CLIENT_CONNECT_V2] = { .event = PLUGIN_CLIENT_CONNECT_V2 },
	[HOOK_CLIENT_CONNECT_DEFER] = { .event = PLUGIN_CLIENT_CONNECT_DEFER },
	[HOOK_CLIENT_CONNECT_DEFER_V2] = { .event = PLUGIN_CLIENT_CONNECT_DEFER_V2 },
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
	struct child child;
	struct timer *timer;
	char **argv;
	struct env *env;
	struct tempfile *files[HOOK_MAX_FILES];
	unsigned int seconds;
	const char *spawn_error;
	hook_fn done;
	void *arg;

	unsigned int handlers;		/* those that are still to run */
	struct plugin_call call;
	char *cert;
	char **options;
	/* Of the first plugin that did not return success. */
	int plugin_status;
	struct errmsg plugin_outcome;
};

static struct hook_queue queues[HOOK_TYPES][STAGES];
static unsigned int hooks_in_plugins;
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
	return hooks_in_plugins;
}

static char *const *command_of(enum hook_type type, const struct config *config)
{
	const void *member = (const char *)config + types[type].command_offset;

	return types[type].script_type ? ((const struct command *)member)->argv : NULL;
}

unsigned int hook_handlers(enum hook_type type, const struct config *config)
{
	return plugins_for(types[type].event) | (command_of(type, config) ? HOOK_SCRIPT : 0);
}

bool hook_is_set(enum hook_type type, const struct config *config)
{
	return hook_handlers(type, config);
}

unsigned int hook_next_handler(unsigned int handlers, unsigned int previous)
{
	if (previous)
		handlers &= ~(2 * previous - 1);
	return handlers & -handlers;
}

struct hook_handler_name hook_handler_name(unsigned int handler, const char *option)
{
	struct hook_handler_name name;

	if (handler == HOOK_SCRIPT)
		snprintf(name.s, sizeof(name.s), "%s", option);
	else
		snprintf(name.s, sizeof(name.s), "the plugin %s",
			 plugin_name(__builtin_ctz(handler)));
	return name;
}

/* OpenVPN passes address and port as one argument, though its manual says two. */
struct hook_address hook_address(const union ovpn_endpoint *remote)
{
	const struct ovpn_ip ip = ip_of_endpoint(remote);
	struct hook_address text;

	snprintf(text.s, sizeof(text.s), "[AF_INET%s]%s %u", ip.family == AF_INET6 ? "6" : "",
		 ip_text(&ip).s, ntohs(remote->v4.sin_port));
	return text;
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

static void hook_free(struct hook *hook)
{
	for (size_t i = 0; hook->argv && hook->argv[i]; i++)
		free(hook->argv[i]);
	free(hook->argv);
	for (size_t i = 0; i < HOOK_MAX_FILES; i++)
		tempfile_put(hook->files[i]);
	env_free(hook->env);
	free(hook->cert);
	timer_free(hook->timer);
	child_forget(&hook->child);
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
	if (!hook->plugin_status || (status && hook->plugin_status == PLUGIN_DEFERRED))
		report(hook->done, hook->arg, status, outcome);
	else
		report(hook->done, hook->arg, hook->plugin_status, hook->plugin_outcome.text);
	hook_free(hook);
	start_queued(queue);
}

static void on_exit_status(struct child *child, int wait_status)
{
	int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
	struct hook *hook = container_of(child, struct hook, child);
	int status = WEXITSTATUS(wait_status);
	char what[80];

	if (signal && hook->state == HOOK_KILLED)
		snprintf(what, sizeof(what), "was killed at its time limit of %u s",
			 hook->seconds);
	else if (signal)
		snprintf(what, sizeof(what), "died of signal %d", signal);
	else
		snprintf(what, sizeof(what), "exited with status %d", status);
	finish(hook, signal ? HOOK_FAILED : status, what);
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
		kill(-hook->child.pid, SIGKILL);
		timer_start(hook->timer, MSEC_PER_SEC);
	} else {
		/* SIGKILL had no effect: the script changed its user, or sleeps in the kernel. */
		finish(hook, HOOK_FAILED, "is past its time limit and cannot be killed");
	}
}

/* Returns NULL, or why the script cannot be run. */
static const char *spawn(struct hook *hook)
{
	char **envp = env_strings(hook->env);
	int err;

	if (!envp)
		return "out of memory";
	hook->child = (struct child){
		.exited = on_exit_status,
		.stdout_fd = log_hook_fd(STDOUT_FILENO),
		.stderr_fd = log_hook_fd(STDERR_FILENO),
	};
	err = child_start(&hook->child, hook_loop, hook->argv, envp);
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

static void queue_script(struct hook *hook)
{
	env_set(hook->env, "script_type", "%s", types[hook->type].script_type);
	if (script_security < SECURITY_PASSWORDS)
		env_unset(hook->env, "password");
	hook->state = HOOK_QUEUED;
	DL_APPEND(hook->queue->waiting, hook);
	start_queued(hook->queue);
}

static void run_next_handler(struct hook *hook)
{
	unsigned int handler = hook_next_handler(hook->handlers, 0);

	hook->handlers &= ~handler;
	if (handler == HOOK_SCRIPT) {
		queue_script(hook);
	} else if (handler) {
		hooks_in_plugins++;
		hook->call.plugin = __builtin_ctz(handler);
		plugin_call_start(&hook->call);
	} else {
		hook->state = HOOK_ENDING;
		report(hook->done, hook->arg, hook->plugin_status, hook->plugin_outcome.text);
		hook_free(hook);
	}
}

static void on_plugin_done(struct plugin_call *call, int result, const char *outcome,
			   const char *options)
{
	struct hook *hook = container_of(call, struct hook, call);

	hooks_in_plugins--;
	if (hook->options && *options) {
		free(*hook->options);
		*hook->options = strdup(options);
		if (!*hook->options) {
			result = HOOK_FAILED;
			outcome = "out of memory";
		}
	}
	if (result && (!hook->plugin_status || hook->plugin_status == PLUGIN_DEFERRED)) {
		hook->plugin_status = result;
		errmsg_set(&hook->plugin_outcome, "%s", outcome);
	}
	/* As in OpenVPN, only these two leave out the script once a plugin has failed. */
	if (result && (hook->type == HOOK_UP || hook->type == HOOK_TLS_VERIFY))
		hook->handlers &= ~HOOK_SCRIPT;
	run_next_handler(hook);
}

static bool copy_arguments(struct hook *hook, const struct hook_spec *spec)
{
	char *const *command = command_of(spec->type, spec->config);
	size_t command_argc = 0, count;

	while (command && command[command_argc])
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
	hook->call.args = hook->argv + command_argc;
	return true;
}

static bool prepare_plugin_call(struct hook *hook, const struct hook_spec *spec)
{
	struct plugin_call *call = &hook->call;

	hook->options = spec->options;
	hook->cert = spec->cert ? strdup(spec->cert) : NULL;
	call->event = types[spec->type].event;
	call->client = spec->client;
	call->envp = env_strings(hook->env);
	call->cert = hook->cert;
	call->cert_depth = spec->cert_depth;
	call->pre_auth = spec->pre_auth;
	call->done = on_plugin_done;
	return call->envp && (hook->cert || !spec->cert);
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
	env_set_default(hook->env, "PATH", DEFAULT_PATH);
	hook->handlers = hook_handlers(spec->type, spec->config) & (spec->handlers ?: ~0U);
	assert(hook->handlers);
	if (hook->handlers & HOOK_PLUGINS && !prepare_plugin_call(hook, spec)) {
		hook_free(hook);
		return NULL;
	}
	return hook;
}

struct hook *hook_run(const struct hook_spec *spec)
{
	struct hook *hook = hook_new(spec);

	if (!hook) {
		report(spec->done, spec->arg, HOOK_FAILED, "a script cannot be run: out of memory");
		return NULL;
	}
	run_next_handler(hook);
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
	hook->handlers = 0;
	hook->options = NULL;
	if (hook->state == HOOK_QUEUED) {
		DL_DELETE(hook->queue->waiting, hook);
		hook_free(hook);
	} else if (hook->state == HOOK_IN_PLUGIN && plugin_call_cancel(&hook->call)) {
		hooks_in_plugins--;
		hook_free(hook);
	}
}
