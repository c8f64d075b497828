// SPDX-License-Identifier: MIT
/*
 * Data keys: when each is derived, installed, sent with and replaced, and what happens
 * when a rekey does not finish.
 */
#include "proto/rekey.h"

#include <openssl/rand.h>
#include <stdlib.h>

#include "common/bytes.h"

/* OpenVPN 2.7 ignores a rekey until the current key is about this old. */
#define MIN_REKEY_AGE_MS	60000

/* How far a soft reset may skip ahead. Each rekey attempt that was lost used up a key id. */
#define MAX_KEY_ID_STEP	3

#define SWAP_POLL_MS	500

#define P2P_PEER_ID	0x76706e	/* without the exporter */

#define HARD_RESET_INTERVAL_MS	4000

/* Only the first key has id 0. After failed attempts the ids may wrap to the one in use. */
static uint8_t key_id_after(const struct proto_session *s, uint8_t key_id)
{
	do
		key_id = key_id % OVPN_MAX_KEY_ID + 1;
	while (key_id == s->primary_key_id);
	return key_id;
}

static uint64_t next_rekey(const struct proto_session_config *config,
			   uint64_t now)
{
	uint64_t jitter_ms = MIN(config->reneg_jitter, config->reneg_sec) * 1000ULL;
	uint64_t random = 0;

	if (!config->reneg_sec)
		return PROTO_NEVER;
	/* Clients that came together should not all rekey together. */
	if (jitter_ms && RAND_bytes((uint8_t *)&random, sizeof(random)) == 1)
		random %= jitter_ms;
	return seconds_after(now, config->reneg_sec) - random;
}

static bool derive_key_block(struct proto_session *s, uint8_t *block)
{
	const struct tls_wrap_state *ids = &s->tls_wrap;

	if (s->ncp.exporter)
		return key_block_export(block, s->key_state->ssl,
					"EXPORTER-OpenVPN-datakeys");
	return key_block_from_prf(block, &s->key_state->source,
				  ids->server ? ids->remote_id : ids->local_id,
				  ids->server ? ids->local_id : ids->remote_id);
}

int rekey_install_key(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	struct proto_data_key key = {
		.key_id = s->key_state->key_id,
		.cipher = s->ncp.cipher,
		.digest = s->ncp.digest,
		.epoch = s->ncp.epoch,
	};
	uint8_t block[PROTO_KEY_BLOCK_LEN];

	if (!derive_key_block(s, block))
		return errmsg_set_openssl(cause, "cannot derive the data keys");
	key_block_split(block, s->tls_wrap.server, &key);
	OPENSSL_cleanse(block, sizeof(block));
	OPENSSL_cleanse(&s->key_state->source, sizeof(s->key_state->source));

	s->installed_at = now;
	s->has_old_key = false;
	s->rekey_at = next_rekey(&s->config, now);
	if (!session_is_closing(s))
		s->ops->install_key(s->owner,
				    key.key_id ? OVPN_KEY_SLOT_SECONDARY :
						 OVPN_KEY_SLOT_PRIMARY, &key);
	OPENSSL_cleanse(&key, sizeof(key));
	return 0;
}

/* The peer is known to have the newest key. */
static void swap_keys(struct proto_session *s, uint64_t now)
{
	s->stage = KEY_IN_USE;
	s->primary_key_id = s->key_state->key_id;
	s->give_up_at = PROTO_NEVER;
	rekey_retry_reset(s);
	key_state_shrink(s->key_state);
	if (!s->key_state->key_id || session_is_closing(s))
		return;

	/* A peer swaps within its own hand-window, which may be longer than ours. */
	s->free_previous_at = seconds_after(now + MIN_REKEY_AGE_MS, s->config.hand_window);
	/* Failed tries may have left the next rekey with the key id of the previous key. */
	if (s->previous && s->previous->key_id == key_id_after(s, s->key_state->key_id))
		s->free_previous_at = now;
	s->has_old_key = true;
	s->ops->swap_keys(s->owner);
}

static void retire_old_key(struct proto_session *s)
{
	if (!s->has_old_key)
		return;
	s->has_old_key = false;
	s->ops->retire_key(s->owner);
}

void rekey_free_previous(struct proto_session *s)
{
	key_state_free(s->previous);
	s->previous = NULL;
	s->free_previous_at = PROTO_NEVER;
}

int rekey_new_key_state(struct proto_session *s, uint8_t key_id,
			struct errmsg *cause)
{
	struct key_state *key_state = key_state_new(s->config.tls, key_id);

	if (!key_state)
		return errmsg_set(cause, "out of memory");
	key_state->reliable.first_timeout_ms = s->config.tls_timeout * MSEC_PER_SEC;
	if (s->stage == KEY_IN_USE) {
		rekey_free_previous(s);
		s->previous = s->key_state;
	} else {
		msg_queue_rewind(&s->msg_queue);
		key_state_free(s->key_state);
	}
	s->key_state = key_state;
	return 0;
}

/* A key near its usage limit is about to stop sending, so its successor cannot wait. */
static unsigned int swap_delay(const struct proto_session *s)
{
	const struct proto_session_config *config = &s->config;
	unsigned int seconds = MIN(config->hand_window, config->tran_window / 2);

	if (s->key_needs_rekey)
		return 0;
	return config->reneg_sec ? MIN(seconds, config->reneg_sec / 2) : seconds;
}

/* hand-window counts from @answer_from, before which the peer may ignore us. */
static int start_rekey(struct proto_session *s, uint8_t key_id, uint64_t now,
		       uint64_t answer_from, struct errmsg *cause)
{
	if (rekey_new_key_state(s, key_id, cause))
		return -1;

	/* Further tries do not prolong the life of the old key. */
	if (s->stage == KEY_IN_USE) {
		s->give_up_at = seconds_after(answer_from, s->config.hand_window);
		s->retire_at = seconds_after(now, s->config.tran_window);
	}
	s->stage = KEY_EXCHANGING;
	s->swap_at = seconds_after(now, swap_delay(s));
	s->key_needs_rekey = false;
	s->rekey_at = PROTO_NEVER;
	return session_queue_reset(s, cause);
}

int rekey_advance(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	if (s->key_state->step != HANDSHAKE_DONE)
		return 0;

	if (key_state_is_idle(s->key_state)) {
		if (s->stage == KEY_EXCHANGING && s->key_state->key_id) {
			s->stage = KEY_PROBING;
			/* The probe itself has room for only half of the acks. */
			session_send_acks(s, s->key_state);
			return key_state_send_probe(s->key_state, cause);
		}
		if (s->stage == KEY_EXCHANGING)
			s->stage = KEY_WAIT_PUSH;
		if (s->stage == KEY_PROBING)
			s->stage = KEY_WAIT_SWAP;
		if (s->stage == KEY_WAIT_PUSH && s->ncp.cipher && !s->msg_queue.unwritten)
			swap_keys(s, now);
	}
	if (s->stage == KEY_WAIT_SWAP && (!s->sent_login || now >= s->swap_at))
		swap_keys(s, now);
	return 0;
}

/*
 * A peer that answers a soft reset with its own stops using the key in our secondary
 * slot at that moment. A peer that sends no reset, such as OpenVPN 3, changes keys only
 * by a timer, which each rekey restarts. The next key would then replace the key that
 * this peer still sends with.
 */
static bool peer_needs_old_key(const struct proto_session *s)
{
	return s->peer_swaps_late && s->stage == KEY_IN_USE && s->has_old_key && s->previous &&
	       s->ops->peer_uses_key && !s->ops->peer_uses_key(s->owner);
}

int rekey_run_timers(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	/* During a rekey the old key is the only one that we can send with. */
	if (s->stage == KEY_IN_USE && now >= s->retire_at) {
		s->retire_at = PROTO_NEVER;
		retire_old_key(s);
	}
	if (s->stage == KEY_IN_USE && now >= s->free_previous_at)
		rekey_free_previous(s);
	if ((s->stage != KEY_IN_USE && s->stage != KEY_FAILED) || now < s->rekey_at ||
	    session_is_closing(s))
		return 0;
	if (peer_needs_old_key(s)) {
		s->rekey_at = now + SWAP_POLL_MS;
		return 0;
	}
	return start_rekey(s, key_id_after(s, s->key_state->key_id), now,
			   MAX(now, s->installed_at + MIN_REKEY_AGE_MS), cause);
}

/*
 * The peer may rekey as soon as it has the newest key, whatever we know, and may
 * give up a try and begin another. A reset for an earlier key id is a late repeat.
 */
static bool starts_rekey(const struct proto_session *s,
			 const struct control_packet *packet)
{
	uint8_t key_id = s->key_state->key_id;

	if (packet->opcode != OPCODE_SOFT_RESET || !s->ncp.cipher || session_awaits_check(s))
		return false;
	if (s->previous && packet->key_id == s->previous->key_id)
		return false;
	for (int step = 0; step < MAX_KEY_ID_STEP; step++) {
		key_id = key_id_after(s, key_id);
		if (key_id == packet->key_id)
			return true;
	}
	return false;
}

/* A peer that acked nothing for a whole hand-window is retrying, and lacks the newest key. */
static bool peer_has_newest_key(const struct proto_session *s)
{
	return s->key_state->step == HANDSHAKE_DONE &&
	       !(s->retry.overdue && s->stage == KEY_EXCHANGING);
}

int rekey_handle_reset(struct proto_session *s, const struct control_packet *packet,
		       uint64_t now, struct errmsg *cause)
{
	if (!s->key_state->reliable.next_send_id)
		return session_queue_reset(s, cause);
	if (control_carries_tls(packet) && !packet->message_id)
		s->peer_swaps_late = true;
	if (!starts_rekey(s, packet))
		return 0;

	if (s->stage != KEY_IN_USE && peer_has_newest_key(s)) {
		/* ->swap_keys() must not run the session before the rekey has started. */
		s->running = true;
		swap_keys(s, now);
		s->running = false;
	}
	return start_rekey(s, packet->key_id, now, now, cause);
}

int proto_session_start_data(struct proto_session *s,
			     const struct ncp_result *ncp, uint64_t now,
			     struct errmsg *cause)
{
	if (s->key_state->step != HANDSHAKE_DONE || s->ncp.cipher || s->ended ||
	    session_is_closing(s))
		return errmsg_set(cause, "the session is not waiting for its terms");
	if (!ncp->cipher)
		return errmsg_set(cause, "no shared cipher: the server pushed none, and its own is not in our data-ciphers");
	if (ncp->epoch && ncp->data_v1)
		return errmsg_set(cause, "the server pushed aead-epoch without a peer-id");
	if (ncp->epoch && ncp->cipher->cbc)
		return errmsg_set(cause, "the server pushed aead-epoch with %s", ncp->cipher->name);
	if (ncp->dynamic_tls_crypt &&
	    !tls_wrap_enable_dynamic(&s->tls_wrap, s->key_state->ssl))
		return errmsg_set_openssl(cause, "cannot derive the dynamic tls-crypt key");

	s->ncp = *ncp;
	s->request_push_at = PROTO_NEVER;
	if (rekey_install_key(s, now, cause))
		return -1;
	session_run(s, now);
	return 0;
}

int proto_session_negotiate_p2p(struct proto_session *s, struct ncp_result *ncp,
				struct errmsg *cause)
{
	uint8_t id[3];
	struct reader r = { .at = id, .left = sizeof(id) };

	if (!s->key_msg)
		return errmsg_set(cause, "the session is not waiting for its terms");
	if (ncp_negotiate_p2p(ncp, &s->config.offer, proto_session_key_msg(s),
			      s->tls_wrap.server, cause))
		return -1;
	if (ncp->data_v1)
		return 0;

	ncp->peer_id = P2P_PEER_ID;
	if (!ncp->exporter)
		return 0;
	if (!key_export(id, sizeof(id), s->key_state->ssl, "EXPORTER-OpenVPN-p2p-peerid"))
		return errmsg_set_openssl(cause, "cannot derive the peer id");
	ncp->peer_id = read_number(&r, sizeof(id));
	return 0;
}

/* If @key_id is already being replaced, its successor is swapped in without delay. */
void proto_session_rekey(struct proto_session *s, uint8_t key_id, uint64_t now)
{
	if (!s->ncp.cipher)
		return;
	if (key_id != s->key_state->key_id) {
		s->swap_at = now;
	} else if (s->key_state->step == HANDSHAKE_DONE) {
		s->key_needs_rekey = true;
		s->rekey_at = now;
	}
	session_run(s, now);
}

/*
 * When a rekey does not finish, the old key serves until tran-window ends, and
 * meanwhile the rekey goes on: its packets are sent again for as long as it takes,
 * and a TLS handshake that has failed is followed by one for the next key id.
 *
 * OpenVPN 2 keeps the old key too, but after hand-window it answers nothing more in
 * that session. To a client this looks like more loss. So a client also sends hard
 * resets: if the server answers those and still not the rekey, only a new
 * connection can bring a new key.
 */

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

	if (!key_state->key_id || !key_state->tls_failed || key_state->step == HANDSHAKE_DONE ||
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
	return s->key_state->step == HANDSHAKE_OWN_LOGIN ||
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
