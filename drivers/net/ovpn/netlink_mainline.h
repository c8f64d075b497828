/* SPDX-License-Identifier: GPL-2.0 */
/* Family and link kind "ovpn": the ABI of Linux 6.16 and later, which OpenVPN
 * 2.7 drives. Its header clashes with ours, and only the numbers matter.
 */
#ifndef _NET_OVPN_NETLINK_MAINLINE_H
#define _NET_OVPN_NETLINK_MAINLINE_H

#include "netlink_common.h"

#define OVPN_ML_NAME		"ovpn"
#define OVPN_ML_DEFAULT_MTU	1416

enum {
	OVPN_ML_CMD_PEER_NEW = 1,
	OVPN_ML_CMD_PEER_SET,
	OVPN_ML_CMD_PEER_GET,
	OVPN_ML_CMD_PEER_DEL,
	OVPN_ML_CMD_PEER_DEL_NTF,
	OVPN_ML_CMD_KEY_NEW,
	OVPN_ML_CMD_KEY_GET,
	OVPN_ML_CMD_KEY_SWAP,
	OVPN_ML_CMD_KEY_SWAP_NTF,
	OVPN_ML_CMD_KEY_DEL,
	OVPN_ML_CMD_PEER_FLOAT_NTF,
};

/* KEYCONF holds the first six attributes of our NEW_KEY, all integers as u32. */
enum {
	OVPN_ML_ATTR_PEER = 2,
	OVPN_ML_ATTR_KEYCONF,
};

enum {
	OVPN_ML_PEER_ID = 1,
	OVPN_ML_PEER_REMOTE_IPV4,
	OVPN_ML_PEER_REMOTE_IPV6,
	OVPN_ML_PEER_REMOTE_IPV6_SCOPE_ID,
	OVPN_ML_PEER_REMOTE_PORT,
	OVPN_ML_PEER_SOCKET,
	OVPN_ML_PEER_SOCKET_NETNSID,
	OVPN_ML_PEER_VPN_IPV4,
	OVPN_ML_PEER_VPN_IPV6,
	OVPN_ML_PEER_LOCAL_IPV4,
	OVPN_ML_PEER_LOCAL_IPV6,
	OVPN_ML_PEER_LOCAL_PORT,
	OVPN_ML_PEER_KEEPALIVE_INTERVAL,
	OVPN_ML_PEER_KEEPALIVE_TIMEOUT,
	OVPN_ML_PEER_DEL_REASON,
	/* Eight counters, in the order of enum ovpn_nl_traffic_attrs. */
	OVPN_ML_PEER_VPN_RX_BYTES,
	OVPN_ML_PEER_LINK_TX_PACKETS = 23,
	OVPN_ML_PEER_TX_ID,
};

/* netlink_mainline.c: requests. */
extern struct genl_family ovpn_ml_family;

#endif /* _NET_OVPN_NETLINK_MAINLINE_H */
