// SPDX-License-Identifier: MIT
/*
 * A notice only says which peer to ask the module about. Its answer decides, so
 * a notice that is late, lost, or about a namesake can do no harm.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <uthash.h>
#include <utlist.h>

#include "holder.h"
#include "netns.h"

#define NETNS_CHECK_MS		1000
/* Every holder hears every notice, and recovers from losing some. */
#define NOTICE_BUFFER_SIZE	(128 << 10)

struct peer {
	uint32_t id;
	uint64_t cookie;
	UT_hash_handle hh;
};

struct device {
	struct ovpn_dev dev;
	struct peer *peers;
	struct device *next;
};

struct holder {
	struct lease lease;
	uint16_t port;
	struct device *devices;
	struct ovpn_genl *requests;
	struct ovpn_genl *notices;
	struct ovpn_rtnl *links;
	struct netns_watch netns;
};

static bool same_dev(const struct ovpn_dev *a, const struct ovpn_dev *b)
{
	return a->ifindex == b->ifindex && a->foreign == b->foreign &&
	       (!a->foreign || a->netnsid == b->netnsid);
}

static struct device *find_device(struct holder *holder,
				  const struct ovpn_dev *dev)
{
	struct device *device;

	LL_FOREACH(holder->devices, device)
		if (same_dev(&device->dev, dev))
			break;
	return device;
}

static int remember(struct holder *holder, const struct held_peer *held)
{
	struct device *device = find_device(holder, &held->dev);
	struct peer *peer;

	if (!device) {
		device = calloc(1, sizeof(*device));
		if (!device)
			return -ENOMEM;
		device->dev = held->dev;
		LL_PREPEND(holder->devices, device);
	}

	HASH_FIND(hh, device->peers, &held->id, sizeof(held->id), peer);
	if (!peer) {
		peer = calloc(1, sizeof(*peer));
		if (!peer)
			return -ENOMEM;
		peer->id = held->id;
		HASH_ADD(hh, device->peers, id, sizeof(peer->id), peer);
	}
	peer->cookie = held->cookie;
	return 0;
}

static void check_peer(struct holder *holder, struct device *device,
		       struct peer *peer)
{
	struct ovpn_peer_info info;
	int err =
		ovpn_peer_get(holder->requests, &device->dev, peer->id, &info);

	/* A shortage says nothing about the peer: better to stay than to cut it. */
	if (err == -ENOMEM || err == -ENOBUFS)
		return;
	if (!err && info.cookie == peer->cookie &&
	    info.local_port == holder->port)
		return;

	HASH_DEL(device->peers, peer);
	free(peer);
}

static void check_device(struct holder *holder, struct device *device)
{
	struct peer *peer, *next;

	HASH_ITER(hh, device->peers, peer, next)
		check_peer(holder, device, peer);
}

static void check_all(struct holder *holder)
{
	struct device *device;

	LL_FOREACH(holder->devices, device)
		check_device(holder, device);
}

/* A dying namespace has lost its id, so the notice's device is no guide. */
static void on_notice(const struct ovpn_notice *notice, void *arg)
{
	struct holder *holder = arg;
	struct device *device;
	struct peer *peer;

	if (notice->cmd != OVPN_CMD_DEL_PEER)
		return;

	LL_FOREACH(holder->devices, device) {
		HASH_FIND(hh, device->peers, &notice->peer_id,
			  sizeof(notice->peer_id), peer);
		if (peer && peer->cookie == notice->cookie)
			check_peer(holder, device, peer);
	}
}

static void on_link_event(const struct ovpn_link_event *event, void *arg)
{
	struct device *device = find_device(arg, &event->link.dev);

	if (device && event->change == OVPN_LINK_MOVED)
		device->dev = event->moved_to;
	else if (device && event->change == OVPN_LINK_DELETED)
		check_device(arg, device);
}

static bool has_peers(struct holder *holder)
{
	struct device *device, *next;

	LL_FOREACH_SAFE(holder->devices, device, next) {
		if (device->peers)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): misreads uthash */
		LL_DELETE(holder->devices, device);
		free(device);
	}
	return holder->devices;
}

/* Nobody reads control packets here. False once a connection has ended. */
static bool discard_input(int fd)
{
	socklen_t len = sizeof(int);
	char scrap[4096];
	ssize_t got;
	int type;

	got = recv(fd, scrap, sizeof(scrap), MSG_DONTWAIT);
	if (got > 0 || (got < 0 && errno == EAGAIN))
		return true;
	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &len) &&
	       type == SOCK_DGRAM;
}

static void hold(struct holder *holder)
{
	enum { LINKS, NOTICES, SOCKET, DOOR, WATCHED };
	struct pollfd fds[WATCHED] = {
		[LINKS] = { ovpn_rtnl_fd(holder->links), POLLIN, 0 },
		[NOTICES] = { ovpn_genl_fd(holder->notices), POLLIN, 0 },
		[SOCKET] = { holder->lease.socket, POLLIN, 0 },
		[DOOR] = { holder->lease.door, POLLIN, 0 },
	};
	int64_t checked = ctl_now();
	struct held_peer held;

	/* The peer may have gone before we subscribed. */
	check_all(holder);

	while (has_peers(holder)) {
		if (poll(fds, WATCHED, NETNS_CHECK_MS) < 0)
			continue;

		if (fds[LINKS].revents && ovpn_rtnl_dispatch(holder->links))
			check_all(holder);
		if (fds[NOTICES].revents && ovpn_genl_dispatch(holder->notices))
			check_all(holder);
		if (fds[SOCKET].revents && !discard_input(fds[SOCKET].fd))
			fds[SOCKET].fd = -1;
		if (fds[DOOR].revents && has_peers(holder) &&
		    lease_lend(&holder->lease, &held))
			remember(holder, &held);

		if (ctl_now() - checked < NETNS_CHECK_MS)
			continue;
		if (netns_watch_abandoned(&holder->netns, HOLDER_NAME))
			break;
		checked = ctl_now();
	}
}

/* Lets go of the terminal, the caller's pipes and other namespaces' sockets. */
static int detach(const struct lease *lease, int status)
{
	DIR *fds = opendir("/proc/self/fd");
	const struct dirent *entry;
	sigset_t none;
	int null;

	if (!fds)
		return -errno;
	while ((entry = readdir(fds))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd != lease->socket && fd != lease->door && fd != status &&
		    fd != dirfd(fds))
			close(fd);
	}
	closedir(fds);

	do
		null = open("/dev/null", O_RDWR);
	while (null >= 0 && null < STDERR_FILENO);

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return chdir("/") || prctl(PR_SET_NAME, HOLDER_NAME) ? -errno : 0;
}

static int prepare(struct holder *holder, const struct held_peer *peer)
{
	union ovpn_endpoint local = { 0 };
	socklen_t len = sizeof(local);
	int size = NOTICE_BUFFER_SIZE, err;

	if (getsockname(holder->lease.socket, &local.sa, &len))
		return -errno;
	holder->port = ntohs(local.v4.sin_port);
	netns_watch_init(&holder->netns);

	err = ovpn_genl_open(&holder->requests) ?:
	      ovpn_genl_open(&holder->notices) ?:
	      ovpn_rtnl_open(&holder->links) ?:
	      ovpn_genl_subscribe(holder->notices, on_notice, holder) ?:
	      ovpn_rtnl_subscribe(holder->links, on_link_event, holder);
	if (err)
		return err;

	setsockopt(ovpn_genl_fd(holder->notices), SOL_SOCKET, SO_RCVBUF, &size,
		   sizeof(size));
	return remember(holder, peer);
}

/* Forks again, so that a long batch collects no zombies. */
static _Noreturn void run_child(const struct lease *lease,
				const struct held_peer *peer, int status)
{
	struct holder holder = { .lease = *lease };
	pid_t pid = setsid() < 0 ? -1 : fork();
	int err;

	if (pid > 0)
		_exit(0);

	err = pid < 0 ? -errno : detach(lease, status) ?: prepare(&holder, peer);
	if (write(status, &err, sizeof(err)) == sizeof(err) && !err) {
		close(status);
		hold(&holder);
	}
	lease_close(&holder.lease);
	_exit(0);
}

static int spawn(const struct lease *lease, const struct held_peer *peer)
{
	int status[2], err = -ECHILD;
	pid_t pid;

	if (pipe2(status, O_CLOEXEC))
		return -errno;

	pid = fork();
	if (!pid)
		run_child(lease, peer, status[1]);
	if (pid < 0)
		err = -errno;
	close(status[1]);

	if (pid > 0) {
		waitpid(pid, NULL, 0);
		if (read(status[0], &err, sizeof(err)) < 0)
			err = -errno;
	}
	close(status[0]);
	return err;
}

int holder_keep(struct ctl *ctl, const struct lease *lease,
		const struct held_peer *peer)
{
	int err;

	if (lease->holder >= 0)
		return lease_report(ctl, lease, peer);

	err = spawn(lease, peer);
	if (err)
		return ctl_fail(ctl, err, "starting %s: %s", HOLDER_NAME,
				strerror(-err));
	return 0;
}
