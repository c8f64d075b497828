// SPDX-License-Identifier: MIT
/* Spawns a plugin's supervisor, and reads the sockets of the supervisor and the host. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/macros.h"
#include "plugin/process.h"
#include "plugin/supervisor.h"
#include "privsep/message.h"

static void close_socket(struct watch **watch, int socket)
{
	if (!*watch)
		return;
	watch_free(*watch);
	*watch = NULL;
	close(socket);
}

static bool is_readable(int socket)
{
	return poll(&(struct pollfd){ socket, .events = POLLIN }, 1, 0) > 0;
}

static bool tell_supervisor(struct plugin_process *process, enum plugin_op op, int fd)
{
	const struct plugin_header header = { .op = op, .id = process->host_id };

	errno = EPIPE;
	return process->control_watch &&
	       privsep_send_raw(process->control, &header, sizeof(header), fd);
}

/* The supervisor's report then ends the host, with its true status if it was dying already. */
static void give_up_host(struct plugin_process *process)
{
	shutdown(process->host, SHUT_RDWR);
	watch_set(process->host_watch, 0);
	tell_supervisor(process, PLUGIN_OP_KILL, -1);
}

static void read_host(void *arg)
{
	struct plugin_process *process = arg;
	struct plugin_message reply;

	if (!process->host_watch || !is_readable(process->host))
		return;
	printed_flush(&process->printed);
	if (!plugin_message_receive(process->host, &reply)) {
		give_up_host(process);
		return;
	}
	process->events->replied(process, &reply);
	plugin_message_free(&reply);
}

static void read_supervisor(void *arg)
{
	struct plugin_process *process = arg;
	struct plugin_header header;
	char how[64];
	int none;

	if (!is_readable(process->control))
		return;
	if (!privsep_receive_raw(process->control, &header, sizeof(header), &none)) {
		close_socket(&process->control_watch, process->control);
		return;
	}

	/* A last reply may say why the host has exited. */
	read_host(process);
	if (header.id != process->host_id || !process->host_watch)
		return;
	printed_flush(&process->printed);
	close_socket(&process->host_watch, process->host);
	if (WIFSIGNALED(header.value))
		snprintf(how, sizeof(how), "died of signal %d", WTERMSIG(header.value));
	else
		snprintf(how, sizeof(how), "exited with status %d", WEXITSTATUS(header.value));
	process->events->host_ended(process, how);
}

/* Returns the other process's end of a new socket pair, or -1. */
static int open_socket(struct plugin_process *process, int *own, struct watch **watch,
		       event_fn read_fn)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -1;
	/* This also makes the daemon's end non-blocking. */
	*watch = watch_new(process->loop, ends[0], UV_READABLE, read_fn, process);
	*own = ends[0];
	if (*watch)
		return ends[1];
	close(ends[0]);
	close(ends[1]);
	return -1;
}

static void on_supervisor_exit(uv_process_t *handle, int64_t status __always_unused,
			       int signal __always_unused)
{
	struct plugin_process *process = handle->data;

	process->supervisor_runs = false;
	plugin_process_hang_up(process);
	process->events->supervisor_ended(process);
}

static bool spawn_supervisor(struct plugin_process *process, int output, int socket)
{
	uv_stdio_container_t stdio[] = {
		[STDIN_FILENO] = { .flags = UV_IGNORE },
		[STDOUT_FILENO] = { .flags = UV_INHERIT_FD, .data.fd = output },
		[STDERR_FILENO] = { .flags = UV_INHERIT_FD, .data.fd = output },
		[PLUGIN_CONTROL_FD] = { .flags = UV_INHERIT_FD, .data.fd = socket },
	};
	/* The plugin's arguments may hold secrets, so only its name is there for ps to show. */
	const uv_process_options_t options = {
		.exit_cb = on_supervisor_exit,
		.file = "/proc/self/exe",
		.args = (char *[]){ PLUGIN_SUPERVISOR_NAME, (char *)process->name, NULL },
		.flags = UV_PROCESS_DETACHED,
		.stdio = stdio,
		.stdio_count = ARRAY_SIZE(stdio),
	};
	int err = uv_spawn(process->loop, &process->supervisor, &options);

	process->supervisor.data = process;
	process->supervisor_runs = !err;
	errno = -err;
	return !err;
}

bool plugin_process_spawn(struct plugin_process *process, const struct plugin_message *setup)
{
	int output = printed_open(&process->printed, process->loop, process->name), socket;
	bool spawned = false;

	if (output < 0)
		return false;
	socket = open_socket(process, &process->control, &process->control_watch, read_supervisor);
	if (socket >= 0) {
		spawned = spawn_supervisor(process, output, socket);
		close(socket);
	}
	close(output);
	return spawned && plugin_message_send(process->control, setup);
}

bool plugin_process_start(struct plugin_process *process)
{
	int socket = open_socket(process, &process->host, &process->host_watch, read_host);
	bool sent;

	if (socket < 0)
		return false;
	process->host_id++;
	sent = tell_supervisor(process, PLUGIN_OP_START, socket);
	close(socket);
	return sent;
}

bool plugin_process_send(struct plugin_process *process, const struct plugin_message *request)
{
	return plugin_message_send(process->host, request);
}

void plugin_process_kill(struct plugin_process *process)
{
	if (!process->host_watch)
		return;
	tell_supervisor(process, PLUGIN_OP_KILL, -1);
	close_socket(&process->host_watch, process->host);
}

bool plugin_process_drop_root(struct plugin_process *process)
{
	const struct plugin_message request = { .header.op = PLUGIN_OP_DROP_ROOT };

	if (process->host_watch && !plugin_process_send(process, &request))
		give_up_host(process);
	return tell_supervisor(process, PLUGIN_OP_DROP_ROOT, -1);
}

void plugin_process_hang_up(struct plugin_process *process)
{
	close_socket(&process->host_watch, process->host);
	close_socket(&process->control_watch, process->control);
}

void plugin_process_close(struct plugin_process *process)
{
	plugin_process_hang_up(process);
	printed_close(&process->printed);
	if (process->supervisor.data)
		uv_close((uv_handle_t *)&process->supervisor, NULL);
}
