// SPDX-License-Identifier: MIT
/* Chooses the data plane, and implements the helpers that DCO and tun share. */
#include "config/plane.h"
#include "dataplane/common.h"
#include "util/log.h"

struct dataplane *dataplane_open(const struct dataplane_spec *spec)
{
	const struct tun_reason *reason = config_tun_reason(spec->config);
	struct ovpn_genl *probe;
	int err;

	if (spec->config->disable_dco)
		return tun_open(spec);
	if (spec->config->dco)
		return dco_open(spec);
	if (reason) {
		log_event("using tun, because %s", reason->text);
		return tun_open(spec);
	}

	err = ovpn_genl_open(&probe);
	ovpn_genl_close(probe);
	if (!err)
		return dco_open(spec);
	log_warn("falling back to tun, which is slower: %s; 'disable-dco' chooses tun without this warning",
		 ovpn_genl_open_error(err));
	return tun_open(spec);
}

struct ovpn_peer_settings peer_settings_for(const struct peer_spec *spec)
{
	struct ovpn_peer_settings settings = {
		.present = OVPN_SET_KEEPALIVE_INTERVAL |
			   OVPN_SET_KEEPALIVE_TIMEOUT | OVPN_SET_MSSFIX |
			   OVPN_SET_FRAMING | OVPN_SET_DATA_V1 |
			   OVPN_SET_PASSTOS | OVPN_SET_NO_FLOAT,
		.remote = spec->path.remote,
		.local_ip = spec->path.local,
		.vpn_ipv4 = spec->vpn_ipv4.v4,
		.vpn_ipv6 = spec->vpn_ipv6.v6,
		.keepalive_interval = spec->ping_interval,
		.keepalive_timeout = spec->ping_timeout,
		.mssfix = spec->mss,
		.framing = spec->framing,
		.data_v1 = spec->data_v1,
		.passtos = spec->passtos,
		.no_float = !spec->may_float,
	};

	if (!spec->transport->tcp)
		settings.present |= OVPN_SET_REMOTE;
	if (spec->path.local.family)
		settings.present |= OVPN_SET_LOCAL_IP;
	if (spec->vpn_ipv4.family)
		settings.present |= OVPN_SET_VPN_IPV4;
	if (spec->vpn_ipv6.family)
		settings.present |= OVPN_SET_VPN_IPV6;
	return settings;
}

struct traffic traffic_from(const struct ovpn_counters *counters)
{
	return (struct traffic){
		.rx_bytes = counters->traffic[OVPN_TRAFFIC_VPN_RX_BYTES],
		.rx_packets = counters->traffic[OVPN_TRAFFIC_VPN_RX_PACKETS],
		.tx_bytes = counters->traffic[OVPN_TRAFFIC_VPN_TX_BYTES],
		.tx_packets = counters->traffic[OVPN_TRAFFIC_VPN_TX_PACKETS],
		.link_rx_bytes = counters->traffic[OVPN_TRAFFIC_LINK_RX_BYTES],
		.link_tx_bytes = counters->traffic[OVPN_TRAFFIC_LINK_TX_BYTES],
	};
}

bool peer_take_transport(struct dataplane *plane, const struct peer_spec *spec)
{
	if (transport_hand_over(spec->transport))
		return true;
	errmsg_set(&plane->cause, "the TCP stream is not at a record boundary");
	return false;
}

bool link_bring_up(struct dataplane *plane, struct ovpn_rtnl *rtnl,
		   const char *name, unsigned int mtu)
{
	struct ovpn_dev dev = { .ifindex = plane->ifindex };

	if (plane->moved_away || (!ovpn_link_set_mtu(rtnl, &dev, mtu) &&
				  !ovpn_link_set_up(rtnl, &dev, true)))
		return true;
	errmsg_set(&plane->cause, "cannot bring up %s with MTU %u: %s", name, mtu,
		   ovpn_rtnl_error(rtnl));
	return false;
}
