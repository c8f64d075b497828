/* SPDX-License-Identifier: MIT */
/* What session.c, handshake.c, rekey.c and transmit.c share. */
#ifndef OPENVPND_PROTO_SESSION_PRIVATE_H
#define OPENVPND_PROTO_SESSION_PRIVATE_H

#include "proto/envelope.h"
#include "proto/outbox.h"
#include "proto/session.h"
#include "util/macros.h"

/*
 * The life of the newest key.
 *
 * A peer installs a key once it has our key-method message and our acks for
 * everything it sent. Nothing tells us when that is, and OpenVPN waits a
 * minute before it sends with a new key. We ask instead: an empty message
 * carries our acks once more, and its own ack proves that they arrived.
 *
 * That proves nothing of a password, which a server may still be checking. So
 * a client that has sent one waits as OpenVPN does.
 */
enum key_stage {
	KEY_EXCHANGING,	/* resets, TLS and key method, until all is acked */
	KEY_PROBING,	/* the empty message is out; not for the first key */
	KEY_RIPENING,	/* until swap_at; not for the first key */
	KEY_UNPROVEN,	/* first key only: the terms or a push are to come */
	KEY_IN_USE,
};

struct kept_hello;

struct proto_session {
	struct proto_session_config config;	/* its tls and wrap are held */
	const struct proto_session_ops *ops;
	void *owner;

	struct envelope envelope;
	struct channel *channel;
	enum key_stage stage;
	uint64_t installed_at;
	struct outbox outbox;

	STACK_OF(X509) *chain;		/* the peer's; NULL before TLS is up */
	struct kept_hello *hello;	/* the first */
	bool sent_login;
	bool cleared, refused;		/* the owner's answer to a waiting step */
	struct proto_terms terms;	/* no cipher until data has started */

	/* Deadlines, each PROTO_NEVER when it does not apply. */
	uint64_t give_up_at;
	uint64_t request_push_at;
	uint64_t rekey_at;
	uint64_t swap_at;
	uint64_t retire_at;
	uint64_t close_at;
	bool close_when_acked;
	bool key_worn;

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

/* session.c. Does whatever can be done. Called from a callback, it leaves a note. */
void session_run(struct proto_session *s, uint64_t now);

/* handshake.c */
int handshake_advance(struct proto_session *s, uint64_t now, struct proto_cause *cause);
void handshake_check_metadata(struct proto_session *s,
			      const struct proto_metadata *metadata);
/* A server that holds back its key method must send it before any message. */
void handshake_allow_messages(struct proto_session *s);
void handshake_forget(struct proto_session *s);

/* rekey.c */
int session_open_channel(struct proto_session *s, uint8_t key_id,
			 struct proto_cause *cause);
int key_install(struct proto_session *s, uint64_t now, struct proto_cause *cause);
int key_advance(struct proto_session *s, uint64_t now, struct proto_cause *cause);
int key_run_timers(struct proto_session *s, uint64_t now, struct proto_cause *cause);
/* Makes ready for @packet, if it is the reset of a key that has no state yet. */
int key_answer_reset(struct proto_session *s, const struct control_packet *packet,
		     uint64_t now, struct proto_cause *cause);

/* transmit.c */
void session_transmit(struct proto_session *s, uint64_t now);
void session_send_acks(struct proto_session *s);
int session_queue_empty(struct proto_session *s, struct proto_cause *cause);
void session_negotiate_early(struct proto_session *s,
			     const struct control_packet *packet);

#endif
