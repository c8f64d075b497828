/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _NET_OVPN_MAIN_H
#define _NET_OVPN_MAIN_H

#include <linux/ipv6.h>
#include <linux/udp.h>
#include <linux/workqueue.h>

/* By path: newer kernels have another <linux/ovpn.h>. */
#include "../../../include/uapi/linux/ovpn.h"
#include "compat.h"

/* Room for the outer headers. The IP layer reallocates if it needs more. */
#define OVPN_HEADROOM (LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))

/* Encrypts, decrypts and runs TCP streams. Its work never takes a device's lock. */
extern struct workqueue_struct *ovpn_data_wq;
/* Keepalive timers, netlink notifications and deferred frees. */
extern struct workqueue_struct *ovpn_mgmt_wq;

/* Whether may_use_simd() is true in a worker, which has bottom halves off. It is
 * not with the generic definition, nor on a CPU without a SIMD unit.
 */
extern bool ovpn_workers_have_simd;

#endif /* _NET_OVPN_MAIN_H */
