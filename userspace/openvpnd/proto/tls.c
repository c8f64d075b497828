// SPDX-License-Identifier: MIT
/*
 * Builds the SSL_CTX from the options: certificates, private key, TLS versions, cipher
 * suites and groups. tls_verify.c checks the peer's certificate.
 */
#include "proto/tls.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>

#include "common/bytes.h"
#include "common/macros.h"
#include "proto/tls_verify.h"

#define NO_PASSWORD	"it is encrypted, and needs a password (askpass)"
#define WRONG_PASSWORD	"the password is wrong"

/* For TLS 1.2: certificates and forward secrecy, as OpenVPN demands. */
#define DEFAULT_CIPHERS	"DEFAULT:!LOW:!MEDIUM:!DSS:!PSK:!SRP:!kRSA"
#define SUITE_B_CIPHERS	"SUITEB128"
#define SUITE_B_LEVEL	3
#define LEGACY_LEVEL	1

#define PKCS1_SIGALGS	"RSA+SHA256:RSA+SHA384:RSA+SHA512"

#define NAME_SIZE	128
#define LIST_SIZE	4096

struct password {
	const char *text;	/* may be NULL */
	bool asked;
};

struct load_ctx {
	struct proto_tls *tls;
	const struct proto_tls_config *config;
};

typedef bool (*add_fn)(struct proto_tls *tls, X509 *cert);

/* Without a password callback, OpenSSL would prompt on the terminal. */
static int password_cb(char *buffer, int size, int writing, void *arg)
{
	struct password *password = arg;
	int len;

	(void)writing;
	if (password)
		password->asked = true;
	if (!password || !password->text)
		return -1;
	len = snprintf(buffer, size, "%s", password->text);
	return len < size ? len : -1;
}

/* Sets *@cert to NULL at the end of the text. False if it is damaged. */
static bool read_certificate(BIO *pem, X509 **cert)
{
	*cert = PEM_read_bio_X509(pem, NULL, password_cb, NULL);
	if (!*cert &&
	    ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
		return false;
	ERR_clear_error();
	return true;
}

static bool add_ca(struct proto_tls *tls, X509 *cert)
{
	tls->has_ca = true;
	return X509_STORE_add_cert(SSL_CTX_get_cert_store(tls->ctx), cert);
}

static bool add_own(struct proto_tls *tls, X509 *cert)
{
	if (SSL_CTX_get0_certificate(tls->ctx))
		return SSL_CTX_add1_chain_cert(tls->ctx, cert);
	return SSL_CTX_use_certificate(tls->ctx, cert);
}

static int load_certificates(struct proto_tls *tls, BIO *pem, add_fn add,
			     struct errmsg *cause)
{
	for (size_t count = 0;; count++) {
		X509 *cert;
		bool added;

		if (!read_certificate(pem, &cert))
			return errmsg_set_openssl(cause, "damaged certificate");
		if (!cert && !count)
			return errmsg_set(cause, "there is no certificate in PEM form (-----BEGIN CERTIFICATE-----)");
		if (!cert)
			return 0;
		added = add(tls, cert);
		X509_free(cert);
		if (!added)
			return errmsg_set_openssl(cause, "unusable certificate");
	}
}

static int load_ca(const struct load_ctx *loading, BIO *pem, struct errmsg *cause)
{
	return load_certificates(loading->tls, pem, add_ca, cause);
}

static int load_cert(const struct load_ctx *loading, BIO *pem, struct errmsg *cause)
{
	return load_certificates(loading->tls, pem, add_own, cause);
}

static int use_key(SSL_CTX *ctx, EVP_PKEY *key, struct errmsg *cause)
{
	const X509 *cert = SSL_CTX_get0_certificate(ctx);

	if (!cert || !X509_check_private_key(cert, key))
		return errmsg_set(cause, "the key does not belong to the certificate in cert");
	if (!SSL_CTX_use_PrivateKey(ctx, key))
		return errmsg_set_openssl(cause, "unusable key");
	return 0;
}

static int load_key(const struct load_ctx *loading, BIO *pem, struct errmsg *cause)
{
	struct password password = { .text = loading->config->password };
	EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, password_cb, &password);
	int err;

	if (key)
		err = use_key(loading->tls->ctx, key, cause);
	else if (password.asked)
		err = errmsg_set(cause, password.text ? WRONG_PASSWORD : NO_PASSWORD);
	else
		err = errmsg_set(cause, "there is no whole private key in PEM form");
	EVP_PKEY_free(key);
	return err;
}

/* TLS 1.3 has no signatures in PKCS #1 v1.5. */
static int avoid_pss(SSL_CTX *ctx, const struct proto_tls_config *config, struct errmsg *cause)
{
	if (config->server || config->min_version > TLS1_2_VERSION)
		return errmsg_set(cause, "management-external-key: an RSA key needs 'pss' or 'nopadding' for a server, and for TLS 1.3");
	if (!config->max_version || config->max_version > TLS1_2_VERSION) {
		SSL_CTX_set_max_proto_version(ctx, TLS1_2_VERSION);
		if (config->warning)
			errmsg_set(config->warning, "management-external-key: without 'pss' or 'nopadding', an RSA key limits TLS to version 1.2");
	}
	if (!SSL_CTX_set1_client_sigalgs_list(ctx, PKCS1_SIGALGS))
		return errmsg_set_openssl(cause, "management-external-key: cannot use PKCS #1");
	return 0;
}

static int use_external_key(struct proto_tls *tls, const struct proto_tls_config *config,
			    struct errmsg *cause)
{
	EVP_PKEY *public_key = X509_get0_pubkey(SSL_CTX_get0_certificate(tls->ctx));

	tls->external_key = public_key ? external_key_new(public_key) : NULL;
	if (!tls->external_key)
		return errmsg_set(cause, "cert: a key that is not in a file must be of RSA, EC or EdDSA");
	if (!SSL_CTX_use_PrivateKey(tls->ctx, external_key_pkey(tls->external_key)))
		return errmsg_set_openssl(cause, "cert: unusable key");
	SSL_CTX_set_mode(tls->ctx, SSL_MODE_ASYNC);
	if (config->pkcs1_only && EVP_PKEY_is_a(public_key, "RSA"))
		return avoid_pss(tls->ctx, config, cause);
	return 0;
}

static int load_dh(const struct load_ctx *loading, BIO *pem, struct errmsg *cause)
{
	EVP_PKEY *params = PEM_read_bio_Parameters(pem, NULL);
	int err;

	if (!params || !(EVP_PKEY_is_a(params, "DH") ||
			 EVP_PKEY_is_a(params, "DHX")))
		err = errmsg_set(cause, "there are no DH parameters in PEM form; 'dh none' needs no file");
	else if (!SSL_CTX_set0_tmp_dh_pkey(loading->tls->ctx, params))
		err = errmsg_set_openssl(cause, "unusable parameters, which 'dh none' does without");
	else
		return 0;
	EVP_PKEY_free(params);
	return err;
}

/* NULL if it is not PKCS #12. */
static PKCS12 *decode_pkcs12(const struct proto_tls_config *config)
{
	const uint8_t *der = config->pkcs12;

	return d2i_PKCS12(NULL, &der, (long)config->pkcs12_len);
}

static bool is_password_of(PKCS12 *bundle, const char *password)
{
	return !PKCS12_mac_present(bundle) || PKCS12_verify_mac(bundle, password, -1);
}

static bool needs_no_password(PKCS12 *bundle)
{
	return is_password_of(bundle, NULL) || is_password_of(bundle, "");
}

/* As in OpenVPN, the bundle's other certificates are trusted unless "ca" is given. */
static int use_bundle(const struct load_ctx *loading, EVP_PKEY *key, X509 *cert,
		      STACK_OF(X509) *others, struct errmsg *cause)
{
	add_fn add = loading->config->ca ? add_own : add_ca;
	bool added;

	if (!key || !cert)
		return errmsg_set(cause, "it has no certificate with a key");
	added = add_own(loading->tls, cert);
	for (int i = 0; added && i < sk_X509_num(others); i++)
		added = add(loading->tls, sk_X509_value(others, i));
	if (!added)
		return errmsg_set_openssl(cause, "unusable certificate");
	return use_key(loading->tls->ctx, key, cause);
}

static int unpack_pkcs12(const struct load_ctx *loading, PKCS12 *bundle, const char *password,
			 struct errmsg *cause)
{
	STACK_OF(X509) *others = NULL;
	OSSL_PROVIDER *legacy = NULL;
	EVP_PKEY *key = NULL;
	X509 *cert = NULL;
	bool parsed;
	int err;

	parsed = PKCS12_parse(bundle, password, &key, &cert, &others);
	if (!parsed) {
		/* Until OpenSSL 3, bundles were encrypted with RC2. */
		legacy = OSSL_PROVIDER_try_load(NULL, "legacy", 1);
		ERR_clear_error();
		parsed = PKCS12_parse(bundle, password, &key, &cert, &others);
	}
	err = parsed ? use_bundle(loading, key, cert, others, cause) :
		       errmsg_set_openssl(cause, "cannot unpack it");
	sk_X509_pop_free(others, X509_free);
	X509_free(cert);
	EVP_PKEY_free(key);
	if (legacy)
		OSSL_PROVIDER_unload(legacy);
	return err;
}

static int load_pkcs12(const struct load_ctx *loading, struct errmsg *cause)
{
	const char *password = loading->config->password;
	PKCS12 *bundle = decode_pkcs12(loading->config);
	struct errmsg detail;
	int err;

	if (!bundle)
		err = errmsg_set(&detail, "it is not in PKCS #12 form");
	else if (password && is_password_of(bundle, password))
		err = unpack_pkcs12(loading, bundle, password, &detail);
	else if (needs_no_password(bundle))
		err = unpack_pkcs12(loading, bundle, "", &detail);
	else
		err = errmsg_set(&detail, password ? WRONG_PASSWORD : NO_PASSWORD);
	PKCS12_free(bundle);
	return err ? errmsg_set(cause, "pkcs12: %s", detail.text) : 0;
}

static int load_capath(struct proto_tls *tls, const char *path,
		       struct errmsg *cause)
{
	tls->has_ca = true;
	if (!SSL_CTX_load_verify_dir(tls->ctx, path))
		return errmsg_set_openssl(cause, "capath: unusable directory");
	return 0;
}

static int load_pem_option(const struct load_ctx *loading, const char *option, const char *text,
			   int (*loader)(const struct load_ctx *, BIO *, struct errmsg *),
			   struct errmsg *cause)
{
	struct errmsg detail;
	BIO *pem;
	int err;

	if (!text)
		return 0;
	ERR_clear_error();
	pem = BIO_new_mem_buf(text, -1);
	err = pem ? loader(loading, pem, &detail) : errmsg_set(&detail, "out of memory");
	BIO_free(pem);
	return err ? errmsg_set(cause, "%s: %s", option, detail.text) : 0;
}

/* Builds our chain once. Otherwise OpenSSL would build and verify it in every handshake. */
static void build_own_chain(SSL_CTX *ctx)
{
	STACK_OF(X509) *given = NULL;

	SSL_CTX_get0_chain_certs(ctx, &given);
	if (!given && SSL_CTX_get0_certificate(ctx) &&
	    SSL_CTX_build_cert_chain(ctx, SSL_BUILD_CHAIN_FLAG_NO_ROOT |
					  SSL_BUILD_CHAIN_FLAG_IGNORE_ERROR))
		SSL_CTX_set_mode(ctx, SSL_MODE_NO_AUTO_CHAIN);
}

static time_t expiry_of(const X509 *cert)
{
	return proto_unix_time(X509_get0_notAfter(cert));
}

/* A CA that was renewed is often listed beside its old certificate. */
static bool is_renewed(const X509 *ca, STACK_OF(X509) *trusted)
{
	for (int i = 0; i < sk_X509_num(trusted); i++) {
		const X509 *other = sk_X509_value(trusted, i);

		if (!X509_subject_name_cmp(ca, other) && expiry_of(other) > expiry_of(ca))
			return true;
	}
	return false;
}

static void record_dates(struct proto_tls *tls)
{
	STACK_OF(X509) *trusted = X509_STORE_get1_all_certs(SSL_CTX_get_cert_store(tls->ctx));
	const X509 *own = SSL_CTX_get0_certificate(tls->ctx);
	STACK_OF(X509) *sent = NULL;

	if (own) {
		tls->cert_begins = proto_unix_time(X509_get0_notBefore(own));
		tls->cert_expires = expiry_of(own);
		SSL_CTX_get0_chain_certs(tls->ctx, &sent);
	}
	for (int i = 0; i < sk_X509_num(sent); i++)
		tls->ca_expires = proto_earlier(tls->ca_expires, expiry_of(sk_X509_value(sent, i)));
	for (int i = 0; i < sk_X509_num(trusted); i++) {
		const X509 *ca = sk_X509_value(trusted, i);

		if (!is_renewed(ca, trusted))
			tls->ca_expires = proto_earlier(tls->ca_expires, expiry_of(ca));
	}
	sk_X509_pop_free(trusted, X509_free);
}

static int load_certs_and_keys(struct proto_tls *tls, const struct proto_tls_config *config,
			       struct errmsg *cause)
{
	const struct load_ctx loading = { tls, config };

	if (load_pem_option(&loading, "ca", config->ca, load_ca, cause) ||
	    (config->capath && load_capath(tls, config->capath, cause)) ||
	    (config->pkcs12 && load_pkcs12(&loading, cause)) ||
	    load_pem_option(&loading, "cert", config->cert, load_cert, cause) ||
	    load_pem_option(&loading, "key", config->key, load_key, cause) ||
	    (config->external_key && config->cert && use_external_key(tls, config, cause)) ||
	    load_pem_option(&loading, "dh", config->dh, load_dh, cause))
		return -1;
	if (SSL_CTX_get0_certificate(tls->ctx) &&
	    load_pem_option(&loading, "extra-certs", config->extra_certs, load_cert, cause))
		return -1;

	if (!tls->has_ca && !tls->peer.fingerprint_count &&
	    !(tls->server && config->cert_unwanted))
		return errmsg_set(cause, "%s: there is no CA to trust; give ca, capath or peer-fingerprint",
				  config->pkcs12 ? "pkcs12" : "ca");
	build_own_chain(tls->ctx);
	record_dates(tls);
	return 0;
}

bool proto_tls_key_is_encrypted(const struct proto_tls_config *config)
{
	PKCS12 *bundle = config->pkcs12 ? decode_pkcs12(config) : NULL;
	BIO *pem = config->key ? BIO_new_mem_buf(config->key, -1) : NULL;
	struct password password = { .asked = bundle && !needs_no_password(bundle) };

	if (pem)
		EVP_PKEY_free(PEM_read_bio_PrivateKey(pem, NULL, password_cb, &password));
	BIO_free(pem);
	PKCS12_free(bundle);
	ERR_clear_error();
	return password.asked;
}

/* Returns OpenSSL's name for @name, which it may change, or NULL. */
typedef const char *(*translate_fn)(SSL_CTX *ctx, char *name);

static void recase(char *name, int (*convert)(int))
{
	for (; *name; name++)
		*name = convert((unsigned char)*name);
}

static void dashes_to_underscores(char *name)
{
	while ((name = strchr(name, '-')))
		*name = '_';
}

/* Translates IANA names. Any other name is OpenSSL's own, and may be a rule such as "!kRSA". */
static const char *translate_cipher(SSL_CTX *ctx, char *name)
{
	size_t sign = *name && strchr("!+-", *name);
	char upper[NAME_SIZE];
	const char *known;

	snprintf(upper, sizeof(upper), "%s", name + sign);
	recase(upper, toupper);
	if (!strncmp(upper, "TLS-", 4) || !strncmp(upper, "TLS_", 4)) {
		dashes_to_underscores(upper);
		known = OPENSSL_cipher_name(upper);
		if (!strcmp(known, "(NONE)"))
			return NULL;
	} else if (strchr(upper, '-') && SSL_CTX_set_cipher_list(ctx, upper)) {
		known = upper;
	} else {
		return name;
	}
	snprintf(name + sign, NAME_SIZE - sign, "%s", known);
	return name;
}

static const char *translate_suite(SSL_CTX *ctx, char *name)
{
	dashes_to_underscores(name);
	recase(name, toupper);
	return SSL_CTX_set_ciphersuites(ctx, name) ? name : NULL;
}

static const char *translate_group(SSL_CTX *ctx, char *name)
{
	if (SSL_CTX_set1_groups_list(ctx, name))
		return name;
	recase(name, toupper);
	if (SSL_CTX_set1_groups_list(ctx, name))
		return name;
	recase(name, tolower);
	return SSL_CTX_set1_groups_list(ctx, name) ? name : NULL;
}

static int set_groups(SSL_CTX *ctx, const char *list)
{
	return (int)SSL_CTX_set1_groups_list(ctx, list);
}

struct list_option {
	const char *name;
	translate_fn translate;
	int (*set)(SSL_CTX *ctx, const char *list);
};

/* As in OpenVPN, a name that this OpenSSL lacks is left out. */
static int set_list(SSL_CTX *ctx, const struct list_option *option,
		    const char *list, struct errmsg *warning,
		    struct errmsg *cause)
{
	char translated[LIST_SIZE] = "", name[NAME_SIZE];
	struct writer w = { .data = (uint8_t *)translated, .size = LIST_SIZE - 1 };

	for (const char *at = list; *at; at += *at == ':') {
		int len = (int)strcspn(at, ":");
		const char *known;

		snprintf(name, sizeof(name), "%.*s", len, at);
		known = len ? option->translate(ctx, name) : NULL;
		if (known) {
			write_bytes(&w, ":", w.len > 0);
			write_bytes(&w, known, strlen(known));
		} else if (len && warning) {
			errmsg_set(warning, "%s: left out '%.*s', which OpenSSL does not have",
				   option->name, len, at);
		}
		at += len;
	}
	if (!w.len || w.overrun || !option->set(ctx, translated))
		return errmsg_set(cause, "%s: OpenSSL can use nothing of '%.200s'",
				  option->name, list);
	return 0;
}

static int set_algorithms(SSL_CTX *ctx, const struct proto_tls_config *config,
			  struct errmsg *cause)
{
	static const struct list_option options[] = {
		{ "tls-cipher", translate_cipher, SSL_CTX_set_cipher_list },
		{ "tls-ciphersuites", translate_suite, SSL_CTX_set_ciphersuites },
		{ "tls-groups", translate_group, set_groups },
	};
	int level = config->has_security_level ? config->security_level : LEGACY_LEVEL;
	const char *lists[] = {
		config->ciphers ?: level == SUITE_B_LEVEL ? SUITE_B_CIPHERS :
							    DEFAULT_CIPHERS,
		config->suites,
		config->groups,
	};

	SSL_CTX_set_security_level(ctx, level);
	if (!SSL_CTX_set_min_proto_version(ctx, config->min_version ?: TLS1_2_VERSION) ||
	    !SSL_CTX_set_max_proto_version(ctx, config->max_version))
		return errmsg_set_openssl(cause, "tls-version-min: unusable version");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (lists[i] &&
		    set_list(ctx, &options[i], lists[i], config->warning, cause))
			return -1;
	return 0;
}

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
	external_key_free(tls->external_key);
	free_rules(&tls->peer);
	free(tls);
}

SSL *proto_tls_open(const struct proto_tls *tls)
{
	BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_mem());
	SSL *ssl = SSL_new(tls->ctx);

	if (!in || !out || !ssl) {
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
