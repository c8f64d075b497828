// SPDX-License-Identifier: MIT
/*
 * A session's lifetime, its timers, and the control packets that it receives and sends.
 * handshake.c authenticates the peer for one key id; rekey.c installs and replaces
 * keys.
 */
#include "proto/session.h"

#include <openssl/ssl.h>

#include "common/bytes.h"
#include "proto/handshake.h"
#include "proto/rekey.h"
#include "proto/session_private.h"

/* With less, a handshake would take hundreds of round trips. */
#define MIN_PAYLOAD 32

#define LINGER_MS	5000
#define PUSH_REQUEST_MS	5000

static void send_packet(struct proto_session *s, struct key_state *key_state,
			struct control_packet *packet, size_t ack_limit)
{
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	size_t len;

	packet->key_id = key_state->key_id;
	reliable_add_acks(&key_state->reliable, packet, ack_limit);
	len = tls_wrap_packet(&s->tls_wrap, packet, wire);
	if (len)
		s->ops->send(s->owner, wire, len);
}

void session_send_acks(struct proto_session *s, struct key_state *key_state)
{
	struct control_packet packet = { .opcode = OPCODE_ACK };
	/* SoftEther servers, which have no wrapping, take no more than four. */
	bool limit_acks = !s->tls_wrap.server &&
			  s->tls_wrap.initial.wrap->mode == PROTO_WRAP_NONE;

	send_packet(s, key_state, &packet, limit_acks ? CONTROL_MESSAGE_ACKS : CONTROL_MAX_ACKS);
}

enum control_opcode session_hard_reset_opcode(const struct proto_session *s)
{
	if (s->tls_wrap.server)
		return OPCODE_SERVER_RESET;
	return wrap_is_v2_client(s->tls_wrap.initial.wrap) ? OPCODE_CLIENT_RESET_V3 :
							   OPCODE_CLIENT_RESET;
}

static enum control_opcode opcode_of(const struct proto_session *s,
				     const struct key_state *key_state, uint32_t id)
{
	if (id == 1 && key_state->wrapped_key_len)
		return OPCODE_CONTROL_WITH_KEY;
	if (id)
		return OPCODE_CONTROL;
	return key_state->key_id ? OPCODE_SOFT_RESET : session_hard_reset_opcode(s);
}

static void transmit_key_state(struct proto_session *s, struct key_state *key_state, uint64_t now)
{
	const struct reliable_message *message;

	while ((message = reliable_next_due(&key_state->reliable, now))) {
		struct control_packet packet = {
			.opcode = opcode_of(s, key_state, message->id),
			.message_id = message->id,
			.payload = message->data,
			.payload_len = message->len,
		};

		send_packet(s, key_state, &packet, CONTROL_MESSAGE_ACKS);
	}
	if (key_state->reliable.ack_pending)
		session_send_acks(s, key_state);
}

static void session_transmit(struct proto_session *s, uint64_t now)
{
	transmit_key_state(s, s->key_state, now);
	if (s->previous)
		transmit_key_state(s, s->previous, now);
}

/* Moves what TLS has written into the send windows. */
static int session_flush(struct proto_session *s, struct errmsg *cause)
{
	size_t overhead = CONTROL_OVERHEAD + tls_wrap_overhead(&s->tls_wrap, s->key_state->key_id);
	size_t limit = s->config.max_packet_size;

	/* Computed here: with tls-crypt-v2, the client's first packet decides the overhead. */
	if (limit)
		s->key_state->max_payload = MIN(MAX(limit, overhead + MIN_PAYLOAD) - overhead,
						CONTROL_MAX_PAYLOAD);
	if (s->previous && key_state_flush(s->previous, cause))
		return -1;
	return key_state_flush(s->key_state, cause);
}

int session_queue_reset(struct proto_session *s, struct errmsg *cause)
{
	if (!reliable_queue(&s->key_state->reliable, NULL, 0))
		return errmsg_set(cause, "out of memory");
	return 0;
}

/* A server's reset may ask a tls-crypt-v2 client to send its wrapped key again. */
static void session_negotiate_early(struct proto_session *s,
				    const struct control_packet *packet)
{
	struct reader r = { .at = packet->payload, .left = packet->payload_len };

	if (packet->opcode != OPCODE_SERVER_RESET ||
	    s->key_state->reliable.next_send_id != 1 ||
	    !wrap_is_v2_client(s->tls_wrap.initial.wrap))
		return;
	while (r.left && !r.overrun) {
		unsigned int type = read_number(&r, 2);
		size_t len = read_number(&r, 2);
		const uint8_t *value = read_bytes(&r, len);

		if (value && type == EARLY_TYPE_FLAGS && len == 2 &&
		    value[1] & EARLY_FLAG_RESEND_KEY)
			s->key_state->wrapped_key_len = s->tls_wrap.initial.wrap->v2_len;
	}
}

static int explain_timeout(const struct proto_session *s,
			   struct errmsg *cause)
{
	unsigned int limit = s->config.hand_window;

	if (!s->tls_wrap.remote_id && !s->tls_wrap.server)
		return errmsg_set(cause, "no answer within %u s (hand-window): the server is unreachable, or its tls-auth or tls-crypt key differs from ours",
				  limit);
	if (s->key_state->step == HANDSHAKE_PEER_LOGIN || s->key_state->step == HANDSHAKE_OWN_LOGIN)
		return errmsg_set(cause, "the login took too long (hand-window)");
	if (s->key_state->signing && s->key_state->signing->state != SIGNING_NONE)
		return errmsg_set(cause, "our key did not sign within %u s (hand-window)", limit);
	if (s->request_push_at != PROTO_NEVER)
		return errmsg_set(cause, "the server pushed no configuration within %u s (hand-window)",
				  limit);
	return errmsg_set(cause, "the %s did not finish within %u s (hand-window)",
			  s->key_state->key_id ? "rekey" : "handshake", limit);
}

static int run_timers(struct proto_session *s, uint64_t now,
		      struct errmsg *cause)
{
	if (session_awaits_check(s)) {
		/* A check that the owner has not answered in time counts as a refusal. */
		if (now >= s->check_timeout_at)
			return explain_timeout(s, cause);
	} else if (now >= s->give_up_at && s->stage != KEY_WAIT_SWAP) {
		if (!s->key_state->key_id)
			return explain_timeout(s, cause);
		if (rekey_retry_run_timers(s, now, cause))
			return -1;
	}

	if (now >= s->request_push_at) {
		s->request_push_at = now + PUSH_REQUEST_MS;
		if (!s->msg_queue.count && msg_queue_add(&s->msg_queue, "PUSH_REQUEST"))
			return errmsg_set(cause, "out of memory");
	}
	return rekey_run_timers(s, now, cause);
}

/* OpenVPN reads no message until our key method has been acked. */
static bool peer_reads_messages(const struct proto_session *s)
{
	const struct key_state *key_state = s->key_state;

	if (s->stage != KEY_EXCHANGING)
		return s->stage != KEY_FAILED;
	return key_state->step == HANDSHAKE_PEER_LOGIN && key_state->sent_key_method &&
	       key_state_is_idle(key_state);
}

static int write_messages(struct proto_session *s, struct errmsg *cause)
{
	struct key_state *key_state = s->key_state;

	if (!key_state->can_send_messages && peer_reads_messages(s)) {
		key_state->can_send_messages = true;
		/* OpenVPN 2 drops messages under the previous key, so resend them. */
		if (s->previous && !key_state_is_idle(s->previous)) {
			msg_queue_rewind(&s->msg_queue);
			reliable_stop_sending(&s->previous->reliable);
			BIO_reset(SSL_get_wbio(s->previous->ssl));
		}
	}
	return key_state->can_send_messages ? msg_queue_write(&s->msg_queue, key_state, cause) : 0;
}

/* Advances the handshake, the keys and the timers once. An error ends the session. */
static int run_once(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	if (s->stage != KEY_FAILED && handshake_advance(s, now, cause) &&
	    !rekey_retry_after_error(s, now, cause))
		return -1;
	if (handshake_read_previous(s, now, cause) || session_flush(s, cause) ||
	    rekey_advance(s, now, cause))
		return -1;
	if (!session_is_closing(s) && run_timers(s, now, cause))
		return -1;
	return write_messages(s, cause);
}

static void end_session(struct proto_session *s, const char *cause)
{
	s->ended = true;
	s->ops->ended(s->owner, session_is_closing(s) ? NULL : cause);
}

void session_run(struct proto_session *s, uint64_t now)
{
	struct errmsg cause, unused;

	s->run_again = true;
	if (s->running)
		return;

	s->running = true;
	while (s->run_again && !s->ended) {
		int err;

		s->run_again = false;
		err = run_once(s, now, &cause);
		/* A TLS alert gets one chance to tell the peer why. */
		if (err)
			session_flush(s, &unused);
		session_transmit(s, now);

		if (err)
			end_session(s, cause.text);
		else if (now >= s->close_at ||
			 (s->close_when_acked && !s->msg_queue.count))
			end_session(s, NULL);
	}
	s->running = false;
}

static struct proto_session *
session_alloc(const struct proto_session_config *config,
	      const struct proto_session_ops *ops, void *owner, uint64_t now,
	      time_t wall_clock)
{
	struct proto_session *s = malloc(sizeof(*s));
	struct errmsg unused;

	if (!s)
		return NULL;
	*s = (struct proto_session){
		.config = *config,
		.ops = ops,
		.owner = owner,
		.give_up_at = seconds_after(now, config->hand_window),
		.check_timeout_at = PROTO_NEVER,
		.request_push_at = PROTO_NEVER,
		.rekey_at = PROTO_NEVER,
		.swap_at = PROTO_NEVER,
		.retire_at = PROTO_NEVER,
		.free_previous_at = PROTO_NEVER,
		.close_at = PROTO_NEVER,
	};
	rekey_retry_reset(s);
	s->config.tls = proto_tls_hold(config->tls);
	tls_wrap_init(&s->tls_wrap, config->wrap, config->tls->server, wall_clock);
	s->config.wrap = proto_wrap_hold(config->wrap);
	if (rekey_new_key_state(s, 0, &unused)) {
		proto_session_free(s);
		return NULL;
	}
	s->key_state->step = handshake_first_step(s);
	return s;
}

struct proto_session *
proto_session_new(const struct proto_session_config *config,
		  const struct proto_session_ops *ops, void *owner,
		  uint64_t now, time_t wall_clock)
{
	struct proto_session *s = session_alloc(config, ops, owner, now, wall_clock);
	struct errmsg unused;

	if (!s)
		return NULL;
	if (!tls_wrap_generate_local_id(&s->tls_wrap) ||
	    ((!s->tls_wrap.server || config->sends_first_reset) &&
	     session_queue_reset(s, &unused))) {
		proto_session_free(s);
		return NULL;
	}
	return s;
}

struct proto_session *
proto_session_accept(const struct proto_session_config *config,
		     const struct proto_session_ops *ops, void *owner,
		     const struct proto_session_ids *session_ids, uint64_t now,
		     time_t wall_clock)
{
	struct proto_session *s;

	s = session_alloc(config, ops, owner, now, wall_clock);
	if (!s)
		return NULL;
	s->tls_wrap.local_id = session_ids->server_session_id;
	s->tls_wrap.remote_id = session_ids->client_session_id;
	if (session_ids->without_cookie)
		return s;
	s->tls_wrap.initial.last_sent.counter = 1;	/* cookie.c sent the reset */
	reliable_skip_resets(&s->key_state->reliable);
	return s;
}

void proto_session_free(struct proto_session *s)
{
	if (!s)
		return;
	msg_queue_destroy(&s->msg_queue);
	rekey_retry_reset(s);
	key_state_free(s->previous);
	key_state_free(s->key_state);
	tls_wrap_destroy(&s->tls_wrap);
	handshake_destroy(s);
	proto_tls_put((struct proto_tls *)s->config.tls);
	proto_wrap_put((struct proto_wrap *)s->config.wrap);
	free(s);
}

int proto_session_receive(struct proto_session *s, const uint8_t *packet,
			  size_t len, uint64_t now, struct errmsg *cause)
{
	struct proto_metadata metadata;
	struct unwrapped_packet unwrapped;
	struct key_state *key_state;
	int has_metadata;

	if (s->ended)
		return errmsg_set(cause, "the session has ended");
	if (rekey_retry_handle_reply(s, packet, len, now))
		return 0;
	has_metadata = tls_unwrap_packet(&s->tls_wrap, packet, len, &unwrapped, &metadata,
					 cause);
	if (has_metadata < 0)
		return -1;
	if (has_metadata) {
		/* The callback must not run the session before this packet is stored. */
		s->running = true;
		handshake_check_metadata(s, &metadata);
		s->running = false;
	}
	if (rekey_handle_reset(s, &unwrapped.packet, now, cause)) {
		end_session(s, cause->text);
		return -1;
	}
	key_state = unwrapped.packet.key_id == s->key_state->key_id ? s->key_state : s->previous;
	if (!key_state || unwrapped.packet.key_id != key_state->key_id)
		return errmsg_set(cause, "control packet for key id %u, not %u",
				  unwrapped.packet.key_id, s->key_state->key_id);

	s->retry.abandon_at = PROTO_NEVER;
	s->retry.last_rx_at = now;
	session_negotiate_early(s, &unwrapped.packet);
	reliable_receive(&key_state->reliable, &unwrapped.packet);
	session_run(s, now);
	return 0;
}

uint64_t proto_session_deadline(const struct proto_session *s)
{
	uint64_t deadline = reliable_deadline(&s->key_state->reliable);

	if (s->ended)
		return PROTO_NEVER;
	if (s->previous)
		deadline = MIN(deadline, reliable_deadline(&s->previous->reliable));
	if (session_is_closing(s))
		return MIN(deadline, s->close_at);
	if (s->stage == KEY_IN_USE)
		return MIN(MIN(deadline, s->free_previous_at), MIN(s->retire_at, s->rekey_at));
	if (s->stage == KEY_WAIT_SWAP)
		return MIN(deadline, s->swap_at);
	if (session_awaits_check(s))
		return MIN(deadline, s->check_timeout_at);
	if (s->retry.overdue)
		return MIN(deadline, rekey_retry_deadline(s));
	return MIN(deadline, MIN(s->give_up_at, s->request_push_at));
}

void proto_session_tick(struct proto_session *s, uint64_t now)
{
	session_run(s, now);
}

int proto_session_send(struct proto_session *s, const char *text, uint64_t now)
{
	if (s->ended || session_is_closing(s) || msg_queue_add(&s->msg_queue, text))
		return -1;
	session_run(s, now);
	return 0;
}

void proto_session_close(struct proto_session *s, const char *final_msg,
			 uint64_t now)
{
	if (s->ended || session_is_closing(s))
		return;

	s->close_at = now + LINGER_MS;
	if (final_msg) {
		/* A message cannot be sent before the key method exchange. */
		s->close_when_acked = s->key_msg && !msg_queue_add(&s->msg_queue, final_msg);
		if (!s->close_when_acked)
			s->close_at = now;
	}
	session_run(s, now);
}

void proto_session_send_busy(struct proto_session *s, uint64_t now)
{
	if (s->ended)
		return;
	key_state_send_busy(s->key_state);
	session_transmit(s, now);
}

bool proto_session_awaits_peer(const struct proto_session *s)
{
	const struct key_state *key_state = s->key_state;

	if (key_state->step == HANDSHAKE_TLS)
		return key_state->ssl && !SSL_waiting_for_async(key_state->ssl);
	return key_state->step == HANDSHAKE_HELLO || key_state->step == HANDSHAKE_KEY_METHOD;
}

const char *proto_session_tls_version(const struct proto_session *s)
{
	return s->tls_version;
}

STACK_OF(X509) *proto_session_chain(const struct proto_session *s)
{
	return s->chain;
}

bool proto_session_export(const struct proto_session *s, const char *label, uint8_t *bytes,
			  size_t len)
{
	return s->key_state->ssl && key_export(bytes, len, s->key_state->ssl, label);
}

bool proto_session_refused_peer(const struct proto_session *s)
{
	return *s->key_state->refusal.text && s->key_state->step <= HANDSHAKE_CERTIFICATE;
}

bool proto_session_is_rekeying(const struct proto_session *s)
{
	return s->key_state->key_id && s->stage != KEY_WAIT_SWAP && s->stage != KEY_IN_USE;
}

bool proto_session_was_abandoned(const struct proto_session *s)
{
	return s->retry.abandoned;
}

void proto_session_set_tls(struct proto_session *s, const struct proto_tls *tls)
{
	struct proto_tls *old = (struct proto_tls *)s->config.tls;

	s->config.tls = proto_tls_hold(tls);
	proto_tls_put(old);
}

bool proto_session_uses_tls(const struct proto_session *s, const struct proto_tls *tls)
{
	return s->key_state->tls == tls;
}
