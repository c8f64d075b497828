// SPDX-License-Identifier: MIT
/*
 * The socket holder. The module deletes a peer when its socket is closed, so this
 * process keeps one socket open until the last peer that uses it has gone.
 *
 * A DEL_PEER notification only says which peer to ask the module about, and the
 * reply decides. So a notification that is late, lost, or about another peer with
 * the same id does no harm.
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
/* Small, since every holder receives every notification, and recovers from losing some. */
#define NTF_BUFFER_SIZE		(128 << 10)

struct peer {
	uint32_t id;
	uint64_t cookie;
	UT_hash_handle hh;
};

struct sock_holder {
	struct sock_share share;
	uint16_t port;
	struct ovpn_dev dev;	/* a socket serves one device at a time */
	bool moved;		/* since we last asked about a peer */
	bool needs_check;	/* the device was deleted, or link events were lost */
	struct peer *peers;
	struct ovpn_genl *requests;
	struct ovpn_genl *notifications;
	struct ovpn_rtnl *links, *link_requests;
	struct netns_watch netns;
};

static struct peer *find_peer(struct sock_holder *holder, uint32_t id)
{
	struct peer *peer;

	HASH_FIND(hh, holder->peers, &id, sizeof(id), peer);
	return peer;
}

static int track_peer(struct sock_holder *holder, const struct sock_share_peer *added)
{
	struct peer *peer = find_peer(holder, added->id);

	if (!peer) {
		peer = calloc(1, sizeof(*peer));
		if (!peer)
			return -ENOMEM;
		peer->id = added->id;
		HASH_ADD(hh, holder->peers, id, sizeof(peer->id), peer);
	}
	peer->cookie = added->cookie;
	holder->dev = added->dev;
	return 0;
}

static void read_link_events(struct sock_holder *holder)
{
	struct pollfd events = { ovpn_rtnl_fd(holder->links), POLLIN, 0 };

	while (poll(&events, 1, 0) > 0)
		if (ovpn_rtnl_dispatch(holder->links))
			holder->needs_check = true;
}

/* A device that is not found may be on its way to another namespace. */
static int get_peer(struct sock_holder *holder, uint32_t id,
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
static bool check_peer(struct sock_holder *holder, struct peer *peer)
{
	struct ovpn_peer_info info;
	int err = get_peer(holder, peer->id, &info);

	/* A lack of memory does not mean that the peer has gone. */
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
 * Checks peers until it finds one that exists. That is enough after a lost
 * notification: the other peers are checked when that peer is deleted.
 */
static bool any_peer_left(struct sock_holder *holder)
{
	while (holder->peers)
		if (check_peer(holder, holder->peers))
			return true;
	return false;
}

/* The device is not compared, since a namespace that is being deleted has lost its id. */
static void on_notification(const struct ovpn_notification *ntf, void *arg)
{
	struct peer *peer = find_peer(arg, ntf->peer_id);

	if (ntf->cmd == OVPN_CMD_DEL_PEER && peer &&
	    peer->cookie == ntf->cookie && !check_peer(arg, peer))
		any_peer_left(arg);
}

static void on_link_event(const struct ovpn_link_event *event, void *arg)
{
	const struct ovpn_dev *dev = &event->link.dev;
	struct sock_holder *holder = arg;

	if (dev->ifindex != holder->dev.ifindex ||
	    dev->foreign != holder->dev.foreign ||
	    dev->netnsid != holder->dev.netnsid)
		return;

	if (event->change == OVPN_LINK_MOVED) {
		ovpn_link_await_moves(holder->link_requests);
		holder->dev = event->moved_to;
		holder->moved = true;
	} else if (event->change == OVPN_LINK_DELETED) {
		holder->needs_check = true;
	}
}

/* Nobody reads control packets here. False once a TCP connection has ended. */
static bool discard_input(int fd)
{
	socklen_t len = sizeof(int);
	char buf[4096];
	ssize_t got;
	int type;

	got = recv(fd, buf, sizeof(buf), MSG_DONTWAIT);
	if (got > 0 || (got < 0 && errno == EAGAIN))
		return true;
	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &len) &&
	       type == SOCK_DGRAM;
}

static void run_holder(struct sock_holder *holder)
{
	enum { LINKS, NOTIFICATIONS, SOCKET, LISTEN, WATCHED };
	struct pollfd fds[WATCHED] = {
		[LINKS] = { ovpn_rtnl_fd(holder->links), POLLIN, 0 },
		[NOTIFICATIONS] = { ovpn_genl_fd(holder->notifications), POLLIN, 0 },
		[SOCKET] = { holder->share.socket, POLLIN, 0 },
		[LISTEN] = { holder->share.listen_fd, POLLIN, 0 },
	};
	int64_t checked = ctl_now();
	struct sock_share_peer added;

	/* The peer may have gone before we subscribed. */
	holder->needs_check = true;

	while (holder->peers) {
		if (holder->needs_check) {
			holder->needs_check = false;
			any_peer_left(holder);
			continue;
		}
		if (poll(fds, WATCHED, NETNS_CHECK_MS) < 0)
			continue;

		if (fds[LINKS].revents)
			read_link_events(holder);
		if (fds[NOTIFICATIONS].revents && ovpn_genl_dispatch(holder->notifications))
			any_peer_left(holder);
		if (fds[SOCKET].revents && !discard_input(fds[SOCKET].fd))
			fds[SOCKET].fd = -1;
		/*
		 * The last peer's DEL_PEER may still be unread. In that case exit
		 * without accepting, so that `peer add` binds a new socket.
		 */
		if (fds[LISTEN].revents && any_peer_left(holder) &&
		    sock_share_accept(&holder->share, &added))
			track_peer(holder, &added);

		if (ctl_now() - checked < NETNS_CHECK_MS)
			continue;
		if (netns_watch_abandoned(&holder->netns, SOCK_HOLDER_NAME))
			break;
		checked = ctl_now();
	}
}

/* Closes what was inherited: the terminal, pipes and sockets in other namespaces. */
static int detach(const struct sock_share *share, int status)
{
	DIR *fds = opendir("/proc/self/fd");
	const struct dirent *entry;
	sigset_t none;
	int null;

	if (!fds)
		return -errno;
	while ((entry = readdir(fds))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd != share->socket && fd != share->listen_fd && fd != status &&
		    fd != dirfd(fds))
			close(fd);
	}
	closedir(fds);

	do
		null = open("/dev/null", O_RDWR);
	while (null >= 0 && null < STDERR_FILENO);

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	return chdir("/") || prctl(PR_SET_NAME, SOCK_HOLDER_NAME) ? -errno : 0;
}

static int prepare(struct sock_holder *holder, const struct sock_share_peer *peer)
{
	union ovpn_endpoint local = { 0 };
	socklen_t len = sizeof(local);
	int size = NTF_BUFFER_SIZE, err;

	if (getsockname(holder->share.socket, &local.sa, &len))
		return -errno;
	holder->port = ntohs(local.v4.sin_port);
	netns_watch_init(&holder->netns);

	err = ovpn_genl_open(&holder->requests) ?:
	      ovpn_genl_open(&holder->notifications) ?:
	      ovpn_rtnl_open(&holder->links) ?:
	      ovpn_rtnl_open(&holder->link_requests) ?:
	      ovpn_genl_subscribe(holder->notifications, on_notification, holder) ?:
	      ovpn_rtnl_subscribe(holder->links, on_link_event, holder);
	if (err)
		return err;

	setsockopt(ovpn_genl_fd(holder->notifications), SOL_SOCKET, SO_RCVBUF, &size,
		   sizeof(size));
	return track_peer(holder, peer);
}

/* Forks again, so that a long batch collects no zombies. */
static _Noreturn void run_child(const struct sock_share *share,
				const struct sock_share_peer *peer, int status)
{
	struct sock_holder holder = { .share = *share };
	pid_t pid = setsid() < 0 ? -1 : fork();
	int err;

	if (pid > 0)
		_exit(0);

	err = pid < 0 ? -errno : detach(share, status) ?: prepare(&holder, peer);
	if (write(status, &err, sizeof(err)) == sizeof(err) && !err) {
		close(status);
		run_holder(&holder);
	}
	sock_share_close(&holder.share);
	_exit(0);
}

static int spawn(const struct sock_share *share, const struct sock_share_peer *peer)
{
	int status[2], err = -ECHILD;
	pid_t pid;

	if (pipe2(status, O_CLOEXEC))
		return -errno;

	pid = fork();
	if (!pid)
		run_child(share, peer, status[1]);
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

int sock_holder_add_peer(struct ctl *ctl, const struct sock_share *share,
			 const struct sock_share_peer *peer)
{
	int err;

	if (share->holder_fd >= 0)
		return sock_share_report_peer(ctl, share, peer);

	err = spawn(share, peer);
	if (err)
		return ctl_fail(ctl, err, "starting %s: %s", SOCK_HOLDER_NAME,
				strerror(-err));
	return 0;
}
