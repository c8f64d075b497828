/* SPDX-License-Identifier: MIT */
/* Gives the tunnel's DNS settings to systemd-resolved or resolvconf, whichever the host uses. */
#ifndef OPENVPND_PRIVSEP_DNS_H
#define OPENVPND_PRIVSEP_DNS_H

#include "config/config.h"

#define DNS_MAX_SERVERS	64
#define DNS_MAX_DOMAINS	128

/* Has no pointers, so that it can be sent to the privileged helper. All zeroes means no DNS. */
struct dns_settings {
	unsigned int server_count, domain_count;
	struct ovpn_ip servers[DNS_MAX_SERVERS];
	/* A routing domain, which is not a search domain, starts with '~'. */
	char domains[DNS_MAX_DOMAINS][256];
};

enum dns_result {
	DNS_NONE,			/* no settings are applied */
	DNS_BY_RESOLVED,
	DNS_BY_RESOLVCONF,
	DNS_RESOLVED_UNUSED,		/* applied, but /etc/resolv.conf does not lead to it */
	DNS_RESOLVCONF_UNUSED,		/* applied, but /etc/resolv.conf names another server */
	DNS_RESOLVCONF_LOCAL,	/* applied; /etc/resolv.conf names an unknown local server */
	DNS_NO_PROGRAM,
	DNS_ELSEWHERE,			/* systemd-resolved is not known to serve our namespace */
	DNS_RESOLVCONF_ELSEWHERE,	/* resolvconf serves another network namespace */
	DNS_FAILED,
};

/* Fills @settings, and warns of entries that it drops. Returns whether any are left. */
bool dns_settings_from(struct dns_settings *settings, const struct config *config);

/* Whether a daemon that was killed has left resolvconf a record for @device. */
bool dns_has_leftover(const char *device);

/*
 * Replaces the settings of the last call, or a leftover record. It validates @settings,
 * logs nothing, and blocks for a limited time. Calls must not overlap.
 */
enum dns_result dns_set(const char *device, const struct dns_settings *settings);

/* Logs what dns_set() has returned. Returns whether there is anything to restore. */
bool dns_report(enum dns_result result, bool restoring);

#endif
