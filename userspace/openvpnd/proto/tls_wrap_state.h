/* SPDX-License-Identifier: MIT */
/* What lies around a session's messages: session ids, wrapping, replay ids. */
#ifndef OPENVPND_PROTO_TLS_WRAP_STATE_H
#define OPENVPND_PROTO_TLS_WRAP_STATE_H

#include "proto/wrap.h"

struct envelope_lane {
	struct proto_wrap *wrap;	/* held */
	struct replay_id last_sent;
	struct replay_window window;
};

struct envelope {
	bool server;
	uint64_t local_id;
	uint64_t remote_id;		/* 0 until the peer's reset */
	struct envelope_lane first;
	bool heard;			/* a packet has been accepted */

	/* With dynamic tls-crypt, every key id but 0 uses this lane. */
	struct envelope_lane dynamic;
	/* From its first rekey on, OpenVPN 3 uses it for key id 0 as well. */
	bool dynamic_for_all;
};

void envelope_init(struct envelope *envelope, const struct proto_wrap *wrap,
		   bool server, time_t wall_clock);
void envelope_destroy(struct envelope *envelope);

/* False if OpenSSL has no random bytes. */
bool envelope_draw_local_id(struct envelope *envelope);

/* @ssl is the connection of key id 0. */
bool envelope_go_dynamic(struct envelope *envelope, SSL *ssl);

size_t envelope_overhead(struct envelope *envelope, uint8_t key_id);

/* Fills in the session ids. Returns the length of @wire, or 0. */
size_t envelope_seal(struct envelope *envelope, struct control_packet *packet,
		     uint8_t wire[PROTO_MAX_SENT_PACKET]);

/*
 * Succeeds only for a fresh, authentic packet of this session. Returns 0, -1,
 * or 1 with @metadata for the first packet of a tls-crypt-v2 client.
 */
int envelope_open(struct envelope *envelope, const uint8_t *wire, size_t len,
		  struct opened_packet *opened, struct proto_metadata *metadata,
		  struct proto_cause *cause);

#endif
