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
	KEY_EXCHANGING,		/* resets, TLS and key method, until all is acked */
	KEY_FAILED,		/* TLS failed; the next try begins at rekey_at */
	KEY_PROBING,		/* the probe is out; not for the first key */
	KEY_WAIT_SWAP,		/* until swap_at; not for the first key */
	KEY_WAIT_PUSH,		/* first key only: until NCP is done and PUSH_REPLY is acked */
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
	const char *tls_version;	/* set with @chain */
	struct saved_key_msg *key_msg;	/* the peer's first key method message */
	bool sent_login;
	bool owes_answer;		/* ->tls_answered() has not followed ->hello() yet */
	bool step_approved, refused;	/* the owner's answer to a waiting step */
	struct ncp_result ncp;		/* no cipher until data has started */

	/* Deadlines, each PROTO_NEVER when it does not apply. */
	uint64_t give_up_at;		/* the end of hand-window */
	uint64_t check_timeout_at;	/* replaces give_up_at while the owner checks the peer */
	uint64_t request_push_at;	/* send the next PUSH_REQUEST */
	uint64_t rekey_at;		/* start the next rekey */
	uint64_t swap_at;		/* start sending with the newest key */
	uint64_t retire_at;		/* the end of tran-window for the old key */
	uint64_t free_previous_at;	/* free @previous */
	uint64_t close_at;		/* end the session, after proto_session_close() */

	bool close_when_acked;		/* a final message is queued */
	bool key_needs_rekey;		/* proto_session_rekey() asked for the next rekey */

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
	return s->key_state->step == HANDSHAKE_CERTIFICATE ||
	       s->key_state->step == HANDSHAKE_PEER_LOGIN;
}

/*
 * Advances the session as far as possible, and sends what is due. Inside a callback it
 * only makes the session_run() that is in progress repeat.
 */
void session_run(struct proto_session *s, uint64_t now);

void session_send_acks(struct proto_session *s, struct key_state *key_state);
enum control_opcode session_hard_reset_opcode(const struct proto_session *s);
/* Queues message 0 of the newest key id, which is sent as a hard or a soft reset. */
int session_queue_reset(struct proto_session *s, struct errmsg *cause);

#endif
