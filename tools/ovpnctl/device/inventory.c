// SPDX-License-Identifier: MIT
/* Reads devices and peers from the module into sorted arrays. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/inventory.h"

/* Makes room for one more in an array whose capacity is a power of two. */
static void *grow_array(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array :
				     reallocarray(array, count * 2 ?: 1, size);
}

static int add_device(const struct ovpn_device_info *info, void *arg)
{
	struct inventory *inventory = arg;
	struct device_entry *devices;

	devices = grow_array(inventory->devices, inventory->count,
			     sizeof(*devices));
	if (!devices)
		return -ENOMEM;
	devices[inventory->count++] = (struct device_entry) { .info = *info };
	inventory->devices = devices;
	return 0;
}

static int add_peer(const struct ovpn_peer_info *peer, void *arg)
{
	struct device_entry *device = arg;
	struct ovpn_peer_info *peers;

	peers = grow_array(device->peers, device->peer_count, sizeof(*peers));
	if (!peers)
		return -ENOMEM;
	peers[device->peer_count++] = *peer;
	device->peers = peers;
	return 0;
}

static int by_name(const void *a, const void *b)
{
	const struct device_entry *left = a, *right = b;

	return strverscmp(left->info.name, right->info.name);
}

static int by_id(const void *a, const void *b)
{
	const struct ovpn_peer_info *left = a, *right = b;

	return (left->id > right->id) - (left->id < right->id);
}

int inventory_load_devices(struct ctl *ctl, struct inventory *inventory)
{
	struct ovpn_device_info info;
	int err;

	if (ctl->link.dev.ifindex)
		err = ovpn_device_get(ctl->genl, &ctl->link.dev, &info) ?:
		      add_device(&info, inventory);
	else
		err = ovpn_device_dump(ctl->genl, add_device, inventory);
	if (err || !inventory->count)
		return ctl_genl_result(ctl, err);

	qsort(inventory->devices, inventory->count, sizeof(*inventory->devices),
	      by_name);
	for (size_t i = 0; i < inventory->count; i++) {
		struct device_entry *device = &inventory->devices[i];
		struct ovpn_dev dev = { .ifindex = device->info.ifindex };
		struct ovpn_link link;

		device->up = !ovpn_link_get(ctl->rtnl, &dev, &link) && link.up;
	}
	return 0;
}

int inventory_load_peers(struct ctl *ctl, struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		struct device_entry *device = &inventory->devices[i];
		struct ovpn_dev dev = { .ifindex = device->info.ifindex };
		int err = ovpn_peer_dump(ctl->genl, &dev, add_peer, device);

		if (err && err != -ENODEV)
			return ctl_genl_result(ctl, err);
		if (device->peer_count)
			qsort(device->peers, device->peer_count,
			      sizeof(*device->peers), by_id);
	}
	return 0;
}

int inventory_load_peer(struct ctl *ctl, struct device_entry *device,
			uint32_t id)
{
	struct ovpn_dev dev = { .ifindex = device->info.ifindex };
	struct ovpn_peer_info peer;

	return ctl_genl_result(ctl, ovpn_peer_get(ctl->genl, &dev, id, &peer) ?:
				    add_peer(&peer, device));
}

void inventory_load_names(struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		struct device_entry *device = &inventory->devices[i];

		if (device->peer_count)
			device->names = peer_names_load(device->info.ifindex);
	}
}

void inventory_free(struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		free(inventory->devices[i].peers);
		json_object_put(inventory->devices[i].names);
	}
	free(inventory->devices);
}
