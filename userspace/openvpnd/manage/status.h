/* SPDX-License-Identifier: MIT */
/* Formats OpenVPN's status report, for the status file, the command "status" and SIGUSR2. */
#ifndef OPENVPND_MANAGE_STATUS_H
#define OPENVPND_MANAGE_STATUS_H

#include "runtime/daemon.h"

/* Management tools choose columns and commands by the version number after "OpenVPN". */
#define STATUS_RELEASE "OpenVPN 2.6.14 compatible [openvpnd " OPENVPND_VERSION "]"

struct status_report;

/* The callee frees @text. It is NULL if memory ran out, or if the role has ended meanwhile. */
typedef void (*status_fn)(void *arg, char *text);

/*
 * Makes the report, a slice of the clients in each turn of the loop, and calls @done once.
 * If that has happened already, as with few clients, this returns NULL. The role must be
 * running.
 */
struct status_report *status_start(const struct daemon *daemon, unsigned int version,
				   const char *line_end, status_fn done, void *arg);
/* Accepts NULL. */
void status_cancel(struct status_report *report);

/* Returns zeroes if there is no device, or if the data plane does not answer. */
struct ovpn_counters status_device_counters(const struct daemon *daemon);
/* Returns zeroes if @peer is NULL, or if the data plane does not answer. */
struct ovpn_peer_info status_peer(const struct daemon *daemon, struct dataplane_peer *peer);

#endif
