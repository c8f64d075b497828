/* SPDX-License-Identifier: MIT */
/* What ovpnctl and the metrics both say of a client. */
#ifndef OPENVPND_MANAGE_CLIENT_FACTS_H
#define OPENVPND_MANAGE_CLIENT_FACTS_H

#include "server/client_list.h"

/* Text that a peer chose, as UTF-8 without control characters. Empty if there is none. */
struct client_text {
	char s[256];
};

/* @name is a common name or a user name of a struct client_info. */
struct client_text client_name_text(const char *name);
/* A variable such as IV_VER. */
struct client_text client_peer_info_text(const struct client_info *client, const char *key);
/* The sum of the drops, without those that healthy clients cause. */
uint64_t client_drops(const struct ovpn_counters *counters);

#endif
