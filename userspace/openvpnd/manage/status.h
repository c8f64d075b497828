/* SPDX-License-Identifier: MIT */
/* OpenVPN's status, for a file, the management interface and the log. */
#ifndef OPENVPND_MANAGE_STATUS_H
#define OPENVPND_MANAGE_STATUS_H

#include "runtime/daemon.h"

/* Tools choose columns and commands by the second word. */
#define STATUS_RELEASE "OpenVPN 2.6.14 compatible [openvpnd " OPENVPND_VERSION "]"

/* For a role that is running. The caller frees it; NULL means no memory. */
char *status_text(const struct daemon *daemon, unsigned int version,
		  const char *line_end);

/* These are all zeroes where there is nothing to count. */
struct ovpn_counters status_device_counters(const struct daemon *daemon);
struct ovpn_peer_info status_peer(const struct daemon *daemon, struct dataplane_peer *peer);

#endif
