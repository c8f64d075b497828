/* SPDX-License-Identifier: MIT */
/* Daemonises, and reports progress to what started us: a shell, an init script or systemd. */
#ifndef OPENVPND_RUNTIME_SERVICE_H
#define OPENVPND_RUNTIME_SERVICE_H

#include "config/config.h"

enum service_start {
	SERVICE_RUN,		/* this process is the daemon */
	SERVICE_STARTED,	/* this process forked the daemon, and must exit */
	SERVICE_FAILED,		/* the cause has been logged */
};

/*
 * Applies "daemon", "nice" and "writepid". Call it before there is an event loop or a
 * thread. With "daemon", the parent waits here until the child calls service_ready(),
 * and the child can still prompt on the terminal. @config must stay valid until exit.
 */
enum service_start service_begin(const struct config *config);
/*
 * Call it before dropping privileges. It detaches from the terminal, which the root helper
 * must not inherit, and reports readiness now if "chroot" will hide systemd's socket.
 */
void service_detach(void);
/* Tells the parent or systemd that start-up has succeeded. Later calls do nothing. */
void service_ready(void);
void service_reloading(void);
void service_reloaded(void);
void service_status(const char *text);
/* Tells systemd that the daemon is stopping, and removes the pid file. */
void service_end(void);

#endif
