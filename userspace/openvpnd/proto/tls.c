// SPDX-License-Identifier: MIT
#include "proto/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "proto/bytes.h"

/* For TLS 1.2: certificates and forward secrecy, as OpenVPN demands. */
#define CIPHER_LIST "DEFAULT:!LOW:!MEDIUM:!DSS:!PSK:!SRP:!kRSA"

struct proto_tls {
	SSL_CTX *ctx;
	bool server;
	enum proto_remote_cert remote_cert;
};

static void format_subject(const X509 *cert, char *text, size_t size)
{
	const unsigned long flags = XN_FLAG_SEP_CPLUS_SPC | XN_FLAG_FN_SN |
				    ASN1_STRFLGS_UTF8_CONVERT |
				    ASN1_STRFLGS_ESC_CTRL;
	BIO *bio = BIO_new(BIO_s_mem());
	size_t len = 0;

	if (bio &&
	    X509_NAME_print_ex(bio, X509_get_subject_name(cert), 0, flags) > 0)
		BIO_read_ex(bio, text, size - 1, &len);
	text[len] = '\0';
	BIO_free(bio);
}

/* OpenSSL checks these extensions only where they are present. */
static bool has_role(X509 *cert, enum proto_remote_cert role)
{
	const uint32_t needed = EXFLAG_KUSAGE | EXFLAG_XKUSAGE;
	uint32_t usage = role == PROTO_REMOTE_CERT_SERVER ? XKU_SSL_SERVER :
							    XKU_SSL_CLIENT;

	if (role == PROTO_REMOTE_CERT_ANY)
		return true;
	return (X509_get_extension_flags(cert) & needed) == needed &&
	       X509_get_extended_key_usage(cert) & usage;
}

static const char *explain_refusal(const struct proto_tls *tls, int error)
{
	switch (error) {
	case X509_V_ERR_INVALID_PURPOSE:
		return tls->server ? "it is not a client certificate" :
				     "it is not a server certificate";
	case X509_V_ERR_APPLICATION_VERIFICATION:
		return "it lacks the key usage that remote-cert-tls demands";
	case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
	case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
	case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
	case X509_V_ERR_CERT_SIGNATURE_FAILURE:
		return "it is not signed by a CA that we trust";
	default:
		return X509_verify_cert_error_string(error);
	}
}

static int verify_certificate(int good, X509_STORE_CTX *store)
{
	SSL *ssl = X509_STORE_CTX_get_ex_data(store,
					      SSL_get_ex_data_X509_STORE_CTX_idx());
	const struct proto_tls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
	X509 *cert = X509_STORE_CTX_get_current_cert(store);
	X509 *leaf = X509_STORE_CTX_get0_cert(store);
	char subject[128], culprit[128];
	const char *why;

	if (good && (cert != leaf || has_role(leaf, tls->remote_cert)))
		return 1;
	if (good)
		X509_STORE_CTX_set_error(store,
					 X509_V_ERR_APPLICATION_VERIFICATION);

	why = explain_refusal(tls, X509_STORE_CTX_get_error(store));
	format_subject(leaf, subject, sizeof(subject));
	if (cert && cert != leaf) {
		format_subject(cert, culprit, sizeof(culprit));
		proto_fail(SSL_get_app_data(ssl),
			   "certificate '%s' refused for its issuer '%s': %s",
			   subject, culprit, why);
	} else {
		proto_fail(SSL_get_app_data(ssl), "certificate '%s' refused: %s",
			   subject, why);
	}
	return 0;
}

/* Without this, OpenSSL would prompt on the terminal. */
static int refuse_password(char *buffer, int size, int writing, void *asked)
{
	(void)buffer, (void)size, (void)writing;
	if (asked)
		*(bool *)asked = true;
	return -1;
}

/* Sets *@cert to NULL at the end of the text. False if it is damaged. */
static bool read_certificate(BIO *pem, X509 **cert)
{
	*cert = PEM_read_bio_X509(pem, NULL, refuse_password, NULL);
	if (!*cert &&
	    ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
		return false;
	ERR_clear_error();
	return true;
}

static bool add_ca(SSL_CTX *ctx, X509 *cert)
{
	return X509_STORE_add_cert(SSL_CTX_get_cert_store(ctx), cert);
}

static bool add_own(SSL_CTX *ctx, X509 *cert)
{
	if (SSL_CTX_get0_certificate(ctx))
		return SSL_CTX_add1_chain_cert(ctx, cert);
	return SSL_CTX_use_certificate(ctx, cert);
}

static int load_certificates(SSL_CTX *ctx, BIO *pem,
			     bool (*add)(SSL_CTX *ctx, X509 *cert),
			     struct proto_cause *cause)
{
	for (size_t count = 0;; count++) {
		X509 *cert;
		bool added;

		if (!read_certificate(pem, &cert))
			return proto_fail_openssl(cause, "damaged certificate");
		if (!cert && !count)
			return proto_fail(cause, "there is no certificate in PEM form (-----BEGIN CERTIFICATE-----)");
		if (!cert)
			return 0;
		added = add(ctx, cert);
		X509_free(cert);
		if (!added)
			return proto_fail_openssl(cause, "unusable certificate");
	}
}

static int load_ca(SSL_CTX *ctx, BIO *pem, struct proto_cause *cause)
{
	return load_certificates(ctx, pem, add_ca, cause);
}

static int load_cert(SSL_CTX *ctx, BIO *pem, struct proto_cause *cause)
{
	return load_certificates(ctx, pem, add_own, cause);
}

static int load_key(SSL_CTX *ctx, BIO *pem, struct proto_cause *cause)
{
	bool encrypted = false;
	EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, refuse_password,
						&encrypted);
	int err = 0;

	if (encrypted)
		err = proto_fail(cause, "the key is encrypted; decrypt it with 'openssl pkey'");
	else if (!key)
		err = proto_fail(cause, "there is no whole private key in PEM form");
	else if (!X509_check_private_key(SSL_CTX_get0_certificate(ctx), key))
		err = proto_fail(cause, "the key does not belong to the certificate in cert");
	else if (!SSL_CTX_use_PrivateKey(ctx, key))
		err = proto_fail_openssl(cause, "unusable key");
	EVP_PKEY_free(key);
	return err;
}

static int load_dh(SSL_CTX *ctx, BIO *pem, struct proto_cause *cause)
{
	EVP_PKEY *params = PEM_read_bio_Parameters(pem, NULL);
	int err;

	if (!params || !(EVP_PKEY_is_a(params, "DH") ||
			 EVP_PKEY_is_a(params, "DHX")))
		err = proto_fail(cause, "there are no DH parameters in PEM form; 'dh none' needs no file");
	else if (!SSL_CTX_set0_tmp_dh_pkey(ctx, params))
		err = proto_fail_openssl(cause, "unusable parameters, which 'dh none' does without");
	else
		return 0;
	EVP_PKEY_free(params);
	return err;
}

static int load(SSL_CTX *ctx, const char *option, const char *text,
		int (*loader)(SSL_CTX *ctx, BIO *pem, struct proto_cause *cause),
		struct proto_cause *cause)
{
	BIO *pem = BIO_new_mem_buf(text ? text : "", -1);
	struct proto_cause detail;
	int err;

	err = pem ? loader(ctx, pem, &detail) :
		    proto_fail(&detail, "out of memory");
	BIO_free(pem);
	ERR_clear_error();
	return err ? proto_fail(cause, "%s: %s", option, detail.text) : 0;
}

static bool set_policy(SSL_CTX *ctx, const struct proto_tls_config *config)
{
	int min_version = config->min_version ? config->min_version :
						TLS1_2_VERSION;

	/* Every key must come from a full handshake. */
	SSL_CTX_set_session_cache_mode(ctx, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_options(ctx, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
				 SSL_OP_CIPHER_SERVER_PREFERENCE);
	SSL_CTX_set_mode(ctx, SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_verify(ctx, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
			   verify_certificate);
	return SSL_CTX_set_num_tickets(ctx, 0) &&
	       SSL_CTX_set_cipher_list(ctx, CIPHER_LIST) &&
	       SSL_CTX_set_min_proto_version(ctx, min_version) &&
	       SSL_CTX_set_max_proto_version(ctx, config->max_version);
}

struct proto_tls *proto_tls_new(const struct proto_tls_config *config,
				struct proto_cause *cause)
{
	struct proto_tls *tls = calloc(1, sizeof(*tls));

	if (!tls) {
		proto_fail(cause, "out of memory");
		return NULL;
	}
	tls->server = config->server;
	tls->remote_cert = config->remote_cert;
	tls->ctx = SSL_CTX_new(TLS_method());
	if (!tls->ctx || !SSL_CTX_set_app_data(tls->ctx, tls) ||
	    !set_policy(tls->ctx, config)) {
		proto_fail_openssl(cause, "cannot set up TLS");
		goto err;
	}

	if (load(tls->ctx, "ca", config->ca, load_ca, cause) ||
	    load(tls->ctx, "cert", config->cert, load_cert, cause) ||
	    load(tls->ctx, "key", config->key, load_key, cause) ||
	    (config->dh && load(tls->ctx, "dh", config->dh, load_dh, cause)))
		goto err;
	return tls;

err:
	proto_tls_free(tls);
	return NULL;
}

void proto_tls_free(struct proto_tls *tls)
{
	if (!tls)
		return;
	SSL_CTX_free(tls->ctx);
	free(tls);
}

bool proto_tls_is_server(const struct proto_tls *tls)
{
	return tls->server;
}

SSL *proto_tls_open(const struct proto_tls *tls, struct proto_cause *refusal)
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

/* Of several, OpenVPN takes the last. A name is never cut or altered. */
static bool copy_common_name(const X509 *cert, char *text, size_t size)
{
	const X509_NAME *subject = X509_get_subject_name(cert);
	const ASN1_STRING *name = NULL;
	unsigned char *utf8 = NULL;
	int index = -1, len;
	bool usable;

	while ((index = X509_NAME_get_index_by_NID(subject, NID_commonName,
						   index)) >= 0)
		name = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject,
								    index));
	len = name ? ASN1_STRING_to_UTF8(&utf8, name) : 0;
	usable = len > 0 && (size_t)len < size &&
		 !has_control_char((const char *)utf8, len);
	if (usable) {
		memcpy(text, utf8, len);
		text[len] = '\0';
	}
	OPENSSL_free(utf8);
	return usable;
}

int proto_tls_identify(const SSL *ssl, struct proto_identity *identity,
		       struct proto_cause *cause)
{
	const X509 *cert = SSL_get0_peer_certificate(ssl);

	if (!cert)
		return proto_fail(cause, "the peer has no certificate");

	format_subject(cert, identity->subject, sizeof(identity->subject));
	if (!copy_common_name(cert, identity->common_name,
			      sizeof(identity->common_name)))
		return proto_fail(cause, "certificate '%s' refused: its common name is missing, too long or has control characters",
				  identity->subject);
	if (!X509_digest(cert, EVP_sha256(), identity->fingerprint, NULL))
		return proto_fail_openssl(cause, "cannot hash the certificate");
	return 0;
}
