// SPDX-License-Identifier: MIT
/*
 * Builds the SSL_CTX from the options: certificates, private key, TLS versions, cipher
 * suites and groups. tls_verify.c checks the peer's certificate.
 */
#include "proto/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

static bool copy_string(const char **string)
{
	const char *original = *string;

	*string = OPENSSL_strdup(original);
	return *string || !original;
}

/* Afterwards @rules owns what it points to, even if this fails. */
static bool copy_rules(struct proto_peer_rules *rules)
{
	size_t size = rules->fingerprint_count * PROTO_FINGERPRINT_LEN;
	bool copied;

	rules->fingerprints = size ? OPENSSL_memdup(rules->fingerprints, size) : NULL;
	copied = rules->fingerprints || !size;
	copied &= copy_string(&rules->extended_usage);
	copied &= copy_string(&rules->subject);
	copied &= copy_string(&rules->name);
	copied &= copy_string(&rules->name_prefix);
	copied &= copy_string(&rules->name_fields);
	return copied;
}

static void free_rules(struct proto_peer_rules *rules)
{
	OPENSSL_free((void *)rules->fingerprints);
	OPENSSL_free((void *)rules->extended_usage);
	OPENSSL_free((void *)rules->subject);
	OPENSSL_free((void *)rules->name);
	OPENSSL_free((void *)rules->name_prefix);
	OPENSSL_free((void *)rules->name_fields);
}

static bool set_policy(struct proto_tls *tls, const struct proto_tls_config *config)
{
	int mode = SSL_VERIFY_PEER;
	SSL_CTX *ctx = tls->ctx;

	if (tls->cert_required)
		mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
	else if (config->cert_unwanted)
		mode = SSL_VERIFY_NONE;
	SSL_CTX_set_verify(ctx, mode, NULL);
	SSL_CTX_set_cert_verify_callback(ctx, tls_verify_handshake, tls);

	/* Every key must come from a full handshake. */
	SSL_CTX_set_session_cache_mode(ctx, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_options(ctx, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
				 SSL_OP_CIPHER_SERVER_PREFERENCE);
	SSL_CTX_set_mode(ctx, SSL_MODE_RELEASE_BUFFERS);
	return SSL_CTX_set_num_tickets(ctx, 0);
}

struct proto_tls *proto_tls_new(const struct proto_tls_config *config,
				struct errmsg *cause)
{
	struct proto_tls *tls = malloc(sizeof(*tls));

	if (!tls) {
		errmsg_set(cause, "out of memory");
		return NULL;
	}
	*tls = (struct proto_tls){
		.references = 1,
		.ctx = SSL_CTX_new(TLS_method()),
		.server = config->server,
		.cert_required = !config->server ||
				 !(config->cert_optional || config->cert_unwanted),
		.peer = config->peer,
	};
	if (!copy_rules(&tls->peer) || !tls->ctx || !set_policy(tls, config)) {
		errmsg_set_openssl(cause, "cannot set up TLS");
	} else if (!tls_check_rules(&tls->peer, cause) &&
		   !set_algorithms(tls->ctx, config, cause) &&
		   !load_certs_and_keys(tls, config, cause)) {
		ERR_clear_error();
		return tls;
	}
	ERR_clear_error();
	proto_tls_put(tls);
	return NULL;
}

struct proto_tls *proto_tls_hold(const struct proto_tls *tls)
{
	struct proto_tls *held = (struct proto_tls *)tls;

	held->references++;
	return held;
}

void proto_tls_put(struct proto_tls *tls)
{
	if (!tls || --tls->references)
		return;
	SSL_CTX_free(tls->ctx);
	free_rules(&tls->peer);
	free(tls);
}

SSL *proto_tls_open(const struct proto_tls *tls, struct errmsg *refusal)
{
	BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_mem());
	SSL *ssl = SSL_new(tls->ctx);

	if (!in || !out || !ssl || !SSL_set_app_data(ssl, refusal)) {
		SSL_free(ssl);
		BIO_free(out);
		BIO_free(in);
		return NULL;
	}
	SSL_set_bio(ssl, in, out);
	if (tls->server)
		SSL_set_accept_state(ssl);
	else
		SSL_set_connect_state(ssl);
	return ssl;
}
