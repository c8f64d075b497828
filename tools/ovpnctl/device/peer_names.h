/* SPDX-License-Identifier: MIT */
/* Who a device's peers are, which only the openvpnd that runs it knows. */
#ifndef OVPNCTL_DEVICE_PEER_NAMES_H
#define OVPNCTL_DEVICE_PEER_NAMES_H

#include <json-c/json.h>
#include <stdint.h>

/* What is not known is NULL or 0. It lasts as long as its directory. */
struct peer_identity {
	const char *common_name, *username;
	int64_t since;		/* in Unix time */
};

/* NULL, which is an empty directory, if no daemon answers within a second. */
json_object *directory_load(uint32_t ifindex);
struct peer_identity directory_find(json_object *directory, uint32_t peer_id);

#endif /* OVPNCTL_DEVICE_PEER_NAMES_H */
