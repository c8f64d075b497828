/* SPDX-License-Identifier: GPL-2.0 */
/* Every difference between the kernels that we build on. The Makefile probes
 * the OVPN_HAVE_* features.
 */
#ifndef _NET_OVPN_COMPAT_H
#define _NET_OVPN_COMPAT_H

#include <linux/crypto.h>
#include <linux/local_lock.h>
#include <linux/netdevice.h>
#include <net/genetlink.h>
#include <net/ip6_fib.h>
#include <net/ip6_route.h>
#include <net/rtnetlink.h>
#include <net/sock.h>
#include <net/udp_tunnel.h>

#ifdef OVPN_HAVE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifdef OVPN_HAVE_GSO_H
#include <net/gso.h>
#endif

#ifdef OVPN_HAVE_CRYPTO_DONE_DATA
#define ovpn_crypto_done_arg		void
#define ovpn_crypto_done_data(arg)	(arg)
#else
#define ovpn_crypto_done_arg		struct crypto_async_request
#define ovpn_crypto_done_data(arg)	((arg)->data)
#endif

#ifdef OVPN_HAVE_CHACHA_STATE
#define OVPN_CHACHA_STATE(name)		struct chacha_state name
#define ovpn_chacha_state_arg(state)	(&(state))
#else
#define OVPN_CHACHA_STATE(name)		u32 name[CHACHA_STATE_WORDS]
#define ovpn_chacha_state_arg(state)	(state)
#endif

/* Notifications reveal the addresses of clients, so joining the multicast group
 * needs CAP_NET_ADMIN.
 */
#ifdef GENL_MCAST_CAP_NET_ADMIN
#define OVPN_GROUP_NEEDS_ADMIN		.flags = GENL_MCAST_CAP_NET_ADMIN
#else
#define OVPN_GROUP_NEEDS_ADMIN		.flags = GENL_UNS_ADMIN_PERM
#endif

#ifdef OVPN_HAVE_IPV6_STUB
#include <net/ipv6_stubs.h>
#define ovpn_fib6_lookup_fn		(ipv6_stub->fib6_lookup)
#define ovpn_ip6_dst_lookup_flow	(ipv6_stub->ipv6_dst_lookup_flow)
#else
#define ovpn_ip6_dst_lookup_flow	ip6_dst_lookup_flow
/* Without the stubs, fib6_lookup() is exported only for that one module. */
#if !defined(MODULE) || IS_MODULE(CONFIG_NFT_FIB_IPV6)
#define ovpn_fib6_lookup_fn		fib6_lookup
#endif
#endif

#if IS_ENABLED(CONFIG_IPV6)
/* The route that the policy rules choose for @fl6, or NULL. Under RCU. */
static inline struct fib6_info *ovpn_fib6_rules_lookup(struct net *net, struct flowi6 *fl6,
						       int flags)
{
#ifdef ovpn_fib6_lookup_fn
	struct fib6_result res = {};

	if (ovpn_fib6_lookup_fn(net, fl6->flowi6_oif, fl6, &res, flags) ||
	    res.f6i == net->ipv6.fib6_null_entry)
		return NULL;
	return res.f6i;
#else
	/* This allocates a dst. The lookups that cache theirs share it among the
	 * routes that use one nexthop object, so its ->from may be another route.
	 */
	struct dst_entry *dst = ip6_route_lookup(net, fl6, NULL, flags);
	struct fib6_info *route = rcu_dereference(container_of(dst, struct rt6_info, dst)->from);

	dst_release(dst);
	return route;
#endif
}
#endif

/* On kernels without local_lock_nested_bh(), disabling bottom halves excludes
 * other users of per-CPU data even on PREEMPT_RT.
 */
#ifndef local_lock_nested_bh
#define local_lock_nested_bh(lock)	((void)(lock))
#define local_unlock_nested_bh(lock)	((void)(lock))
#endif

/* Defines a struct ubuf_info with one reference, to copy from. */
#ifdef OVPN_HAVE_UBUF_INFO_OPS
#define OVPN_DEFINE_UBUF_INFO(name, function, skb_flags)			\
	static const struct ubuf_info name = {					\
		.ops = &(const struct ubuf_info_ops){ .complete = function },	\
		.refcnt = REFCOUNT_INIT(1),					\
		.flags = skb_flags,						\
	}
#else
#define OVPN_DEFINE_UBUF_INFO(name, function, skb_flags)			\
	static const struct ubuf_info name = {					\
		.callback = function,						\
		.refcnt = REFCOUNT_INIT(1),					\
		.flags = skb_flags,						\
	}
#endif

#ifndef OVPN_HAVE_FRAGS_READABLE
static inline bool skb_frags_readable(const struct sk_buff *skb)
{
	return true;
}
#endif

#ifndef __uninitialized
#define __uninitialized
#endif

#ifdef OVPN_HAVE_WQ_PERCPU
#define OVPN_WQ_PERCPU			WQ_PERCPU
#else
#define OVPN_WQ_PERCPU			0
#endif

#ifdef OVPN_HAVE_NEWLINK_PARAMS
#define OVPN_NEWLINK_ARGS	struct net_device *dev, struct rtnl_newlink_params *params
#define OVPN_NEWLINK_DATA	(params->data)
#else
#define OVPN_NEWLINK_ARGS	struct net *src_net, struct net_device *dev, \
				struct nlattr *tb[], struct nlattr *link_data[]
#define OVPN_NEWLINK_DATA	link_data
#endif

#ifdef OVPN_HAVE_RECVMSG_ADDR_LEN
#define OVPN_RECVMSG_FLAGS	flags, int *addr_len
#else
#define OVPN_RECVMSG_FLAGS	flags
#endif

#ifdef OVPN_HAVE_TUNNEL_CB_FLAGS
#define ovpn_udp_tunnel6_xmit_skb(...)	udp_tunnel6_xmit_skb(__VA_ARGS__, 0)
#else
#define ovpn_udp_tunnel6_xmit_skb	udp_tunnel6_xmit_skb
#endif

static inline void ovpn_udp_tunnel_setup(struct socket *sock,
					 struct udp_tunnel_sock_cfg *cfg)
{
#ifdef OVPN_HAVE_TUNNEL_SETUP_SK
	setup_udp_tunnel_sock(sock_net(sock->sk), sock->sk, cfg);
#else
	setup_udp_tunnel_sock(sock_net(sock->sk), sock, cfg);
#endif
}

/* Sets UDP_GRO, and returns what it was. */
static inline bool ovpn_udp_swap_gro(struct sock *sk, bool on)
{
#ifdef OVPN_HAVE_UDP_FLAGS
	bool was = udp_test_bit(GRO_ENABLED, sk);

	udp_assign_bit(GRO_ENABLED, sk, on);
#else
	bool was = udp_sk(sk)->gro_enabled;

	udp_sk(sk)->gro_enabled = on;
#endif
	return was;
}

static inline void ovpn_netdev_set_lltx(struct net_device *dev)
{
#ifdef NETIF_F_LLTX
	dev->features |= NETIF_F_LLTX;
#else
	dev->lltx = true;
#endif
}

static inline unsigned int ovpn_gro_ipv4_max_size(const struct net_device *dev)
{
#ifdef OVPN_HAVE_GRO_IPV4_MAX_SIZE
	return READ_ONCE(dev->gro_ipv4_max_size);
#else
	return READ_ONCE(dev->gro_max_size);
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
