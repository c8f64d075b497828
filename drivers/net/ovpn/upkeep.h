/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_UPKEEP_H
#define _NET_OVPN_UPKEEP_H

#include "peer.h"

void ovpn_upkeep_work(struct work_struct *work);
void ovpn_upkeep_set_timers(struct ovpn_peer *peer, u32 interval, u32 timeout);
bool ovpn_upkeep_can_report_exit(const struct ovpn_peer *peer);

/* From any context that has the peer under RCU or by reference. */
void ovpn_upkeep_kick(struct ovpn_peer *peer);
void ovpn_upkeep_report_float(struct ovpn_peer *peer);
void ovpn_upkeep_remove(struct ovpn_peer *peer, enum ovpn_del_peer_reason reason);

#endif /* _NET_OVPN_UPKEEP_H */
