// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/text.h"
#include "device/sock_share.h"

#define PATIENCE_SECONDS	10
#define CLAIM_ATTEMPTS		100
#define CLAIM_RETRY_MS		10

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

static int limit_waits(int connection)
{
	struct timeval limit = { .tv_sec = PATIENCE_SECONDS };

	return setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) ?:
	       setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static int borrow(struct lease *lease, int fd, const struct sockaddr_un *name)
{
	if (limit_waits(fd) ||
	    connect(fd, (const struct sockaddr *)name, sizeof(*name)))
		return -errno;
	if (!is_same_user(fd))
		return -EACCES;

	lease->socket = receive_fd(fd);
	if (lease->socket < 0)
		return lease->socket;
	lease->holder = fd;
	return 0;
}

static int try_claim(struct lease *lease, const struct sockaddr_un *name)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return -errno;

	if (!bind(fd, (const struct sockaddr *)name, sizeof(*name)) &&
	    !listen(fd, SOMAXCONN)) {
		lease->door = fd;
		return 0;
	}

	err = errno == EADDRINUSE ? borrow(lease, fd, name) : -errno;
	if (err)
		close(fd);
	return err;
}

int lease_claim(struct ctl *ctl, struct lease *lease,
		const union ovpn_endpoint *local, const char *bound_device)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	struct text endpoint = text_endpoint(local);
	int err;

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
		 "ovpnctl/1/udp/%.70s/%.15s", endpoint.s, bound_device ?: "");

	/* The owner of the name may be about to listen, or about to exit. */
	for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
		err = try_claim(lease, &name);
		if (err != -ECONNREFUSED && err != -ECONNRESET)
			break;
		poll(NULL, 0, CLAIM_RETRY_MS);
	}

	if (err == -EACCES)
		return ctl_fail(ctl, err, "another user holds %s", endpoint.s);
	if (err)
		return ctl_fail(ctl, err, "the process that holds %s: %s",
				endpoint.s, strerror(-err));
	return 0;
}

int lease_report(struct ctl *ctl, const struct lease *lease,
		 const struct held_peer *peer)
{
	if (send(lease->holder, peer, sizeof(*peer), MSG_NOSIGNAL) < 0)
		return ctl_fail_errno(ctl, "the process that holds the socket");
	return 0;
}

bool lease_lend(const struct lease *lease, struct held_peer *peer)
{
	int instance = accept4(lease->door, NULL, NULL, SOCK_CLOEXEC);
	bool added;

	if (instance < 0)
		return false;

	added = is_same_user(instance) && !limit_waits(instance) &&
		send_fd(instance, lease->socket) &&
		TEMP_FAILURE_RETRY(recv(instance, peer, sizeof(*peer), 0)) == sizeof(*peer);
	close(instance);
	return added;
}

void lease_close(struct lease *lease)
{
	if (lease->socket >= 0)
		close(lease->socket);
	if (lease->holder >= 0)
		close(lease->holder);
	if (lease->door >= 0)
		close(lease->door);
}
