/* SPDX-License-Identifier: MIT */
/* The TLS connection of one key id, carried by its own reliability layer. */
#ifndef OPENVPND_PROTO_KEY_STATE_H
#define OPENVPND_PROTO_KEY_STATE_H

#include <openssl/buffer.h>

#include "proto/keys.h"
#include "proto/reliable.h"
#include "proto/tls.h"

/* The steps of a handshake. "waits" marks those that wait for the session's owner. */
enum handshake_step {
	HANDSHAKE_METADATA,	/* waits: a tls-crypt-v2 client's first key only */
	HANDSHAKE_TLS,
	HANDSHAKE_CERTIFICATE,	/* waits */
	HANDSHAKE_OWN_LOGIN,	/* waits: a client only */
	HANDSHAKE_KEY_METHOD,	/* expects the peer's key method message */
	HANDSHAKE_PEER_LOGIN,	/* waits: a server only */
	HANDSHAKE_DONE,
};

struct key_state {
	uint8_t key_id;
	enum handshake_step step;
	struct proto_tls *tls;		/* holds a reference */
	struct reliable reliable;
	size_t max_payload;		/* of one message */
	/* How much of message 1 our wrapped key takes, if the server wants it. */
	size_t wrapped_key_len;
	SSL *ssl;
	struct signing *signing;	/* only with an external key */
	struct errmsg refusal;		/* why we refused the peer; else empty */
	bool tls_failed;		/* by an error, not by our refusal or close_notify */
	BUF_MEM *plaintext;		/* received and not yet consumed */
	bool sent_record_type;		/* see key_state_send_probe() */

	struct key_source source;
	bool sent_key_method;
	bool can_send_messages;		/* the peer has acked our key method */
};

struct key_state *key_state_new(const struct proto_tls *tls, uint8_t key_id);
void key_state_free(struct key_state *key_state);

/* Drives TLS's own handshake. Returns 1 once it is over, 0 or -1. */
int key_state_handshake(struct key_state *key_state, struct errmsg *cause);

/*
 * Adds up to one TLS record to the plaintext. Returns 1 if it added any, 0 if it
 * waits for the peer, or -1.
 */
int key_state_read(struct key_state *key_state, struct errmsg *cause);
void key_state_consume(struct key_state *key_state, size_t len);

/* Writes one TLS record. The handshake must be over. */
int key_state_write(struct key_state *key_state, const void *data, size_t len,
		    struct errmsg *cause);

/* Moves what TLS has written into the send window, as far as it fits. */
int key_state_flush(struct key_state *key_state, struct errmsg *cause);

/*
 * Queues a message that the peer must ack and that means nothing to it. The
 * handshake must be over, and @key_state idle.
 */
int key_state_send_probe(struct key_state *key_state, struct errmsg *cause);

bool key_state_is_flushed(const struct key_state *key_state);
bool key_state_is_idle(const struct key_state *key_state);	/* flushed and acked */

#endif
