/* SPDX-License-Identifier: GPL-2.0 */
/* Family "ovpn-dco-v2", which OpenVPN 2.6 drives. It has the link kind, and
 * most of the numbers, of our own.
 */
#ifndef _NET_OVPN_NETLINK_V2_H
#define _NET_OVPN_NETLINK_V2_H

#include <net/genetlink.h>

#define OVPN_V2_NAME "ovpn-dco-v2"

extern struct genl_family ovpn_v2_family;

#endif /* _NET_OVPN_NETLINK_V2_H */
