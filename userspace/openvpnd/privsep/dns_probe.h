/* SPDX-License-Identifier: MIT */
/* Finds out where the host's DNS queries go. It changes and logs nothing. */
#ifndef OPENVPND_PRIVSEP_DNS_PROBE_H
#define OPENVPND_PRIVSEP_DNS_PROBE_H

#include "privsep/dns.h"

enum resolved_location {
	RESOLVED_ABSENT,
	RESOLVED_HERE,		/* in our network namespace */
	RESOLVED_ELSEWHERE,	/* in another namespace, or unknown */
};

/*
 * Where systemd-resolved runs. It identifies links by ifindex, so from another network
 * namespace it would apply the settings to the wrong link.
 */
enum resolved_location resolved_location(void);

/* Whether resolvconf's records belong to another network namespace. */
bool resolvconf_is_elsewhere(void);

/* What the first name server of /etc/resolv.conf is. */
enum resolv_conf_use {
	RESOLV_CONF_TUNNEL,	/* a server of the tunnel */
	RESOLV_CONF_STUB,	/* systemd-resolved */
	RESOLV_CONF_FORWARDER,	/* a local server that resolvconf has put there */
	RESOLV_CONF_LOCAL,	/* any other local server */
	RESOLV_CONF_OTHER,
};

enum resolv_conf_use resolv_conf_use(const struct dns_settings *settings);

#endif
