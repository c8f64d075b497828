/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. */
#ifndef OPENVPND_CLIENT_CLIENT_H
#define OPENVPND_CLIENT_CLIENT_H

#include "client/remotes.h"
#include "connection/connection.h"
#include "host/resolve.h"
#include "proto/push.h"

/* One try at one address, and the tunnel that comes of it. */
struct attempt {
	struct transport *transport;
	struct connection *connection;
	bool heard;			/* the server has answered */
	bool established;
	struct proto_cause last_drop;

	struct proto_terms terms;
	struct proto_pull pull;
	struct config *config;		/* ours, with what was pushed */

	/* What the server asked of the next attempt */
	bool wants_next_remote;
	unsigned int backoff;
};

struct client {
	struct daemon *daemon;
	union ovpn_endpoint local;
	bool stopping;
	struct timer *retry, *patience;

	struct remotes remotes;
	struct lookup *lookup;
	unsigned int unresolved_count;	/* look-ups that failed in a row */
	uint64_t unresolved_since;
	struct resolved addresses;	/* of the current remote */
	size_t next_address;

	struct attempt attempt;
};

/* messages.c */
void client_authenticated(void *owner, const struct proto_hello *hello);
void client_message(void *owner, const char *text);

#endif
