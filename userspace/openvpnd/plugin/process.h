/* SPDX-License-Identifier: MIT */
/* The daemon's end of one plugin's supervisor and host. Private to plugin/. */
#ifndef OPENVPND_PLUGIN_PROCESS_H
#define OPENVPND_PLUGIN_PROCESS_H

#include "plugin/message.h"
#include "plugin/printed.h"

struct plugin_process;

/* These run only from the event loop. */
struct plugin_process_events {
	void (*replied)(struct plugin_process *process, const struct plugin_message *reply);
	/* The host has ended, though not by plugin_process_kill(). @how is as "died of...". */
	void (*host_ended)(struct plugin_process *process, const char *how);
	void (*supervisor_ended)(struct plugin_process *process);
};

/* The owner sets the first three members, and leaves the others zero. */
struct plugin_process {
	uv_loop_t *loop;
	const char *name;
	const struct plugin_process_events *events;

	uv_process_t supervisor;
	bool supervisor_runs;
	struct printed printed;
	/* Each socket is open while it has a watch. */
	int control, host;
	struct watch *control_watch, *host_watch;
	uint64_t host_id;
};

/* Starts the supervisor. These three return false, with errno, if they fail. */
bool plugin_process_spawn(struct plugin_process *process, const struct plugin_message *setup);
/* Starts a host, which replies once it has opened the plugin. */
bool plugin_process_start(struct plugin_process *process);
/* Never blocks, provided that the last request has had its reply. */
bool plugin_process_send(struct plugin_process *process, const struct plugin_message *request);

/* Kills the host, if there is one, and what the plugin has forked. */
void plugin_process_kill(struct plugin_process *process);
/* Makes this host and every later one give up root. Returns false if it cannot. */
bool plugin_process_drop_root(struct plugin_process *process);
/* Lets both processes exit. Only ->supervisor_ended() follows. */
void plugin_process_hang_up(struct plugin_process *process);
/* @process must last until the loop has run once more. */
void plugin_process_close(struct plugin_process *process);

#endif
