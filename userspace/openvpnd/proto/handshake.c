// SPDX-License-Identifier: MIT
/* From TLS to a trusted peer, for one key; and the messages that follow. */
#include <openssl/ssl.h>

#include "proto/key_method.h"
#include "proto/message.h"
#include "proto/session_private.h"

struct kept_hello {
	struct proto_hello hello;
	char text[];
};

/* As OpenVPN does, and so that a login cannot add lines to a hook's file. */
static char *copy_login(char *to, const char *from)
{
	for (; *from; from++)
		*to++ = is_control_char(*from) ? '_' : *from;
	*to = '\0';
	return to + 1;
}

static struct kept_hello *keep_hello(const struct proto_hello *hello)
{
	size_t len = strlen(hello->options) + strlen(hello->peer_info) +
		     strlen(hello->username) + strlen(hello->password);
	struct kept_hello *kept = malloc(sizeof(*kept) + len + 4);
	char *at;

	if (!kept)
		return NULL;
	kept->hello.options = kept->text;
	at = stpcpy(kept->text, hello->options) + 1;
	kept->hello.peer_info = at;
	at = stpcpy(at, hello->peer_info) + 1;
	kept->hello.username = at;
	at = copy_login(at, hello->username);
	kept->hello.password = at;
	copy_login(at, hello->password);
	return kept;
}

const struct proto_hello *proto_session_hello(const struct proto_session *s)
{
	return s->hello ? &s->hello->hello : NULL;
}

void handshake_forget(struct proto_session *s)
{
	sk_X509_pop_free(s->chain, X509_free);
	free(s->hello);
}

/* Returns whether to ask the owner. A step with no one to ask is cleared. */
static bool wait_at(struct proto_session *s, enum channel_step step, bool has_op)
{
	s->channel->step = step;
	s->cleared = !has_op;
	return has_op && !session_is_closing(s);
}

/* Last words need the handshake, and no key will come of it any more. */
static bool is_cleared(const struct proto_session *s)
{
	return s->cleared || s->close_when_acked;
}

void handshake_check_metadata(struct proto_session *s,
			      const struct proto_metadata *metadata)
{
	if (wait_at(s, STEP_METADATA, s->ops->check_metadata))
		s->ops->check_metadata(s->owner, metadata);
}

static STACK_OF(X509) *peer_chain(const SSL *ssl)
{
	STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
	X509 *leaf = SSL_get0_peer_certificate(ssl);

	if (chain)
		return X509_chain_up_ref(chain);

	/* It was known by its fingerprint, or there is none. */
	chain = sk_X509_new_null();
	if (chain && leaf && !X509_add_cert(chain, leaf, X509_ADD_FLAG_UP_REF)) {
		sk_X509_free(chain);
		return NULL;
	}
	return chain;
}

static int identify(const struct proto_session *s, STACK_OF(X509) *chain,
		    struct proto_identity *peer, struct proto_cause *cause)
{
	const struct proto_tls *tls = s->channel->tls;
	const X509 *leaf = sk_X509_value(chain, 0);

	*peer = (struct proto_identity){};
	if (leaf)
		return proto_identify(leaf, tls->peer.name_fields, peer, cause);
	return tls->cert_required ? proto_fail(cause, "the peer has no certificate") : 0;
}

/* A client keeps its certificate. A server may renew its own, but not its name. */
static int check_same_peer(const struct proto_session *s,
			   const struct proto_identity *peer,
			   struct proto_cause *cause)
{
	struct proto_identity before;

	if (identify(s, s->chain, &before, cause))
		return -1;
	if (s->envelope.server ?
	    !memcmp(peer->fingerprint, before.fingerprint, PROTO_FINGERPRINT_LEN) :
	    !strcmp(peer->common_name, before.common_name))
		return 0;
	return proto_fail(cause, "the peer changed its certificate at a rekey, to '%s'",
			  peer->subject);
}

/* Loss may have used up the hand-window of a rekey, which is no fault of a check. */
static void allow_time_for_verdict(struct proto_session *s, uint64_t now)
{
	s->verdict_at = s->channel->key_id ? seconds_after(now, s->config.hand_window) :
					     s->give_up_at;
}

static int check_certificate(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	STACK_OF(X509) *chain = peer_chain(s->channel->ssl);
	struct proto_identity peer;

	if (!chain)
		return proto_fail(cause, "out of memory");
	if (identify(s, chain, &peer, cause) ||
	    (s->chain && check_same_peer(s, &peer, cause))) {
		sk_X509_pop_free(chain, X509_free);
		s->channel->refusal = *cause;
		return -1;
	}
	sk_X509_pop_free(s->chain, X509_free);
	s->chain = chain;
	allow_time_for_verdict(s, now);
	if (wait_at(s, STEP_CERTIFICATE, s->ops->check_certificate))
		s->ops->check_certificate(s->owner, &peer);
	return 0;
}

static int send_key_method(struct proto_session *s, const char *username,
			   const char *password, struct proto_cause *cause)
{
	uint8_t message[KEY_METHOD_MAX_SENT];
	struct writer w = { .data = message, .size = sizeof(message) };
	int err;

	if (s->channel->sent_key_method)
		return 0;
	s->channel->sent_key_method = true;
	s->sent_login = *username || *password;
	err = key_method_write(&w, &s->channel->source, &s->config, username,
			       password, cause) ?:
	      channel_write(s->channel, message, w.len, cause);
	OPENSSL_cleanse(message, w.len);
	return err;
}

void handshake_allow_messages(struct proto_session *s)
{
	if (s->channel->step == STEP_PEER_LOGIN &&
	    send_key_method(s, "", "", &s->channel->refusal))
		s->refused = true;
}

static int finish(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	if (send_key_method(s, "", "", cause))
		return -1;
	s->channel->step = STEP_DONE;
	if (s->channel->key_id)
		return key_install(s, now, cause);

	if (!s->envelope.server && !s->config.offer.p2p)
		s->request_push_at = now;
	if (!session_is_closing(s))
		s->ops->authenticated(s->owner, &s->hello->hello);
	return 0;
}

static int check_login(struct proto_session *s, const struct proto_hello *received,
		       struct proto_cause *cause)
{
	struct kept_hello *kept = keep_hello(received);
	const char *name;
	int err = 0;

	if (!kept)
		return proto_fail(cause, "out of memory");
	if (!s->hello)
		s->hello = kept;

	/* A client that came with no name may be given one, by auth-token-user. */
	name = s->hello->hello.username;
	if (*name && strcmp(name, kept->hello.username) != 0)
		err = proto_fail(cause, "the peer changed its user name at a rekey, from '%.64s' to '%.64s'",
				 name, kept->hello.username);
	else if (wait_at(s, STEP_PEER_LOGIN, s->envelope.server && s->ops->check_login))
		s->ops->check_login(s->owner, &kept->hello, s->channel->key_id);

	OPENSSL_cleanse((char *)kept->hello.password, strlen(kept->hello.password));
	if (kept != s->hello)
		free(kept);
	return err;
}

static int read_key_method(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	struct channel *channel = s->channel;
	struct proto_hello hello;
	int got;

	got = channel_read(channel, cause);
	if (got <= 0)
		return got;
	got = key_method_read((uint8_t *)channel->plaintext->data, channel->plaintext->length,
			      s->envelope.server, &channel->source, &hello, cause);
	if (got <= 0)
		return got ?: 1;

	allow_time_for_verdict(s, now);
	if (check_login(s, &hello, cause))
		return -1;
	/* As OpenVPN does, skip whatever follows peer-info in its record. */
	channel_consume(channel, channel->plaintext->length);
	return 1;
}

static void extend_wait(struct proto_session *s, unsigned int seconds, uint64_t now)
{
	unsigned int limit = MAX(s->config.reneg_sec / 2, s->config.hand_window);
	uint64_t until = seconds_after(now, MIN(seconds ?: s->config.hand_window, limit));

	if (s->stage == KEY_IN_USE)
		return;
	s->give_up_at = until;
	s->verdict_at = until;
	s->swap_at = until;
}

static void take_message(struct proto_session *s, const char *text, uint64_t now)
{
	struct proto_message message = proto_message_parse(text);

	if (message.kind == PROTO_MESSAGE_AUTH_PENDING && !s->envelope.server)
		extend_wait(s, message.timeout, now);
	s->ops->message(s->owner, text);
}

/* Returns 1 if there may be more. */
static int read_messages(struct proto_session *s, struct channel *channel, uint64_t now,
			 struct proto_cause *cause)
{
	BUF_MEM *plaintext = channel->plaintext;
	char *text = plaintext->data, *end = text + plaintext->length, *nul;

	for (; (nul = memchr(text, '\0', end - text)); text = nul + 1) {
		size_t len = nul - text;

		/* Scripts on servers tend to end their text with a newline. */
		while (len && (text[len - 1] == '\n' || text[len - 1] == '\r'))
			text[--len] = '\0';
		if (len && !has_control_char(text, len) && !session_is_closing(s))
			take_message(s, text, now);
	}
	channel_consume(channel, text - plaintext->data);
	return channel_read(channel, cause);
}

int handshake_read_previous(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	struct proto_cause error;
	int got = !!s->previous;

	while (got > 0)
		got = read_messages(s, s->previous, now, &error);
	if (!got)
		return 0;

	/* After a failed handshake it means that the peer has dropped the old key too. */
	if (s->stage == KEY_FAILED)
		return proto_fail(cause, "the peer refused our rekey, and closed the connection");
	if (!channel_is_idle(s->previous))
		outbox_rewind(&s->outbox);
	session_free_previous(s);
	return 0;
}

/* Returns 1 if it got further, 0 if it must wait, or -1. */
static int take_step(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	struct channel *channel = s->channel;
	int done;

	switch (channel->step) {
	case STEP_METADATA:
		if (s->cleared)
			channel->step = STEP_TLS;
		return s->cleared;
	case STEP_TLS:
		done = channel_shake_hands(channel, cause);
		return done > 0 && check_certificate(s, now, cause) ? -1 : done;
	case STEP_CERTIFICATE:
		if (!is_cleared(s))
			return 0;
		if (s->envelope.server)
			channel->step = STEP_KEY_METHOD;
		else if (wait_at(s, STEP_OWN_LOGIN, s->ops->need_login))
			s->ops->need_login(s->owner, channel->key_id);
		return 1;
	case STEP_OWN_LOGIN:
		if (!is_cleared(s))
			return 0;
		channel->step = STEP_KEY_METHOD;
		return send_key_method(s, "", "", cause) ?: 1;
	case STEP_KEY_METHOD:
		return read_key_method(s, now, cause);
	case STEP_PEER_LOGIN:
		if (is_cleared(s))
			return finish(s, now, cause) ?: 1;
		return read_messages(s, channel, now, cause);
	default:
		return read_messages(s, channel, now, cause);
	}
}

int handshake_advance(struct proto_session *s, uint64_t now, struct proto_cause *cause)
{
	int got = 1;

	while (got > 0 && !s->refused)
		got = take_step(s, now, cause);
	if (s->refused)
		*cause = s->channel->refusal;
	else if (!got || s->channel->tls_failed)
		return got;

	/*
	 * The session ends, and the peer need not wait in vain. After a TLS alert
	 * alone, it would go on with the old key.
	 */
	if (SSL_is_init_finished(s->channel->ssl))
		SSL_shutdown(s->channel->ssl);
	else if (s->previous)
		SSL_shutdown(s->previous->ssl);
	return -1;
}

static void clear(struct proto_session *s, enum channel_step step, uint64_t now)
{
	if (s->channel->step != step)
		return;
	s->cleared = true;
	session_run(s, now);
}

void proto_session_proceed(struct proto_session *s, uint64_t now)
{
	clear(s, s->channel->step == STEP_METADATA ? STEP_METADATA : STEP_CERTIFICATE,
	      now);
}

void proto_session_approve(struct proto_session *s, uint64_t now)
{
	clear(s, STEP_PEER_LOGIN, now);
}

void proto_session_refuse(struct proto_session *s, const char *why, uint64_t now)
{
	proto_fail(&s->channel->refusal, "%s", why);
	s->refused = true;
	session_run(s, now);
}

void proto_session_login(struct proto_session *s, const char *username,
			 const char *password, uint64_t now)
{
	if (s->channel->step != STEP_OWN_LOGIN || s->stage == KEY_FAILED || s->ended)
		return;
	if (send_key_method(s, username, password, &s->channel->refusal))
		s->refused = true;
	clear(s, STEP_OWN_LOGIN, now);
}

int proto_session_defer(struct proto_session *s, unsigned int seconds, uint64_t now)
{
	char text[sizeof("AUTH_PENDING,timeout 4294967295")] = "AUTH_PENDING";

	if (!s->hello)
		return -1;
	if (proto_peer_can(&s->hello->hello, IV_PROTO_PENDING_TIMEOUT))
		snprintf(text, sizeof(text), "AUTH_PENDING,timeout %u", seconds);
	extend_wait(s, seconds, now);
	handshake_allow_messages(s);
	return proto_session_send(s, text, now);
}
