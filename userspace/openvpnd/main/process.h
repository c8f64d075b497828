/* SPDX-License-Identifier: MIT */
/* Runs the daemon: start-up, signals and exit. */
#ifndef OPENVPND_MAIN_PROCESS_H
#define OPENVPND_MAIN_PROCESS_H

#include "main/external_cert.h"
#include "main/reload.h"
#include "runtime/daemon.h"

#define PROCESS_SIGNALS 5

struct process {
	struct daemon daemon;
	struct config *initial_config;	/* kept until exit */
	struct config *reloaded_config;	/* of the latest successful reload, or NULL */
	struct external_cert external_cert;
	struct reload reload;
	bool reload_pending;		/* SIGHUP came when no reload could start */
	bool exiting;
	bool waiting;			/* for a step of start-up or of exit */
	uv_signal_t signals[PROCESS_SIGNALS];
};

/*
 * Runs until the daemon exits, and returns false if it failed. The caller has set the
 * config, the reload's arguments and, unless the key needs a password, the credentials.
 */
bool process_run(struct process *process);
/* The exit status after a failure. */
int process_failure_status(const struct process *process);

#endif
