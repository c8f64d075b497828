/* SPDX-License-Identifier: MIT */
/* The life of a running daemon: its start, its signals and its end. */
#ifndef OPENVPND_MAIN_PROCESS_H
#define OPENVPND_MAIN_PROCESS_H

#include "main/reload.h"
#include "runtime/daemon.h"

#define PROCESS_SIGNALS 5

struct process {
	struct daemon daemon;
	/* The first lasts as long as the process; a reload brings the second. */
	struct config *first_config, *later_config;
	struct reload reload;
	bool reload_again;
	bool exiting;
	bool waiting;		/* for a step of start-up or of exit */
	uv_signal_t signals[PROCESS_SIGNALS];
};

/*
 * Takes a process with its config, the reload's arguments and, unless a password
 * has to be asked for, its credentials. Returns whether all went well.
 */
bool process_run(struct process *process);
/* The exit status if not all went well. */
int process_failure_status(const struct process *process);

#endif
