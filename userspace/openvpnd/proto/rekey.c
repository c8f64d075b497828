// SPDX-License-Identifier: MIT
/* Data keys: when each is derived, installed, sent with and replaced. */
#include <openssl/rand.h>

#include "common/bytes.h"
#include "proto/session_private.h"

/* OpenVPN 2.7 ignores a rekey until the key before is about this old. */
#define YOUNG_KEY_MS	60000

/* A peer whose tries at a rekey have all been lost has used up their key ids. */
#define MAX_KEY_ID_STEP	3

#define SWAP_POLL_MS	500

#define P2P_PEER_ID	0x76706e	/* without the exporter */

/* Key id 0 is only ever the first. Failed tries may have come round to the one in use. */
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
	const struct envelope *ids = &s->envelope;

	if (s->terms.exporter)
		return key_block_export(block, s->channel->ssl,
					"EXPORTER-OpenVPN-datakeys");
	return key_block_from_prf(block, &s->channel->source,
				  ids->server ? ids->remote_id : ids->local_id,
				  ids->server ? ids->local_id : ids->remote_id);
}

int key_install(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	struct proto_data_key key = {
		.key_id = s->channel->key_id,
		.cipher = s->terms.cipher,
		.epoch = s->terms.epoch,
	};
	uint8_t block[PROTO_KEY_BLOCK_LEN];

	if (!derive_key_block(s, block))
		return proto_fail_openssl(cause, "cannot derive the data keys");
	key_block_split(block, s->envelope.server, &key);
	OPENSSL_cleanse(block, sizeof(block));
	OPENSSL_cleanse(&s->channel->source, sizeof(s->channel->source));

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
static void use_key(struct proto_session *s, uint64_t now)
{
	s->stage = KEY_IN_USE;
	s->primary_key_id = s->channel->key_id;
	s->give_up_at = PROTO_NEVER;
	rekey_retry_reset(s);
	if (!s->channel->key_id || session_is_closing(s))
		return;

	/* A peer swaps within its own hand-window, which may be longer than ours. */
	s->free_previous_at = seconds_after(now + YOUNG_KEY_MS, s->config.hand_window);
	/* Failed tries may have left the next rekey with the key id of the previous key. */
	if (s->previous && s->previous->key_id == key_id_after(s, s->channel->key_id))
		s->free_previous_at = now;
	s->has_old_key = true;
	s->ops->swap_keys(s->owner);
}

void key_retire_old(struct proto_session *s)
{
	if (!s->has_old_key)
		return;
	s->has_old_key = false;
	s->ops->retire_key(s->owner);
}

void session_free_previous(struct proto_session *s)
{
	channel_free(s->previous);
	s->previous = NULL;
	s->free_previous_at = PROTO_NEVER;
}

int session_open_channel(struct proto_session *s, uint8_t key_id,
			 struct proto_cause *cause)
{
	struct channel *channel = channel_new(s->config.tls, key_id);

	if (!channel)
		return proto_fail(cause, "out of memory");
	proto_tls_recall_peer(channel->ssl, &s->chain);
	channel->reliable.first_timeout_ms = s->config.tls_timeout * MSEC_PER_SEC;
	if (s->stage == KEY_IN_USE) {
		session_free_previous(s);
		s->previous = s->channel;
	} else {
		outbox_rewind(&s->outbox);
		channel_free(s->channel);
	}
	s->channel = channel;
	return 0;
}

/* A worn key is about to stop sending, so it cannot wait. */
static unsigned int ripening_seconds(const struct proto_session *s)
{
	const struct proto_session_config *config = &s->config;
	unsigned int seconds = MIN(config->hand_window, config->tran_window / 2);

	if (s->key_worn)
		return 0;
	return config->reneg_sec ? MIN(seconds, config->reneg_sec / 2) : seconds;
}

/* hand-window counts from @answer_from, before which the peer may ignore us. */
static int start_rekey(struct proto_session *s, uint8_t key_id, uint64_t now,
		       uint64_t answer_from, struct proto_cause *cause)
{
	if (session_open_channel(s, key_id, cause))
		return -1;

	/* Further tries do not prolong the life of the old key. */
	if (s->stage == KEY_IN_USE) {
		s->give_up_at = seconds_after(answer_from, s->config.hand_window);
		s->retire_at = seconds_after(now, s->config.tran_window);
	}
	s->stage = KEY_EXCHANGING;
	s->swap_at = seconds_after(now, ripening_seconds(s));
	s->key_worn = false;
	s->rekey_at = PROTO_NEVER;
	return session_queue_reset(s, cause);
}

int key_advance(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	if (s->channel->step != STEP_DONE)
		return 0;

	if (channel_is_idle(s->channel)) {
		if (s->stage == KEY_EXCHANGING && s->channel->key_id) {
			s->stage = KEY_PROBING;
			/* The probe itself has room for only half of the acks. */
			session_send_acks(s, s->channel);
			return channel_send_probe(s->channel, cause);
		}
		if (s->stage == KEY_EXCHANGING)
			s->stage = KEY_UNPROVEN;
		if (s->stage == KEY_PROBING)
			s->stage = KEY_RIPENING;
		if (s->stage == KEY_UNPROVEN && s->terms.cipher && !s->outbox.unwritten)
			use_key(s, now);
	}
	if (s->stage == KEY_RIPENING && (!s->sent_login || now >= s->swap_at))
		use_key(s, now);
	return 0;
}

/*
 * A peer that answers a soft reset with its own leaves the key before last at that
 * moment. One that does not, such as OpenVPN 3, changes keys only by a timer, which
 * each rekey starts again. The next key would displace the one that it sends with.
 */
static bool peer_needs_old_key(const struct proto_session *s)
{
	return s->peer_swaps_late && s->stage == KEY_IN_USE && s->has_old_key && s->previous &&
	       s->ops->peer_uses_key && !s->ops->peer_uses_key(s->owner);
}

int key_run_timers(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	/* During a rekey the old key is the only one that we can send with. */
	if (s->stage == KEY_IN_USE && now >= s->retire_at) {
		s->retire_at = PROTO_NEVER;
		key_retire_old(s);
	}
	if (s->stage == KEY_IN_USE && now >= s->free_previous_at)
		session_free_previous(s);
	if ((s->stage != KEY_IN_USE && s->stage != KEY_FAILED) || now < s->rekey_at ||
	    session_is_closing(s))
		return 0;
	if (peer_needs_old_key(s)) {
		s->rekey_at = now + SWAP_POLL_MS;
		return 0;
	}
	return start_rekey(s, key_id_after(s, s->channel->key_id), now,
			   MAX(now, s->installed_at + YOUNG_KEY_MS), cause);
}

/*
 * The peer may rekey as soon as it has the newest key, whatever we know, and may
 * give up a try and begin another. A reset for an earlier key id is a late repeat.
 */
static bool starts_rekey(const struct proto_session *s,
			 const struct control_packet *packet)
{
	uint8_t key_id = s->channel->key_id;

	if (packet->opcode != OPCODE_SOFT_RESET || !s->terms.cipher || session_awaits_verdict(s))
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

/* A peer that acked nothing for a whole hand-window is trying again, not moving on. */
static bool peer_has_newest_key(const struct proto_session *s)
{
	return s->channel->step == STEP_DONE && !(s->retry.overdue && s->stage == KEY_EXCHANGING);
}

int key_answer_reset(struct proto_session *s, const struct control_packet *packet,
		     uint64_t now, struct proto_cause *cause)
{
	if (!s->channel->reliable.next_send_id)
		return session_queue_reset(s, cause);
	if (control_carries_tls(packet) && !packet->message_id)
		s->peer_swaps_late = true;
	if (!starts_rekey(s, packet))
		return 0;

	if (s->stage != KEY_IN_USE && peer_has_newest_key(s)) {
		s->running = true;
		use_key(s, now);
		s->running = false;
	}
	return start_rekey(s, packet->key_id, now, now, cause);
}

int proto_session_start_data(struct proto_session *s,
			     const struct proto_terms *terms, uint64_t now,
			     struct proto_cause *cause)
{
	if (s->channel->step != STEP_DONE || s->terms.cipher || s->ended ||
	    session_is_closing(s))
		return proto_fail(cause, "the session is not waiting for its terms");
	if (!terms->cipher)
		return proto_fail(cause, "no shared cipher: the server pushed none, and its own is not in our data-ciphers");
	if (terms->epoch && terms->data_v1)
		return proto_fail(cause, "the server pushed aead-epoch without a peer-id");
	if (terms->dynamic_tls_crypt &&
	    !envelope_go_dynamic(&s->envelope, s->channel->ssl))
		return proto_fail_openssl(cause, "cannot derive the dynamic tls-crypt key");

	s->terms = *terms;
	s->request_push_at = PROTO_NEVER;
	if (key_install(s, now, cause))
		return -1;
	session_run(s, now);
	return 0;
}

int proto_session_agree(struct proto_session *s, struct proto_terms *terms,
			struct proto_cause *cause)
{
	uint8_t id[3];
	struct reader r = { .at = id, .left = sizeof(id) };

	if (!s->hello)
		return proto_fail(cause, "the session is not waiting for its terms");
	if (terms_agree(terms, &s->config.offer, proto_session_hello(s),
			s->envelope.server, cause))
		return -1;
	if (terms->data_v1)
		return 0;

	terms->peer_id = P2P_PEER_ID;
	if (!terms->exporter)
		return 0;
	if (!key_export(id, sizeof(id), s->channel->ssl, "EXPORTER-OpenVPN-p2p-peerid"))
		return proto_fail_openssl(cause, "cannot derive the peer id");
	terms->peer_id = read_number(&r, sizeof(id));
	return 0;
}

void proto_session_rekey(struct proto_session *s, uint8_t key_id, uint64_t now)
{
	if (!s->terms.cipher)
		return;
	if (key_id != s->channel->key_id) {
		s->swap_at = now;
	} else if (s->channel->step == STEP_DONE) {
		s->key_worn = true;
		s->rekey_at = now;
	}
	session_run(s, now);
}
