// SPDX-License-Identifier: GPL-2.0
/* Sends datagrams as the socket itself would: by its mark, device and address. */

#include <net/addrconf.h>
#include <net/inet_ecn.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/udp_tunnel.h>

#include "device.h"
#include "tx.h"
#include "udp.h"

/* The way to a peer. @dst is held. */
struct ovpn_way {
	const struct ovpn_path *path;
	struct ovpn_route_key key;
	struct dst_entry *dst;
	struct in6_addr source;
};

static void ovpn_way_init(struct ovpn_way *way, const struct sock *sk,
			  const struct ovpn_path *path, u32 serial)
{
	way->path = path;
	way->key.serial = serial;
	way->key.mark = READ_ONCE(sk->sk_mark);
	way->key.oif = path->scope_id ?: READ_ONCE(sk->sk_bound_dev_if);
}

static int ovpn_way_find4(struct ovpn_way *way, struct sock *sk, bool pinned)
{
	__be32 bound = READ_ONCE(inet_sk(sk)->inet_saddr);
	struct net *net = sock_net(sk);
	struct flowi4 fl4;
	struct rtable *rt;

	flowi4_init_output(&fl4, way->key.oif, way->key.mark, 0, RT_SCOPE_UNIVERSE,
			   IPPROTO_UDP, inet_sk_flowi_flags(sk),
			   ovpn_addr_ipv4(&way->path->remote),
			   pinned ? ovpn_addr_ipv4(&way->path->local) : bound,
			   way->path->port, inet_sk(sk)->inet_sport, sk->sk_uid);
	security_sk_classify_flow(sk, flowi4_to_flowi_common(&fl4));
	rt = ip_route_output_flow(net, &fl4, sk);
	if (IS_ERR(rt))
		return PTR_ERR(rt);

	way->dst = &rt->dst;
	ipv6_addr_set_v4mapped(fl4.saddr, &way->source);
	return 0;
}

static int ovpn_way_find6(struct ovpn_way *way, struct sock *sk, bool pinned)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct net *net = sock_net(sk);
	struct flowi6 fl6 = {
		.flowi6_oif = way->key.oif,
		.flowi6_mark = way->key.mark,
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_uid = sk->sk_uid,
		.daddr = way->path->remote,
		.saddr = pinned ? way->path->local : sk->sk_v6_rcv_saddr,
		.fl6_dport = way->path->port,
		.fl6_sport = inet_sk(sk)->inet_sport,
	};

	if (pinned && !ipv6_chk_addr(net, &fl6.saddr,
				     dev_get_by_index_rcu(net, way->key.oif), 0))
		return -EADDRNOTAVAIL;

	security_sk_classify_flow(sk, flowi6_to_flowi_common(&fl6));
	way->dst = ovpn_ip6_dst_lookup_flow(net, sk, &fl6, NULL);
	way->source = fl6.saddr;
	return PTR_ERR_OR_ZERO(way->dst);
#else
	return -EAFNOSUPPORT;
#endif
}

static int ovpn_way_find(struct ovpn_way *way, struct sock *sk, bool pinned)
{
	return ovpn_addr_is_ipv4(&way->path->remote) ?
	       ovpn_way_find4(way, sk, pinned) : ovpn_way_find6(way, sk, pinned);
}

/* Returns 0, or why nothing can be sent. */
static enum ovpn_drop ovpn_way_route(struct ovpn_way *way, struct ovpn_peer *peer,
				     bool pinned)
{
	/* A pinned address may have gone from the host. */
	if ((!pinned || ovpn_way_find(way, peer->sk, true)) &&
	    ovpn_way_find(way, peer->sk, false))
		return OVPN_DROP_TX_NO_ROUTE;

	if (READ_ONCE(way->dst->dev) == peer->ovpn->dev) {
		dst_release(way->dst);
		return OVPN_DROP_TX_LOOP;
	}
	return 0;
}

static bool ovpn_way_recall(struct ovpn_way *way, struct ovpn_peer *peer)
{
	struct rtable *rt;
	__be32 source;

	if (unlikely(memcmp(&way->key, &peer->route_for, sizeof(way->key)))) {
		peer->route_for = way->key;
		dst_cache_reset(&peer->route);
		return false;
	}

#if IS_ENABLED(CONFIG_IPV6)
	if (!ovpn_addr_is_ipv4(&way->path->remote)) {
		way->dst = dst_cache_get_ip6(&peer->route, &way->source);
		return way->dst;
	}
#endif
	rt = dst_cache_get_ip4(&peer->route, &source);
	if (!rt)
		return false;

	way->dst = &rt->dst;
	ipv6_addr_set_v4mapped(source, &way->source);
	return true;
}

static void ovpn_way_remember(struct ovpn_way *way, struct ovpn_peer *peer)
{
	if (ovpn_addr_is_ipv4(&way->source))
		dst_cache_set_ip4(&peer->route, way->dst, ovpn_addr_ipv4(&way->source));
#if IS_ENABLED(CONFIG_IPV6)
	else
		dst_cache_set_ip6(&peer->route, way->dst, &way->source);
#endif
}

/* Whether the routes would have us send from @path->local anyway. */
bool ovpn_udp_source_is_default(struct ovpn_peer *peer, const struct ovpn_path *path)
{
	struct ovpn_way way;

	ovpn_way_init(&way, peer->sk, path, 0);
	if (ovpn_way_find(&way, peer->sk, false))
		return false;

	dst_release(way.dst);
	return ipv6_addr_equal(&way.source, &path->local);
}

static u8 ovpn_outer_dsfield(const struct ovpn_peer *peer, u8 of_socket, u8 inner)
{
	bool passtos = READ_ONCE(peer->options.passtos);

	return INET_ECN_encapsulate(passtos ? inner : of_socket, inner);
}

/* DF only on demand, and only if the path is not known to be too narrow: such a
 * record is fragmented rather than lost.
 */
static __be16 ovpn_outer_df(const struct sock *sk, const struct dst_entry *dst,
			    const struct sk_buff *skb)
{
	unsigned int len = skb_shinfo(skb)->gso_size ?: skb->len;

	if (likely(READ_ONCE(inet_sk(sk)->pmtudisc) != IP_PMTUDISC_DO) ||
	    sizeof(struct iphdr) + sizeof(struct udphdr) + len > dst_mtu(dst))
		return 0;
	return htons(IP_DF);
}

static void ovpn_udp_xmit(struct ovpn_peer *peer, const struct ovpn_way *way,
			  struct sk_buff *skb, u8 inner_dsfield)
{
	struct dst_entry *dst = dst_clone(way->dst);
	const struct ovpn_path *path = way->path;
	struct sock *sk = peer->sk;
	struct inet_sock *inet = inet_sk(sk);
	int ttl;
	u8 tos;

	/* Without a device, the tunnel helpers leave the counting to us. */
	skb->dev = NULL;
	skb->mark = way->key.mark;
	skb->priority = READ_ONCE(sk->sk_priority);
	skb->ignore_df = 1;
	/* One flow hash and one transmit queue, whichever CPU sends: a stock
	 * peer forgives only 64 packets of reordering.
	 */
	skb_set_hash(skb, peer->flow_hash, PKT_HASH_TYPE_L4);
	skb->ooo_okay = 1;
#ifdef CONFIG_XPS
	skb->sender_cpu = peer->home_cpu + 1;
#endif

	if (ovpn_addr_is_ipv4(&path->remote)) {
		ttl = READ_ONCE(inet->uc_ttl);
		skb->protocol = htons(ETH_P_IP);
		tos = ovpn_outer_dsfield(peer, READ_ONCE(inet->tos), inner_dsfield);
		ovpn_udp_tunnel_xmit_skb(container_of(dst, struct rtable, dst), sk, skb,
					 ovpn_addr_ipv4(&way->source),
					 ovpn_addr_ipv4(&path->remote), tos,
					 ttl < 0 ? ip4_dst_hoplimit(dst) : ttl,
					 ovpn_outer_df(sk, dst, skb),
					 inet->inet_sport, path->port, false, false);
		return;
	}

#if IS_ENABLED(CONFIG_IPV6)
	/* The socket's IPv6 part is there even if IPV6_ADDRFORM has hidden it. */
	ttl = inet->pinet6->hop_limit;
	skb->protocol = htons(ETH_P_IPV6);
	tos = ovpn_outer_dsfield(peer, inet->pinet6->tclass, inner_dsfield);
	ovpn_udp_tunnel6_xmit_skb(dst, sk, skb, NULL, (struct in6_addr *)&way->source,
				  (struct in6_addr *)&path->remote, tos,
				  ttl < 0 ? ip6_dst_hoplimit(dst) : ttl, 0,
				  inet->inet_sport, path->port, false);
#endif
}

/* For a GSO packet the tunnel helpers only seed the checksum. */
static void ovpn_udp_make_gso(struct sk_buff *skb, const struct ovpn_output *output)
{
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = output->record_len;
	skb_shinfo(skb)->gso_segs = output->tally.link_packets;
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_headroom(skb) - sizeof(struct udphdr);
	skb->csum_offset = offsetof(struct udphdr, check);
}

/* IPsec does not take UDP GSO on every kernel. */
static void ovpn_udp_xmit_singly(struct ovpn_peer *peer, const struct ovpn_way *way,
				 struct sk_buff *skb, const struct ovpn_output *output)
{
	struct sk_buff *single;
	unsigned int offset, len;

	for (offset = 0; offset < skb->len; offset += len) {
		len = min_t(unsigned int, output->record_len, skb->len - offset);
		single = alloc_skb(OVPN_HEADROOM + len, GFP_ATOMIC | __GFP_NOWARN);
		if (!single) {
			ovpn_count_drop(peer, OVPN_DROP_TX_NO_MEMORY, 1);
			continue;
		}
		skb_reserve(single, OVPN_HEADROOM);
		skb_copy_bits(skb, offset, skb_put(single, len), len);
		ovpn_udp_xmit(peer, way, single, output->dsfield);
	}
	consume_skb(skb);
}

static void ovpn_udp_send_output(struct ovpn_peer *peer, const struct ovpn_way *way,
				 struct sk_buff *skb)
{
	struct ovpn_output output = *ovpn_output(skb);

	ovpn_count_tx(peer, &output.tally);
	if (output.tally.link_packets > 1) {
		if (unlikely(dst_xfrm(way->dst))) {
			ovpn_udp_xmit_singly(peer, way, skb, &output);
			return;
		}
		ovpn_udp_make_gso(skb, &output);
		ovpn_count_event(peer->ovpn, OVPN_EVENT_TX_GSO_BATCHES, 1);
	}
	ovpn_udp_xmit(peer, way, skb, output.dsfield);
}

/* Only from the CPU that is finishing the peer's transmit lane. */
void ovpn_udp_send(struct ovpn_peer *peer, struct sk_buff_head *outputs)
{
	const struct ovpn_endpoint *endpoint = rcu_dereference(peer->endpoint);
	enum ovpn_drop why;
	struct ovpn_way way;
	struct sk_buff *skb;

	ovpn_way_init(&way, peer->sk, &endpoint->path, endpoint->serial);
	if (!ovpn_way_recall(&way, peer)) {
		why = ovpn_way_route(&way, peer, endpoint->pinned);
		if (unlikely(why)) {
			ovpn_output_drop_all(peer, outputs, why);
			return;
		}
		ovpn_way_remember(&way, peer);
	}

	while ((skb = __skb_dequeue(outputs)))
		ovpn_udp_send_output(peer, &way, skb);
	dst_release(way.dst);
}

int ovpn_udp_send_control(struct ovpn_peer *peer, struct sk_buff *skb)
{
	const struct ovpn_endpoint *endpoint = rcu_dereference(peer->endpoint);
	struct ovpn_way way;
	enum ovpn_drop why;

	ovpn_way_init(&way, peer->sk, &endpoint->path, endpoint->serial);
	why = ovpn_way_route(&way, peer, endpoint->pinned);
	if (why) {
		ovpn_count_drop(peer, why, 1);
		kfree_skb(skb);
		return -ENETUNREACH;
	}

	ovpn_udp_xmit(peer, &way, skb, 0);
	dst_release(way.dst);
	return 0;
}
