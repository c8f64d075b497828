/* SPDX-License-Identifier: MIT */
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

	/* The rest is for a client, whose tunnel may be in the way. */
	struct network *network;
	/* Ask the uplink's name servers ourselves first, past the tunnel. */
	bool by_uplink;
	/* The host's name servers as they last were without the tunnel. It is kept so. */
	struct name_servers *remembered;
	bool dns_changed;		/* the tunnel may have changed them, */
	struct name_servers tunnel_servers;	/* to these */
	int first_family;		/* whose addresses are to come first */
};

struct lookup;

/* The look-up is gone once @fn runs, which is never before this returns. */
struct lookup *resolve_start(const struct resolve_spec *spec, resolve_fn fn, void *arg);
bool resolve_is_name(const char *host);
/* Accepts NULL. */
void resolve_cancel(struct lookup *lookup);

/*
 * The address of "local", with no family if there is none. It blocks, so it is
 * for start-up only, and logs why it fails.
 */
bool resolve_local(const struct config *config, union ovpn_endpoint *local);

#endif
