/* SPDX-License-Identifier: MIT */
/* The module's devices and peers, read whole before any is printed. */
#ifndef OVPNCTL_DEVICE_INVENTORY_H
#define OVPNCTL_DEVICE_INVENTORY_H

#include "core/ctl.h"
#include "device/peer_names.h"

struct device_entry {
	struct ovpn_device_info info;
	bool up;
	struct ovpn_peer_info *peers;	/* sorted by id */
	size_t peer_count;
	json_object *names;		/* NULL until inventory_load_names() */
};

struct inventory {
	struct device_entry *devices;	/* sorted by name */
	size_t count;
};

/* Loads ctl->link alone if ctl_open() found one, else every device. */
int inventory_load_devices(struct ctl *ctl, struct inventory *inventory);
/* A device that has gone in the meantime has no peers. */
int inventory_load_peers(struct ctl *ctl, struct inventory *inventory);
int inventory_load_peer(struct ctl *ctl, struct device_entry *device,
			uint32_t id);
/* Asks each device's openvpnd for the names of its peers. */
void inventory_load_names(struct inventory *inventory);
/* Needed after a failure too. */
void inventory_free(struct inventory *inventory);

#endif /* OVPNCTL_DEVICE_INVENTORY_H */
