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
	HANDSHAKE_HELLO,	/* expects the ClientHello: a server's first key only */
	HANDSHAKE_QUEUED,	/* waits: the same */
	HANDSHAKE_TLS,
	HANDSHAKE_CERTIFICATE,	/* waits */
	HANDSHAKE_OWN_LOGIN,	/* waits: a client only */
	HANDSHAKE_KEY_METHOD,	/* expects the peer's key method message */
	HANDSHAKE_PEER_LOGIN,	/* waits: a server only */
	HANDSHAKE_DONE,
};

struct proto_tls_step;

struct key_state {
	uint8_t key_id;
	enum handshake_step step;
	struct proto_tls *tls;		/* holds a reference */
	struct reliable reliable;
	size_t max_payload;		/* of one message */
	/* How much of message 1 our wrapped key takes, if the server wants it. */
	size_t wrapped_key_len;
	SSL *ssl;			/* NULL while a step has it */
	const void *lent_to;		/* that step, only to recognise it by */
	BIO *held_input;		/* what has come from the peer meanwhile, or NULL */
	struct proto_tls_step *returned;	/* until key_state_finish_step() */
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

/* Returns 1 once the peer's first TLS record is whole, 0 or -1. It computes nothing. */
int key_state_await_hello(struct key_state *key_state, struct errmsg *cause);

/*
 * TLS's own handshake is a series of these three calls, with proto_tls_step_run() after
 * the first. Until the second, only the reliability layer works.
 */
/* Returns 1 and a @step, 0 if there is nothing to do, or -1. @known is as in tls_verify.h. */
int key_state_lend(struct key_state *key_state, X509 *known, struct proto_tls_step **step,
		   struct errmsg *cause);
/* Takes @step in any case. Returns false if it is of another key state. */
bool key_state_take_back(struct key_state *key_state, struct proto_tls_step *step);
/* Returns 1 if the handshake is over, 0 or -1. */
int key_state_finish_step(struct key_state *key_state, struct errmsg *cause);

/* Queues a message that makes the peer's TLS fail, if there is room for one. */
void key_state_send_busy(struct key_state *key_state);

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

/* Frees the buffers that have grown to hold a flight of the handshake, which must be over. */
void key_state_shrink(struct key_state *key_state);

bool key_state_is_flushed(const struct key_state *key_state);
bool key_state_is_idle(const struct key_state *key_state);	/* flushed and acked */

#endif
