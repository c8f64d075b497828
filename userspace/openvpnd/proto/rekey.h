/* SPDX-License-Identifier: MIT */
/* Takes the newest key of a session through enum key_stage. Internal to proto/. */
#ifndef OPENVPND_PROTO_REKEY_H
#define OPENVPND_PROTO_REKEY_H

#include "proto/session_private.h"

/* Makes @key_id the newest. A key state that is in use becomes s->previous. */
int rekey_new_key_state(struct proto_session *s, uint8_t key_id, struct errmsg *cause);
void rekey_free_previous(struct proto_session *s);

/* Derives the newest data key, and passes it to ->install_key(). */
int rekey_install_key(struct proto_session *s, uint64_t now, struct errmsg *cause);

/* Moves a key whose handshake is done towards KEY_IN_USE. */
int rekey_advance(struct proto_session *s, uint64_t now, struct errmsg *cause);

/* Retires the old key at the end of tran-window, and starts a rekey that is due. */
int rekey_run_timers(struct proto_session *s, uint64_t now, struct errmsg *cause);

/* If @packet is the peer's reset for a new key id, creates its state and queues our reset. */
int rekey_handle_reset(struct proto_session *s, const struct control_packet *packet,
		       uint64_t now, struct errmsg *cause);

void rekey_retry_reset(struct proto_session *s);

/* After an error in a handshake: returns whether the session can go on with the old key. */
bool rekey_retry_after_error(struct proto_session *s, uint64_t now, const struct errmsg *cause);

/* For a rekey that has passed s->give_up_at. Fails once the old key cannot be used any more. */
int rekey_retry_run_timers(struct proto_session *s, uint64_t now, struct errmsg *cause);
uint64_t rekey_retry_deadline(const struct proto_session *s);

/* Returns true, having consumed @wire, if it is the server's reply to s->retry.hard_reset. */
bool rekey_retry_handle_reply(struct proto_session *s, const uint8_t *wire, size_t len,
			      uint64_t now);

#endif
