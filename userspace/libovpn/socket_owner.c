// SPDX-License-Identifier: MIT
/* Asks sock_diag for the user id of a TCP socket. */
#include "libovpn/socket_owner.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "libovpn/conn.h"

static void put_endpoint(const union ovpn_endpoint *endpoint, __be32 *address, __be16 *port)
{
	if (endpoint->sa.sa_family == AF_INET6) {
		memcpy(address, &endpoint->v6.sin6_addr, sizeof(endpoint->v6.sin6_addr));
		*port = endpoint->v6.sin6_port;
	} else {
		*address = endpoint->v4.sin_addr.s_addr;
		*port = endpoint->v4.sin_port;
	}
}

static int parse_owner(struct nlmsghdr *reply, void *arg)
{
	const struct inet_diag_msg *found = nlmsg_data(reply);

	if (nlmsg_datalen(reply) < (int)sizeof(*found))
		return -EBADMSG;
	/*
	 * The kernel gives root as the owner of a socket that has been closed,
	 * and a listener on the same port if the socket is gone.
	 */
	if (!found->idiag_inode || found->idiag_state == TCP_LISTEN)
		return -ENOENT;
	*(uid_t *)arg = found->idiag_uid;
	return 0;
}

int ovpn_tcp_socket_owner(const union ovpn_endpoint *local,
			  const union ovpn_endpoint *remote, uid_t *uid)
{
	struct inet_diag_req_v2 request = {
		.sdiag_family = local->sa.sa_family,
		.sdiag_protocol = IPPROTO_TCP,
		.idiag_states = ~0U,
		.id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE },
	};
	struct ovpn_conn *conn = calloc(1, sizeof(*conn));
	int err = conn ? ovpn_conn_open(conn, NETLINK_SOCK_DIAG) : -ENOMEM;

	*uid = (uid_t)-1;
	if (!err) {
		put_endpoint(local, request.id.idiag_src, &request.id.idiag_sport);
		put_endpoint(remote, request.id.idiag_dst, &request.id.idiag_dport);
		ovpn_conn_begin(conn, SOCK_DIAG_BY_FAMILY, 0, &request, sizeof(request));
		err = ovpn_conn_call(conn, parse_owner, uid);
		ovpn_conn_close(conn);
	}
	free(conn);
	return err;
}
