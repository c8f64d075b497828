// SPDX-License-Identifier: MIT
/* Runs one step of a TLS handshake, apart from its session. */
#include "proto/tls_step.h"

#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>
#include <string.h>

struct proto_tls_step *tls_step_new(SSL **ssl, const struct proto_tls *tls, X509 *known)
{
	struct proto_tls_step *step = OPENSSL_zalloc(sizeof(*step));

	if (!step || (known && !X509_up_ref(known))) {
		OPENSSL_free(step);
		return NULL;
	}
	step->check.known = known;
	step->tls = proto_tls_hold(tls);
	step->ssl = *ssl;
	*ssl = NULL;
	return step;
}

void proto_tls_step_free(struct proto_tls_step *step)
{
	if (!step)
		return;
	SSL_free(step->ssl);
	X509_free(step->check.known);
	proto_tls_put(step->tls);
	OPENSSL_free(step);
}

/*
 * A handshake that has paused for an external key must resume on the same thread, and
 * a provider that drives a device may have only one connection to it.
 */
bool tls_steps_may_use_threads(const struct proto_tls *tls)
{
	const EVP_PKEY *key = SSL_CTX_get0_privatekey(tls->ctx);
	const OSSL_PROVIDER *provider = key ? EVP_PKEY_get0_provider(key) : NULL;
	const char *name = provider ? OSSL_PROVIDER_get0_name(provider) : "";

	return !strcmp(name, "default") || !strcmp(name, "fips");
}

void tls_describe_error(int error, struct errmsg *cause)
{
	int alert = ERR_GET_REASON(ERR_peek_error()) - SSL_AD_REASON_OFFSET;

	if (error == SSL_ERROR_ZERO_RETURN)
		errmsg_set(cause, "the peer closed the TLS connection");
	else if (ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL && alert > 0 &&
		 alert <= UINT8_MAX)
		errmsg_set(cause, "the peer refused us with the TLS alert '%s'",
			   SSL_alert_desc_string_long(alert));
	else
		errmsg_set_openssl(cause, "TLS failed");
	ERR_clear_error();
}

void proto_tls_step_run(struct proto_tls_step *step)
{
	SSL *ssl = step->ssl;
	uint64_t written = BIO_number_written(SSL_get_wbio(ssl));

	ERR_clear_error();
	SSL_set_app_data(ssl, &step->check);
	step->error = SSL_get_error(ssl, SSL_do_handshake(ssl));
	SSL_set_app_data(ssl, NULL);
	step->wrote = BIO_number_written(SSL_get_wbio(ssl)) != written;

	/* Each thread has its own queue of OpenSSL errors, so it must be read here. */
	if (step->error == SSL_ERROR_NONE)
		SSL_clear_mode(ssl, SSL_MODE_ASYNC);
	else if (step->error != SSL_ERROR_WANT_READ && step->error != SSL_ERROR_WANT_ASYNC)
		tls_describe_error(step->error, &step->cause);
}
