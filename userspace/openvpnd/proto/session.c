// SPDX-License-Identifier: MIT
#include "proto/session.h"

#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <sys/param.h>

#include "proto/envelope.h"
#include "proto/key_method.h"
#include "proto/outbox.h"

#define LINGER_MS	5000
#define PUSH_REQUEST_MS	5000

/* OpenVPN 2.7 ignores a rekey until the key before is about this old. */
#define YOUNG_KEY_MS	60000

/*
 * The life of the newest key.
 *
 * A peer installs a key once it has our key-method message and our acks for
 * everything it sent. Nothing tells us when that is, and OpenVPN waits a
 * minute before it sends with a new key. We ask instead: an empty message
 * carries our acks once more, and its own ack proves that they arrived.
 */
enum key_stage {
	KEY_EXCHANGING,	/* resets, TLS and key method, until all is acked */
	KEY_PROBING,	/* the empty message is out; not for the first key */
	KEY_UNPROVEN,	/* first key only: the terms or a push are to come */
	KEY_IN_USE,
};

struct proto_session {
	struct proto_session_config config;
	const struct proto_session_ops *ops;
	void *owner;

	struct envelope envelope;
	struct channel *channel;
	enum key_stage stage;
	uint64_t installed_at;
	struct outbox outbox;

	bool authenticated;
	uint8_t fingerprint[32];
	struct proto_terms terms;	/* no cipher until data has started */

	/* Deadlines, each PROTO_NEVER when it does not apply. */
	uint64_t give_up_at;
	uint64_t request_push_at;
	uint64_t rekey_at;
	uint64_t retire_at;
	uint64_t close_at;
	bool close_when_acked;

	bool running;		/* inside run(), and so perhaps in a callback */
	bool run_again;
	bool ended;
};

static uint64_t seconds_after(uint64_t now, unsigned int seconds)
{
	return now + seconds * 1000ULL;
}

static bool is_closing(const struct proto_session *s)
{
	return s->close_at != PROTO_NEVER;
}

/* 0 is only ever the first. */
static uint8_t next_key_id(const struct proto_session *s)
{
	return s->channel->key_id % OVPN_MAX_KEY_ID + 1;
}

static void send_packet(struct proto_session *s, struct control_packet *packet,
			size_t ack_limit)
{
	uint8_t wire[PROTO_MAX_SENT_PACKET];
	size_t len;

	packet->key_id = s->channel->key_id;
	reliable_add_acks(&s->channel->reliable, packet, ack_limit);
	len = envelope_seal(&s->envelope, packet, wire);
	if (len)
		s->ops->send(s->owner, wire, len);
}

static void send_acks(struct proto_session *s)
{
	struct control_packet packet = { .opcode = OPCODE_ACK };
	/* SoftEther servers, which have no wrapping, take no more than four. */
	bool sparing = !s->envelope.server &&
		       s->config.wrap->mode == PROTO_WRAP_NONE;

	send_packet(s, &packet,
		    sparing ? CONTROL_MESSAGE_ACKS : CONTROL_MAX_ACKS);
}

static enum control_opcode reset_opcode(const struct proto_session *s)
{
	if (s->channel->key_id)
		return OPCODE_SOFT_RESET;
	return s->envelope.server ? OPCODE_SERVER_RESET : OPCODE_CLIENT_RESET;
}

static void transmit(struct proto_session *s, uint64_t now)
{
	struct reliable *reliable = &s->channel->reliable;
	const struct reliable_message *message;

	while ((message = reliable_next_due(reliable, now))) {
		struct control_packet packet = {
			.opcode = message->id ? OPCODE_CONTROL : reset_opcode(s),
			.message_id = message->id,
			.payload = message->data,
			.payload_len = message->len,
		};

		send_packet(s, &packet, CONTROL_MESSAGE_ACKS);
	}
	if (reliable->ack_owed)
		send_acks(s);
}

static int queue_empty_message(struct proto_session *s,
			       struct proto_cause *cause)
{
	if (!reliable_queue(&s->channel->reliable, NULL, 0))
		return proto_fail(cause, "out of memory");
	return 0;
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

static int install_key(struct proto_session *s, uint64_t now,
		       struct proto_cause *cause)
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
	if (!is_closing(s))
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
	if (s->channel->key_id && !is_closing(s))
		s->ops->swap_keys(s->owner);
}

static int start_rekey(struct proto_session *s, uint64_t now,
		       struct proto_cause *cause)
{
	struct channel *channel = channel_new(s->config.tls, next_key_id(s));

	if (!channel)
		return proto_fail(cause, "out of memory");
	channel_free(s->channel);
	s->channel = channel;
	outbox_rewind(&s->outbox);

	s->stage = KEY_EXCHANGING;
	s->give_up_at = seconds_after(MAX(now, s->installed_at + YOUNG_KEY_MS),
				      s->config.hand_window);
	s->retire_at = seconds_after(now, s->config.tran_window);
	s->rekey_at = PROTO_NEVER;
	return queue_empty_message(s, cause);
}

static int send_key_method(struct proto_session *s, struct proto_cause *cause)
{
	uint8_t message[KEY_METHOD_MAX_SENT];
	struct writer w = { .data = message, .size = sizeof(message) };
	int err;

	s->channel->sent_key_method = true;
	if (key_method_write(&w, &s->channel->source, &s->config))
		err = channel_write(s->channel, message, w.len, cause);
	else
		err = proto_fail_openssl(cause, "cannot make key material");
	OPENSSL_cleanse(message, w.len);
	return err;
}

static int accept_key_method(struct proto_session *s,
			     const struct proto_hello *hello, uint64_t now,
			     struct proto_cause *cause)
{
	struct proto_identity peer;

	if (proto_tls_identify(s->channel->ssl, &peer, cause))
		return -1;
	if (s->authenticated &&
	    memcmp(peer.fingerprint, s->fingerprint, sizeof(s->fingerprint)) != 0)
		return proto_fail(cause, "the peer changed its certificate at a rekey, to '%s'",
				  peer.subject);
	if (!s->channel->sent_key_method && send_key_method(s, cause))
		return -1;
	s->channel->got_key_method = true;
	if (s->authenticated)
		return install_key(s, now, cause);

	s->authenticated = true;
	memcpy(s->fingerprint, peer.fingerprint, sizeof(s->fingerprint));
	if (!s->envelope.server)
		s->request_push_at = now;
	if (!is_closing(s))
		s->ops->authenticated(s->owner, &peer, hello);
	return 0;
}

static int read_key_method(struct proto_session *s, uint64_t now,
			   struct proto_cause *cause)
{
	struct channel *channel = s->channel;
	struct proto_hello hello;
	ssize_t len;

	len = key_method_read((const uint8_t *)channel->plaintext->data,
			      channel->plaintext->length, s->envelope.server,
			      &channel->source, &hello, cause);
	if (len <= 0)
		return (int)len;
	if (accept_key_method(s, &hello, now, cause))
		return -1;
	channel_consume(channel, len);
	return 0;
}

static void read_messages(struct proto_session *s)
{
	BUF_MEM *plaintext = s->channel->plaintext;
	char *text = plaintext->data, *end = text + plaintext->length, *nul;

	for (; (nul = memchr(text, '\0', end - text)); text = nul + 1) {
		size_t len = nul - text;

		/* Scripts on servers tend to end their text with a newline. */
		while (len && (text[len - 1] == '\n' || text[len - 1] == '\r'))
			text[--len] = '\0';
		if (len && !has_control_char(text, len) && !is_closing(s))
			s->ops->message(s->owner, text);
	}
	channel_consume(s->channel, text - plaintext->data);
}

static int read_channel(struct proto_session *s, uint64_t now,
			struct proto_cause *cause)
{
	struct channel *channel = s->channel;
	int got;

	while ((got = channel_read(channel, cause)) > 0) {
		if (!channel->got_key_method && read_key_method(s, now, cause))
			return -1;
		if (channel->got_key_method)
			read_messages(s);
	}
	if (got < 0)
		return -1;

	if (!s->envelope.server && !channel->sent_key_method &&
	    channel_is_secure(channel))
		return send_key_method(s, cause);
	return 0;
}

static int advance_key(struct proto_session *s, struct proto_cause *cause)
{
	if (!s->channel->got_key_method || !channel_is_idle(s->channel))
		return 0;

	if (s->stage == KEY_EXCHANGING && s->channel->key_id) {
		s->stage = KEY_PROBING;
		/* The probe itself has room for only half of the acks. */
		send_acks(s);
		return queue_empty_message(s, cause);
	}
	if (s->stage == KEY_EXCHANGING)
		s->stage = KEY_UNPROVEN;
	if (s->stage == KEY_PROBING ||
	    (s->stage == KEY_UNPROVEN && s->terms.cipher &&
	     !s->outbox.unwritten))
		use_key(s);
	return 0;
}

static int explain_timeout(const struct proto_session *s,
			   struct proto_cause *cause)
{
	unsigned int limit = s->config.hand_window;

	if (!s->envelope.remote_id && !s->envelope.server)
		return proto_fail(cause, "no answer within %u s (hand-window): the server is unreachable, or its tls-auth or tls-crypt key differs from ours",
				  limit);
	if (s->authenticated && !s->terms.cipher && !s->envelope.server)
		return proto_fail(cause, "the server pushed no configuration within %u s (hand-window)",
				  limit);
	return proto_fail(cause, "the %s did not finish within %u s (hand-window)",
			  s->channel->key_id ? "rekey" : "handshake", limit);
}

static int run_timers(struct proto_session *s, uint64_t now,
		      struct proto_cause *cause)
{
	if (now >= s->give_up_at)
		return explain_timeout(s, cause);

	if (now >= s->request_push_at) {
		s->request_push_at = now + PUSH_REQUEST_MS;
		if (!s->outbox.count && outbox_add(&s->outbox, "PUSH_REQUEST"))
			return proto_fail(cause, "out of memory");
	}

	/* Until then the old key is the only one that we can send with. */
	if (s->stage != KEY_IN_USE)
		return 0;
	if (now >= s->retire_at) {
		s->retire_at = PROTO_NEVER;
		s->ops->retire_key(s->owner);
	}
	if (now >= s->rekey_at && !is_closing(s))
		return start_rekey(s, now, cause);
	return 0;
}

static int step(struct proto_session *s, uint64_t now,
		struct proto_cause *cause)
{
	if (read_channel(s, now, cause) || channel_flush(s->channel, cause) ||
	    advance_key(s, cause))
		return -1;
	if (!is_closing(s) && run_timers(s, now, cause))
		return -1;
	if (s->stage != KEY_EXCHANGING)
		return outbox_write(&s->outbox, s->channel, cause);
	return 0;
}

static void end(struct proto_session *s, const char *cause)
{
	s->ended = true;
	s->ops->ended(s->owner, is_closing(s) ? NULL : cause);
}

/* Does whatever can be done. Called from a callback, it leaves a note. */
static void run(struct proto_session *s, uint64_t now)
{
	struct proto_cause cause, unused;

	s->run_again = true;
	if (s->running)
		return;

	s->running = true;
	while (s->run_again && !s->ended) {
		int err;

		s->run_again = false;
		err = step(s, now, &cause);
		/* A TLS alert gets one chance to tell the peer why. */
		if (err)
			channel_flush(s->channel, &unused);
		transmit(s, now);

		if (err)
			end(s, cause.text);
		else if (now >= s->close_at ||
			 (s->close_when_acked && !s->outbox.count))
			end(s, NULL);
	}
	s->running = false;
}

static struct proto_session *
session_alloc(const struct proto_session_config *config,
	      const struct proto_session_ops *ops, void *owner, uint64_t now,
	      time_t wall_clock)
{
	struct proto_session *s = malloc(sizeof(*s));

	if (!s)
		return NULL;
	*s = (struct proto_session){
		.config = *config,
		.ops = ops,
		.owner = owner,
		.envelope = {
			.server = proto_tls_is_server(config->tls),
			.first.wrap = config->wrap,
			.first.last_sent.time = wall_clock,
		},
		.channel = channel_new(config->tls, 0),
		.give_up_at = seconds_after(now, config->hand_window),
		.request_push_at = PROTO_NEVER,
		.rekey_at = PROTO_NEVER,
		.retire_at = PROTO_NEVER,
		.close_at = PROTO_NEVER,
	};
	outbox_init(&s->outbox);
	if (!s->channel) {
		free(s);
		return NULL;
	}
	return s;
}

struct proto_session *
proto_session_new(const struct proto_session_config *config,
		  const struct proto_session_ops *ops, void *owner,
		  uint64_t now, time_t wall_clock)
{
	struct proto_session *s;
	struct proto_cause unused;
	uint64_t id = 0;

	while (!id)
		if (RAND_bytes((uint8_t *)&id, sizeof(id)) != 1)
			return NULL;

	s = session_alloc(config, ops, owner, now, wall_clock);
	if (!s)
		return NULL;
	s->envelope.local_id = id;
	if (!s->envelope.server && queue_empty_message(s, &unused)) {
		proto_session_free(s);
		return NULL;
	}
	return s;
}

struct proto_session *
proto_session_admit(const struct proto_session_config *config,
		    const struct proto_session_ops *ops, void *owner,
		    const struct proto_admission *admission, uint64_t now,
		    time_t wall_clock)
{
	struct proto_session *s;

	s = session_alloc(config, ops, owner, now, wall_clock);
	if (!s)
		return NULL;
	s->envelope.local_id = admission->server_session_id;
	s->envelope.remote_id = admission->client_session_id;
	s->envelope.first.last_sent.counter = 1;	/* the gate's reply */
	reliable_skip_resets(&s->channel->reliable);
	return s;
}

void proto_session_free(struct proto_session *s)
{
	if (!s)
		return;
	outbox_destroy(&s->outbox);
	channel_free(s->channel);
	envelope_destroy(&s->envelope);
	free(s);
}

/* The peer may rekey as soon as it has the newest key, whatever we know. */
static bool starts_rekey(const struct proto_session *s,
			 const struct control_packet *packet)
{
	return packet->opcode == OPCODE_SOFT_RESET &&
	       packet->key_id == next_key_id(s) && s->terms.cipher &&
	       s->channel->got_key_method;
}

/* Makes ready for the reset of a key that has no state yet. */
static int answer_reset(struct proto_session *s,
			const struct control_packet *packet, uint64_t now,
			struct proto_cause *cause)
{
	if (!s->channel->reliable.next_send_id)
		return queue_empty_message(s, cause);
	if (!starts_rekey(s, packet))
		return 0;

	if (s->stage != KEY_IN_USE) {
		s->running = true;
		use_key(s);
		s->running = false;
	}
	return start_rekey(s, now, cause);
}

int proto_session_receive(struct proto_session *s, const uint8_t *packet,
			  size_t len, uint64_t now, struct proto_cause *cause)
{
	struct opened_packet opened;

	if (s->ended)
		return proto_fail(cause, "the session has ended");
	if (envelope_open(&s->envelope, packet, len, &opened, cause))
		return -1;
	if (answer_reset(s, &opened.packet, now, cause)) {
		end(s, cause->text);
		return -1;
	}
	if (opened.packet.key_id != s->channel->key_id)
		return proto_fail(cause, "control packet for key id %u, not %u",
				  opened.packet.key_id, s->channel->key_id);

	reliable_receive(&s->channel->reliable, &opened.packet);
	run(s, now);
	return 0;
}

uint64_t proto_session_deadline(const struct proto_session *s)
{
	uint64_t deadline = reliable_deadline(&s->channel->reliable);

	if (s->ended)
		return PROTO_NEVER;
	if (is_closing(s))
		return MIN(deadline, s->close_at);
	if (s->stage == KEY_IN_USE)
		return MIN(deadline, MIN(s->retire_at, s->rekey_at));
	return MIN(deadline, MIN(s->give_up_at, s->request_push_at));
}

void proto_session_tick(struct proto_session *s, uint64_t now)
{
	run(s, now);
}

int proto_session_start_data(struct proto_session *s,
			     const struct proto_terms *terms, uint64_t now,
			     struct proto_cause *cause)
{
	if (!s->authenticated || s->terms.cipher || s->ended || is_closing(s))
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
	if (install_key(s, now, cause))
		return -1;
	run(s, now);
	return 0;
}

int proto_session_send(struct proto_session *s, const char *text, uint64_t now)
{
	if (s->ended || is_closing(s) || outbox_add(&s->outbox, text))
		return -1;
	run(s, now);
	return 0;
}

void proto_session_rekey(struct proto_session *s, uint8_t key_id, uint64_t now)
{
	if (key_id != s->channel->key_id || !s->channel->got_key_method ||
	    !s->terms.cipher)
		return;
	s->rekey_at = now;
	run(s, now);
}

void proto_session_close(struct proto_session *s, const char *last_words,
			 uint64_t now)
{
	if (s->ended || is_closing(s))
		return;

	s->close_at = now + LINGER_MS;
	if (last_words) {
		s->close_when_acked = true;
		/* Before the handshake there is no one to say them to. */
		if (!s->authenticated || outbox_add(&s->outbox, last_words))
			s->close_at = now;
	}
	run(s, now);
}

const char *proto_session_tls_version(const struct proto_session *s)
{
	return SSL_get_version(s->channel->ssl);
}
