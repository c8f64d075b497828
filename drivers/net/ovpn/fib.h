/* SPDX-License-Identifier: GPL-2.0 */
/* Asks the system's routing tables for peers. Under RCU, for an MP device. */
#ifndef _NET_OVPN_FIB_H
#define _NET_OVPN_FIB_H

#include "address.h"
#include "peer.h"

struct ovpn_peer *ovpn_fib_gateway(struct ovpn_dev *ovpn, int family,
				   const void *gateway);
struct ovpn_peer *ovpn_fib_output(struct ovpn_dev *ovpn,
				  const struct ovpn_flow *flow);
struct ovpn_peer *ovpn_fib_forward(struct ovpn_dev *ovpn,
				   const struct ovpn_flow *flow);
bool ovpn_fib_leads_back(struct ovpn_peer *peer, const struct ovpn_flow *flow);

#endif /* _NET_OVPN_FIB_H */
