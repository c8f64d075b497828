/* SPDX-License-Identifier: MIT */
/* Who a device's peers are, which only the openvpnd that runs it knows. */
#ifndef OVPNCTL_DEVICE_PEER_NAMES_H
#define OVPNCTL_DEVICE_PEER_NAMES_H

#include <json-c/json.h>
#include <stdint.h>

/* What is not known is NULL or 0. The strings belong to the table of names. */
struct peer_identity {
	const char *common_name, *username;
	int64_t since;		/* in Unix time */
};

/* Returns a table by peer id. NULL, an empty table, if no daemon answers within a second. */
json_object *peer_names_load(uint32_t ifindex);
struct peer_identity peer_names_find(json_object *names, uint32_t peer_id);

#endif /* OVPNCTL_DEVICE_PEER_NAMES_H */
