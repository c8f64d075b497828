/* SPDX-License-Identifier: MIT */
/* What whoever started us gets to know: a shell, an init script or systemd. */
#ifndef OPENVPND_RUNTIME_SERVICE_H
#define OPENVPND_RUNTIME_SERVICE_H

#include "config/config.h"

enum service_start {
	SERVICE_RUN,		/* this process is the daemon */
	SERVICE_STARTED,	/* it was the parent of one, and is to exit */
	SERVICE_FAILED,		/* which has been logged */
};

/*
 * Does "daemon", "nice" and "writepid", before there is a loop or a thread. A
 * parent waits here for its child's service_ready(), and until then the child
 * has the terminal. @config must last.
 */
enum service_start service_begin(const struct config *config);
/*
 * Before privileges go: lets go of the terminal, which the keeper must not
 * inherit, and is done with systemd if a chroot will hide it.
 */
void service_detach(void);
/* Start-up is over. Later calls do nothing. */
void service_ready(void);
void service_reloading(void);
void service_reloaded(void);
void service_status(const char *text);
/* Removes the pid file. */
void service_end(void);

#endif
