// SPDX-License-Identifier: GPL-2.0
/* Sending on UDP. Datagrams are routed as the socket's own would be: by its
 * mark, bound device and address.
 */

#include <net/addrconf.h>
#include <net/inet_ecn.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/udp_tunnel.h>

#include "device.h"
#include "tx.h"
#include "udp.h"

/* The least path MTU that Linux believes, by default. */
#define OVPN_UDP_UNFRAGMENTED_LEN 552

/* The outer route to a peer, and the source address to use. @dst is held. */
struct ovpn_udp_route {
	const struct ovpn_path *path;
	struct ovpn_route_key key;
	struct dst_entry *dst;
	struct in6_addr source;
};

static void ovpn_udp_route_init(struct ovpn_udp_route *route, const struct sock *sk,
				const struct ovpn_path *path, u32 serial)
{
	route->path = path;
	route->key.serial = serial;
	route->key.mark = READ_ONCE(sk->sk_mark);
	route->key.oif = path->scope_id ?: READ_ONCE(sk->sk_bound_dev_if);
}

static int ovpn_udp_route_lookup4(struct ovpn_udp_route *route, struct sock *sk, bool pinned)
{
	__be32 bound = READ_ONCE(inet_sk(sk)->inet_saddr);
	struct net *net = sock_net(sk);
	struct flowi4 fl4;
	struct rtable *rt;

	flowi4_init_output(&fl4, route->key.oif, route->key.mark, 0, RT_SCOPE_UNIVERSE,
			   IPPROTO_UDP, inet_sk_flowi_flags(sk),
			   ovpn_addr_ipv4(&route->path->remote),
			   pinned ? ovpn_addr_ipv4(&route->path->local) : bound,
			   route->path->port, inet_sk(sk)->inet_sport, sk->sk_uid);
	security_sk_classify_flow(sk, flowi4_to_flowi_common(&fl4));
	rt = ip_route_output_flow(net, &fl4, sk);
	if (IS_ERR(rt))
		return PTR_ERR(rt);

	route->dst = &rt->dst;
	ipv6_addr_set_v4mapped(fl4.saddr, &route->source);
	return 0;
}

static int ovpn_udp_route_lookup6(struct ovpn_udp_route *route, struct sock *sk, bool pinned)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct net *net = sock_net(sk);
	struct flowi6 fl6 = {
		.flowi6_oif = route->key.oif,
		.flowi6_mark = route->key.mark,
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_uid = sk->sk_uid,
		.daddr = route->path->remote,
		.saddr = pinned ? route->path->local : sk->sk_v6_rcv_saddr,
		.fl6_dport = route->path->port,
		.fl6_sport = inet_sk(sk)->inet_sport,
	};

	if (pinned && !ipv6_chk_addr(net, &fl6.saddr,
				     dev_get_by_index_rcu(net, route->key.oif), 0))
		return -EADDRNOTAVAIL;

	security_sk_classify_flow(sk, flowi6_to_flowi_common(&fl6));
	route->dst = ovpn_ip6_dst_lookup_flow(net, sk, &fl6, NULL);
	route->source = fl6.saddr;
	return PTR_ERR_OR_ZERO(route->dst);
#else
	return -EAFNOSUPPORT;
#endif
}

static int ovpn_udp_route_lookup(struct ovpn_udp_route *route, struct sock *sk, bool pinned)
{
	return ovpn_addr_is_ipv4(&route->path->remote) ?
	       ovpn_udp_route_lookup4(route, sk, pinned) :
	       ovpn_udp_route_lookup6(route, sk, pinned);
}

/* Returns 0, or why nothing can be sent. */
static enum ovpn_drop ovpn_udp_route_get(struct ovpn_udp_route *route, struct ovpn_peer *peer,
					 bool pinned)
{
	/* A pinned address may have gone from the host. */
	if ((!pinned || ovpn_udp_route_lookup(route, peer->sk, true)) &&
	    ovpn_udp_route_lookup(route, peer->sk, false))
		return OVPN_DROP_TX_NO_ROUTE;

	if (READ_ONCE(route->dst->dev) == peer->ovpn->dev) {
		dst_release(route->dst);
		return OVPN_DROP_TX_LOOP;
	}
	return 0;
}

static bool ovpn_udp_route_cache_get(struct ovpn_udp_route *route, struct ovpn_peer *peer)
{
	struct rtable *rt;
	__be32 source;

	if (unlikely(memcmp(&route->key, &peer->route_key, sizeof(route->key)))) {
		peer->route_key = route->key;
		dst_cache_reset(&peer->route);
		return false;
	}

#if IS_ENABLED(CONFIG_IPV6)
	if (!ovpn_addr_is_ipv4(&route->path->remote)) {
		route->dst = dst_cache_get_ip6(&peer->route, &route->source);
		return route->dst;
	}
#endif
	rt = dst_cache_get_ip4(&peer->route, &source);
	if (!rt)
		return false;

	route->dst = &rt->dst;
	ipv6_addr_set_v4mapped(source, &route->source);
	return true;
}

static void ovpn_udp_route_cache_set(struct ovpn_udp_route *route, struct ovpn_peer *peer)
{
	if (ovpn_addr_is_ipv4(&route->source))
		dst_cache_set_ip4(&peer->route, route->dst, ovpn_addr_ipv4(&route->source));
#if IS_ENABLED(CONFIG_IPV6)
	else
		dst_cache_set_ip6(&peer->route, route->dst, &route->source);
#endif
}

/* Whether the routes would have us send from @path->local anyway. */
bool ovpn_udp_source_is_default(struct ovpn_peer *peer, const struct ovpn_path *path)
{
	struct ovpn_udp_route route;

	ovpn_udp_route_init(&route, peer->sk, path, 0);
	if (ovpn_udp_route_lookup(&route, peer->sk, false))
		return false;

	dst_release(route.dst);
	return ipv6_addr_equal(&route.source, &path->local);
}

static u8 ovpn_outer_dsfield(const struct ovpn_peer *peer, u8 of_socket, u8 inner)
{
	bool passtos = READ_ONCE(peer->options.passtos);

	return INET_ECN_encapsulate(passtos ? inner : of_socket, inner);
}

/* Sets DF only if the socket has IP_PMTUDISC_DO and the record fits the known
 * path MTU. A larger record is fragmented rather than lost.
 */
static __be16 ovpn_outer_df(const struct sock *sk, const struct dst_entry *dst,
			    const struct sk_buff *skb)
{
	unsigned int len = skb_shinfo(skb)->gso_size ?: skb->len;

	if (likely(READ_ONCE(inet_sk(sk)->pmtudisc) != IP_PMTUDISC_DO) || ip_mtu_locked(dst) ||
	    sizeof(struct iphdr) + sizeof(struct udphdr) + len > dst_mtu(dst))
		return 0;
	return htons(IP_DF);
}

/* udp_tunnel_xmit_skb() would hash the addresses for each datagram, to find its id.
 * That is a tenth of the cost of a short one, which no router will fragment. So it
 * takes its id from a counter, as those of a connected socket do.
 */
static void ovpn_udp_xmit4(struct ovpn_peer *peer, const struct ovpn_udp_route *route,
			   struct sk_buff *skb, u8 inner_dsfield)
{
	__be32 daddr = ovpn_addr_ipv4(&route->path->remote);
	__be32 saddr = ovpn_addr_ipv4(&route->source);
	struct sock *sk = peer->sk;
	struct inet_sock *inet = inet_sk(sk);
	__be16 df = ovpn_outer_df(sk, route->dst, skb);
	int ttl = READ_ONCE(inet->uc_ttl);
	struct udphdr *uh;
	struct iphdr *iph;

	uh = __skb_push(skb, sizeof(*uh));
	skb_reset_transport_header(skb);
	*uh = (struct udphdr){
		.source = inet->inet_sport,
		.dest = route->path->port,
		.len = htons(skb->len),
	};
	udp_set_csum(false, skb, saddr, daddr, skb->len);

	iph = __skb_push(skb, sizeof(*iph));
	skb_reset_network_header(skb);
	*iph = (struct iphdr){
		.version = 4,
		.ihl = sizeof(*iph) / 4,
		.tos = ovpn_outer_dsfield(peer, READ_ONCE(inet->tos), inner_dsfield),
		.frag_off = df,
		.ttl = ttl < 0 ? ip4_dst_hoplimit(route->dst) : ttl,
		.protocol = IPPROTO_UDP,
		.saddr = saddr,
		.daddr = daddr,
	};
	if (skb->len <= OVPN_UDP_UNFRAGMENTED_LEN)
		iph->id = htons(atomic_inc_return(&peer->ip_id));
	else
		__ip_select_ident(sock_net(sk), iph, skb_shinfo(skb)->gso_segs ?: 1);

	skb->protocol = htons(ETH_P_IP);
	memset(IPCB(skb), 0, sizeof(*IPCB(skb)));
	skb_dst_set(skb, dst_clone(route->dst));
	ip_local_out(sock_net(sk), sk, skb);
}

static void ovpn_udp_xmit6(struct ovpn_peer *peer, const struct ovpn_udp_route *route,
			   struct sk_buff *skb, u8 inner_dsfield)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct inet_sock *inet = inet_sk(peer->sk);
	/* The socket's IPv6 part is there even if IPV6_ADDRFORM has hidden it. */
	u8 tclass = ovpn_outer_dsfield(peer, inet->pinet6->tclass, inner_dsfield);
	int ttl = inet->pinet6->hop_limit;

	skb->protocol = htons(ETH_P_IPV6);
	ovpn_udp_tunnel6_xmit_skb(dst_clone(route->dst), peer->sk, skb, NULL,
				  (struct in6_addr *)&route->source,
				  (struct in6_addr *)&route->path->remote, tclass,
				  ttl < 0 ? ip6_dst_hoplimit(route->dst) : ttl, 0,
				  inet->inet_sport, route->path->port, false);
#endif
}

static void ovpn_udp_xmit(struct ovpn_peer *peer, const struct ovpn_udp_route *route,
			  struct sk_buff *skb, u8 inner_dsfield, struct sk_buff *plain)
{
	struct sock *sk = peer->sk;

	skb_set_owner_w(skb, sk);
	if (plain)
		ovpn_tx_hold_senders(skb, plain);
	/* Without a device, the IPv6 tunnel helper leaves the counting to us. */
	skb->dev = NULL;
	skb->mark = route->key.mark;
	skb->priority = READ_ONCE(sk->sk_priority);
	skb->ignore_df = 1;
	/* Use one flow hash and one transmit queue, whichever CPU sends:
	 * OpenVPN's default replay window allows only 64 packets of reordering.
	 */
	skb_set_hash(skb, peer->flow_hash, PKT_HASH_TYPE_L4);
	skb->ooo_okay = 1;
#ifdef CONFIG_XPS
	skb->sender_cpu = peer->home_cpu + 1;
#endif

	if (ovpn_addr_is_ipv4(&route->path->remote))
		ovpn_udp_xmit4(peer, route, skb, inner_dsfield);
	else
		ovpn_udp_xmit6(peer, route, skb, inner_dsfield);
}

/* For a GSO packet, udp_set_csum() and its IPv6 twin only seed the checksum. */
static void ovpn_udp_make_gso(struct sk_buff *skb, const struct ovpn_tx_cb *cb)
{
	skb_shinfo(skb)->gso_size = cb->record_len;
	skb_shinfo(skb)->gso_segs = cb->stats.link_packets;
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_headroom(skb) - sizeof(struct udphdr);
	skb->csum_offset = offsetof(struct udphdr, check);
}

/* IPsec does not take UDP GSO on every kernel. */
static void ovpn_udp_xmit_singly(struct ovpn_peer *peer, const struct ovpn_udp_route *route,
				 struct sk_buff *skb, const struct ovpn_tx_cb *cb)
{
	struct sk_buff *single, *plain;
	unsigned int offset, len;

	for (offset = 0; offset < skb->len; offset += len) {
		len = min_t(unsigned int, cb->record_len, skb->len - offset);
		plain = offset + len == skb->len ? cb->plain : NULL;
		single = alloc_skb(OVPN_HEADROOM + len, GFP_ATOMIC | __GFP_NOWARN);
		if (!single) {
			ovpn_count_drop(peer, OVPN_DROP_TX_NO_MEMORY, 1);
			ovpn_tx_free_plain(plain);
			continue;
		}
		skb_reserve(single, OVPN_HEADROOM);
		skb_copy_bits(skb, offset, skb_put(single, len), len);
		ovpn_udp_xmit(peer, route, single, cb->dsfield, plain);
	}
	consume_skb(skb);
}

/* @backlog is the memory of earlier datagrams that have not left the host. */
static void ovpn_udp_send_skb(struct ovpn_peer *peer, const struct ovpn_udp_route *route,
			      struct sk_buff *skb, int backlog)
{
	struct ovpn_tx_cb cb = *ovpn_tx_cb(skb);

	if (unlikely(backlog > OVPN_UDP_DATA_LIMIT)) {
		ovpn_tx_drop(peer, skb, OVPN_DROP_TX_QUEUE_FULL);
		return;
	}

	/* The outer device keeps up, so no sender need be held back. */
	if (!backlog) {
		ovpn_tx_free_plain(cb.plain);
		cb.plain = NULL;
	}

	/* Some cards, such as stmmac, choose the transmit queue by the GSO type.
	 * So single records have one too, as single TCP segments do.
	 */
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	ovpn_count_tx(peer, &cb.stats);
	if (cb.stats.link_packets > 1) {
		if (unlikely(dst_xfrm(route->dst))) {
			ovpn_udp_xmit_singly(peer, route, skb, &cb);
			return;
		}
		ovpn_udp_make_gso(skb, &cb);
		ovpn_count_event(peer->ovpn, OVPN_EVENT_TX_GSO_BATCHES, 1);
	}
	ovpn_udp_xmit(peer, route, skb, cb.dsfield, cb.plain);
}

/* Only for the CPU that is finishing the peer's transmit queue, which is why
 * the route cache needs no lock.
 */
void ovpn_udp_send(struct ovpn_peer *peer, struct sk_buff_head *skbs)
{
	const struct ovpn_endpoint *endpoint = rcu_dereference(peer->endpoint);
	int backlog = sk_wmem_alloc_get(peer->sk);
	struct ovpn_udp_route route;
	struct sk_buff *skb;
	enum ovpn_drop why;

	ovpn_udp_route_init(&route, peer->sk, &endpoint->path, endpoint->serial);
	if (!ovpn_udp_route_cache_get(&route, peer)) {
		why = ovpn_udp_route_get(&route, peer, endpoint->pinned);
		if (unlikely(why)) {
			ovpn_tx_drop_all(peer, skbs, why);
			return;
		}
		ovpn_udp_route_cache_set(&route, peer);
	}

	while ((skb = __skb_dequeue(skbs)))
		ovpn_udp_send_skb(peer, &route, skb, backlog);
	dst_release(route.dst);
}

int ovpn_udp_send_control(struct ovpn_peer *peer, struct sk_buff *skb)
{
	const struct ovpn_endpoint *endpoint = rcu_dereference(peer->endpoint);
	struct ovpn_udp_route route;
	enum ovpn_drop why;

	if (sk_wmem_alloc_get(peer->sk) > OVPN_UDP_CONTROL_LIMIT) {
		kfree_skb(skb);
		return -ENOBUFS;
	}

	ovpn_udp_route_init(&route, peer->sk, &endpoint->path, endpoint->serial);
	why = ovpn_udp_route_get(&route, peer, endpoint->pinned);
	if (why) {
		ovpn_count_drop(peer, why, 1);
		kfree_skb(skb);
		return -ENETUNREACH;
	}

	ovpn_udp_xmit(peer, &route, skb, 0, NULL);
	dst_release(route.dst);
	return 0;
}
