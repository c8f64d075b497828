/* SPDX-License-Identifier: MIT */
/*
 * A UDP server's stateless opening handshake. Our session id is a cookie, so
 * nothing is stored for a client until it has shown that it receives packets
 * at its address.
 */
#ifndef OPENVPND_PROTO_COOKIE_H
#define OPENVPND_PROTO_COOKIE_H

#include <sys/socket.h>
#include <time.h>

#include "proto/packet.h"
#include "proto/wrap.h"

enum proto_cookie_verdict {
	PROTO_COOKIE_IGNORE,	/* stray or over the rate limit: do not log it */
	PROTO_COOKIE_REFUSE,	/* a misconfigured client: see @cause */
	PROTO_COOKIE_REPLY,	/* send @reply to the packet's source */
	PROTO_COOKIE_ACCEPT,	/* see proto_session_accept() */
};

struct proto_session_ids {
	uint64_t client_session_id;
	uint64_t server_session_id;
	/* Accepted at its reset: tls-crypt-v2 clients before 2.6 send their key only once. */
	bool without_cookie;
};

struct proto_cookie_result {
	struct errmsg cause;
	struct proto_session_ids session_ids;
	size_t reply_len;
	uint8_t reply[PROTO_MAX_SENT_PACKET];
};

struct proto_cookie_ctx;

/* Takes a reference to @wrap. @hand_window is in seconds. */
struct proto_cookie_ctx *proto_cookie_new(const struct proto_wrap *wrap,
					  unsigned int hand_window);
/* For a reload. Cookies that have already been sent stay valid. */
void proto_cookie_configure(struct proto_cookie_ctx *ctx, const struct proto_wrap *wrap,
			    unsigned int hand_window);
void proto_cookie_free(struct proto_cookie_ctx *ctx);

/*
 * Handles a control packet whose address and session id match no session. Each network
 * gets at most 100 replies in 10 seconds, not counting those whose cookie comes back.
 * Anyone can provoke PROTO_COOKIE_REFUSE, so limit the rate at which it is logged.
 */
enum proto_cookie_verdict proto_cookie_receive(struct proto_cookie_ctx *ctx,
					       const uint8_t *packet, size_t len,
					       const struct sockaddr *from,
					       uint64_t now, time_t wall_clock,
					       struct proto_cookie_result *result);

#endif
