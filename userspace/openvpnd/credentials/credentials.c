// SPDX-License-Identifier: MIT
/* Loads the certificates, keys and CRLs that a config names. */
#include "credentials/credentials.h"

#include <openssl/rand.h>
#include <pthread.h>
#include <utlist.h>

#include "common/text.h"
#include "credentials/crl.h"

#define MAX_PASSWORD 1024

struct remote_wrap {
	struct remote_wrap *next;
	const struct config *config;	/* only compared */
	struct proto_wrap *wrap;
};

static struct proto_peer_rules peer_rules(const struct config *config)
{
	enum name_match match = config->verify_x509_match;
	const char *name = config->verify_x509_name;
	struct proto_peer_rules rules = {
		.remote_cert = config->remote_cert,
		.ns_cert_type = config->ns_cert_type,
		.extended_usage = config->remote_cert_eku,
		.needs_usage = config->require_key_usage,
		.subject = match == NAME_MATCH_SUBJECT ? name : NULL,
		.name = match == NAME_MATCH_NAME ? name : NULL,
		.name_prefix = match == NAME_MATCH_NAME_PREFIX ? name : NULL,
		.name_fields = config->x509_username_field,
		.fingerprints = config->peer_fingerprints,
		.fingerprint_count = config->peer_fingerprint_count,
	};

	_Static_assert(sizeof(rules.usages) == sizeof(config->remote_cert_ku),
		       "both end with 0");
	memcpy(rules.usages, config->remote_cert_ku, sizeof(rules.usages));
	return rules;
}

static struct proto_tls_config tls_settings(const struct config *config)
{
	return (struct proto_tls_config){
		.server = config->is_server || config->tls_server,
		.ca = config->ca.text,
		.cert = config->cert.text,
		.extra_certs = config->extra_certs.text,
		.key = config->key.text,
		.dh = config->dh.text,
		.capath = config->capath,
		.pkcs12 = config->pkcs12.text,
		.pkcs12_len = config->pkcs12.len,
		.external_key = config->management_external_key || config_uses_pkcs11(config),
		.pkcs1_only = (config->management_external_key & ~EXTERNAL_KEY_DIGEST) ==
			      EXTERNAL_KEY_PKCS1,
		.peer = peer_rules(config),
		.cert_optional = config->verify_client_cert == CLIENT_CERT_OPTIONAL,
		.cert_unwanted = config->verify_client_cert == CLIENT_CERT_NONE,
		.min_version = config->tls_version_min,
		.max_version = config->tls_version_max,
		.ciphers = config->tls_cipher,
		.suites = config->tls_ciphersuites,
		.groups = config->tls_groups,
		.has_security_level = config->tls_security_level != CONFIG_UNSET,
		.security_level = (int)config->tls_security_level,
	};
}

bool credentials_need_password(const struct config *config)
{
	const struct proto_tls_config settings = tls_settings(config);

	return !config->askpass.text && proto_tls_key_is_encrypted(&settings);
}

/*
 * For --check without the key's password. Returns whether anything is left to check,
 * which is not so if the CA is inside the encrypted PKCS #12 bundle too.
 */
static bool skip_locked_key(struct proto_tls_config *settings, config_report_fn report)
{
	report(false, "the private key is encrypted, so it has not been checked");
	settings->key = NULL;
	settings->pkcs12 = NULL;
	return settings->ca || settings->capath || settings->cert;
}

static bool load_tls(struct credentials *credentials, const struct config *config,
		     const char *password, const char *cert, config_report_fn report)
{
	struct proto_tls_config settings = tls_settings(config);
	const char *file = config->askpass.text;
	struct errmsg cause, warning = {};
	char line[MAX_PASSWORD];

	if (config->check && !password && credentials_need_password(config) &&
	    !skip_locked_key(&settings, report))
		return true;
	if (file && !password) {
		snprintf(line, sizeof(line), "%.*s", (int)strcspn(file, "\r\n"), file);
		password = line;
	}
	settings.password = password;
	settings.cert = cert ?: settings.cert;
	settings.warning = &warning;
	credentials->tls = proto_tls_new(&settings, &cause);
	OPENSSL_cleanse(line, sizeof(line));

	if (!credentials->tls)
		config_report_cause(config, report, cause.text);
	else if (*warning.text)
		report(false, warning.text);
	return credentials->tls;
}

static struct proto_wrap *load_wrap(const struct config *config,
				    config_report_fn report)
{
	const struct material *key = config->tls_crypt.text ? &config->tls_crypt :
							      &config->tls_auth;
	struct proto_wrap_config settings = {
		.mode = config->tls_auth.text ? PROTO_WRAP_TLS_AUTH : PROTO_WRAP_NONE,
		.server = config->is_server || config->tls_server,
		.key = key->text,
		.direction = config->key_direction,
		.digest = config->auth,
		.v2_key = config->tls_crypt_v2.text,
		.force_cookie = config->tls_crypt_v2_force_cookie,
		.max_age_days = config->tls_crypt_v2_max_age,
	};
	struct errmsg cause;
	struct proto_wrap *wrap;

	if (config->tls_crypt.text)
		settings.mode = PROTO_WRAP_TLS_CRYPT;
	wrap = proto_wrap_new(&settings, &cause);
	if (!wrap && text_after(cause.text, "tls-crypt-v2:"))
		key = &config->tls_crypt_v2;
	/*
	 * Report at the key's own file and line, since each <connection> block may have
	 * a key.
	 */
	if (!wrap && key->text)
		config_report(report, &key->origin, cause.text);
	else if (!wrap)
		report(true, cause.text);
	return wrap;
}

static bool load_wraps(struct credentials *credentials, const struct config *config,
		       config_report_fn report)
{
	const struct remote *remote;

	credentials->wrap = load_wrap(config, report);
	if (!credentials->wrap)
		return false;

	DL_FOREACH(config->remotes, remote) {
		struct remote_wrap *own;

		if (!remote->config || remote->config == config)
			continue;
		own = calloc(1, sizeof(*own));
		if (!own) {
			report(true, "out of memory");
			return false;
		}
		LL_PREPEND(credentials->remote_wraps, own);
		own->config = remote->config;
		own->wrap = load_wrap(remote->config, report);
		if (!own->wrap)
			return false;
	}
	return true;
}

const struct proto_wrap *credentials_wrap(const struct credentials *credentials,
					  const struct config *config)
{
	const struct remote_wrap *own;

	for (; config; config = config->base)
		LL_FOREACH(credentials->remote_wraps, own)
			if (own->config == config)
				return own->wrap;
	return credentials->wrap;
}

static bool load_crl(struct credentials *credentials, const struct config *config,
		     config_report_fn report)
{
	struct errmsg cause;

	if (!config->crl.path && !config->crl.text && !config->capath)
		return true;
	credentials->crl = crl_open(config, credentials->tls, &cause);
	if (!credentials->crl)
		config_report_cause(config, report, cause.text);
	return credentials->crl;
}

static struct proto_token_key process_key;
static bool has_process_key;

static void generate_process_key(void)
{
	has_process_key = RAND_priv_bytes(process_key.bytes,
					  sizeof(process_key.bytes)) == 1;
}

static bool load_token_key(struct credentials *credentials,
			   const struct config *config, config_report_fn report)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *text = config->auth_token_secret.text;
	struct errmsg cause, detail;

	if (!text) {
		pthread_once(&once, generate_process_key);
		credentials->token_key = process_key;
		if (!has_process_key)
			report(true, "cannot get random bytes");
		return has_process_key;
	}
	if (!proto_token_key_parse(&credentials->token_key, text, &detail))
		return true;
	errmsg_set(&cause, "auth-gen-token-secret: %s", detail.text);
	config_report_cause(config, report, cause.text);
	return false;
}

bool credentials_unlock(struct credentials *credentials,
			const struct config *config, const char *password,
			config_report_fn report)
{
	return credentials_load_with(credentials, config, password, NULL, report);
}

bool credentials_load_with(struct credentials *credentials, const struct config *config,
			   const char *password, const char *cert, config_report_fn report)
{
	bool ok;

	*credentials = (struct credentials){};
	ok = load_tls(credentials, config, password, cert, report);
	ok &= load_wraps(credentials, config, report);
	ok &= load_crl(credentials, config, report);
	ok &= load_token_key(credentials, config, report);
	return ok;
}

void credentials_free(struct credentials *credentials)
{
	struct remote_wrap *own, *next;

	LL_FOREACH_SAFE(credentials->remote_wraps, own, next) {
		proto_wrap_put(own->wrap);
		free(own);
	}
	crl_put(credentials->crl);
	proto_wrap_put(credentials->wrap);
	proto_tls_put(credentials->tls);
	OPENSSL_cleanse(credentials, sizeof(*credentials));
}
