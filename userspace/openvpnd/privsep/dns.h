/* SPDX-License-Identifier: MIT */
/* Tells systemd-resolved or resolvconf, whichever the host asks, of the tunnel's name servers. */
#ifndef OPENVPND_PRIVSEP_DNS_H
#define OPENVPND_PRIVSEP_DNS_H

#include "config/config.h"

#define DNS_MAX_SERVERS	64
#define DNS_MAX_DOMAINS	128

/* Flat, so that it can be sent to the keeper. Empty settings mean none. */
struct dns_settings {
	unsigned int server_count, domain_count;
	struct ovpn_ip servers[DNS_MAX_SERVERS];
	/* One that only routes queries, and is not searched, starts with '~'. */
	char domains[DNS_MAX_DOMAINS][256];
};

enum dns_result {
	DNS_NONE,		/* nothing of ours is in force */
	DNS_BY_RESOLVED,
	DNS_BY_RESOLVCONF,
	/* These three are in force too, but /etc/resolv.conf does not show it. */
	DNS_RESOLVED_UNUSED,
	DNS_RESOLVCONF_UNUSED,
	DNS_RESOLVCONF_LOCAL,	/* it names a local server, which may heed resolvconf */
	DNS_NO_PROGRAM,
	DNS_ELSEWHERE,		/* systemd-resolved is not known to serve our namespace */
	DNS_RESOLVCONF_ELSEWHERE,
	DNS_FAILED,
};

/* Warns of what it leaves out. Returns whether there is anything to apply. */
bool dns_settings_from(struct dns_settings *settings, const struct config *config);

/* Whether a daemon that was killed has left resolvconf a record for @device. */
bool dns_has_leftover(const char *device);

/*
 * Replaces what the last call applied, or a leftover. It trusts nothing in
 * @settings, logs nothing, and blocks for a limited time. One call at a time.
 */
enum dns_result dns_set(const char *device, const struct dns_settings *settings);

/* Logs what dns_set() has returned. Returns whether there is anything to restore. */
bool dns_report(enum dns_result result, bool restoring);

#endif
