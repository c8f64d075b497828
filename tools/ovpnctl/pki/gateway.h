/* SPDX-License-Identifier: MIT */
/* The settings `gateway`, `dns` and `masquerade` of `init`, and their lines in the config. */
#ifndef OVPNCTL_PKI_GATEWAY_H
#define OVPNCTL_PKI_GATEWAY_H

#include <openssl/bio.h>

#include "common/ip.h"

#include "core/args.h"
#include "core/ctl.h"

#define GATEWAY_MAX_NETWORKS	64
#define GATEWAY_MAX_DNS		4

struct gateway {
	bool all, routed;
	bool carries_ipv6;
	size_t network_count, dns_count;
	struct ip_prefix networks[GATEWAY_MAX_NETWORKS + GATEWAY_MAX_DNS];
	struct ovpn_ip dns[GATEWAY_MAX_DNS];
};

/* @tunnel has the tunnel's IPv4 network, and its IPv6 network or one without a family. */
int gateway_parse(struct ctl *ctl, const struct args *args, const struct ip_prefix tunnel[2],
		  struct gateway *gateway);
bool gateway_print(BIO *text, const struct gateway *gateway);

#endif /* OVPNCTL_PKI_GATEWAY_H */
