/* SPDX-License-Identifier: MIT */
/* One connection to the peer, outgoing or incoming, from its first packet to its end. */
#ifndef OPENVPND_CLIENT_ATTEMPT_H
#define OPENVPND_CLIENT_ATTEMPT_H

#include "connection/connection.h"
#include "proto/push.h"
#include "proto/push_update.h"
#include "util/stop_reason.h"

struct client;
struct client_socket;

struct attempt {
	struct attempt *prev, *next;
	struct client *client;
	struct client_socket *sock;
	struct connection *connection;	/* NULL until TCP, and any proxy, has connected */
	struct path path;		/* with a proxy, to that or to its UDP relay */
	union ovpn_endpoint proxy;	/* has no family if there is none */
	bool peer_seen;			/* a valid packet has come from the peer */
	uint64_t session_id;		/* the peer's, once @peer_seen is set */
	struct errmsg last_drop;	/* why the last dropped packet was dropped */

	struct config *config;		/* the remote's options, plus the pushed ones */
	struct ncp_result ncp;
	struct proto_pull pull;		/* collects the parts of a PUSH_REPLY */
	struct proto_pull update;	/* and of a PUSH_UPDATE */
	struct ncp_push ncp_push;	/* for a point-to-point peer that pulls */
	bool pushed;			/* we have sent PUSH_REPLY */
	bool data_channel_up;
	struct proto_pull options;	/* the pushed ones in @config, less auth-token */
	struct hook *ipchange;		/* the tunnel opens after this hook has ended */
	bool established;		/* the tunnel has been opened */
	bool updating;			/* tunnel_update() is under way */

	/* What the reconnect loop needs to choose the next attempt */
	bool rekey_abandoned;		/* the server gave up a rekey, and awaits a new session */
	bool superseded;		/* try the same remote again, without a pause */
	bool advance_decided;		/* by the server's message, as @advance says */
	enum proto_advance advance;
	unsigned int backoff;		/* seconds, from AUTH_FAILED,TEMP */
};

/* Takes a reference to @sock. Returns NULL without memory. */
struct attempt *attempt_new(struct client_socket *sock, const struct path *path);
/*
 * Creates the attempt's connection, or frees the attempt and returns false. @session_ids
 * is NULL unless an incoming peer has passed the cookie handshake.
 */
bool attempt_connect(struct attempt *attempt, bool outgoing,
		     const struct proto_session_ids *session_ids);
/* Takes a control packet. Returns false if it was dropped, and sets @attempt->last_drop. */
bool attempt_receive(struct attempt *attempt, const uint8_t *packet, size_t len,
		     const struct path *path, uint64_t session_id);
/* Ends the attempt without telling the peer, and may free it. @stop_reason may be STOP_NONE. */
void attempt_fail(struct attempt *attempt, const char *cause, enum stop_reason stop_reason);
/* Ends the attempt, with explicit-exit-notify if that is set, and may free it. */
void attempt_disconnect(struct attempt *attempt, const char *reason);

/* Once @attempt has ended, the same address is tried again at once, on tun. */
void attempt_repeat_on_tun(struct attempt *attempt);

#endif
