// SPDX-License-Identifier: MIT
/* Queues the calls of each plugin, enforces their time limit, and replaces hosts that end. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/errmsg.h"
#include "common/lexer.h"
#include "plugin/plugin.h"
#include "plugin/process.h"
#include "util/log.h"

/* The least time from one start of a host to the next, and that after a failure to open. */
#define RESTART_MS	1000
#define REOPEN_MS	5000
/* Longer than a supervisor waits for its host. */
#define STOP_MS		3000

enum plugin_state {
	STATE_OPENING,
	STATE_OPEN,
	STATE_RESTARTING,	/* calls wait for the next host */
	STATE_UNAVAILABLE,	/* calls fail at once */
	STATE_STOPPING,		/* the supervisor is exiting */
	STATE_STOPPED,
};

struct plugin {
	struct plugin_process process;
	const char *path;
	enum plugin_state state;
	bool has_opened;
	unsigned int events;
	uint64_t started_at;
	struct timer *deadline;		/* ends the state, or @running */
	struct timer *dispatch;
	struct plugin_call *queues[2];	/* indexed by ->pre_auth */
	struct plugin_call *running;
	struct plugin_call close_call;
};

static struct {
	struct plugins_spec spec;
	struct plugin all[CONFIG_MAX_PLUGINS];
	unsigned int count, opened;
	unsigned int seconds;
	struct plugin_client *clients;
	uint64_t last_client_id;
	bool exiting, dropped_root;
} plugins;

#define for_each_plugin(p) \
	for (struct plugin *(p) = plugins.all; (p) < plugins.all + plugins.count; (p)++)

static unsigned int bit_of(const struct plugin *plugin)
{
	return 1U << (plugin - plugins.all);
}

static void finish_running(struct plugin *plugin, int result, const char *what,
			   const char *options)
{
	struct plugin_call *call = plugin->running;
	struct errmsg outcome;

	plugin->running = NULL;
	errmsg_set(&outcome, "the plugin %s %s", plugin->process.name, what);
	if (call)
		call->done(call, result, outcome.text, options);
}

static bool decides_login(enum plugin_event event)
{
	return event != PLUGIN_IPCHANGE && event != PLUGIN_LEARN_ADDRESS &&
	       event != PLUGIN_CLIENT_DISCONNECT;
}

static bool send_call(struct plugin *plugin, const struct plugin_call *call)
{
	const char *argv[LEXER_MAX_WORDS + 2] = { plugin->path };
	const struct plugin_message request = {
		.header = {
			.op = call->op,
			.id = call->client_id,
			.value = call->event,
			.cert_depth = call->cert_depth,
		},
		.text = call->cert,
		.argv = argv,
		.envp = (const char **)call->envp,
	};

	for (size_t i = 0; call->args && call->args[i]; i++)
		argv[i + 1] = call->args[i];
	if (!plugin_process_send(&plugin->process, &request))
		return false;
	if (call->client) {
		call->client->known_to |= bit_of(plugin);
		if (decides_login(call->event))
			call->client->asked |= bit_of(plugin);
	}
	timer_start(plugin->deadline, plugins.seconds * MSEC_PER_SEC);
	return true;
}

static void dispatch(void *arg)
{
	struct plugin *plugin = arg;
	struct errmsg what;

	while (!plugin->running && plugin->state != STATE_OPENING &&
	       plugin->state != STATE_RESTARTING) {
		struct plugin_call *call = plugin->queues[false] ?: plugin->queues[true];

		if (!call)
			return;
		DL_DELETE(plugin->queues[call->pre_auth], call);
		plugin->running = call;
		if (plugin->state != STATE_OPEN) {
			finish_running(plugin, PLUGIN_FAILED, "is not running", "");
		} else if (!send_call(plugin, call)) {
			errmsg_set(&what, "cannot be called: %m");
			finish_running(plugin, PLUGIN_FAILED, what.text, "");
		}
	}
}

static void refuse_unfinished_logins(const struct plugin *plugin, const char *what)
{
	struct plugin_client *client;
	struct errmsg cause;

	errmsg_set(&cause, "the plugin %s %s", plugin->process.name, what);
	DL_FOREACH(plugins.clients, client) {
		bool was_asked = client->asked & bit_of(plugin);

		client->asked &= ~bit_of(plugin);
		client->known_to &= ~bit_of(plugin);
		if (was_asked)
			client->lost(client, cause.text);
	}
}

/* @what follows "the plugin NAME" in the log. */
static void end_host(struct plugin *plugin, const char *what)
{
	uint64_t age = uv_now(plugins.spec.loop) - plugin->started_at;
	const char *name = plugin->process.name;

	plugin_process_kill(&plugin->process);
	timer_stop(plugin->deadline);
	if (!plugin->has_opened || plugins.exiting || !plugin->process.supervisor_runs) {
		log_error("the plugin %s %s", name, what);
		plugin->state = STATE_UNAVAILABLE;
	} else if (plugin->state == STATE_OPEN) {
		log_error("the plugin %s %s; restarting it", name, what);
		plugin->state = STATE_RESTARTING;
		timer_start(plugin->deadline, RESTART_MS - MIN(age, RESTART_MS));
	} else {
		log_error("the plugin %s %s; trying again in %d s", name, what, REOPEN_MS / 1000);
		plugin->state = STATE_UNAVAILABLE;
		timer_start(plugin->deadline, REOPEN_MS);
	}

	refuse_unfinished_logins(plugin, what);
	finish_running(plugin, PLUGIN_FAILED, what, "");
	timer_start(plugin->dispatch, 0);
	if (!plugins.exiting && (!plugin->has_opened || !plugin->process.supervisor_runs))
		plugins.spec.failed(plugins.spec.arg);
}

static void fail_to_open(struct plugin *plugin, const char *cause)
{
	struct errmsg what;

	errmsg_set(&what, "cannot be opened: %s", cause);
	end_host(plugin, what.text);
}

static void start_host(struct plugin *plugin)
{
	plugin->state = STATE_OPENING;
	plugin->started_at = uv_now(plugins.spec.loop);
	timer_start(plugin->deadline, plugins.seconds * MSEC_PER_SEC);
	if (!plugin_process_start(&plugin->process))
		fail_to_open(plugin, strerror(errno));
}

static void on_deadline(void *arg)
{
	struct plugin *plugin = arg;
	struct errmsg what;

	if (plugin->state == STATE_STOPPING) {
		plugin->state = STATE_STOPPED;
		/* The loop would otherwise go on to wait for its next event. */
		uv_stop(plugins.spec.loop);
	} else if (plugin->state == STATE_RESTARTING || plugin->state == STATE_UNAVAILABLE) {
		start_host(plugin);
	} else {
		errmsg_set(&what, "gave no answer within %u s (script-timeout)", plugins.seconds);
		end_host(plugin, what.text);
	}
}

static void on_opened(struct plugin *plugin, unsigned int events)
{
	bool first = !plugin->has_opened;

	if (!first && events != plugin->events) {
		fail_to_open(plugin, "it now asks for other events; restart the daemon");
		return;
	}
	plugin->state = STATE_OPEN;
	plugin->events = events;
	plugin->has_opened = true;
	log_event("the plugin %s is open%s", plugin->process.name, first ? "" : " again");
	if (first && ++plugins.opened == plugins.count)
		plugins.spec.opened(plugins.spec.arg);
}

static void on_answer(struct plugin *plugin, int result, const char *options)
{
	if (result == PLUGIN_SUCCESS)
		finish_running(plugin, result, "returned success", options);
	else if (result == PLUGIN_DEFERRED)
		finish_running(plugin, result, "deferred its answer", "");
	else
		finish_running(plugin, PLUGIN_ERROR, "returned an error", "");
}

static void on_reply(struct plugin_process *process, const struct plugin_message *reply)
{
	struct plugin *plugin = container_of(process, struct plugin, process);
	bool done = reply->header.op == PLUGIN_OP_DONE;
	struct errmsg what;

	timer_stop(plugin->deadline);
	if (plugin->state == STATE_OPENING && done) {
		on_opened(plugin, reply->header.value);
	} else if (plugin->state == STATE_OPENING) {
		fail_to_open(plugin, reply->text);
	} else if (!plugin->running) {
		end_host(plugin, "answered twice");
	} else if (done) {
		on_answer(plugin, reply->header.value, reply->text);
	} else {
		errmsg_set(&what, "cannot be called: %s", reply->text);
		finish_running(plugin, PLUGIN_FAILED, what.text, "");
	}
	dispatch(plugin);
}

static void on_host_ended(struct plugin_process *process, const char *how)
{
	end_host(container_of(process, struct plugin, process), how);
}

static void on_supervisor_ended(struct plugin_process *process)
{
	struct plugin *plugin = container_of(process, struct plugin, process);

	if (plugin->state < STATE_STOPPING)
		end_host(plugin, "has lost its supervisor; exiting, since only a restart brings that back");
	else
		plugin->state = STATE_STOPPED;
}

static const struct plugin_process_events process_events = {
	.replied = on_reply,
	.host_ended = on_host_ended,
	.supervisor_ended = on_supervisor_ended,
};

static bool spawn(struct plugin *plugin, const struct plugin_option *option)
{
	const struct plugins_spec *spec = &plugins.spec;
	const struct plugin_message setup = {
		.header = {
			.op = PLUGIN_OP_SET_UP,
			.value = (int)spec->config->verb,
			.uid = spec->privileges->uid,
			.gid = spec->privileges->gid,
		},
		.text = spec->config->chroot,
		.argv = (const char **)option->argv,
		.envp = (const char **)spec->envp,
	};

	*plugin = (struct plugin){
		.process = { spec->loop, basename(option->argv[0]), .events = &process_events },
		.path = option->argv[0],
		.state = STATE_UNAVAILABLE,
		.deadline = timer_new(spec->loop, on_deadline, plugin),
		.dispatch = timer_new(spec->loop, dispatch, plugin),
	};
	errno = ENOMEM;
	if (plugin->deadline && plugin->dispatch && spec->envp &&
	    plugin_process_spawn(&plugin->process, &setup))
		return true;
	log_error("cannot start a process for the plugin %s: %m", plugin->process.name);
	plugin->state = STATE_STOPPED;
	return false;
}

bool plugins_start(const struct plugins_spec *spec)
{
	const struct plugin_option *option;

	plugins.spec = *spec;
	DL_FOREACH(spec->config->plugins, option)
		if (!spawn(&plugins.all[plugins.count++], option))
			return false;
	for_each_plugin(plugin)
		start_host(plugin);
	if (!plugins.count)
		spec->opened(spec->arg);
	return true;
}

void plugins_set_timeout(unsigned int seconds)
{
	plugins.seconds = seconds;
}

bool plugins_drop_privileges(void)
{
	if (plugins.dropped_root)
		return true;
	plugins.dropped_root = true;
	for_each_plugin(plugin) {
		if (!plugin_process_drop_root(&plugin->process)) {
			log_error("cannot make the plugin %s give up root: %m",
				  plugin->process.name);
			return false;
		}
	}
	return true;
}

void plugins_begin_exit(void)
{
	plugins.exiting = true;
}

static void enqueue(struct plugin_call *call)
{
	struct plugin *plugin = &plugins.all[call->plugin];

	DL_APPEND(plugin->queues[call->pre_auth], call);
	timer_start(plugin->dispatch, 0);
}

static void hang_up(struct plugin *plugin)
{
	plugin_process_hang_up(&plugin->process);
	plugin->state = STATE_STOPPING;
	timer_start(plugin->deadline, plugin->process.supervisor_runs ? STOP_MS : 0);
}

static void on_closed(struct plugin_call *call, int result __always_unused,
		      const char *outcome __always_unused, const char *options __always_unused)
{
	hang_up(&plugins.all[call->plugin]);
}

static void begin_close(struct plugin *plugin)
{
	if (plugin->state == STATE_OPEN) {
		plugin->close_call = (struct plugin_call){
			.plugin = plugin - plugins.all, .op = PLUGIN_OP_CLOSE, .done = on_closed,
		};
		enqueue(&plugin->close_call);
	} else if (plugin->state != STATE_STOPPED) {
		hang_up(plugin);
		dispatch(plugin);
	}
}

void plugins_stop(void)
{
	plugins_begin_exit();
	for_each_plugin(plugin)
		begin_close(plugin);
	for_each_plugin(plugin) {
		while (plugin->state != STATE_STOPPED)
			uv_run(plugins.spec.loop, UV_RUN_ONCE);
		plugin_process_close(&plugin->process);
		timer_free(plugin->deadline);
		timer_free(plugin->dispatch);
	}
	plugins.count = 0;
}

unsigned int plugins_for(enum plugin_event event)
{
	unsigned int set = 0;

	for_each_plugin(plugin)
		if (plugin->events & 1U << event)
			set |= bit_of(plugin);
	return set;
}

const char *plugin_name(unsigned int plugin)
{
	return plugins.all[plugin].process.name;
}

void plugin_client_admit(struct plugin_client *client)
{
	client->asked = 0;
}

static void on_forgotten(struct plugin_call *call, int result __always_unused,
			 const char *outcome __always_unused, const char *options __always_unused)
{
	free(call);
}

void plugin_client_end(struct plugin_client *client)
{
	if (!client->id)
		return;
	DL_DELETE(plugins.clients, client);
	for_each_plugin(plugin) {
		struct plugin_call *call;

		if (!(client->known_to & bit_of(plugin)))
			continue;
		/* Without memory, the context lasts as long as the host. */
		call = malloc(sizeof(*call));
		if (!call)
			continue;
		*call = (struct plugin_call){
			.plugin = plugin - plugins.all,
			.op = PLUGIN_OP_FORGET,
			.client_id = client->id,
			.done = on_forgotten,
		};
		enqueue(call);
	}
}

void plugin_call_start(struct plugin_call *call)
{
	struct plugin_client *client = call->client;

	if (client && !client->id) {
		client->id = ++plugins.last_client_id;
		DL_APPEND(plugins.clients, client);
	}
	call->op = PLUGIN_OP_CALL;
	call->client_id = client ? client->id : 0;
	enqueue(call);
}

bool plugin_call_cancel(struct plugin_call *call)
{
	struct plugin *plugin = &plugins.all[call->plugin];

	if (plugin->running == call)
		return false;
	DL_DELETE(plugin->queues[call->pre_auth], call);
	return true;
}
