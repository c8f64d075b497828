/* SPDX-License-Identifier: MIT */
/* The ports and networks that this host's servers take, by their configs, and their clashes. */
#ifndef OVPNCTL_PKI_SERVERS_H
#define OVPNCTL_PKI_SERVERS_H

#include "common/errmsg.h"
#include "common/ip.h"

#include "pki/server_dir.h"

#define SERVER_MAX_PORTS	16
#define SERVER_MAX_TARGETS	64

struct server_port {
	bool tcp;
	uint16_t number;
	struct ovpn_ip local;	/* without a family for every address, or for a host name */
};

struct server_config {
	struct server_config *prev, *next;
	struct file_path path;
	struct errmsg unreadable;	/* if it has a text, nothing below is known */

	struct server_port ports[SERVER_MAX_PORTS];
	size_t port_count;
	/* For IPv4 and for IPv6; either may lack a family. */
	struct ip_prefix networks[2];
	struct ovpn_ip addresses[2];	/* the server's own */

	/* The networks that clients are sent to. A length of 0 is all addresses. */
	struct ip_prefix targets[SERVER_MAX_TARGETS];
	size_t target_count;
	bool forwards[2];		/* the server turns forwarding on, for "forward-to" */
};

/* Reads the servers' configs in `dir`, or else where the systemd units look for them. */
int servers_read(struct ctl *ctl, const struct args *args, struct server_config **servers);
void servers_free(struct server_config *servers);

/* Each of these returns true for a clash, and describes it. */
bool server_clashes_with(const struct server_config *server, const struct server_config *other,
			 struct errmsg *clash);
/* Whether a socket of this host has one of its ports. */
bool server_port_is_taken(const struct server_config *server, struct errmsg *clash);
/*
 * Whether a route that does not use the device @own, which may be 0, leads into one of its
 * networks. With @or_around, a wider network on a link counts too.
 */
bool server_network_is_routed(const struct server_config *server, uint32_t own, bool or_around,
			      struct errmsg *clash);

/* For a server that is still to be made: fails on any clash. */
int server_refuse_clash(struct ctl *ctl, const struct args *args,
			const struct server_config *server);

#endif /* OVPNCTL_PKI_SERVERS_H */
