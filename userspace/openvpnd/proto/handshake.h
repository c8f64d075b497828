/* SPDX-License-Identifier: MIT */
/* Takes the newest key id of a session through enum handshake_step. Internal to proto/. */
#ifndef OPENVPND_PROTO_HANDSHAKE_H
#define OPENVPND_PROTO_HANDSHAKE_H

#include "proto/session_private.h"

/* The step with which the first key begins, once any metadata has been approved. */
enum handshake_step handshake_first_step(const struct proto_session *s);

/* Runs steps until one must wait for the peer or for the session's owner. */
int handshake_advance(struct proto_session *s, uint64_t now, struct errmsg *cause);

/* Holds TLS back until the owner has approved the metadata of a tls-crypt-v2 key. */
void handshake_check_metadata(struct proto_session *s, const struct proto_metadata *metadata);

/* Delivers the control messages that arrive under the previous key id. */
int handshake_read_previous(struct proto_session *s, uint64_t now, struct errmsg *cause);

/* Frees the peer's certificate chain and key method message. */
void handshake_destroy(struct proto_session *s);

#endif
