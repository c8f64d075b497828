/* SPDX-License-Identifier: MIT */
/* A session's ids, and its tls-auth or tls-crypt keys with their replay protection. */
#ifndef OPENVPND_PROTO_TLS_WRAP_STATE_H
#define OPENVPND_PROTO_TLS_WRAP_STATE_H

#include "proto/wrap.h"

struct tls_wrap_ctx {
	struct proto_wrap *wrap;	/* holds a reference */
	struct replay_id last_sent;
	struct replay_window window;
};

struct tls_wrap_state {
	bool server;
	uint64_t local_id;
	uint64_t remote_id;		/* 0 until the peer's reset */
	struct tls_wrap_ctx initial;
	bool packet_seen;		/* a packet has been accepted */

	/* With dynamic tls-crypt, every key id but 0 uses @dynamic in place of @initial. */
	struct tls_wrap_ctx dynamic;
	/* From its first rekey on, OpenVPN 3 uses @dynamic for key id 0 as well. */
	bool dynamic_for_all;
};

void tls_wrap_init(struct tls_wrap_state *tls_wrap, const struct proto_wrap *wrap,
		   bool server, time_t wall_clock);
void tls_wrap_destroy(struct tls_wrap_state *tls_wrap);

/* False if OpenSSL has no random bytes. */
bool tls_wrap_generate_local_id(struct tls_wrap_state *tls_wrap);

/* @ssl is the connection of key id 0. */
bool tls_wrap_enable_dynamic(struct tls_wrap_state *tls_wrap, SSL *ssl);

size_t tls_wrap_overhead(struct tls_wrap_state *tls_wrap, uint8_t key_id);

/* Fills in the session ids. Returns the length of @wire, or 0. */
size_t tls_wrap_packet(struct tls_wrap_state *tls_wrap, struct control_packet *packet,
		       uint8_t wire[PROTO_MAX_SENT_PACKET]);

/*
 * Succeeds only for a fresh, authentic packet of this session. Returns 0, -1,
 * or 1 with @metadata for the first packet of a tls-crypt-v2 client.
 */
int tls_unwrap_packet(struct tls_wrap_state *tls_wrap, const uint8_t *wire, size_t len,
		      struct unwrapped_packet *unwrapped, struct proto_metadata *metadata,
		      struct errmsg *cause);

#endif
