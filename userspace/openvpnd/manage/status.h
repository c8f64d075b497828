/* SPDX-License-Identifier: MIT */
/* Formats OpenVPN's status report, for the status file, the command "status" and SIGUSR2. */
#ifndef OPENVPND_MANAGE_STATUS_H
#define OPENVPND_MANAGE_STATUS_H

#include "runtime/daemon.h"

/* Management tools choose columns and commands by the version number after "OpenVPN". */
#define STATUS_RELEASE "OpenVPN 2.6.14 compatible [openvpnd " OPENVPND_VERSION "]"

/* The role must be running. The caller frees the text, which is NULL if out of memory. */
char *status_text(const struct daemon *daemon, unsigned int version,
		  const char *line_end);

/* Returns zeroes if there is no device, or if the data plane does not answer. */
struct ovpn_counters status_device_counters(const struct daemon *daemon);
/* Returns zeroes if @peer is NULL, or if the data plane does not answer. */
struct ovpn_peer_info status_peer(const struct daemon *daemon, struct dataplane_peer *peer);

#endif
