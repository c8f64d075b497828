/* SPDX-License-Identifier: MIT */
/*
 * Private to libovpn: one netlink socket, for either protocol.
 *
 * libnl builds, sends and parses messages. Receiving is done here, because
 * libnl folds errno values into its own codes and drops the extended ack.
 */
#ifndef LIBOVPN_CONN_H
#define LIBOVPN_CONN_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "libovpn/types.h"

/*
 * Holds any request whose variable parts have been checked against their limits, so
 * nla_put() cannot fail.
 */
#define CONN_REQUEST_SIZE	(OVPN_MAX_CONTROL_LEN + 1024)
/* The most that the kernel puts in one datagram of a dump. */
#define CONN_RECEIVE_SIZE	32768
#define CONN_ERROR_SIZE		256

/* Called for each reply; the first error becomes the request's result. */
typedef int (*conn_reply_fn)(struct nlmsghdr *reply, void *arg);

struct ovpn_conn {
	struct nl_sock *sock;
	struct nl_msg *request;
	uint32_t seq;
	/*
	 * Gets each message that is not a reply. @netnsid is negative if the kernel gave
	 * none.
	 */
	void (*notification)(struct ovpn_conn *conn, struct nlmsghdr *msg,
			     int32_t netnsid);
	char error[CONN_ERROR_SIZE];
	union {
		struct nlmsghdr first;
		char bytes[CONN_RECEIVE_SIZE];
	} received;
};

/* @conn must be zeroed. A failure leaves nothing to close. */
int ovpn_conn_open(struct ovpn_conn *conn, int protocol);
void ovpn_conn_close(struct ovpn_conn *conn);
int ovpn_conn_fd(const struct ovpn_conn *conn);
/* Records @text, or strerror() if that is NULL, and returns @err. */
int ovpn_conn_fail(struct ovpn_conn *conn, int err, const char *text);
/* Enlarges the receive buffer of a socket that gets notifications. */
void ovpn_conn_grow_buffer(struct ovpn_conn *conn);
/* Joins a multicast group. */
int ovpn_conn_join(struct ovpn_conn *conn, uint32_t group);

/* Starts a request with its fixed header; ovpn_conn_call() must follow. */
struct nl_msg *ovpn_conn_begin(struct ovpn_conn *conn, int type, int flags,
			       const void *header, size_t header_len);
/* Sends the request, wipes it, and reads its replies to the end. */
int ovpn_conn_call(struct ovpn_conn *conn, conn_reply_fn fn, void *arg);
/* See ovpn_genl_dispatch(). */
int ovpn_conn_dispatch(struct ovpn_conn *conn);

/* These getters read an attribute that is absent, or has the wrong size, as zero. */
uint64_t ovpn_attr_uint(const struct nlattr *attr);
void ovpn_attr_string(const struct nlattr *attr, char *text, size_t size);
void ovpn_attr_ip(const struct nlattr *attr, struct ovpn_ip *ip);
/* ovpn_nest_find() and ovpn_nest_uint() treat a NULL @nest as empty. */
struct nlattr *ovpn_nest_find(const struct nlattr *nest, int type);
uint64_t ovpn_nest_uint(const struct nlattr *nest, int type);
/* Puts nothing if the family of @ip is AF_UNSPEC. */
void ovpn_put_ip(struct nl_msg *msg, int type, const struct ovpn_ip *ip);
struct nlattr *ovpn_nest_start(struct nl_msg *msg, int type);

#endif /* LIBOVPN_CONN_H */
