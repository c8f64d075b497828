// SPDX-License-Identifier: MIT
/* Runs OpenSSL over the reliability layer of one key id. */
#include "proto/key_state.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#include "common/macros.h"

/* Limits on an incomplete received message, and on TLS output that the peer does not ack. */
#define MAX_PLAINTEXT	16384
#define MAX_BACKLOG	(256 * 1024)

struct key_state *key_state_new(const struct proto_tls *tls, uint8_t key_id)
{
	struct key_state *key_state = OPENSSL_zalloc(sizeof(*key_state));

	if (!key_state)
		return NULL;
	key_state->key_id = key_id;
	key_state->step = HANDSHAKE_TLS;
	key_state->max_payload = CONTROL_MAX_PAYLOAD;
	key_state->tls = proto_tls_hold(tls);
	key_state->ssl = proto_tls_open(tls, &key_state->refusal);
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

static int do_handshake(struct key_state *key_state)
{
	int result;

	if (key_state->signing)
		external_key_select(key_state->tls->external_key, key_state->signing);
	result = SSL_do_handshake(key_state->ssl);
	if (result == 1)
		SSL_clear_mode(key_state->ssl, SSL_MODE_ASYNC);
	return result;
}

void key_state_free(struct key_state *key_state)
{
	if (!key_state)
		return;
	/* SSL_free() would leak a handshake that is paused, so let that fail first. */
	if (key_state->ssl && SSL_waiting_for_async(key_state->ssl)) {
		signing_answer(key_state->signing, NULL, 0, "the handshake has ended");
		do_handshake(key_state);
		ERR_clear_error();
	}
	OPENSSL_free(key_state->signing);
	BUF_MEM_free(key_state->plaintext);
	SSL_free(key_state->ssl);
	proto_tls_put(key_state->tls);
	reliable_destroy(&key_state->reliable);
	OPENSSL_clear_free(key_state, sizeof(*key_state));
}

static int explain_failure(struct key_state *key_state, int error,
			   struct errmsg *cause)
{
	int alert = ERR_GET_REASON(ERR_peek_error()) - SSL_AD_REASON_OFFSET;

	key_state->tls_failed = !*key_state->refusal.text && error != SSL_ERROR_ZERO_RETURN;
	if (*key_state->refusal.text)
		*cause = key_state->refusal;
	else if (key_state->signing && *key_state->signing->failure.text)
		*cause = key_state->signing->failure;
	else if (error == SSL_ERROR_ZERO_RETURN)
		errmsg_set(cause, "the peer closed the TLS connection%s",
			   key_state->step == HANDSHAKE_DONE ? "" :
			   "; it may have refused our certificate");
	else if (ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL && alert > 0 &&
		 alert <= UINT8_MAX)
		errmsg_set(cause, "the peer refused us with the TLS alert '%s'",
			   SSL_alert_desc_string_long(alert));
	else
		errmsg_set_openssl(cause, "TLS failed");
	ERR_clear_error();
	return -1;
}

static int feed_tls(struct key_state *key_state, struct errmsg *cause)
{
	struct reliable_message *message;

	while ((message = reliable_take(&key_state->reliable))) {
		bool lost = message->len &&
			    BIO_write(SSL_get_rbio(key_state->ssl), message->data,
				      (int)message->len) <= 0;

		free(message);
		if (lost)
			return errmsg_set(cause, "out of memory");
	}
	return 0;
}

/*
 * Until it has acked our reset or sent TLS data, the peer may have no state for
 * this key id, and would drop our data. Only a hard reset must be answered by one.
 */
static bool may_start_tls(const struct key_state *key_state)
{
	const struct reliable *reliable = &key_state->reliable;

	if (BIO_pending(SSL_get_rbio(key_state->ssl)))
		return true;
	return (key_state->key_id || reliable->next_receive_id) && reliable_all_acked(reliable);
}

static int check_ssl_result(struct key_state *key_state, int result,
			    struct errmsg *cause)
{
	int error = SSL_get_error(key_state->ssl, result);

	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_ASYNC)
		return 0;
	return explain_failure(key_state, error, cause);
}

int key_state_handshake(struct key_state *key_state, struct errmsg *cause)
{
	int result;

	/* A paused handshake reads nothing, so leave the peer's messages in their window. */
	if (key_state->signing && key_state->signing->state != SIGNING_NONE)
		return 0;
	if (feed_tls(key_state, cause))
		return -1;
	if (SSL_in_before(key_state->ssl) && !may_start_tls(key_state))
		return 0;
	ERR_clear_error();
	result = do_handshake(key_state);
	return result == 1 ? 1 : check_ssl_result(key_state, result, cause);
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
		return check_ssl_result(key_state, 0, cause);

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
		return explain_failure(key_state, SSL_get_error(key_state->ssl, 0),
				       cause);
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
	BIO *output = SSL_get_wbio(key_state->ssl);
	size_t len;

	if (key_state->sent_record_type && BIO_read_ex(output, payload, 1, &len))
		key_state->sent_record_type = false;
	while (reliable_has_room(&key_state->reliable) &&
	       BIO_read_ex(output, payload, payload_limit(key_state), &len))
		if (!reliable_queue(&key_state->reliable, payload, len))
			return errmsg_set(cause, "out of memory");
	return 0;
}

bool key_state_is_flushed(const struct key_state *key_state)
{
	return !BIO_pending(SSL_get_wbio(key_state->ssl));
}

bool key_state_is_idle(const struct key_state *key_state)
{
	return key_state_is_flushed(key_state) &&
	       reliable_all_acked(&key_state->reliable);
}
