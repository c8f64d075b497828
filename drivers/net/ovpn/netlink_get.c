// SPDX-License-Identifier: GPL-2.0
/* The "ovpn-dco" commands that read. */

#include "crypto_key.h"
#include "device.h"
#include "netlink.h"

int ovpn_nl_put_path(struct sk_buff *msg, const struct ovpn_path *path,
		     int remote_type, int local_type)
{
	const struct sockaddr_in6 sin6 = {
		.sin6_family = AF_INET6,
		.sin6_port = path->port,
		.sin6_addr = path->remote,
		.sin6_scope_id = path->scope_id,
	};
	const struct sockaddr_in sin = {
		.sin_family = AF_INET,
		.sin_port = path->port,
		.sin_addr.s_addr = ovpn_addr_ipv4(&path->remote),
	};
	bool ipv4 = ovpn_addr_is_ipv4(&path->remote);
	int err;

	err = ipv4 ? nla_put(msg, remote_type, sizeof(sin), &sin) :
		     nla_put(msg, remote_type, sizeof(sin6), &sin6);
	if (err || ipv6_addr_any(&path->local))
		return err;

	return ipv4 ? nla_put_in_addr(msg, local_type, ovpn_addr_ipv4(&path->local)) :
		      nla_put_in6_addr(msg, local_type, &path->local);
}

static int ovpn_nl_put_values(struct sk_buff *msg, int type, const u64 *values,
			      int max, bool zeroes)
{
	struct nlattr *nest = nla_nest_start(msg, type);
	int i;

	if (!nest)
		return -EMSGSIZE;

	for (i = 1; i <= max; i++) {
		if ((values[i] || zeroes) && ovpn_nl_put_u64(msg, i, values[i]))
			return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}

int ovpn_nl_put_counters(struct sk_buff *msg, const struct ovpn_counters *counters,
			 int traffic_type, int drops_type)
{
	return ovpn_nl_put_values(msg, traffic_type, counters->traffic,
				  OVPN_TRAFFIC_MAX, true) ?:
	       ovpn_nl_put_values(msg, drops_type, counters->drops, OVPN_DROP_MAX, false);
}

static int ovpn_nl_put_options(struct sk_buff *msg, const struct ovpn_peer_options *options)
{
	struct nlattr *nest = nla_nest_start(msg, OVPN_GET_PEER_ATTR_OPTIONS);

	if (!nest ||
	    nla_put_u16(msg, OVPN_OPTION_ATTR_MSSFIX, options->mssfix) ||
	    nla_put_u8(msg, OVPN_OPTION_ATTR_FRAMING, options->framing) ||
	    nla_put_u8(msg, OVPN_OPTION_ATTR_DATA_V1, options->data_v1) ||
	    nla_put_u8(msg, OVPN_OPTION_ATTR_PASSTOS, options->passtos) ||
	    nla_put_u8(msg, OVPN_OPTION_ATTR_NO_FLOAT, options->no_float))
		return -EMSGSIZE;

	nla_nest_end(msg, nest);
	return 0;
}

static int ovpn_nl_put_ciphers(struct sk_buff *msg, const struct ovpn_cipher *tx,
			       const struct ovpn_cipher *rx)
{
	if (nla_put_string(msg, OVPN_KEY_ATTR_DRIVER, ovpn_tfm_driver(tx->tfm)) ||
	    ovpn_nl_put_u64(msg, OVPN_KEY_ATTR_TX_PACKET_ID, READ_ONCE(tx->used.packets)) ||
	    ovpn_nl_put_u64(msg, OVPN_KEY_ATTR_RX_PACKET_ID, READ_ONCE(rx->used.packets)) ||
	    ovpn_nl_put_u64(msg, OVPN_KEY_ATTR_TX_BLOCKS, READ_ONCE(tx->used.blocks)) ||
	    ovpn_nl_put_u64(msg, OVPN_KEY_ATTR_RX_BLOCKS, READ_ONCE(rx->used.blocks)))
		return -EMSGSIZE;

	if (!tx->epoch)
		return 0;
	return nla_put_u16(msg, OVPN_KEY_ATTR_TX_EPOCH, tx->epoch) ?:
	       nla_put_u16(msg, OVPN_KEY_ATTR_RX_EPOCH, rx->epoch);
}

static int ovpn_nl_put_key(struct sk_buff *msg, struct ovpn_peer *peer,
			   enum ovpn_key_slot slot)
{
	const struct ovpn_key *key = ovpn_key_in_slot(peer, slot);
	struct nlattr *nest;
	int err;

	if (!key)
		return 0;

	nest = nla_nest_start(msg, OVPN_GET_PEER_ATTR_KEY);
	if (!nest ||
	    nla_put_u8(msg, OVPN_KEY_ATTR_KEY_SLOT, slot) ||
	    nla_put_u8(msg, OVPN_KEY_ATTR_KEY_ID, key->suite.key_id) ||
	    nla_put_u16(msg, OVPN_KEY_ATTR_CIPHER_ALG, key->suite.alg) ||
	    nla_put_u32(msg, OVPN_KEY_ATTR_KEY_LEN, key->suite.key_len) ||
	    nla_put_u8(msg, OVPN_KEY_ATTR_WORN, key->rekey_notified))
		return -EMSGSIZE;

	rcu_read_lock();
	err = ovpn_nl_put_ciphers(msg, rcu_dereference(key->tx), rcu_dereference(key->rx));
	rcu_read_unlock();
	nla_nest_end(msg, nest);
	return err;
}

/* The peer attributes that "ovpn-dco" and "ovpn-dco-v2" have in common. */
int ovpn_nl_put_peer_basics(struct sk_buff *msg, struct ovpn_peer *peer,
			    const u64 *traffic, bool with_path)
{
	struct ovpn_peer_config config;
	const struct in6_addr *ipv4 = &config.addresses[OVPN_IPV4];
	const struct in6_addr *ipv6 = &config.addresses[OVPN_IPV6];

	ovpn_peer_get_config(peer, &config);
	ovpn_endpoint_get_path(peer, &config.path);

	if (nla_put_u32(msg, OVPN_GET_PEER_ATTR_PEER_ID, peer->id) ||
	    (with_path && ovpn_nl_put_path(msg, &config.path,
					   OVPN_GET_PEER_ATTR_SOCKADDR_REMOTE,
					   OVPN_GET_PEER_ATTR_LOCAL_IP)) ||
	    (!ipv6_addr_any(ipv4) &&
	     nla_put_in_addr(msg, OVPN_GET_PEER_ATTR_IPV4, ovpn_addr_ipv4(ipv4))) ||
	    (!ipv6_addr_any(ipv6) && nla_put_in6_addr(msg, OVPN_GET_PEER_ATTR_IPV6, ipv6)) ||
	    nla_put_net16(msg, OVPN_GET_PEER_ATTR_LOCAL_PORT, inet_sk(peer->sk)->inet_sport) ||
	    nla_put_u32(msg, OVPN_GET_PEER_ATTR_KEEPALIVE_INTERVAL,
			config.options.keepalive_interval) ||
	    nla_put_u32(msg, OVPN_GET_PEER_ATTR_KEEPALIVE_TIMEOUT,
			config.options.keepalive_timeout) ||
	    ovpn_nl_put_u64(msg, OVPN_GET_PEER_ATTR_RX_BYTES,
			    traffic[OVPN_TRAFFIC_VPN_RX_BYTES]) ||
	    ovpn_nl_put_u64(msg, OVPN_GET_PEER_ATTR_TX_BYTES,
			    traffic[OVPN_TRAFFIC_VPN_TX_BYTES]) ||
	    nla_put_u32(msg, OVPN_GET_PEER_ATTR_RX_PACKETS,
			traffic[OVPN_TRAFFIC_VPN_RX_PACKETS]) ||
	    nla_put_u32(msg, OVPN_GET_PEER_ATTR_TX_PACKETS,
			traffic[OVPN_TRAFFIC_VPN_TX_PACKETS]))
		return -EMSGSIZE;
	return 0;
}

static int ovpn_nl_put_peer(struct sk_buff *msg, void *object)
{
	struct ovpn_peer *peer = object;
	unsigned long last_rx = READ_ONCE(peer->last_rx);
	struct ovpn_counters counters;

	ovpn_peer_read_counters(peer, &counters);
	if (ovpn_nl_put_peer_basics(msg, peer, counters.traffic, true) ||
	    ovpn_nl_put_u64(msg, OVPN_GET_PEER_ATTR_COOKIE, peer->cookie) ||
	    nla_put_u8(msg, OVPN_GET_PEER_ATTR_TRANSPORT, peer->sk->sk_protocol) ||
	    ovpn_nl_put_options(msg, &peer->options) ||
	    ovpn_nl_put_counters(msg, &counters, OVPN_GET_PEER_ATTR_TRAFFIC,
				 OVPN_GET_PEER_ATTR_DROPS) ||
	    ovpn_nl_put_key(msg, peer, OVPN_KEY_SLOT_PRIMARY) ||
	    ovpn_nl_put_key(msg, peer, OVPN_KEY_SLOT_SECONDARY) ||
	    (READ_ONCE(peer->rx_confirmed) &&
	     ovpn_nl_put_u64(msg, OVPN_GET_PEER_ATTR_LAST_RX_MS,
			     jiffies64_to_msecs(jiffies - last_rx))) ||
	    nla_put_string(msg, OVPN_GET_PEER_ATTR_FAMILY, peer->frontend->name))
		return -EMSGSIZE;
	return 0;
}

static const struct ovpn_message ovpn_nl_peer_message = {
	&ovpn_nl_family, OVPN_CMD_GET_PEER, OVPN_ATTR_GET_PEER, ovpn_nl_put_peer
};

int ovpn_nl_get_peer(struct ovpn_request *req)
{
	return ovpn_message_reply(req->info, &ovpn_nl_peer_message, req->peer);
}

int ovpn_nl_dump_peers(struct sk_buff *msg, struct netlink_callback *cb)
{
	return ovpn_request_dump_peers(msg, cb, &ovpn_nl_frontend, &ovpn_nl_peer_message,
				       true);
}

/* Needs RCU or a reference, but not the device's lock. */
static int ovpn_nl_put_device(struct sk_buff *msg, void *object)
{
	const struct ovpn_ctrl_sock *ctrl_sock;
	struct ovpn_dev *ovpn = object;
	struct ovpn_counters counters;
	char name[IFNAMSIZ];
	u32 portid;

	rcu_read_lock();
	ctrl_sock = rcu_dereference(ovpn->ctrl_sock);
	portid = ctrl_sock ? ctrl_sock->portid : 0;
	rcu_read_unlock();
	strscpy(name, ovpn->dev->name, sizeof(name));
	ovpn_dev_read_counters(ovpn, &counters);

	if (nla_put_u32(msg, OVPN_GET_DEVICE_ATTR_IFINDEX, ovpn->dev->ifindex) ||
	    nla_put_string(msg, OVPN_GET_DEVICE_ATTR_NAME, name) ||
	    nla_put_u8(msg, OVPN_GET_DEVICE_ATTR_MODE, ovpn->mode) ||
	    nla_put_u32(msg, OVPN_GET_DEVICE_ATTR_MTU, READ_ONCE(ovpn->dev->mtu)) ||
	    nla_put_u32(msg, OVPN_GET_DEVICE_ATTR_PEERS, READ_ONCE(ovpn->peer_count)) ||
	    (portid && nla_put_u32(msg, OVPN_GET_DEVICE_ATTR_LISTENER, portid)) ||
	    nla_put_u8(msg, OVPN_GET_DEVICE_ATTR_CLIENT_TO_CLIENT,
		       READ_ONCE(ovpn->client_to_client)) ||
	    ovpn_nl_put_counters(msg, &counters, OVPN_GET_DEVICE_ATTR_TRAFFIC,
				 OVPN_GET_DEVICE_ATTR_DROPS))
		return -EMSGSIZE;

	return ovpn_nl_put_values(msg, OVPN_GET_DEVICE_ATTR_EVENTS, counters.events,
				  OVPN_EVENT_MAX, true);
}

static const struct ovpn_message ovpn_nl_device_message = {
	&ovpn_nl_family, OVPN_CMD_GET_DEVICE, OVPN_ATTR_GET_DEVICE, ovpn_nl_put_device
};

int ovpn_nl_get_device(struct ovpn_request *req)
{
	return ovpn_message_reply(req->info, &ovpn_nl_device_message, req->ovpn);
}

/* Our device with the lowest ifindex above @ifindex. The namespace's list is
 * not sorted, so a dump cannot resume from a position in it.
 */
static struct net_device *ovpn_nl_device_after(struct net *net, int ifindex)
{
	struct net_device *dev, *next = NULL;

	for_each_netdev_rcu(net, dev) {
		if (ovpn_dev_is_ours(dev) && dev->ifindex > ifindex &&
		    (!next || dev->ifindex < next->ifindex))
			next = dev;
	}
	return next;
}

int ovpn_nl_dump_devices(struct sk_buff *msg, struct netlink_callback *cb)
{
	struct ovpn_request req = { .skb = cb->skb, .extack = cb->extack };
	struct net_device *dev;
	struct net *net;
	int err = 0;

	net = ovpn_request_get_net(&req, nlmsg_find_attr(cb->nlh, GENL_HDRLEN,
							 OVPN_ATTR_NETNSID));
	if (IS_ERR(net))
		return PTR_ERR(net);

	rcu_read_lock();
	while (!err && (dev = ovpn_nl_device_after(net, cb->args[0]))) {
		err = ovpn_message_dump(msg, cb, &ovpn_nl_device_message, netdev_priv(dev));
		if (!err)
			cb->args[0] = dev->ifindex;
	}
	rcu_read_unlock();
	put_net(net);
	return msg->len ?: err;
}

static int ovpn_nl_put_cipher(struct sk_buff *msg, void *object)
{
	enum ovpn_cipher_alg alg = *(enum ovpn_cipher_alg *)object;
	struct crypto_aead *tfm = ovpn_cipher_alloc_tfm(alg);
	int err = nla_put_u16(msg, OVPN_GET_CIPHER_ATTR_CIPHER_ALG, alg);

	if (IS_ERR(tfm))
		return err;

	err = err ?: nla_put_string(msg, OVPN_GET_CIPHER_ATTR_DRIVER, ovpn_tfm_driver(tfm));
	if (tfm)
		crypto_free_aead(tfm);
	return err;
}

static const struct ovpn_message ovpn_nl_cipher_message = {
	&ovpn_nl_family, OVPN_CMD_GET_CIPHER, OVPN_ATTR_GET_CIPHER, ovpn_nl_put_cipher
};

int ovpn_nl_dump_ciphers(struct sk_buff *msg, struct netlink_callback *cb)
{
	enum ovpn_cipher_alg alg;
	int err = 0;

	for (alg = cb->args[0] + 1; !err && alg <= OVPN_CIPHER_ALG_CHACHA20_POLY1305; alg++) {
		err = ovpn_message_dump(msg, cb, &ovpn_nl_cipher_message, &alg);
		if (!err)
			cb->args[0] = alg;
	}
	return msg->len ?: err;
}
