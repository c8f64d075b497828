// SPDX-License-Identifier: MIT
/*
 * A rekey that does not finish. The old key serves until tran-window ends, and
 * meanwhile the rekey goes on: its packets are sent again for as long as it takes,
 * and a TLS handshake that has failed is followed by one for the next key id.
 *
 * OpenVPN 2 keeps the old key too, but after hand-window it answers nothing more in
 * that session. To a client this looks like more loss. So a client also sends hard
 * resets: if the server answers those and still not the rekey, only a new
 * connection can bring a new key.
 */
#include <stdlib.h>

#include "proto/session_private.h"

#define HARD_RESET_INTERVAL_MS	4000

static void free_hard_reset(struct rekey_retry *retry)
{
	if (retry->hard_reset)
		tls_wrap_destroy(retry->hard_reset);
	free(retry->hard_reset);
	retry->hard_reset = NULL;
}

void rekey_retry_reset(struct proto_session *s)
{
	free_hard_reset(&s->retry);
	s->retry = (struct rekey_retry){
		.hard_reset_at = PROTO_NEVER,
		.abandon_at = PROTO_NEVER,
	};
}

static void mark_overdue(struct proto_session *s, const char *cause)
{
	s->retry.overdue = true;
	retire_old_key(s);
	if (s->ops->rekey_failed && !session_is_closing(s))
		s->ops->rekey_failed(s->owner, cause);
}

bool rekey_retry_after_error(struct proto_session *s, uint64_t now,
			     const struct errmsg *cause)
{
	const struct key_state *key_state = s->key_state;

	if (!key_state->key_id || !key_state->tls_failed || key_state->step == STEP_DONE ||
	    session_awaits_check(s) || session_is_closing(s))
		return false;

	s->stage = KEY_FAILED;
	s->give_up_at = now;
	s->rekey_at = seconds_after(now, s->config.hand_window);
	/* A new connection would fail in the same way, and cost us the old key. */
	s->retry.hard_reset_at = PROTO_NEVER;
	s->retry.abandon_at = PROTO_NEVER;
	mark_overdue(s, cause->text);
	return true;
}

/* Each hard reset has a new session id, as a new client's has. An error counts as loss. */
static void send_hard_reset(struct proto_session *s)
{
	struct control_packet packet = { .opcode = session_hard_reset_opcode(s) };
	struct rekey_retry *retry = &s->retry;
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	size_t len = 0;

	free_hard_reset(retry);
	retry->hard_reset = malloc(sizeof(*retry->hard_reset));
	if (!retry->hard_reset)
		return;
	tls_wrap_init(retry->hard_reset, s->config.wrap, false, s->tls_wrap.initial.last_sent.time);
	if (tls_wrap_generate_local_id(retry->hard_reset))
		len = tls_wrap_packet(retry->hard_reset, &packet, wire);
	if (len)
		s->ops->send(s->owner, wire, len);
}

/*
 * The server sends nothing while our user is asked for a password. Once the server has
 * acked all that we sent, its authentication hooks may also take a hand-window.
 */
static bool silence_is_expected(const struct proto_session *s, uint64_t now)
{
	return s->key_state->step == STEP_OWN_LOGIN ||
	       (key_state_is_idle(s->key_state) &&
		now < seconds_after(s->retry.last_rx_at, s->config.hand_window));
}

bool rekey_retry_handle_reply(struct proto_session *s, const uint8_t *wire, size_t len,
			      uint64_t now)
{
	struct rekey_retry *retry = &s->retry;
	struct proto_metadata unused;
	struct unwrapped_packet unwrapped;
	struct errmsg cause;
	uint64_t sender;

	if (!retry->hard_reset || proto_packet_peek(wire, len, &sender) != PROTO_PACKET_CONTROL ||
	    sender == s->tls_wrap.remote_id ||
	    tls_unwrap_packet(retry->hard_reset, wire, len, &unwrapped, &unused, &cause))
		return false;

	free_hard_reset(retry);
	if (silence_is_expected(s, now))
		return true;
	/* A server that is still in the rekey sends or acks something within this time. */
	retry->abandon_at = MIN(retry->abandon_at,
				seconds_after(now + RELIABLE_MAX_TIMEOUT_MS,
					      s->config.tls_timeout + 1));
	return true;
}

/* A point-to-point peer that gives up sends its own hard reset, and a TCP peer disconnects. */
static bool sends_hard_resets(const struct proto_session *s)
{
	return !s->tls_wrap.server && !s->config.offer.p2p && !s->config.tcp;
}

int rekey_retry_run_timers(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	struct rekey_retry *retry = &s->retry;

	if (now >= s->retire_at)
		return errmsg_set(cause, "the rekey did not finish, and the old key has expired (tran-window)");
	if (now >= retry->abandon_at) {
		retry->abandoned = true;
		return errmsg_set(cause, "the server has given up the rekey, and waits for a new connection");
	}
	if (!retry->overdue) {
		errmsg_set(cause, "it did not finish within %u s (hand-window)",
			   s->config.hand_window);
		mark_overdue(s, cause->text);
		if (sends_hard_resets(s))
			retry->hard_reset_at = now;
	}
	if (now >= retry->hard_reset_at) {
		retry->hard_reset_at = now + HARD_RESET_INTERVAL_MS;
		if (retry->abandon_at == PROTO_NEVER && !silence_is_expected(s, now))
			send_hard_reset(s);
	}
	return 0;
}

uint64_t rekey_retry_deadline(const struct proto_session *s)
{
	uint64_t deadline = MIN(s->retire_at, MIN(s->retry.hard_reset_at, s->retry.abandon_at));

	if (s->stage == KEY_FAILED)
		deadline = MIN(deadline, s->rekey_at);
	/* AUTH_PENDING may have put give_up_at off again. */
	return MAX(deadline, s->give_up_at);
}
