/* SPDX-License-Identifier: MIT */
/* What an operator sees of the daemon: management interface, status and metrics. */
#ifndef OPENVPND_MANAGE_MANAGE_H
#define OPENVPND_MANAGE_MANAGE_H

#include "runtime/daemon.h"

/* Becomes the daemon's supervisor, or logs why not. It needs its privileges. */
bool manage_start(struct daemon *daemon);
/* Does nothing unless it has started. */
void manage_stop(struct daemon *daemon);

void manage_role_started(struct daemon *daemon);
/* The daemon has a new config, whose addresses and files are the old one's. */
void manage_reloaded(struct daemon *daemon);
void manage_log_status(struct daemon *daemon);

#endif
