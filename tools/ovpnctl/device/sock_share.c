// SPDX-License-Identifier: MIT
/* Passes a UDP socket from ovpnctl-hold to a later `peer add`. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/text.h"
#include "device/sock_share.h"

#define TIMEOUT_SECONDS		10
#define OPEN_ATTEMPTS		100
#define OPEN_RETRY_MS		10

/* One byte, and a descriptor beside it. */
struct fd_message {
	struct msghdr header;
	struct iovec iov;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void fd_message_init(struct fd_message *message)
{
	memset(message, 0, sizeof(*message));
	message->iov = (struct iovec) { &message->byte, 1 };
	message->header.msg_iov = &message->iov;
	message->header.msg_iovlen = 1;
	message->header.msg_control = message->control;
	message->header.msg_controllen = sizeof(message->control);
}

static bool send_fd(int connection, int fd)
{
	struct fd_message message;
	struct cmsghdr *cmsg;

	fd_message_init(&message);
	cmsg = (struct cmsghdr *)message.control;
	cmsg->cmsg_level = SOL_SOCKET;
	cmsg->cmsg_type = SCM_RIGHTS;
	cmsg->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(cmsg), &fd, sizeof(fd));
	return sendmsg(connection, &message.header, MSG_NOSIGNAL) == 1;
}

/* Returns the descriptor, or a negative errno. */
static int receive_fd(int connection)
{
	struct fd_message message;
	struct cmsghdr *cmsg;
	int fd;

	fd_message_init(&message);
	if (recvmsg(connection, &message.header, MSG_CMSG_CLOEXEC) < 0)
		return errno == EAGAIN ? -ETIMEDOUT : -errno;

	cmsg = CMSG_FIRSTHDR(&message.header);
	if (!cmsg || cmsg->cmsg_type != SCM_RIGHTS)
		return -ECONNRESET;
	memcpy(&fd, CMSG_DATA(cmsg), sizeof(fd));
	return fd;
}

/* Anyone can bind or reach an abstract name, so each side checks the other. */
static bool is_same_user(int connection)
{
	socklen_t len = sizeof(struct ucred);
	struct ucred other;

	return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &other, &len) &&
	       other.uid == geteuid();
}

static int set_timeouts(int connection)
{
	struct timeval limit = { .tv_sec = TIMEOUT_SECONDS };

	return setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ?:
	       setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static int receive_socket(struct sock_share *share, int fd, const struct sockaddr_un *name)
{
	if (set_timeouts(fd) ||
	    connect(fd, (const struct sockaddr *)name, sizeof(*name)))
		return -errno;
	if (!is_same_user(fd))
		return -EACCES;

	share->socket = receive_fd(fd);
	if (share->socket < 0)
		return share->socket;
	share->holder_fd = fd;
	return 0;
}

static int listen_or_connect(struct sock_share *share, const struct sockaddr_un *name)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return -errno;

	if (!bind(fd, (const struct sockaddr *)name, sizeof(*name)) &&
	    !listen(fd, SOMAXCONN)) {
		share->listen_fd = fd;
		return 0;
	}

	err = errno == EADDRINUSE ? receive_socket(share, fd, name) : -errno;
	if (err)
		close(fd);
	return err;
}

int sock_share_open(struct ctl *ctl, struct sock_share *share,
		    const union ovpn_endpoint *local, const char *bound_device)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	struct text endpoint = text_endpoint(local);
	int err;

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
		 "ovpnctl/1/udp/%.70s/%.15s", endpoint.s, bound_device ?: "");

	/* The owner of the name may be about to listen, or about to exit. */
	for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
		err = listen_or_connect(share, &name);
		if (err != -ECONNREFUSED && err != -ECONNRESET)
			break;
		poll(NULL, 0, OPEN_RETRY_MS);
	}

	if (err == -EACCES)
		return ctl_fail(ctl, err, "another user holds %s", endpoint.s);
	if (err)
		return ctl_fail(ctl, err, "the process that holds %s: %s",
				endpoint.s, strerror(-err));
	return 0;
}

int sock_share_report_peer(struct ctl *ctl, const struct sock_share *share,
			   const struct sock_share_peer *peer)
{
	if (send(share->holder_fd, peer, sizeof(*peer), MSG_NOSIGNAL) < 0)
		return ctl_fail_errno(ctl, "the process that holds the socket");
	return 0;
}

bool sock_share_accept(const struct sock_share *share, struct sock_share_peer *peer)
{
	int connection = accept4(share->listen_fd, NULL, NULL, SOCK_CLOEXEC);
	bool added;

	if (connection < 0)
		return false;

	added = is_same_user(connection) && !set_timeouts(connection) &&
		send_fd(connection, share->socket) &&
		TEMP_FAILURE_RETRY(recv(connection, peer, sizeof(*peer), 0)) == sizeof(*peer);
	close(connection);
	return added;
}

void sock_share_close(struct sock_share *share)
{
	if (share->socket >= 0)
		close(share->socket);
	if (share->holder_fd >= 0)
		close(share->holder_fd);
	if (share->listen_fd >= 0)
		close(share->listen_fd);
}
