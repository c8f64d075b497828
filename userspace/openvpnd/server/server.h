/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. */
#ifndef OPENVPND_SERVER_SERVER_H
#define OPENVPND_SERVER_SERVER_H

#include "connection/connection.h"
#include "host/log.h"
#include "server/pool.h"

/* Visitors that have not been admitted yet, or not any more. */
#define SERVER_MAX_WAITING 1024

/* Over UDP, a control packet belongs to the visitor with both of these. */
struct visitor_key {
	union ovpn_endpoint remote;
	uint64_t session_id;
};

/* The server's side of one connection. */
struct visitor {
	struct visitor_key key;		/* first: the index compares visitors by it */
	bool indexed;
	struct visitor *prev, *next;
	struct server *server;
	struct connection *connection;
	struct transport *stream;	/* TCP */

	bool admitted;			/* it has a lease, and is on that list */
	struct lease lease;
	struct proto_terms_push terms_push;
	bool takes_mtu;
	bool pushed;
};

struct server {
	struct daemon *daemon;
	struct transport *listener;
	struct proto_gate *gate;	/* UDP */
	struct pool *pool;
	bool stopping;

	/* Each visitor is on one list, oldest first. */
	struct visitor *waiting, *admitted;
	unsigned int waiting_count, admitted_count;
	void *index;			/* tsearch(), which no keys can slow */

	/* Apart, so that junk cannot hide the refusal of a certificate. */
	struct log_limit junk_limit, refusal_limit;
};

/* visitor.c. A visitor with a @stream owns it, even if this returns NULL. */
struct visitor *visitor_new(struct server *server, struct transport *stream,
			    const struct path *path,
			    const struct proto_admission *admission);
struct visitor *visitor_find(struct server *server, const struct path *path,
			     uint64_t session_id);
void visitor_mark_admitted(struct visitor *visitor);

/* admit.c */
void visitor_authenticated(void *owner, const struct proto_hello *hello);
void visitor_message(void *owner, const char *text);

/* server.c */
void server_stop_if_done(struct server *server);

#endif
