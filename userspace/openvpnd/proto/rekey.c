// SPDX-License-Identifier: MIT
/* Data keys: when each is derived, installed, sent with and replaced. */
#include <openssl/rand.h>

#include "proto/bytes.h"
#include "proto/session_private.h"

/* OpenVPN 2.7 ignores a rekey until the key before is about this old. */
#define YOUNG_KEY_MS	60000

#define P2P_PEER_ID	0x76706e	/* without the exporter */

/* 0 is only ever the first. */
static uint8_t next_key_id(const struct proto_session *s)
{
	return s->channel->key_id % OVPN_MAX_KEY_ID + 1;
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
	s->rekey_at = next_rekey(&s->config, now);
	if (!session_is_closing(s))
		s->ops->install_key(s->owner,
				    key.key_id ? OVPN_KEY_SLOT_SECONDARY :
						 OVPN_KEY_SLOT_PRIMARY, &key);
	OPENSSL_cleanse(&key, sizeof(key));
	return 0;
}

/* The peer is known to have the newest key. */
static void use_key(struct proto_session *s)
{
	s->stage = KEY_IN_USE;
	s->give_up_at = PROTO_NEVER;
	if (s->channel->key_id && !session_is_closing(s))
		s->ops->swap_keys(s->owner);
}

int session_open_channel(struct proto_session *s, uint8_t key_id,
			 struct proto_cause *cause)
{
	struct channel *channel = channel_new(s->config.tls, key_id);

	if (!channel)
		return proto_fail(cause, "out of memory");
	channel->reliable.first_timeout_ms = s->config.tls_timeout * MSEC_PER_SEC;
	channel_free(s->channel);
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

static int start_rekey(struct proto_session *s, uint64_t now,
		       struct proto_cause *cause)
{
	if (session_open_channel(s, next_key_id(s), cause))
		return -1;
	outbox_rewind(&s->outbox);

	s->stage = KEY_EXCHANGING;
	s->give_up_at = seconds_after(MAX(now, s->installed_at + YOUNG_KEY_MS),
				      s->config.hand_window);
	s->swap_at = seconds_after(now, ripening_seconds(s));
	s->key_worn = false;
	s->retire_at = seconds_after(now, s->config.tran_window);
	s->rekey_at = PROTO_NEVER;
	return session_queue_empty(s, cause);
}

int key_advance(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	if (s->channel->step != STEP_DONE)
		return 0;

	if (channel_is_idle(s->channel)) {
		if (s->stage == KEY_EXCHANGING && s->channel->key_id) {
			s->stage = KEY_PROBING;
			/* The probe itself has room for only half of the acks. */
			session_send_acks(s);
			return session_queue_empty(s, cause);
		}
		if (s->stage == KEY_EXCHANGING)
			s->stage = KEY_UNPROVEN;
		if (s->stage == KEY_PROBING)
			s->stage = KEY_RIPENING;
		if (s->stage == KEY_UNPROVEN && s->terms.cipher && !s->outbox.unwritten)
			use_key(s);
	}
	if (s->stage == KEY_RIPENING && (!s->sent_login || now >= s->swap_at))
		use_key(s);
	return 0;
}

int key_run_timers(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	/* Until then the old key is the only one that we can send with. */
	if (s->stage != KEY_IN_USE)
		return 0;
	if (now >= s->retire_at) {
		s->retire_at = PROTO_NEVER;
		s->ops->retire_key(s->owner);
	}
	if (now >= s->rekey_at && !session_is_closing(s))
		return start_rekey(s, now, cause);
	return 0;
}

/* The peer may rekey as soon as it has the newest key, whatever we know. */
static bool starts_rekey(const struct proto_session *s,
			 const struct control_packet *packet)
{
	return packet->opcode == OPCODE_SOFT_RESET &&
	       packet->key_id == next_key_id(s) && s->terms.cipher &&
	       s->channel->step == STEP_DONE;
}

int key_answer_reset(struct proto_session *s, const struct control_packet *packet,
		     uint64_t now, struct proto_cause *cause)
{
	if (!s->channel->reliable.next_send_id)
		return session_queue_empty(s, cause);
	if (!starts_rekey(s, packet))
		return 0;

	if (s->stage != KEY_IN_USE) {
		s->running = true;
		use_key(s);
		s->running = false;
	}
	return start_rekey(s, now, cause);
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
