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

enum proto_gate_verdict {
	PROTO_GATE_IGNORE,	/* stray or over the rate: not worth a line */
	PROTO_GATE_REFUSE,	/* a client that is set up wrongly: see cause */
	PROTO_GATE_REPLY,	/* send reply to where the packet came from */
	PROTO_GATE_ADMIT,	/* see proto_session_admit() */
};

struct proto_admission {
	uint64_t client_session_id;
	uint64_t server_session_id;
	/* At its reset: tls-crypt-v2 clients before 2.6 send their key once. */
	bool unproven;
};

struct proto_gate_result {
	struct proto_cause cause;
	struct proto_admission admission;
	size_t reply_len;
	uint8_t reply[PROTO_MAX_SENT_PACKET];
};

struct proto_gate;

/* It holds @wrap. @hand_window is in seconds. */
struct proto_gate *proto_gate_new(const struct proto_wrap *wrap,
				  unsigned int hand_window);
/* For a reload. The cookies that are on their way to clients stay good. */
void proto_gate_configure(struct proto_gate *gate, const struct proto_wrap *wrap,
			  unsigned int hand_window);
void proto_gate_free(struct proto_gate *gate);

/*
 * Judges a control packet whose address and session id match no session. At
 * most 100 replies in 10 seconds go to one network's clients that do not come in.
 * Anyone can provoke REFUSE, so limit the rate at which it is logged.
 */
enum proto_gate_verdict proto_gate_receive(struct proto_gate *gate,
					   const uint8_t *packet, size_t len,
					   const struct sockaddr *from,
					   uint64_t now, time_t wall_clock,
					   struct proto_gate_result *result);

#endif
