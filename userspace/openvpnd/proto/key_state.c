// SPDX-License-Identifier: MIT
/* Runs OpenSSL over the reliability layer of one key id. */
#include "proto/key_state.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#include "common/macros.h"
#include "proto/tls_step.h"

/* Limits on an incomplete received message, and on TLS output that the peer does not ack. */
#define MAX_PLAINTEXT	16384
#define MAX_BACKLOG	(256 * 1024)
/* More than the longest certificate chain that OpenSSL takes. */
#define MAX_HELD_INPUT	(128 * 1024)

/*
 * Before the key method exchange, OpenVPN has no message that says "try again". But every
 * client does so when TLS fails. This is a record of application data, which is an error
 * at any point of a handshake, and afterwards is too short to decrypt. An alert would read
 * as a refusal.
 */
static const uint8_t busy_record[] = { SSL3_RT_APPLICATION_DATA, 3, 3, 0, 4, 'b', 'u', 's', 'y' };

struct key_state *key_state_new(const struct proto_tls *tls, uint8_t key_id)
{
	struct key_state *key_state = OPENSSL_zalloc(sizeof(*key_state));

	if (!key_state)
		return NULL;
	key_state->key_id = key_id;
	key_state->step = HANDSHAKE_TLS;
	key_state->max_payload = CONTROL_MAX_PAYLOAD;
	key_state->tls = proto_tls_hold(tls);
	key_state->ssl = proto_tls_open(tls);
	key_state->plaintext = BUF_MEM_new();
	if (tls->external_key)
		key_state->signing = OPENSSL_zalloc(sizeof(*key_state->signing));
	if (!key_state->ssl || !key_state->plaintext ||
	    (tls->external_key && !key_state->signing)) {
		key_state_free(key_state);
		return NULL;
	}
	return key_state;
}

void key_state_free(struct key_state *key_state)
{
	if (!key_state)
		return;
	/* SSL_free() would leak a handshake that is paused, so let that fail first. */
	if (key_state->ssl && SSL_waiting_for_async(key_state->ssl)) {
		signing_answer(key_state->signing, NULL, 0, "the handshake has ended");
		external_key_select(key_state->tls->external_key, key_state->signing);
		SSL_do_handshake(key_state->ssl);
		ERR_clear_error();
	}
	OPENSSL_free(key_state->signing);
	BUF_MEM_free(key_state->plaintext);
	SSL_free(key_state->ssl);
	BIO_free(key_state->held_input);
	proto_tls_step_free(key_state->returned);
	proto_tls_put(key_state->tls);
	reliable_destroy(&key_state->reliable);
	OPENSSL_clear_free(key_state, sizeof(*key_state));
}

/* @described is what tls_describe_error() made of @error. */
static int explain_failure(struct key_state *key_state, int error,
			   const struct errmsg *described, struct errmsg *cause)
{
	key_state->tls_failed = !*key_state->refusal.text && error != SSL_ERROR_ZERO_RETURN;
	if (*key_state->refusal.text)
		*cause = key_state->refusal;
	else if (key_state->signing && *key_state->signing->failure.text)
		*cause = key_state->signing->failure;
	else if (error == SSL_ERROR_ZERO_RETURN && key_state->step != HANDSHAKE_DONE)
		errmsg_set(cause, "%s; it may have refused our certificate", described->text);
	else
		*cause = *described;
	return -1;
}

/* After a read or a write that did nothing. Returns 0 if TLS only waits for the peer. */
static int check_io_error(struct key_state *key_state, struct errmsg *cause)
{
	int error = SSL_get_error(key_state->ssl, 0);
	struct errmsg described;

	if (error == SSL_ERROR_WANT_READ)
		return 0;
	tls_describe_error(error, &described);
	return explain_failure(key_state, error, &described, cause);
}

static bool says_busy(const struct key_state *key_state, const struct reliable_message *message)
{
	return !key_state->tls->server && !key_state->key_id &&
	       message->len == sizeof(busy_record) &&
	       !memcmp(message->data, busy_record, sizeof(busy_record));
}

/* Empties the receive window into @input. */
static int take_messages(struct key_state *key_state, BIO *input, struct errmsg *cause)
{
	struct reliable_message *message;
	int err = 0;

	while (!err && (message = reliable_take(&key_state->reliable))) {
		if (says_busy(key_state, message))
			err = errmsg_set(cause, "the server is too busy, and asks us to try again");
		else if (message->len && BIO_write(input, message->data, (int)message->len) <= 0)
			err = errmsg_set(cause, "out of memory");
		free(message);
	}
	return err;
}

/* Keeps the receive window open, so that the peer need not send anything again. */
static int hold_input(struct key_state *key_state, struct errmsg *cause)
{
	if (!key_state->held_input)
		key_state->held_input = BIO_new(BIO_s_mem());
	if (!key_state->held_input)
		return errmsg_set(cause, "out of memory");
	if (BIO_pending(key_state->held_input) > MAX_HELD_INPUT)
		return 0;
	return take_messages(key_state, key_state->held_input, cause);
}

static int feed_tls(struct key_state *key_state, struct errmsg *cause)
{
	BIO *input = SSL_get_rbio(key_state->ssl);

	if (key_state->held_input) {
		char *held;
		long len = BIO_get_mem_data(key_state->held_input, &held);

		if (len && BIO_write(input, held, (int)len) <= 0)
			return errmsg_set(cause, "out of memory");
		BIO_free(key_state->held_input);
		key_state->held_input = NULL;
	}
	return take_messages(key_state, input, cause);
}

int key_state_await_hello(struct key_state *key_state, struct errmsg *cause)
{
	const uint8_t *record;
	long have, len;

	if (feed_tls(key_state, cause))
		return -1;
	have = BIO_get_mem_data(SSL_get_rbio(key_state->ssl), &record);
	if (have < SSL3_RT_HEADER_LENGTH)
		return 0;
	len = record[3] << 8 | record[4];

	/* What cannot be a ClientHello is not waited for, so that TLS says what is wrong. */
	return have >= SSL3_RT_HEADER_LENGTH + len || record[0] != SSL3_RT_HANDSHAKE ||
	       len > SSL3_RT_MAX_PLAIN_LENGTH;
}

static bool tls_has_work(const struct key_state *key_state)
{
	const struct reliable *reliable = &key_state->reliable;
	SSL *ssl = key_state->ssl;

	if (BIO_pending(SSL_get_rbio(ssl)) || SSL_waiting_for_async(ssl))
		return true;

	/*
	 * Until it has acked our reset or sent TLS data, the peer may have no state for this
	 * key id, and would drop our ClientHello. Only a hard reset must be answered by one.
	 */
	return !key_state->tls->server && SSL_in_before(ssl) &&
	       (key_state->key_id || reliable->next_receive_id) && reliable_all_acked(reliable);
}

int key_state_lend(struct key_state *key_state, X509 *known, struct proto_tls_step **step,
		   struct errmsg *cause)
{
	if (!key_state->ssl)
		return hold_input(key_state, cause);
	/* A paused handshake reads nothing, so leave the peer's messages in their window. */
	if (key_state->signing && key_state->signing->state != SIGNING_NONE)
		return 0;
	if (feed_tls(key_state, cause))
		return -1;
	if (!tls_has_work(key_state))
		return 0;

	*step = tls_step_new(&key_state->ssl, key_state->tls, known);
	if (!*step)
		return errmsg_set(cause, "out of memory");
	key_state->lent_to = *step;
	/* Such a step is run at once, on this thread. */
	if (key_state->signing)
		external_key_select(key_state->tls->external_key, key_state->signing);
	return 1;
}

bool key_state_take_back(struct key_state *key_state, struct proto_tls_step *step)
{
	if (step != key_state->lent_to) {
		proto_tls_step_free(step);
		return false;
	}
	key_state->lent_to = NULL;
	key_state->returned = step;
	key_state->ssl = step->ssl;
	step->ssl = NULL;
	return true;
}

int key_state_finish_step(struct key_state *key_state, struct errmsg *cause)
{
	struct proto_tls_step *step = key_state->returned;
	int result = step->error == SSL_ERROR_NONE;

	if (*step->check.refusal.text)
		key_state->refusal = step->check.refusal;
	if (*step->cause.text)
		result = explain_failure(key_state, step->error, &step->cause, cause);
	key_state->returned = NULL;
	proto_tls_step_free(step);
	return result;
}

void key_state_send_busy(struct key_state *key_state)
{
	struct reliable *reliable = &key_state->reliable;

	/* Message 0 is the reset. */
	if (reliable->next_send_id && reliable_has_room(reliable))
		reliable_queue(reliable, busy_record, sizeof(busy_record));
}

int key_state_read(struct key_state *key_state, struct errmsg *cause)
{
	BUF_MEM *plaintext = key_state->plaintext;
	uint8_t record[SSL3_RT_MAX_PLAIN_LENGTH];
	size_t len, had = plaintext->length;
	bool grown;

	if (feed_tls(key_state, cause))
		return -1;
	if (had > MAX_PLAINTEXT)
		return errmsg_set(cause, "the peer sent a message of more than %d bytes",
				  MAX_PLAINTEXT);
	if (BIO_pending(SSL_get_wbio(key_state->ssl)) > MAX_BACKLOG)
		return errmsg_set(cause, "the peer sends, but acknowledges nothing");

	ERR_clear_error();
	if (!SSL_read_ex(key_state->ssl, record, MIN(sizeof(record), MAX_PLAINTEXT + 1 - had),
			 &len))
		return check_io_error(key_state, cause);

	grown = BUF_MEM_grow_clean(plaintext, had + len);
	if (grown)
		memcpy(plaintext->data + had, record, len);
	OPENSSL_cleanse(record, len);
	return grown ? 1 : errmsg_set(cause, "out of memory");
}

void key_state_consume(struct key_state *key_state, size_t len)
{
	BUF_MEM *plaintext = key_state->plaintext;
	size_t rest = plaintext->length - len;

	memmove(plaintext->data, plaintext->data + len, rest);
	BUF_MEM_grow_clean(plaintext, rest);
}

int key_state_write(struct key_state *key_state, const void *data, size_t len,
		    struct errmsg *cause)
{
	ERR_clear_error();
	if (!SSL_write_ex(key_state->ssl, data, len, &len))
		return check_io_error(key_state, cause) ?: errmsg_set(cause, "TLS cannot write");
	return 0;
}

static size_t payload_limit(const struct key_state *key_state)
{
	size_t taken = key_state->reliable.next_send_id == 1 ? key_state->wrapped_key_len : 0;

	/* A wrapped key cannot be split, even if max-packet-size has no room for it. */
	return key_state->max_payload > taken ? key_state->max_payload - taken : 1;
}

/*
 * The message is the first byte of our next TLS record: its type, which is known
 * in advance. The peer's TLS library keeps that and waits for the rest. An empty
 * message would not do, since OpenVPN 3 takes it for the end of the connection.
 */
int key_state_send_probe(struct key_state *key_state, struct errmsg *cause)
{
	const uint8_t type = SSL3_RT_APPLICATION_DATA;

	if (!reliable_queue(&key_state->reliable, &type, sizeof(type)))
		return errmsg_set(cause, "out of memory");
	key_state->sent_record_type = true;
	return 0;
}

int key_state_flush(struct key_state *key_state, struct errmsg *cause)
{
	uint8_t payload[CONTROL_MAX_PAYLOAD];
	BIO *output;
	size_t len;

	if (!key_state->ssl)
		return 0;
	output = SSL_get_wbio(key_state->ssl);
	if (key_state->sent_record_type && BIO_read_ex(output, payload, 1, &len))
		key_state->sent_record_type = false;
	while (reliable_has_room(&key_state->reliable) &&
	       BIO_read_ex(output, payload, payload_limit(key_state), &len))
		if (!reliable_queue(&key_state->reliable, payload, len))
			return errmsg_set(cause, "out of memory");
	return 0;
}

static void shrink_bio(BIO *bio)
{
	BUF_MEM *empty = BIO_pending(bio) ? NULL : BUF_MEM_new();

	if (empty)
		BIO_set_mem_buf(bio, empty, BIO_CLOSE);
}

void key_state_shrink(struct key_state *key_state)
{
	shrink_bio(SSL_get_rbio(key_state->ssl));
	shrink_bio(SSL_get_wbio(key_state->ssl));
}

bool key_state_is_flushed(const struct key_state *key_state)
{
	return key_state->ssl && !BIO_pending(SSL_get_wbio(key_state->ssl));
}

bool key_state_is_idle(const struct key_state *key_state)
{
	return key_state_is_flushed(key_state) &&
	       reliable_all_acked(&key_state->reliable);
}
