/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the kernels that we build on. The Makefile probes
 * the OVPN_HAVE_* features.
 */
#ifndef _NET_OVPN_COMPAT_H
#define _NET_OVPN_COMPAT_H

#include <linux/crypto.h>
#include <linux/netdevice.h>
#include <net/genetlink.h>
#include <net/ipv6_stubs.h>
#include <net/sock.h>

#if __has_include(<linux/unaligned.h>)
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#if __has_include(<net/gso.h>)
#include <net/gso.h>
#endif

#ifdef OVPN_HAVE_CRYPTO_DONE_DATA
#define ovpn_crypto_done_arg		void
#define ovpn_crypto_done_data(arg)	(arg)
#else
#define ovpn_crypto_done_arg		struct crypto_async_request
#define ovpn_crypto_done_data(arg)	((arg)->data)
#endif

/* Notices tell where clients are, so not everybody may hear them. */
#ifdef GENL_MCAST_CAP_NET_ADMIN
#define OVPN_GROUP_NEEDS_ADMIN		.flags = GENL_MCAST_CAP_NET_ADMIN
#else
#define OVPN_GROUP_NEEDS_ADMIN		.flags = GENL_UNS_ADMIN_PERM
#endif

#define ovpn_ipv6_call(function)	(ipv6_stub->function)
#define ovpn_ip6_dst_lookup_flow	(ipv6_stub->ipv6_dst_lookup_flow)

static inline void ovpn_netdev_set_lltx(struct net_device *dev)
{
#ifdef NETIF_F_LLTX
	dev->features |= NETIF_F_LLTX;
#else
	dev->lltx = true;
#endif
}

/* Makes sendfile() and splice() go through ->sendmsg. */
static inline void ovpn_proto_clear_sendpage(struct proto *prot)
{
#ifdef OVPN_HAVE_PROTO_SENDPAGE
	prot->sendpage = NULL;
#endif
}

#endif /* _NET_OVPN_COMPAT_H */
