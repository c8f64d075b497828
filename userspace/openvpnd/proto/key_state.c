// SPDX-License-Identifier: MIT
#include "proto/key_state.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#include "common/macros.h"

/* Of a message that has not ended yet, and of output that cannot leave. */
#define MAX_PLAINTEXT	16384
#define MAX_BACKLOG	(256 * 1024)

struct channel *channel_new(const struct proto_tls *tls, uint8_t key_id)
{
	struct channel *channel = OPENSSL_zalloc(sizeof(*channel));

	if (!channel)
		return NULL;
	channel->key_id = key_id;
	channel->step = STEP_TLS;
	channel->max_payload = CONTROL_MAX_PAYLOAD;
	channel->tls = proto_tls_hold(tls);
	channel->ssl = proto_tls_open(tls, &channel->refusal);
	channel->plaintext = BUF_MEM_new();
	if (!channel->ssl || !channel->plaintext) {
		channel_free(channel);
		return NULL;
	}
	return channel;
}

void channel_free(struct channel *channel)
{
	if (!channel)
		return;
	BUF_MEM_free(channel->plaintext);
	SSL_free(channel->ssl);
	proto_tls_free(channel->tls);
	reliable_destroy(&channel->reliable);
	OPENSSL_clear_free(channel, sizeof(*channel));
}

static int explain_failure(struct channel *channel, int error,
			   struct proto_cause *cause)
{
	int alert = ERR_GET_REASON(ERR_peek_error()) - SSL_AD_REASON_OFFSET;

	channel->tls_failed = !*channel->refusal.text && error != SSL_ERROR_ZERO_RETURN;
	if (*channel->refusal.text)
		*cause = channel->refusal;
	else if (error == SSL_ERROR_ZERO_RETURN)
		proto_fail(cause, "the peer closed the TLS connection%s",
			   channel->step == STEP_DONE ? "" :
			   "; it may have refused our certificate");
	else if (ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL && alert > 0 &&
		 alert <= UINT8_MAX)
		proto_fail(cause, "the peer refused us with the TLS alert '%s'",
			   SSL_alert_desc_string_long(alert));
	else
		proto_fail_openssl(cause, "TLS failed");
	ERR_clear_error();
	return -1;
}

static int feed_tls(struct channel *channel, struct proto_cause *cause)
{
	struct reliable_message *message;

	while ((message = reliable_take(&channel->reliable))) {
		bool lost = message->len &&
			    BIO_write(SSL_get_rbio(channel->ssl), message->data,
				      (int)message->len) <= 0;

		free(message);
		if (lost)
			return proto_fail(cause, "out of memory");
	}
	return 0;
}

/*
 * Until it has acked our reset or sent TLS data, the peer may have no state for
 * this key id, and would drop our data. Only a hard reset must be answered by one.
 */
static bool may_start_tls(const struct channel *channel)
{
	const struct reliable *reliable = &channel->reliable;

	if (BIO_pending(SSL_get_rbio(channel->ssl)))
		return true;
	return (channel->key_id || reliable->next_receive_id) && reliable_all_acked(reliable);
}

static int explain_pause(struct channel *channel, int result,
			 struct proto_cause *cause)
{
	int error = SSL_get_error(channel->ssl, result);

	if (error == SSL_ERROR_WANT_READ)
		return 0;
	return explain_failure(channel, error, cause);
}

int channel_shake_hands(struct channel *channel, struct proto_cause *cause)
{
	int result;

	if (feed_tls(channel, cause))
		return -1;
	if (SSL_in_before(channel->ssl) && !may_start_tls(channel))
		return 0;
	ERR_clear_error();
	result = SSL_do_handshake(channel->ssl);
	return result == 1 ? 1 : explain_pause(channel, result, cause);
}

int channel_read(struct channel *channel, struct proto_cause *cause)
{
	BUF_MEM *plaintext = channel->plaintext;
	uint8_t record[SSL3_RT_MAX_PLAIN_LENGTH];
	size_t len, had = plaintext->length;
	bool grown;

	if (feed_tls(channel, cause))
		return -1;
	if (had > MAX_PLAINTEXT)
		return proto_fail(cause, "the peer sent a message of more than %d bytes",
				  MAX_PLAINTEXT);
	if (BIO_pending(SSL_get_wbio(channel->ssl)) > MAX_BACKLOG)
		return proto_fail(cause, "the peer sends, but acknowledges nothing");

	ERR_clear_error();
	if (!SSL_read_ex(channel->ssl, record, MIN(sizeof(record), MAX_PLAINTEXT + 1 - had), &len))
		return explain_pause(channel, 0, cause);

	grown = BUF_MEM_grow_clean(plaintext, had + len);
	if (grown)
		memcpy(plaintext->data + had, record, len);
	OPENSSL_cleanse(record, len);
	return grown ? 1 : proto_fail(cause, "out of memory");
}

void channel_consume(struct channel *channel, size_t len)
{
	BUF_MEM *plaintext = channel->plaintext;
	size_t rest = plaintext->length - len;

	memmove(plaintext->data, plaintext->data + len, rest);
	BUF_MEM_grow_clean(plaintext, rest);
}

int channel_write(struct channel *channel, const void *data, size_t len,
		  struct proto_cause *cause)
{
	ERR_clear_error();
	if (!SSL_write_ex(channel->ssl, data, len, &len))
		return explain_failure(channel, SSL_get_error(channel->ssl, 0),
				       cause);
	return 0;
}

static size_t payload_room(const struct channel *channel)
{
	size_t taken = channel->reliable.next_send_id == 1 ? channel->wrapped_key_len : 0;

	/* A wrapped key cannot be split, even if max-packet-size has no room for it. */
	return channel->max_payload > taken ? channel->max_payload - taken : 1;
}

/*
 * The message is the first byte of our next TLS record: its type, which is known
 * in advance. The peer's TLS library keeps that and waits for the rest. An empty
 * message would not do, since OpenVPN 3 takes it for the end of the connection.
 */
int channel_send_probe(struct channel *channel, struct proto_cause *cause)
{
	const uint8_t type = SSL3_RT_APPLICATION_DATA;

	if (!reliable_queue(&channel->reliable, &type, sizeof(type)))
		return proto_fail(cause, "out of memory");
	channel->sent_record_type = true;
	return 0;
}

int channel_flush(struct channel *channel, struct proto_cause *cause)
{
	uint8_t payload[CONTROL_MAX_PAYLOAD];
	BIO *output = SSL_get_wbio(channel->ssl);
	size_t len;

	if (channel->sent_record_type && BIO_read_ex(output, payload, 1, &len))
		channel->sent_record_type = false;
	while (reliable_has_room(&channel->reliable) &&
	       BIO_read_ex(output, payload, payload_room(channel), &len))
		if (!reliable_queue(&channel->reliable, payload, len))
			return proto_fail(cause, "out of memory");
	return 0;
}

bool channel_is_flushed(const struct channel *channel)
{
	return !BIO_pending(SSL_get_wbio(channel->ssl));
}

bool channel_is_idle(const struct channel *channel)
{
	return channel_is_flushed(channel) &&
	       reliable_all_acked(&channel->reliable);
}
