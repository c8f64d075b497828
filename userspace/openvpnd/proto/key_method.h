/* SPDX-License-Identifier: MIT */
/* Key method 2: the first message that each side sends inside TLS. */
#ifndef OPENVPND_PROTO_KEY_METHOD_H
#define OPENVPND_PROTO_KEY_METHOD_H

#include "common/bytes.h"
#include "proto/session.h"

/* OpenVPN 2 reads the message whole, into a buffer of this size. */
#define KEY_METHOD_MAX_SENT 2048

/* Fills in our part of @source and writes our message. */
int key_method_write(struct writer *w, struct key_source *source,
		     const struct proto_session_config *config,
		     const char *username, const char *password,
		     struct errmsg *cause);

/*
 * Fills in the peer's part of @source, and points @key_msg into @data, which ends
 * where a TLS record does. Returns 1, 0 if the message is not whole yet, or -1.
 */
int key_method_read(uint8_t *data, size_t len, bool from_client, struct key_source *source,
		    struct key_method_msg *key_msg, struct errmsg *cause);

#endif
