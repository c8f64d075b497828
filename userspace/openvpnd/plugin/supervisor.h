/* SPDX-License-Identifier: MIT */
/*
 * A plugin's supervisor: a process that stays root, so that it can start the plugin's
 * host again after the daemon has given root up. It is this program executed anew, so
 * neither it nor the host has the daemon's keys in its memory.
 */
#ifndef OPENVPND_PLUGIN_SUPERVISOR_H
#define OPENVPND_PLUGIN_SUPERVISOR_H

/* The argv[0] that makes main() call plugin_supervise(). */
#define PLUGIN_SUPERVISOR_NAME "ovpn-supervisor"

/* Serves the daemon until that has gone, and returns the exit status. */
int plugin_supervise(void);

#endif
