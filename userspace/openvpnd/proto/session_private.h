/* SPDX-License-Identifier: MIT */
/* The state of a session, for session.c, handshake.c and rekey.c. */
#ifndef OPENVPND_PROTO_SESSION_PRIVATE_H
#define OPENVPND_PROTO_SESSION_PRIVATE_H

#include "common/macros.h"
#include "proto/msg_queue.h"
#include "proto/session.h"
#include "proto/tls_wrap_state.h"

/*
 * The stages of the newest key.
 *
 * A peer installs a key once it has our key method message and our acks for everything
 * it sent. The protocol does not report that moment, and OpenVPN waits a minute before
 * it sends with a new key. We send a probe instead: it carries our acks once more, and
 * the ack of the probe proves that they arrived.
 *
 * The probe proves nothing about a password, which a server may still be checking. So a
 * client that has sent a password waits as OpenVPN does.
 */
enum key_stage {
	KEY_EXCHANGING,	/* resets, TLS and key method, until all is acked */
	KEY_FAILED,	/* TLS failed; the next try begins at rekey_at */
	KEY_PROBING,	/* the probe is out; not for the first key */
	KEY_WAIT_PROMOTE,	/* until swap_at; not for the first key */
	KEY_WAIT_PUSH,	/* first key only: until NCP is done and PUSH_REPLY is acked */
	KEY_IN_USE,
};

/* A rekey that has outlasted hand-window, or whose TLS handshake has failed. */
struct rekey_retry {
	bool overdue;
	uint64_t last_rx_at;	/* of the last control packet from the peer */
	/* A client's hard reset, which tests whether the server would accept a new session. */
	struct tls_wrap_state *hard_reset;
	uint64_t hard_reset_at;
	uint64_t abandon_at;	/* set once the server has answered the hard reset */
	bool abandoned;
};

struct saved_key_msg;

struct proto_session {
	struct proto_session_config config;	/* holds references to tls and wrap */
	const struct proto_session_ops *ops;
	void *owner;

	struct tls_wrap_state tls_wrap;
	struct key_state *key_state;	/* of the newest key id */
	/* Of the previous key id. OpenVPN 3 sends its messages there until it swaps keys. */
	struct key_state *previous;
	enum key_stage stage;
	uint8_t primary_key_id;
	bool has_old_key;		/* in the secondary slot */
	bool peer_swaps_late;		/* see peer_needs_old_key() */
	uint64_t installed_at;
	struct rekey_retry retry;
	struct msg_queue msg_queue;

	STACK_OF(X509) *chain;		/* the peer's; NULL before TLS is up */
	struct saved_key_msg *key_msg;	/* the peer's first key method message */
	bool sent_login;
	bool step_approved, refused;	/* the owner's answer to a waiting step */
	struct ncp_result ncp;		/* no cipher until data has started */

	/* Deadlines, each PROTO_NEVER when it does not apply. */
	uint64_t give_up_at;
	uint64_t check_timeout_at;	/* replaces give_up_at while the owner checks the peer */
	uint64_t request_push_at;
	uint64_t rekey_at;
	uint64_t swap_at;
	uint64_t retire_at;
	uint64_t free_previous_at;
	uint64_t close_at;
	bool close_when_acked;
	bool key_needs_rekey;

	bool running;		/* inside session_run(), perhaps in a callback */
	bool run_again;
	bool ended;
};

static inline uint64_t seconds_after(uint64_t now, unsigned int seconds)
{
	return now + seconds * MSEC_PER_SEC;
}

static inline bool session_is_closing(const struct proto_session *s)
{
	return s->close_at != PROTO_NEVER;
}

/*
 * Whether the owner is checking the peer. No rekey may start then, or the answer would
 * be applied to another key.
 */
static inline bool session_awaits_check(const struct proto_session *s)
{
	return s->key_state->step == STEP_CERTIFICATE || s->key_state->step == STEP_PEER_LOGIN;
}

/* session.c. Does whatever can be done. Called from a callback, it leaves a note. */
void session_run(struct proto_session *s, uint64_t now);

/* handshake.c */
int handshake_advance(struct proto_session *s, uint64_t now, struct errmsg *cause);
void handshake_check_metadata(struct proto_session *s,
			      const struct proto_metadata *metadata);
/* A server that holds back its key method must send it before any message. */
void handshake_allow_messages(struct proto_session *s);
int handshake_read_previous(struct proto_session *s, uint64_t now, struct errmsg *cause);
void handshake_destroy(struct proto_session *s);

/* rekey.c */
int rekey_new_key_state(struct proto_session *s, uint8_t key_id,
			struct errmsg *cause);
int rekey_install_key(struct proto_session *s, uint64_t now, struct errmsg *cause);
int rekey_advance(struct proto_session *s, uint64_t now, struct errmsg *cause);
int rekey_run_timers(struct proto_session *s, uint64_t now, struct errmsg *cause);
void rekey_free_previous(struct proto_session *s);
void retire_old_key(struct proto_session *s);
/* Makes ready for @packet, if it is the reset of a key that has no state yet. */
int rekey_handle_reset(struct proto_session *s, const struct control_packet *packet,
		       uint64_t now, struct errmsg *cause);

/* rekey_retry.c */
void rekey_retry_reset(struct proto_session *s);
/* After an error in the handshake: whether the old key can serve in spite of it. */
bool rekey_retry_after_error(struct proto_session *s, uint64_t now,
			     const struct errmsg *cause);
/* For the time after give_up_at. Fails once the old key cannot serve any more. */
int rekey_retry_run_timers(struct proto_session *s, uint64_t now, struct errmsg *cause);
uint64_t rekey_retry_deadline(const struct proto_session *s);
/* Whether @wire is the server's answer to the hard reset. */
bool rekey_retry_handle_reply(struct proto_session *s, const uint8_t *wire, size_t len,
			      uint64_t now);

/* transmit.c */
/* Moves what TLS has written into the send windows. */
int session_flush(struct proto_session *s, struct errmsg *cause);
void session_transmit(struct proto_session *s, uint64_t now);
void session_send_acks(struct proto_session *s, struct key_state *key_state);
enum control_opcode session_hard_reset_opcode(const struct proto_session *s);
int session_queue_reset(struct proto_session *s, struct errmsg *cause);
void session_negotiate_early(struct proto_session *s,
			     const struct control_packet *packet);

#endif
