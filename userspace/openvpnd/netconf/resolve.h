/* SPDX-License-Identifier: MIT */
/* Resolves the host names in "remote", "local" and "route". */
#ifndef OPENVPND_NETCONF_RESOLVE_H
#define OPENVPND_NETCONF_RESOLVE_H

#include <uv.h>

#include "netconf/name_servers.h"
#include "netconf/network.h"

#define RESOLVE_MAX_ADDRESSES 16

struct resolved {
	size_t count;
	union ovpn_endpoint endpoints[RESOLVE_MAX_ADDRESSES];
};

/* With a @problem, @result is empty. */
typedef void (*resolve_fn)(void *arg, const struct resolved *result,
			   const char *problem);

struct resolve_spec {
	uv_loop_t *loop;
	const char *host;
	uint16_t port;
	int family;

	/* The members from @network on are for a client, whose tunnel may catch DNS queries. */
	struct network *network;
	/* Query the uplink's name servers directly, before trying getaddrinfo(). */
	bool by_uplink;
	/* The host's name servers without the tunnel. Updated unless @dns_changed. */
	struct name_servers *host_servers;
	bool dns_changed;		/* the tunnel may have replaced the host's name servers */
	struct name_servers tunnel_servers;	/* those of the tunnel, with @dns_changed */
	int first_family;		/* addresses of this family are sorted first */
};

struct lookup;

/* The look-up is gone once @fn runs, which is never before resolve_start() returns. */
struct lookup *resolve_start(const struct resolve_spec *spec, resolve_fn fn, void *arg);
/* Whether @host is a name and not a numeric address. */
bool resolve_is_name(const char *host);
/* Accepts NULL. */
void resolve_cancel(struct lookup *lookup);

/*
 * Resolves @host, the argument of "local", or logs why not. If @host is NULL, @local
 * gets no family. It blocks the event loop, so it is for start-up only.
 */
bool resolve_local(const char *host, int family, union ovpn_endpoint *local);

#endif
