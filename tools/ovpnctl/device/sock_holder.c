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

#include "device/netns.h"
#include "device/sock_holder.h"

#define NETNS_CHECK_MS		1000
/* Every holder hears every notice, and recovers from losing some. */
#define NOTICE_BUFFER_SIZE	(128 << 10)

struct peer {
	uint32_t id;
	uint64_t cookie;
	UT_hash_handle hh;
};

struct holder {
	struct lease lease;
	uint16_t port;
	struct ovpn_dev dev;	/* a socket serves one device at a time */
	bool moved;		/* since we last asked about a peer */
	bool in_doubt;		/* deleted, or news of it was lost */
	struct peer *peers;
	struct ovpn_genl *requests;
	struct ovpn_genl *notices;
	struct ovpn_rtnl *links, *link_requests;
	struct netns_watch netns;
};

static struct peer *find_peer(struct holder *holder, uint32_t id)
{
	struct peer *peer;

	HASH_FIND(hh, holder->peers, &id, sizeof(id), peer);
	return peer;
}

static int remember(struct holder *holder, const struct held_peer *held)
{
	struct peer *peer = find_peer(holder, held->id);

	if (!peer) {
		peer = calloc(1, sizeof(*peer));
		if (!peer)
			return -ENOMEM;
		peer->id = held->id;
		HASH_ADD(hh, holder->peers, id, sizeof(peer->id), peer);
	}
	peer->cookie = held->cookie;
	holder->dev = held->dev;
	return 0;
}

static void read_link_events(struct holder *holder)
{
	struct pollfd events = { ovpn_rtnl_fd(holder->links), POLLIN, 0 };

	while (poll(&events, 1, 0) > 0)
		if (ovpn_rtnl_dispatch(holder->links))
			holder->in_doubt = true;
}

/* A device that is not found may be on its way to another namespace. */
static int get_peer(struct holder *holder, uint32_t id,
		    struct ovpn_peer_info *info)
{
	int err;

	do {
		holder->moved = false;
		err = ovpn_peer_get(holder->requests, &holder->dev, id, info);
		if (err != -ENODEV && err != -EINVAL)
			break;
		ovpn_link_await_moves(holder->link_requests);
		read_link_events(holder);
	} while (holder->moved);
	return err;
}

/* Forgets @peer, and returns false, if the module no longer has it. */
static bool check_peer(struct holder *holder, struct peer *peer)
{
	struct ovpn_peer_info info;
	int err = get_peer(holder, peer->id, &info);

	/* A shortage says nothing about the peer, so must not end it. */
	if (err == -ENOMEM || err == -ENOBUFS)
		return true;
	if (!err && info.cookie == peer->cookie &&
	    info.local_port == holder->port)
		return true;

	HASH_DEL(holder->peers, peer);
	free(peer);
	return false;
}

/*
 * Checks peers until one is there. That is all that a lost notice calls for:
 * the rest are checked in their turn when that one goes.
 */
static bool any_peer_left(struct holder *holder)
{
	while (holder->peers)
		if (check_peer(holder, holder->peers))
			return true;
	return false;
}

/* A dying namespace has lost its id, so the notice's device is no guide. */
static void on_notice(const struct ovpn_notice *notice, void *arg)
{
	struct peer *peer = find_peer(arg, notice->peer_id);

	if (notice->cmd == OVPN_CMD_DEL_PEER && peer &&
	    peer->cookie == notice->cookie && !check_peer(arg, peer))
		any_peer_left(arg);
}

static void on_link_event(const struct ovpn_link_event *event, void *arg)
{
	const struct ovpn_dev *dev = &event->link.dev;
	struct holder *holder = arg;

	if (dev->ifindex != holder->dev.ifindex ||
	    dev->foreign != holder->dev.foreign ||
	    dev->netnsid != holder->dev.netnsid)
		return;

	if (event->change == OVPN_LINK_MOVED) {
		ovpn_link_await_moves(holder->link_requests);
		holder->dev = event->moved_to;
		holder->moved = true;
	} else if (event->change == OVPN_LINK_DELETED) {
		holder->in_doubt = true;
	}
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
	holder->in_doubt = true;

	while (holder->peers) {
		if (holder->in_doubt) {
			holder->in_doubt = false;
			any_peer_left(holder);
			continue;
		}
		if (poll(fds, WATCHED, NETNS_CHECK_MS) < 0)
			continue;

		if (fds[LINKS].revents)
			read_link_events(holder);
		if (fds[NOTICES].revents && ovpn_genl_dispatch(holder->notices))
			any_peer_left(holder);
		if (fds[SOCKET].revents && !discard_input(fds[SOCKET].fd))
			fds[SOCKET].fd = -1;
		/* A notice may be on its way; the visitor wants a free port. */
		if (fds[DOOR].revents && any_peer_left(holder) &&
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
	      ovpn_rtnl_open(&holder->link_requests) ?:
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
