// SPDX-License-Identifier: MIT
/*
 * Opens the tun device and follows its link events.
 *
 * A device that the daemon creates disappears when its descriptor is closed, even after a
 * crash. A persistent device was created by the administrator; the daemon uses it and does
 * not delete it.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "dataplane/tun/tun.h"
#include "util/log.h"

#define CLONE_DEVICE	"/dev/net/tun"
#define OFFLOADS	(TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN)

static void link_event(const struct ovpn_link_event *event, void *arg)
{
	struct tun *tun = arg;

	if (tun->plane.moved_away || event->link.dev.foreign ||
	    event->link.dev.ifindex != tun->plane.ifindex)
		return;

	if (event->change == OVPN_LINK_CHANGED) {
		memcpy(tun->name, event->link.name, sizeof(tun->name));
		tun->mtu = event->link.mtu;
		tun->up = event->link.up;
	} else if (event->change == OVPN_LINK_MOVED) {
		log_event("following %s to another network namespace", tun->name);
		tun->plane.moved_away = true;
	}
}

static void link_ready(void *arg)
{
	struct tun *tun = arg;

	ovpn_rtnl_dispatch(tun->link_events);
}

static void log_attach_error(struct tun *tun, const char *name, int err)
{
	struct ovpn_link link;

	if (err == EBUSY)
		log_error("the device %s is in use by another program; stop that, or name another with 'dev'",
			  name);
	else if (err == EINVAL && !ovpn_link_find(tun->link_requests, name, &link))
		log_error("the device %s exists, of kind '%s', and is not a plain tun device; delete it, or name another with 'dev'",
			  name, *link.kind ? link.kind : "none");
	else
		log_error("cannot create the device %s: %s%s", name, strerror(err),
			  err == EPERM ? "; run as root, or with CAP_NET_ADMIN" : "");
}

static bool attach(struct tun *tun, const char *name)
{
	struct ifreq request = { .ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR };
	int header_len = sizeof(struct virtio_net_hdr);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s",
		 strcmp(name, "tun") != 0 ? name : "tun%d");
	if (ioctl(tun->fd, TUNSETIFF, &request) ||
	    ioctl(tun->fd, TUNSETVNETHDRSZ, &header_len)) {
		log_attach_error(tun, name, errno);
		return false;
	}
	memcpy(tun->name, request.ifr_name, sizeof(tun->name));
	tun->plane.ifindex = if_nametoindex(tun->name);

	tun->has_tso = !ioctl(tun->fd, TUNSETOFFLOAD, OFFLOADS);
	if (!tun->has_tso)
		log_event("%s has no segmentation offload, and will be slower: %m", tun->name);
	return true;
}

int tun_open_clone_device(void)
{
	return open(CLONE_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

bool tun_link_open(struct tun *tun, const char *name)
{
	uv_loop_t *loop = tun->spec.loop;
	int err;

	if (tun->fd < 0)
		tun->fd = tun_open_clone_device();
	if (tun->fd < 0) {
		log_error("cannot open " CLONE_DEVICE ": %m; %s",
			  errno == EACCES ? "run as root, or with CAP_NET_ADMIN" :
			  "try 'modprobe tun', or give the container that device");
		return false;
	}
	err = ovpn_rtnl_open(&tun->link_requests) ?:
	      ovpn_rtnl_open(&tun->link_events) ?:
	      ovpn_rtnl_subscribe(tun->link_events, link_event, tun);
	if (err) {
		log_error("cannot listen to the kernel: %s", strerror(-err));
		return false;
	}
	if (!attach(tun, name))
		return false;

	tun->watch = watch_new(loop, tun->fd, UV_READABLE, tun_tx_ready, tun);
	tun->link_watch = watch_new(loop, ovpn_rtnl_fd(tun->link_events), UV_READABLE,
				    link_ready, tun);
	if (!tun->watch || !tun->link_watch)
		log_error("out of memory");
	return tun->watch && tun->link_watch;
}

void tun_link_close(struct tun *tun)
{
	watch_free(tun->link_watch);
	watch_free(tun->watch);
	ovpn_rtnl_close(tun->link_events);
	ovpn_rtnl_close(tun->link_requests);
	/* The next user of a persistent device may not expect offloads. */
	if (tun->has_tso)
		ioctl(tun->fd, TUNSETOFFLOAD, 0);
	if (tun->fd >= 0)
		close(tun->fd);
}

static void read_link_events(struct tun *tun)
{
	struct pollfd events = { ovpn_rtnl_fd(tun->link_events), POLLIN, 0 };

	while (poll(&events, 1, 0) > 0)
		link_ready(tun);
}

void tun_link_follow_moves(struct dataplane *plane)
{
	struct tun *tun = to_tun(plane);

	ovpn_link_await_moves(tun->link_requests);
	read_link_events(tun);
}

bool tun_link_bring_up(struct dataplane *plane, unsigned int mtu)
{
	struct tun *tun = to_tun(plane);

	/* A hook may just have moved the device to another namespace. */
	read_link_events(tun);
	tun->mtu = mtu;
	return link_bring_up(plane, tun->link_requests, tun->name, mtu);
}

void tun_link_lost(struct tun *tun)
{
	log_error("the device %s has been deleted", tun->name);
	watch_set(tun->watch, 0);
	tun->spec.lost(tun->spec.owner);
}
