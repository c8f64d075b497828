// SPDX-License-Identifier: MIT
/* Reads devices and peers from the module and the daemons into sorted arrays. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "core/array.h"
#include "device/inventory.h"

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

static bool any_on_tun(const struct daemons *daemons)
{
	const struct daemon_link *link;

	LL_SEARCH_SCALAR(daemons->links, link, on_tun, true);
	return link;
}

static int open_without_module(struct ctl *ctl, const char *name, const struct daemons *daemons,
			       int err)
{
	if (any_on_tun(daemons))
		return 0;
	if (daemons->silent || daemons->refused)
		return daemons_check_complete(ctl, daemons);
	return daemons->others ? ctl_fail(ctl, -ENODEV, "there is no device %s", name) : err;
}

int inventory_open(struct ctl *ctl, const char *name, struct daemons *daemons)
{
	int err;

	daemons_find(daemons, name);
	if (name && any_on_tun(daemons))
		return 0;
	err = ctl_open(ctl, name);
	if (!ctl->genl)
		err = open_without_module(ctl, name, daemons, err);
	if (daemons->silent && err != -ETIMEDOUT)
		fprintf(stderr, "ovpnctl: openvpnd, process %d, does not answer, and is left out\n",
			daemons->silent);
	return err;
}

static int load_module_devices(struct ctl *ctl, struct inventory *inventory)
{
	struct ovpn_device_info info;

	if (!ctl->genl)
		return 0;
	if (!ctl->link.dev.ifindex)
		return ctl_genl_result(ctl, ovpn_device_dump(ctl->genl, add_device, inventory));
	return ctl_genl_result(ctl, ovpn_device_get(ctl->genl, &ctl->link.dev, &info) ?:
				    add_device(&info, inventory));
}

/* Adds the devices on tun, and gives every device its daemon. */
static int add_daemons(struct inventory *inventory)
{
	size_t module_devices = inventory->count;
	struct daemon_link *link;

	LL_FOREACH(inventory->daemons.links, link) {
		if (link->on_tun) {
			if (add_device(&link->device, inventory))
				return -ENOMEM;
			inventory->devices[inventory->count - 1].daemon = link;
			continue;
		}
		for (size_t i = 0; i < module_devices; i++)
			if (!link->moved && inventory->devices[i].info.ifindex == link->device.ifindex)
				inventory->devices[i].daemon = link;
	}
	return 0;
}

int inventory_load_devices(struct ctl *ctl, struct inventory *inventory)
{
	int err = load_module_devices(ctl, inventory);

	if (err)
		return err;
	err = add_daemons(inventory) ?: ctl->rtnl ? 0 : ovpn_rtnl_open(&ctl->rtnl);
	if (err)
		return ctl_fail(ctl, err, "%s", strerror(-err));
	if (!inventory->count)
		return 0;

	qsort(inventory->devices, inventory->count, sizeof(*inventory->devices),
	      by_name);
	for (size_t i = 0; i < inventory->count; i++) {
		struct device_entry *device = &inventory->devices[i];
		struct ovpn_dev dev = { .ifindex = device->info.ifindex };
		struct ovpn_link link;

		device->up = (device->daemon && device->daemon->moved) ||
			     (!ovpn_link_get(ctl->rtnl, &dev, &link) && link.up);
	}
	return 0;
}

static bool is_on_tun(const struct device_entry *device)
{
	return device->daemon && device->daemon->on_tun;
}

struct tun_loader {
	struct inventory *inventory;
	struct device_entry *device;
	const uint32_t *only_id;	/* or NULL */
};

static int add_tun_peer(json_object *item, void *arg)
{
	const struct tun_loader *loader = arg;
	struct ovpn_peer_info peer;

	ovpn_json_read_peer(json_object_object_get(item, "state"), &peer);
	if (loader->only_id && peer.id != *loader->only_id)
		return 0;
	return peer_names_add(&loader->inventory->names, item) ?: add_peer(&peer, loader->device);
}

static int load_tun_peers(struct ctl *ctl, struct tun_loader loader)
{
	return daemon_ask(ctl, loader.device->daemon, daemon_request("peers"), add_tun_peer,
			  &loader, NULL);
}

static int load_module_peers(struct ctl *ctl, struct device_entry *device)
{
	struct ovpn_dev dev = { .ifindex = device->info.ifindex };
	int err = ovpn_peer_dump(ctl->genl, &dev, add_peer, device);

	return err == -ENODEV ? 0 : ctl_genl_result(ctl, err);
}

int inventory_load_peers(struct ctl *ctl, struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		struct device_entry *device = &inventory->devices[i];
		int err = is_on_tun(device) ?
			  load_tun_peers(ctl, (struct tun_loader){ inventory, device, NULL }) :
			  load_module_peers(ctl, device);

		if (err)
			return err;
		if (device->peer_count)
			qsort(device->peers, device->peer_count,
			      sizeof(*device->peers), by_id);
	}
	return 0;
}

int inventory_load_peer(struct ctl *ctl, struct inventory *inventory, uint32_t id)
{
	struct device_entry *device = inventory->devices;
	struct ovpn_dev dev = { .ifindex = device->info.ifindex };
	struct ovpn_peer_info peer;
	int err;

	if (!is_on_tun(device))
		return ctl_genl_result(ctl, ovpn_peer_get(ctl->genl, &dev, id, &peer) ?:
					    add_peer(&peer, device));
	err = load_tun_peers(ctl, (struct tun_loader){ inventory, device, &id });
	return err || device->peer_count ? err : ctl_fail(ctl, -ENOENT, "no peer has this id");
}

static int add_name(json_object *item, void *names)
{
	return peer_names_add(names, item);
}

void inventory_load_names(struct ctl *ctl, struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++) {
		const struct device_entry *device = &inventory->devices[i];

		if (device->peer_count && device->daemon && !is_on_tun(device))
			daemon_ask(ctl, device->daemon, daemon_request("names"), add_name,
				   &inventory->names, NULL);
	}
}

void inventory_free(struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->count; i++)
		free(inventory->devices[i].peers);
	free(inventory->devices);
	peer_names_free(inventory->names);
	daemons_close(&inventory->daemons);
}
