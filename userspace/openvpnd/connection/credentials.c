// SPDX-License-Identifier: MIT
#include "connection/credentials.h"
#include "util/text.h"

static const struct origin *origin_of(const struct config *config,
				      const char *cause)
{
	if (text_after(cause, "ca:"))
		return &config->ca.origin;
	if (text_after(cause, "key:"))
		return &config->key.origin;
	if (text_after(cause, "dh:"))
		return &config->dh.origin;
	return &config->cert.origin;
}

static struct proto_tls *load_tls(const struct config *config,
				  config_report_fn report)
{
	const struct proto_tls_config tls_config = {
		.server = config->is_server,
		.ca = config->ca.text,
		.cert = config->cert.text,
		.key = config->key.text,
		.dh = config->dh.text,
		.remote_cert = config->remote_cert,
		.min_version = config->tls_version_min,
		.max_version = config->tls_version_max,
	};
	struct proto_cause cause;
	struct proto_tls *tls = proto_tls_new(&tls_config, &cause);

	if (!tls)
		config_report(report, origin_of(config, cause.text), cause.text);
	return tls;
}

static struct proto_wrap *load_wrap(const struct config *config,
				    config_report_fn report)
{
	const struct material *key = &config->tls_auth;
	struct proto_wrap_config wrap_config = {
		.mode = key->text ? PROTO_WRAP_TLS_AUTH : PROTO_WRAP_NONE,
		.server = config->is_server,
		.direction = config->key_direction,
		.digest = config->auth,
	};
	struct proto_cause cause;
	struct proto_wrap *wrap;

	if (config->tls_crypt.text) {
		key = &config->tls_crypt;
		wrap_config.mode = PROTO_WRAP_TLS_CRYPT;
	}
	wrap_config.key = key->text;

	wrap = proto_wrap_new(&wrap_config, &cause);
	if (!wrap && key->text)
		config_report(report, &key->origin, cause.text);
	else if (!wrap)
		report(true, cause.text);
	return wrap;
}

bool credentials_unlock(struct credentials *credentials,
			const struct config *config, const char *password,
			config_report_fn report)
{
	(void)password;
	credentials->tls = load_tls(config, report);
	credentials->wrap = load_wrap(config, report);
	return credentials->tls && credentials->wrap;
}

void credentials_free(struct credentials *credentials)
{
	if (credentials->wrap)
		proto_wrap_free(credentials->wrap);
	if (credentials->tls)
		proto_tls_free(credentials->tls);
}
