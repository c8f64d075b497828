/* SPDX-License-Identifier: MIT */
/* Starts and stops the management interface, status file, metrics and the ctl socket. */
#ifndef OPENVPND_MANAGE_MANAGE_H
#define OPENVPND_MANAGE_MANAGE_H

#include "runtime/daemon.h"

/* Sets daemon->mgmt_ops, or logs why it fails. Call it before privileges are dropped. */
bool manage_start(struct daemon *daemon);
/* Does nothing unless manage_start() has succeeded. */
void manage_stop(struct daemon *daemon);

void manage_role_started(struct daemon *daemon);
/* Applies a reloaded config. A reload cannot change the listening addresses or the files. */
void manage_reloaded(struct daemon *daemon);
/* For SIGUSR2. */
void manage_log_status(struct daemon *daemon);

#endif
