// SPDX-License-Identifier: MIT
/* Binds a socket to a netfilter log group. */
#include "libovpn/nflog.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <stdlib.h>

#include "libovpn/conn.h"

static int bind_group(struct ovpn_conn *conn, uint16_t group)
{
	const struct nfgenmsg header = { .version = NFNETLINK_V0, .res_id = htons(group) };
	const struct nfulnl_msg_config_cmd command = { NFULNL_CFG_CMD_BIND };
	struct nl_msg *msg;
	int err, fd;

	msg = ovpn_conn_begin(conn, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0, &header,
			      sizeof(header));
	nla_put(msg, NFULA_CFG_CMD, sizeof(command), &command);
	err = ovpn_conn_call(conn, NULL, NULL);
	/* -EINVAL is the answer of a kernel without nfnetlink_log. */
	if (err)
		return err == -EINVAL ? -EOPNOTSUPP : err;
	fd = fcntl(ovpn_conn_fd(conn), F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

int ovpn_nflog_bind(uint16_t group)
{
	struct ovpn_conn *conn = calloc(1, sizeof(*conn));
	int result = conn ? ovpn_conn_open(conn, NETLINK_NETFILTER) : -ENOMEM;

	if (!result) {
		result = bind_group(conn, group);
		ovpn_conn_close(conn);
	}
	free(conn);
	/* A security module may forbid this kind of socket. */
	return result == -EPROTONOSUPPORT || result == -EACCES ? -EOPNOTSUPP : result;
}
