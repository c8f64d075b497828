/* SPDX-License-Identifier: MIT */
/* The TLS connection of one key id, carried by its own reliability layer. */
#ifndef OPENVPND_PROTO_CHANNEL_H
#define OPENVPND_PROTO_CHANNEL_H

#include <openssl/buffer.h>

#include "proto/keys.h"
#include "proto/reliable.h"
#include "proto/tls.h"

struct channel {
	uint8_t key_id;
	struct reliable reliable;
	SSL *ssl;
	struct proto_cause refusal;	/* of the peer's certificate */
	BUF_MEM *plaintext;		/* received and not yet consumed */

	struct key_source source;
	bool sent_key_method;
	bool got_key_method;
};

struct channel *channel_new(const struct proto_tls *tls, uint8_t key_id);
void channel_free(struct channel *channel);

/*
 * Drives the handshake and adds up to one record to the plaintext. Returns 1
 * if it added any, 0 if it waits for the peer, or -1.
 */
int channel_read(struct channel *channel, struct proto_cause *cause);
void channel_consume(struct channel *channel, size_t len);

/* Writes one record. The handshake must be over. */
int channel_write(struct channel *channel, const void *data, size_t len,
		  struct proto_cause *cause);

/* Moves what TLS has written into the send window, as far as it fits. */
int channel_flush(struct channel *channel, struct proto_cause *cause);

bool channel_is_secure(const struct channel *channel);
bool channel_is_flushed(const struct channel *channel);
bool channel_is_idle(const struct channel *channel);	/* flushed and acked */

#endif
