/* SPDX-License-Identifier: MIT */
/*
 * One peer, in either role: its control session, tied to a clock, a transport
 * and, once there are keys, a peer of the data plane.
 *
 * A connection ends in two steps. ->down() runs once, inside whichever call
 * closes it, and by then it has left the data plane. ->released() runs later,
 * from the loop, and the connection is freed when it returns. So any callback
 * may close any connection, and go on using it.
 */
#ifndef OPENVPND_CONNECTION_CONNECTION_H
#define OPENVPND_CONNECTION_CONNECTION_H

#include "daemon.h"
#include "proto/session.h"

/* How long a closed connection stays to repeat its last words, or to ack. */
#define LINGER_NONE_MS	0
#define LINGER_BRIEF_MS	200
#define LINGER_EXIT_MS	2000
#define LINGER_FULL_MS	5000

/* Only ->released() runs after ->down(). */
struct connection_events {
	/* connection_start_data() or connection_close() must follow. */
	void (*authenticated)(void *owner, const struct proto_hello *hello);
	void (*message)(void *owner, const char *text);
	/* Optional. The path has changed. */
	void (*floated)(void *owner);
	/* If there was a data channel, @reason ends with its counters. */
	void (*down)(void *owner, const char *reason);
	void (*released)(void *owner);
};

enum connection_state {
	CONNECTION_OPEN,
	CONNECTION_LINGERING,
	CONNECTION_FINISHED,
};

/* Owners may read it. */
struct connection {
	struct daemon *daemon;
	const struct connection_events *events;
	void *owner;
	struct transport *transport;	/* the owner's, until ->released() */
	struct path path;

	enum connection_state state;
	struct proto_session *session;
	struct proto_offer offer;
	struct timer *timer;
	uint64_t linger_end;
	bool send_failed;

	bool authenticated;
	struct proto_identity identity;
	char label[256 + sizeof(struct ip_text)];	/* for the log */

	struct proto_terms terms;
	struct proto_mssfix mssfix;
	struct peer *peer;
};

/* @admission is the gate's, on a UDP server. NULL means no memory. */
struct connection *connection_new(struct daemon *daemon,
				  struct transport *transport,
				  const struct path *path,
				  const struct proto_admission *admission,
				  const struct connection_events *events,
				  void *owner);

/* False if the packet was dropped, which anyone can provoke. */
bool connection_receive(struct connection *connection, const uint8_t *packet,
			size_t len, struct proto_cause *cause);
void connection_set_path(struct connection *connection, const struct path *path);

/*
 * Opens the data channel; the VPN addresses are a server's client's. If this
 * or the next one fails, the connection has been closed.
 */
bool connection_start_data(struct connection *connection,
			   const struct config *config,
			   const struct proto_terms *terms,
			   const struct ovpn_ip *vpn_ipv4,
			   const struct ovpn_ip *vpn_ipv6);
bool connection_push(struct connection *connection, const char *const *options,
		     size_t count);

/* Says goodbye inside the data channel, for peers that know no other way. */
void connection_send_exit(struct connection *connection);

/* @last_words may be NULL. A second call can only shorten the linger. */
void connection_close(struct connection *connection, const char *reason,
		      const char *last_words, unsigned int linger_ms);

static inline void connection_abort(struct connection *connection,
				    const char *reason)
{
	connection_close(connection, reason, NULL, LINGER_NONE_MS);
}

#endif
