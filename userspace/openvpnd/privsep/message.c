// SPDX-License-Identifier: MIT
/* Sends and receives privsep messages, each with at most one descriptor. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "privsep/message.h"

union fd_cmsg {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

bool privsep_send_raw(int socket, const void *message, size_t size, int fd)
{
	union fd_cmsg control = { .bytes = {} };
	struct iovec body = { (void *)message, size };
	struct msghdr header = { .msg_iov = &body, .msg_iovlen = 1 };

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) > 0;
}

bool privsep_receive_raw(int socket, void *message, size_t size, int *fd)
{
	union fd_cmsg control = { .bytes = {} };
	struct iovec body = { message, size };
	struct msghdr header = {
		.msg_iov = &body,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof(*fd)),
	};
	ssize_t len = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));

	*fd = -1;
	if (len > 0 && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, control.bytes + CMSG_LEN(0), sizeof(*fd));
	return len == (ssize_t)size;
}

bool privsep_send(int socket, const struct privsep_message *message, int fd)
{
	return privsep_send_raw(socket, message, sizeof(*message), fd);
}

bool privsep_receive(int socket, struct privsep_message *message, int *fd)
{
	return privsep_receive_raw(socket, message, sizeof(*message), fd);
}
