/* SPDX-License-Identifier: MIT */
/* The devices and peers of the module, and of the daemons on tun, read whole before any is printed. */
#ifndef OVPNCTL_DEVICE_INVENTORY_H
#define OVPNCTL_DEVICE_INVENTORY_H

#include "daemon/link.h"
#include "device/peer_names.h"

struct device_entry {
	struct ovpn_device_info info;
	bool up;
	struct ovpn_peer_info *peers;	/* sorted by id */
	size_t peer_count;
	struct daemon_link *daemon;	/* that runs it, or NULL */
};

struct inventory {
	struct device_entry *devices;	/* sorted by name */
	size_t count;
	struct daemons daemons;
	struct peer_names *names;
};

/*
 * As ctl_open(), and finds the daemons too. If a daemon on tun can answer instead, it may
 * succeed without opening @ctl->genl.
 */
int inventory_open(struct ctl *ctl, const char *name, struct daemons *daemons);
/* Loads the device that ctl_open() or inventory_open() was given, or else every device. */
int inventory_load_devices(struct ctl *ctl, struct inventory *inventory);
/* A device that has gone in the meantime has no peers. */
int inventory_load_peers(struct ctl *ctl, struct inventory *inventory);
/* Of the first device. */
int inventory_load_peer(struct ctl *ctl, struct inventory *inventory, uint32_t id);
/* Asks for the names of the module's peers. Those on tun came with their names. */
void inventory_load_names(struct ctl *ctl, struct inventory *inventory);
/* Needed after a failure too. */
void inventory_free(struct inventory *inventory);

#endif /* OVPNCTL_DEVICE_INVENTORY_H */
