/* SPDX-License-Identifier: MIT */
/* Finds out where the host's DNS queries go. It changes and logs nothing. */
#ifndef OPENVPND_PRIVSEP_DNS_PROBE_H
#define OPENVPND_PRIVSEP_DNS_PROBE_H

#include "privsep/dns.h"

enum resolved_place {
	RESOLVED_ABSENT,
	RESOLVED_HERE,		/* in our network namespace */
	RESOLVED_ELSEWHERE,	/* or that cannot be told */
};

/* systemd-resolved knows links by number, and would take ours for one of its own. */
enum resolved_place resolved_place(void);

/* Whether resolvconf's records are those of a host whose network we have left. */
bool resolvconf_is_elsewhere(void);

/* What the first name server of /etc/resolv.conf is. */
enum resolv_conf_use {
	RESOLV_CONF_TUNNEL,	/* one of the tunnel's */
	RESOLV_CONF_STUB,	/* systemd-resolved */
	RESOLV_CONF_FORWARDER,	/* a local one that resolvconf has put there */
	RESOLV_CONF_LOCAL,	/* any other local one */
	RESOLV_CONF_OTHER,
};

enum resolv_conf_use resolv_conf_use(const struct dns_settings *settings);

#endif
