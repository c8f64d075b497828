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

/* A table by device and cookie, since peer ids are soon used again. NULL is an empty one. */
struct peer_names;

/* Adds an @item of the daemon's answer to "names", "peers" or "events". */
int peer_names_add(struct peer_names **names, json_object *item);
struct peer_identity peer_names_find(struct peer_names *names, uint32_t ifindex, uint64_t cookie);
void peer_names_remove(struct peer_names **names, uint32_t ifindex, uint64_t cookie);
void peer_names_free(struct peer_names *names);

#endif /* OVPNCTL_DEVICE_PEER_NAMES_H */
