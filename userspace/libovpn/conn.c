// SPDX-License-Identifier: MIT
/* Sends netlink requests, and reads their replies and the kernel's notifications. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <netlink/netlink.h>
#include <netlink/socket.h>

#include "libovpn/conn.h"

#define EVENT_BUFFER_SIZE	(8 << 20)
#define DISPATCH_BUDGET		64
/* More datagrams than the event buffer holds. */
#define OVERRUN_BUDGET		65536

/* The progress of one request. */
struct call {
	conn_reply_fn fn;
	void *arg;
	int result;
	bool done;
};

int ovpn_conn_fd(const struct ovpn_conn *conn)
{
	return nl_socket_get_fd(conn->sock);
}

int ovpn_conn_fail(struct ovpn_conn *conn, int err, const char *text)
{
	snprintf(conn->error, sizeof(conn->error), "%s",
		 text ? text : strerror(-err));
	return err;
}

static int set_option(struct ovpn_conn *conn, int level, int name, int value)
{
	if (setsockopt(ovpn_conn_fd(conn), level, name, &value, sizeof(value)))
		return ovpn_conn_fail(conn, -errno, NULL);
	return 0;
}

int ovpn_conn_open(struct ovpn_conn *conn, int protocol)
{
	int err = -ENOMEM;

	conn->sock = nl_socket_alloc();
	conn->request = nlmsg_alloc_size(CONN_REQUEST_SIZE);
	if (!conn->sock || !conn->request)
		goto fail;

	errno = 0;
	if (nl_connect(conn->sock, protocol)) {
		err = errno ? -errno : -EIO;
		goto fail;
	}

	/* Without NETLINK_CAP_ACK an error reply quotes the request, including any keys. */
	err = set_option(conn, SOL_NETLINK, NETLINK_CAP_ACK, 1);
	if (err)
		goto fail;
	err = set_option(conn, SOL_NETLINK, NETLINK_EXT_ACK, 1);
	if (err)
		goto fail;
	return 0;

fail:
	ovpn_conn_close(conn);
	return err;
}

void ovpn_conn_close(struct ovpn_conn *conn)
{
	nlmsg_free(conn->request);
	nl_socket_free(conn->sock);
}

/* SO_RCVBUFFORCE fails in a user namespace. SO_RCVBUF is capped at net.core.rmem_max. */
void ovpn_conn_grow_buffer(struct ovpn_conn *conn)
{
	if (set_option(conn, SOL_SOCKET, SO_RCVBUFFORCE, EVENT_BUFFER_SIZE))
		set_option(conn, SOL_SOCKET, SO_RCVBUF, EVENT_BUFFER_SIZE);
}

int ovpn_conn_join(struct ovpn_conn *conn, uint32_t group)
{
	ovpn_conn_grow_buffer(conn);
	return set_option(conn, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP,
			  (int)group);
}

struct nl_msg *ovpn_conn_begin(struct ovpn_conn *conn, int type, int flags,
			       const void *header, size_t header_len)
{
	struct nlmsghdr *nlh = nlmsg_hdr(conn->request);

	/* Notifications have sequence number 0. */
	if (!++conn->seq)
		conn->seq = 1;

	*nlh = (struct nlmsghdr) {
		.nlmsg_len = NLMSG_SPACE(header_len),
		.nlmsg_type = type,
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
		.nlmsg_seq = conn->seq,
	};
	memcpy(nlmsg_data(nlh), header, header_len);
	return conn->request;
}

/* NLMSG_ERROR and NLMSG_DONE both start with an errno. */
static int read_ack(struct ovpn_conn *conn, struct nlmsghdr *msg)
{
	int header_len = msg->nlmsg_type == NLMSG_ERROR ?
			 sizeof(struct nlmsgerr) : sizeof(int);
	struct nlattr *text = NULL;
	int err;

	if (!nlmsg_valid_hdr(msg, header_len))
		return ovpn_conn_fail(conn, -EBADMSG, NULL);

	err = *(int *)nlmsg_data(msg);
	if (err >= 0)
		return 0;

	if (msg->nlmsg_flags & NLM_F_ACK_TLVS)
		text = nlmsg_find_attr(msg, header_len, NLMSGERR_ATTR_MSG);
	if (!text)
		return ovpn_conn_fail(conn, err, NULL);

	ovpn_attr_string(text, conn->error, sizeof(conn->error));
	return err;
}

static void handle_reply(struct ovpn_conn *conn, struct call *call,
			 struct nlmsghdr *msg)
{
	call->done = msg->nlmsg_type == NLMSG_ERROR ||
		     msg->nlmsg_type == NLMSG_DONE;
	if (call->result)
		return;

	if (call->done) {
		call->result = read_ack(conn, msg);
	} else if (call->fn) {
		call->result = call->fn(msg, call->arg);
		if (call->result)
			ovpn_conn_fail(conn, call->result, NULL);
	}
}

static int32_t netnsid_of(struct msghdr *datagram)
{
	struct cmsghdr *cmsg = CMSG_FIRSTHDR(datagram);
	int32_t netnsid = -1;

	if (cmsg && cmsg->cmsg_level == SOL_NETLINK &&
	    cmsg->cmsg_type == NETLINK_LISTEN_ALL_NSID)
		memcpy(&netnsid, CMSG_DATA(cmsg), sizeof(netnsid));
	return netnsid;
}

/* Reads one datagram. Blocks only if @call is waiting for a reply. */
static int receive(struct ovpn_conn *conn, struct call *call)
{
	struct iovec iov = { &conn->received, sizeof(conn->received) };
	struct nlmsghdr *msg = &conn->received.first;
	struct sockaddr_nl from;
	union {
		struct cmsghdr align;
		char bytes[CMSG_SPACE(sizeof(int32_t))];
	} control;
	struct msghdr datagram = {
		.msg_name = &from,
		.msg_namelen = sizeof(from),
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	int len;

	len = (int)recvmsg(ovpn_conn_fd(conn), &datagram,
			   call ? 0 : MSG_DONTWAIT);
	if (len < 0)
		return errno == EINTR ? 0 : -errno;
	/* Another process can send to this socket. Only the kernel has port id 0. */
	if (from.nl_pid)
		return 0;
	if (datagram.msg_flags & MSG_TRUNC)
		return -ENOBUFS;

	for (; nlmsg_ok(msg, len); msg = nlmsg_next(msg, &len)) {
		if (call && msg->nlmsg_seq == conn->seq)
			handle_reply(conn, call, msg);
		else if (conn->notification)
			conn->notification(conn, msg, netnsid_of(&datagram));
	}
	return 0;
}

int ovpn_conn_call(struct ovpn_conn *conn, conn_reply_fn fn, void *arg)
{
	struct nlmsghdr *nlh = nlmsg_hdr(conn->request);
	struct call call = { .fn = fn, .arg = arg };
	int err = 0;

	errno = 0;
	if (nl_send(conn->sock, conn->request) < 0)
		err = errno ? -errno : -EIO;
	explicit_bzero(nlh, nlh->nlmsg_len);

	while (!err && !call.done)
		err = receive(conn, &call);
	return err ? ovpn_conn_fail(conn, err, NULL) : call.result;
}

int ovpn_conn_dispatch(struct ovpn_conn *conn)
{
	int budget = DISPATCH_BUDGET;
	bool lost = false;

	while (budget--) {
		int err = receive(conn, NULL);

		if (err == -EAGAIN)
			break;
		if (err && err != -ENOBUFS)
			return ovpn_conn_fail(conn, err, NULL);
		/*
		 * After an overrun the kernel drops messages silently until the queue is
		 * empty. A dump taken before then could miss a change.
		 */
		if (err && !lost) {
			lost = true;
			budget = OVERRUN_BUDGET;
		}
	}
	return lost ? ovpn_conn_fail(conn, -ENOBUFS, "messages were lost") : 0;
}

uint64_t ovpn_attr_uint(const struct nlattr *attr)
{
	switch (attr ? nla_len(attr) : 0) {
	case sizeof(uint8_t):
		return nla_get_u8(attr);
	case sizeof(uint16_t):
		return nla_get_u16(attr);
	case sizeof(uint32_t):
		return nla_get_u32(attr);
	case sizeof(uint64_t):
		return nla_get_u64(attr);
	default:
		return 0;
	}
}

void ovpn_attr_string(const struct nlattr *attr, char *text, size_t size)
{
	text[0] = '\0';
	if (attr)
		nla_strlcpy(text, attr, size);
}

void ovpn_attr_ip(const struct nlattr *attr, struct ovpn_ip *ip)
{
	size_t len = attr ? nla_len(attr) : 0;

	memset(ip, 0, sizeof(*ip));
	if (len != sizeof(ip->v4) && len != sizeof(ip->v6))
		return;

	ip->family = len == sizeof(ip->v4) ? AF_INET : AF_INET6;
	memcpy(&ip->v6, nla_data(attr), len);
}

struct nlattr *ovpn_nest_find(const struct nlattr *nest, int type)
{
	return nest ? nla_find(nla_data(nest), nla_len(nest), type) : NULL;
}

uint64_t ovpn_nest_uint(const struct nlattr *nest, int type)
{
	return ovpn_attr_uint(ovpn_nest_find(nest, type));
}

void ovpn_put_ip(struct nl_msg *msg, int type, const struct ovpn_ip *ip)
{
	if (ip->family != AF_UNSPEC)
		nla_put(msg, type, (int)ovpn_ip_len(ip), &ip->v6);
}

struct nlattr *ovpn_nest_start(struct nl_msg *msg, int type)
{
	return nla_nest_start(msg, type | NLA_F_NESTED);
}
