// SPDX-License-Identifier: MIT
/*
 * The handshake of one key id: TLS, the certificate check, the key method exchange and
 * the password check. Also reads the control messages that follow the handshake.
 */
#include "proto/handshake.h"

#include <openssl/ssl.h>

#include "proto/key_method.h"
#include "proto/message.h"
#include "proto/rekey.h"
#include "proto/tls_step.h"

struct saved_key_msg {
	struct key_method_msg key_msg;
	char text[];
};

/*
 * Replaces control characters as OpenVPN does, so that a user name or password cannot
 * add lines to the file that auth-user-pass-verify reads.
 */
static char *copy_sanitized(char *to, const char *from)
{
	for (; *from; from++)
		*to++ = is_control_char(*from) ? '_' : *from;
	*to = '\0';
	return to + 1;
}

static struct saved_key_msg *save_key_msg(const struct key_method_msg *key_msg)
{
	size_t len = strlen(key_msg->options) + strlen(key_msg->peer_info) +
		     strlen(key_msg->username) + strlen(key_msg->password);
	struct saved_key_msg *saved = malloc(sizeof(*saved) + len + 4);
	char *at;

	if (!saved)
		return NULL;
	saved->key_msg.options = saved->text;
	at = stpcpy(saved->text, key_msg->options) + 1;
	saved->key_msg.peer_info = at;
	at = stpcpy(at, key_msg->peer_info) + 1;
	saved->key_msg.username = at;
	at = copy_sanitized(at, key_msg->username);
	saved->key_msg.password = at;
	copy_sanitized(at, key_msg->password);
	return saved;
}

const struct key_method_msg *proto_session_key_msg(const struct proto_session *s)
{
	return s->key_msg ? &s->key_msg->key_msg : NULL;
}

void handshake_destroy(struct proto_session *s)
{
	sk_X509_pop_free(s->chain, X509_free);
	free(s->key_msg);
}

/*
 * Enters @step, and returns whether to run its callback. A step without a callback is
 * approved.
 */
static bool enter_step(struct proto_session *s, enum handshake_step step, bool has_op)
{
	s->key_state->step = step;
	s->step_approved = !has_op;
	return has_op && !session_is_closing(s);
}

/*
 * The final message of proto_session_close() needs a finished handshake. Skipping the
 * checks is safe then, because a closing session installs no key.
 */
static bool may_proceed(const struct proto_session *s)
{
	return s->step_approved || s->close_when_acked;
}

static bool asks_before_tls(const struct proto_session *s)
{
	return s->tls_wrap.server && s->ops->hello && !s->key_state->key_id;
}

enum handshake_step handshake_first_step(const struct proto_session *s)
{
	return asks_before_tls(s) ? HANDSHAKE_HELLO : HANDSHAKE_TLS;
}

void handshake_check_metadata(struct proto_session *s,
			      const struct proto_metadata *metadata)
{
	if (enter_step(s, HANDSHAKE_METADATA, s->ops->check_metadata))
		s->ops->check_metadata(s->owner, metadata);
}

static STACK_OF(X509) *peer_chain(const SSL *ssl)
{
	STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
	X509 *leaf = SSL_get0_peer_certificate(ssl);

	if (chain)
		return X509_chain_up_ref(chain);

	/* The peer passed by peer-fingerprint alone, or sent no certificate. */
	chain = sk_X509_new_null();
	if (chain && leaf && !X509_add_cert(chain, leaf, X509_ADD_FLAG_UP_REF)) {
		sk_X509_free(chain);
		return NULL;
	}
	return chain;
}

static int identify(const struct proto_session *s, STACK_OF(X509) *chain,
		    struct proto_identity *peer, struct errmsg *cause)
{
	const struct proto_tls *tls = s->key_state->tls;
	const X509 *leaf = sk_X509_value(chain, 0);

	*peer = (struct proto_identity){};
	if (leaf)
		return proto_identify(leaf, tls->peer.name_fields, peer, cause);
	return tls->cert_required ? errmsg_set(cause, "the peer has no certificate") : 0;
}

/* A client keeps its certificate. A server may renew its own, but not its name. */
static int check_same_peer(const struct proto_session *s,
			   const struct proto_identity *peer,
			   struct errmsg *cause)
{
	struct proto_identity before;

	if (identify(s, s->chain, &before, cause))
		return -1;
	if (s->tls_wrap.server ?
	    !memcmp(peer->fingerprint, before.fingerprint, PROTO_FINGERPRINT_LEN) :
	    !strcmp(peer->common_name, before.common_name))
		return 0;
	return errmsg_set(cause, "the peer changed its certificate at a rekey, to '%s'",
			  peer->subject);
}

/* Packet loss may have used up the hand-window of a rekey, so each check gets its own. */
static void start_check_timeout(struct proto_session *s, uint64_t now)
{
	s->check_timeout_at = s->key_state->key_id ? seconds_after(now, s->config.hand_window) :
						   s->give_up_at;
}

static int check_certificate(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	STACK_OF(X509) *chain = peer_chain(s->key_state->ssl);
	struct proto_identity peer;

	if (!chain)
		return errmsg_set(cause, "out of memory");
	if (identify(s, chain, &peer, cause) ||
	    (s->chain && check_same_peer(s, &peer, cause))) {
		sk_X509_pop_free(chain, X509_free);
		s->key_state->refusal = *cause;
		return -1;
	}
	sk_X509_pop_free(s->chain, X509_free);
	s->chain = chain;
	s->tls_version = SSL_get_version(s->key_state->ssl);
	start_check_timeout(s, now);
	if (enter_step(s, HANDSHAKE_CERTIFICATE, s->ops->check_certificate))
		s->ops->check_certificate(s->owner, &peer);
	return 0;
}

static int send_key_method(struct proto_session *s, const char *username,
			   const char *password, struct errmsg *cause)
{
	uint8_t message[KEY_METHOD_MAX_SENT];
	struct writer w = { .data = message, .size = sizeof(message) };
	int err;

	if (s->key_state->sent_key_method)
		return 0;
	s->key_state->sent_key_method = true;
	s->sent_login = *username || *password;
	err = key_method_write(&w, &s->key_state->source, &s->config, username,
			       password, cause) ?:
	      key_state_write(s->key_state, message, w.len, cause);
	OPENSSL_cleanse(message, w.len);
	return err;
}

/* A server holds back its key method during a password check, but must send it before a message. */
static void handshake_allow_messages(struct proto_session *s)
{
	if (s->key_state->step == HANDSHAKE_PEER_LOGIN &&
	    send_key_method(s, "", "", &s->key_state->refusal))
		s->refused = true;
}

static int finish_handshake(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	if (send_key_method(s, "", "", cause))
		return -1;
	s->key_state->step = HANDSHAKE_DONE;
	if (s->key_state->key_id)
		return rekey_install_key(s, now, cause);

	if (!s->tls_wrap.server && !s->config.offer.p2p)
		s->request_push_at = now;
	if (!session_is_closing(s))
		s->ops->authenticated(s->owner, &s->key_msg->key_msg);
	return 0;
}

static int check_login(struct proto_session *s, const struct key_method_msg *received,
		       struct errmsg *cause)
{
	struct saved_key_msg *saved = save_key_msg(received);
	const char *name;
	int err = 0;

	if (!saved)
		return errmsg_set(cause, "out of memory");
	if (!s->key_msg)
		s->key_msg = saved;

	/* A client that came with no name may be given one, by auth-token-user. */
	name = s->key_msg->key_msg.username;
	if (*name && strcmp(name, saved->key_msg.username) != 0)
		err = errmsg_set(cause, "the peer changed its user name at a rekey, from '%.64s' to '%.64s'",
				 name, saved->key_msg.username);
	else if (enter_step(s, HANDSHAKE_PEER_LOGIN, s->tls_wrap.server && s->ops->check_login))
		s->ops->check_login(s->owner, &saved->key_msg, s->key_state->key_id);

	OPENSSL_cleanse((char *)saved->key_msg.password, strlen(saved->key_msg.password));
	if (saved != s->key_msg)
		free(saved);
	return err;
}

static int read_key_method(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	struct key_state *key_state = s->key_state;
	struct key_method_msg key_msg;
	int got;

	got = key_state_read(key_state, cause);
	if (got <= 0)
		return got;
	got = key_method_read((uint8_t *)key_state->plaintext->data, key_state->plaintext->length,
			      s->tls_wrap.server, &key_state->source, &key_msg, cause);
	if (got <= 0)
		return got ?: 1;

	start_check_timeout(s, now);
	if (check_login(s, &key_msg, cause))
		return -1;
	/* As OpenVPN does, skip whatever follows peer-info in its TLS record. */
	key_state_consume(key_state, key_state->plaintext->length);
	return 1;
}

/* Applies the timeout of AUTH_PENDING, within OpenVPN's limit. */
static void apply_auth_pending_timeout(struct proto_session *s, unsigned int seconds, uint64_t now)
{
	unsigned int limit = MAX(s->config.reneg_sec / 2, s->config.hand_window);
	uint64_t until = seconds_after(now, MIN(seconds ?: s->config.hand_window, limit));

	if (s->stage == KEY_IN_USE)
		return;
	s->give_up_at = until;
	s->check_timeout_at = until;
	s->swap_at = until;
}

static void handle_message(struct proto_session *s, const char *text, uint64_t now)
{
	struct proto_message message = proto_message_parse(text);

	if (message.kind == PROTO_MESSAGE_AUTH_PENDING && !s->tls_wrap.server)
		apply_auth_pending_timeout(s, message.timeout, now);
	s->ops->message(s->owner, text);
}

/* Returns 1 if there may be more. */
static int read_messages(struct proto_session *s, struct key_state *key_state, uint64_t now,
			 struct errmsg *cause)
{
	BUF_MEM *plaintext = key_state->plaintext;
	char *text = plaintext->data, *end = text + plaintext->length, *nul;

	for (; (nul = memchr(text, '\0', end - text)); text = nul + 1) {
		size_t len = nul - text;

		/* Scripts on servers tend to end their text with a newline. */
		while (len && (text[len - 1] == '\n' || text[len - 1] == '\r'))
			text[--len] = '\0';
		if (len && !has_control_char(text, len) && !session_is_closing(s))
			handle_message(s, text, now);
	}
	key_state_consume(key_state, text - plaintext->data);
	return key_state_read(key_state, cause);
}

int handshake_read_previous(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	struct errmsg error;
	int got = !!s->previous;

	while (got > 0)
		got = read_messages(s, s->previous, now, &error);
	if (!got)
		return 0;

	/* After a failed handshake, this error means that the peer dropped the old key too. */
	if (s->stage == KEY_FAILED)
		return errmsg_set(cause, "the peer refused our rekey, and closed the connection");
	if (!key_state_is_idle(s->previous))
		msg_queue_rewind(&s->msg_queue);
	rekey_free_previous(s);
	return 0;
}

static void request_signature(struct proto_session *s)
{
	struct signing *signing = s->key_state->signing;

	if (!signing || signing->state != SIGNING_WANTED || session_is_closing(s))
		return;
	signing->state = SIGNING_REQUESTED;
	s->ops->sign(s->owner, &signing->request, s->key_state->key_id);
}

void proto_session_signed(struct proto_session *s, const uint8_t *signature, size_t len,
			  const char *why, uint64_t now)
{
	struct signing *signing = s->key_state->signing;

	if (!signing || signing->state != SIGNING_REQUESTED)
		return;
	signing_answer(signing, signature, len, why);
	session_run(s, now);
}

/* Returns as run_step() does. */
static int start_tls_step(struct proto_session *s, struct errmsg *cause)
{
	struct key_state *key_state = s->key_state;
	struct proto_tls_step *step;
	int got = key_state_lend(key_state, sk_X509_value(s->chain, 0), &step, cause);

	if (got <= 0)
		return got;
	if (s->ops->run_tls && tls_steps_may_use_threads(key_state->tls) &&
	    s->ops->run_tls(s->owner, step, key_state->key_id))
		return 0;
	proto_tls_step_run(step);
	key_state_take_back(key_state, step);
	return 1;
}

static int finish_tls_step(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	struct key_state *key_state = s->key_state;
	bool wrote = key_state->returned->wrote;
	int done = key_state_finish_step(key_state, cause);

	if (done < 0)
		return -1;
	if (key_state->signing && key_state->signing->state == SIGNING_WANTED) {
		request_signature(s);
	} else if (asks_before_tls(s) && (s->owes_answer || wrote || done) &&
		   !session_is_closing(s)) {
		s->owes_answer = false;
		s->ops->tls_answered(s->owner);
	}
	return done && check_certificate(s, now, cause) ? -1 : 1;
}

void proto_session_resume_tls(struct proto_session *s, struct proto_tls_step *step, uint64_t now)
{
	if (key_state_take_back(s->key_state, step))
		session_run(s, now);
}

/* Returns 1 if it got further, 0 if it must wait, or -1. */
static int run_step(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	struct key_state *key_state = s->key_state;
	int got;

	switch (key_state->step) {
	case HANDSHAKE_METADATA:
		if (s->step_approved)
			key_state->step = handshake_first_step(s);
		return s->step_approved;
	case HANDSHAKE_HELLO:
		got = key_state_await_hello(key_state, cause);
		if (got > 0 && enter_step(s, HANDSHAKE_QUEUED, true))
			s->ops->hello(s->owner);
		return got;
	case HANDSHAKE_QUEUED:
		if (!s->step_approved)
			return 0;
		s->owes_answer = true;
		key_state->step = HANDSHAKE_TLS;
		return 1;
	case HANDSHAKE_TLS:
		if (key_state->returned)
			return finish_tls_step(s, now, cause);
		return start_tls_step(s, cause);
	case HANDSHAKE_CERTIFICATE:
		if (!may_proceed(s))
			return 0;
		if (s->tls_wrap.server)
			key_state->step = HANDSHAKE_KEY_METHOD;
		else if (enter_step(s, HANDSHAKE_OWN_LOGIN, s->ops->need_login))
			s->ops->need_login(s->owner, key_state->key_id);
		return 1;
	case HANDSHAKE_OWN_LOGIN:
		if (!may_proceed(s))
			return 0;
		key_state->step = HANDSHAKE_KEY_METHOD;
		return send_key_method(s, "", "", cause) ?: 1;
	case HANDSHAKE_KEY_METHOD:
		return read_key_method(s, now, cause);
	case HANDSHAKE_PEER_LOGIN:
		if (may_proceed(s))
			return finish_handshake(s, now, cause) ?: 1;
		return read_messages(s, key_state, now, cause);
	default:
		return read_messages(s, key_state, now, cause);
	}
}

int handshake_advance(struct proto_session *s, uint64_t now, struct errmsg *cause)
{
	int got = 1;

	while (got > 0 && !s->refused)
		got = run_step(s, now, cause);
	if (s->refused)
		*cause = s->key_state->refusal;
	else if (!got || s->key_state->tls_failed)
		return got;

	/*
	 * The session ends, so send close_notify. After a TLS alert alone, the peer
	 * would go on with the old key.
	 */
	if (s->key_state->ssl && SSL_is_init_finished(s->key_state->ssl))
		SSL_shutdown(s->key_state->ssl);
	else if (s->previous)
		SSL_shutdown(s->previous->ssl);
	return -1;
}

static void approve_step(struct proto_session *s, enum handshake_step step, uint64_t now)
{
	if (s->key_state->step != step)
		return;
	s->step_approved = true;
	session_run(s, now);
}

void proto_session_begin_tls(struct proto_session *s, uint64_t now)
{
	approve_step(s, HANDSHAKE_QUEUED, now);
}

void proto_session_proceed(struct proto_session *s, uint64_t now)
{
	approve_step(s, s->key_state->step == HANDSHAKE_METADATA ? HANDSHAKE_METADATA :
								   HANDSHAKE_CERTIFICATE,
		     now);
}

void proto_session_approve(struct proto_session *s, uint64_t now)
{
	approve_step(s, HANDSHAKE_PEER_LOGIN, now);
}

void proto_session_refuse(struct proto_session *s, const char *why, uint64_t now)
{
	errmsg_set(&s->key_state->refusal, "%s", why);
	s->refused = true;
	session_run(s, now);
}

void proto_session_login(struct proto_session *s, const char *username,
			 const char *password, uint64_t now)
{
	if (s->key_state->step != HANDSHAKE_OWN_LOGIN || s->stage == KEY_FAILED || s->ended)
		return;
	if (send_key_method(s, username, password, &s->key_state->refusal))
		s->refused = true;
	approve_step(s, HANDSHAKE_OWN_LOGIN, now);
}

int proto_session_defer(struct proto_session *s, unsigned int seconds, uint64_t now)
{
	char text[sizeof("AUTH_PENDING,timeout 4294967295")] = "AUTH_PENDING";

	if (!s->key_msg)
		return -1;
	if (proto_peer_supports(&s->key_msg->key_msg, IV_PROTO_AUTH_PENDING_KW))
		snprintf(text, sizeof(text), "AUTH_PENDING,timeout %u", seconds);
	apply_auth_pending_timeout(s, seconds, now);
	handshake_allow_messages(s);
	return proto_session_send(s, text, now);
}
