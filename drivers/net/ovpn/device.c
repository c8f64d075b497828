// SPDX-License-Identifier: GPL-2.0
/* The network device and its link kind. */

#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/inetdevice.h>
#include <net/ip_tunnels.h>
#include <net/rtnetlink.h>

#include "ctrl_sock.h"
#include "device.h"
#include "peer.h"
#include "route.h"
#include "rx.h"
#include "tx.h"

/* Fits a 1,500-byte path, with IPv6 and UDP outside. */
#define OVPN_DEFAULT_MTU 1428

#define OVPN_FEATURES (NETIF_F_SG | NETIF_F_FRAGLIST | NETIF_F_HIGHDMA | \
		       NETIF_F_HW_CSUM | NETIF_F_ALL_TSO | NETIF_F_GSO_UDP_L4)

static int ovpn_dev_init(struct net_device *dev)
{
	struct ovpn_dev *ovpn = netdev_priv(dev);
	int err;

	ovpn->stats = __netdev_alloc_pcpu_stats(struct ovpn_dev_stats,
						GFP_KERNEL_ACCOUNT);
	if (!ovpn->stats)
		return -ENOMEM;

	err = ovpn_route_init(ovpn);
	if (err)
		goto err_stats;

	err = ovpn_crypt_queue_init(&ovpn->tx, &ovpn_tx_ops);
	if (err)
		goto err_route;

	err = ovpn_crypt_queue_init(&ovpn->rx, &ovpn_rx_ops);
	if (err)
		goto err_tx;

	err = ovpn_napi_init(ovpn);
	if (err)
		goto err_rx;

	ovpn_multicast_init(ovpn);
	return 0;

err_rx:
	ovpn_crypt_queue_destroy(&ovpn->rx);
err_tx:
	ovpn_crypt_queue_destroy(&ovpn->tx);
err_route:
	ovpn_route_destroy(ovpn);
err_stats:
	free_percpu(ovpn->stats);
	return err;
}

/* Does not wait for traffic to drain. Each batch holds its peer and each peer
 * holds the device, so the networking core calls ovpn_dev_destroy() only after
 * the last batch has been freed.
 */
static void ovpn_dev_uninit(struct net_device *dev)
{
	struct ovpn_dev *ovpn = netdev_priv(dev);
	struct ovpn_peer *peer;
	unsigned long id;

	mutex_lock(&ovpn->lock);
	ovpn->dying = true;
	xa_for_each(&ovpn->peers, id, peer) {
		ovpn_peer_remove(peer, OVPN_DEL_PEER_REASON_TEARDOWN);
		cond_resched();
	}
	ovpn_ctrl_sock_clear(ovpn);
	mutex_unlock(&ovpn->lock);
}

static void ovpn_dev_destroy(struct net_device *dev)
{
	struct ovpn_dev *ovpn = netdev_priv(dev);

	ovpn_multicast_destroy(ovpn);
	ovpn_crypt_queue_destroy(&ovpn->rx);
	ovpn_crypt_queue_destroy(&ovpn->tx);
	ovpn_napi_destroy(ovpn);
	ovpn_route_destroy(ovpn);
	xa_destroy(&ovpn->peers);
	free_percpu(ovpn->stats);
}

static int ovpn_dev_open(struct net_device *dev)
{
	struct in_device *in_dev = __in_dev_get_rtnl(dev);
	struct ovpn_dev *ovpn = netdev_priv(dev);

	/* Clients share the subnet but not a link, so an ICMP redirect is
	 * always wrong. Redirects are sent if either the device's setting or
	 * "all" is on, so clear both. Other devices keep their own setting.
	 */
	if (ovpn->mode == OVPN_MODE_MP && in_dev) {
		IN_DEV_CONF_SET(in_dev, SEND_REDIRECTS, false);
		IPV4_DEVCONF_ALL(dev_net(dev), SEND_REDIRECTS) = false;
	}

	ovpn_napi_enable(ovpn);
	return 0;
}

static int ovpn_dev_stop(struct net_device *dev)
{
	ovpn_napi_disable(netdev_priv(dev));
	return 0;
}

/* Makes the networking core segment the GSO packets that tx_gso.c cannot. */
static netdev_features_t ovpn_dev_features_check(struct sk_buff *skb,
						 struct net_device *dev,
						 netdev_features_t features)
{
	struct ovpn_segmenter seg;

	if (skb_is_gso(skb) && !ovpn_segmenter_init(&seg, skb))
		features &= ~NETIF_F_GSO_MASK;
	return features;
}

static const struct net_device_ops ovpn_netdev_ops = {
	.ndo_init		= ovpn_dev_init,
	.ndo_uninit		= ovpn_dev_uninit,
	.ndo_open		= ovpn_dev_open,
	.ndo_stop		= ovpn_dev_stop,
	.ndo_start_xmit		= ovpn_xmit,
	.ndo_features_check	= ovpn_dev_features_check,
	.ndo_get_stats64	= ovpn_get_stats64,
};

bool ovpn_dev_is_ours(const struct net_device *dev)
{
	return dev->netdev_ops == &ovpn_netdev_ops;
}

/* Returns NULL if the device's namespace is being deleted. */
struct net *ovpn_dev_get_net(struct ovpn_dev *ovpn)
{
	struct net *net;

	rcu_read_lock();
	net = maybe_get_net(dev_net(ovpn->dev));
	rcu_read_unlock();
	return net;
}

void ovpn_dev_update_carrier(struct ovpn_dev *ovpn)
{
	if (!ovpn->carrier_needs_peer || ovpn->dying)
		return;

	if (ovpn->peer_count)
		netif_carrier_on(ovpn->dev);
	else
		netif_carrier_off(ovpn->dev);
}

static void ovpn_get_drvinfo(struct net_device *dev,
			     struct ethtool_drvinfo *info)
{
	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
}

static const struct ethtool_ops ovpn_ethtool_ops = {
	.get_drvinfo		= ovpn_get_drvinfo,
	.get_link		= ethtool_op_get_link,
	.get_sset_count		= ovpn_get_sset_count,
	.get_strings		= ovpn_get_strings,
	.get_ethtool_stats	= ovpn_get_ethtool_stats,
};

static const struct device_type ovpn_device_type = {
	.name = KBUILD_MODNAME,
};

void ovpn_setup(struct net_device *dev)
{
	struct ovpn_dev *ovpn = netdev_priv(dev);

	ovpn->dev = dev;
	mutex_init(&ovpn->lock);
	xa_init_flags(&ovpn->peers, XA_FLAGS_ACCOUNT);

	SET_NETDEV_DEVTYPE(dev, &ovpn_device_type);
	dev->netdev_ops = &ovpn_netdev_ops;
	dev->ethtool_ops = &ovpn_ethtool_ops;
	dev->header_ops = &ip_tunnel_header_ops;
	dev->priv_destructor = ovpn_dev_destroy;
	dev->needs_free_netdev = true;

	dev->type = ARPHRD_NONE;
	dev->flags = IFF_POINTOPOINT | IFF_NOARP | IFF_MULTICAST;
	dev->priv_flags |= IFF_NO_QUEUE | IFF_DISABLE_NETPOLL;
	dev->mtu = OVPN_DEFAULT_MTU;
	dev->min_mtu = ETH_MIN_MTU;
	dev->max_mtu = OVPN_MAX_MTU;

	dev->features |= OVPN_FEATURES | NETIF_F_RXCSUM;
	dev->hw_features |= OVPN_FEATURES;
	ovpn_netdev_set_lltx(dev);
	netif_set_tso_max_segs(dev, OVPN_BATCH_RECORDS);
	/* ovpn_xmit() needs the skb's route, whose gateway selects the peer. */
	netif_keep_dst(dev);
}

int ovpn_newlink(OVPN_NEWLINK_ARGS, struct netlink_ext_ack *extack)
{
	struct ovpn_dev *ovpn = netdev_priv(dev);
	struct nlattr **data = OVPN_NEWLINK_DATA;

	if (data && data[IFLA_OVPN_MODE])
		ovpn->mode = nla_get_u8(data[IFLA_OVPN_MODE]);

	ovpn->carrier_needs_peer &= ovpn->mode == OVPN_MODE_P2P;
	ovpn_dev_update_carrier(ovpn);
	return register_netdevice(dev);
}

int ovpn_changelink(struct net_device *dev, struct nlattr *tb[],
		    struct nlattr *data[], struct netlink_ext_ack *extack)
{
	struct nlattr *mode = data ? data[IFLA_OVPN_MODE] : NULL;
	struct ovpn_dev *ovpn = netdev_priv(dev);

	if (mode && nla_get_u8(mode) != ovpn->mode) {
		NL_SET_ERR_MSG_ATTR(extack, mode, "IFLA_OVPN_MODE cannot change");
		return -EOPNOTSUPP;
	}
	return 0;
}

size_t ovpn_link_size(const struct net_device *dev)
{
	return nla_total_size(sizeof(u8));
}

int ovpn_link_fill(struct sk_buff *skb, const struct net_device *dev)
{
	const struct ovpn_dev *ovpn = netdev_priv(dev);

	return nla_put_u8(skb, IFLA_OVPN_MODE, ovpn->mode);
}

const struct nla_policy ovpn_link_policy[IFLA_OVPN_MAX + 1] = {
	[IFLA_OVPN_MODE] = NLA_POLICY_MAX(NLA_U8, OVPN_MODE_MP),
};

struct rtnl_link_ops ovpn_link_ops __read_mostly = OVPN_LINK_OPS(OVPN_LINK_KIND, ovpn_setup);
