/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_MSS_H
#define _NET_OVPN_MSS_H

#include <linux/types.h>

void ovpn_mss_clamp(u8 *packet, unsigned int len, u16 ipv4_mss);

#endif /* _NET_OVPN_MSS_H */
