/* SPDX-License-Identifier: MIT */
/* The certificates, keys and CRLs of a config, in the form that sessions use. */
#ifndef OPENVPND_CREDENTIALS_CREDENTIALS_H
#define OPENVPND_CREDENTIALS_CREDENTIALS_H

#include "config/config.h"
#include "proto/token.h"

struct crl;
struct remote_wrap;

/*
 * Sessions, cookie contexts and CRL checks take references to what they use, so a
 * reload may free the credentials at any time.
 */
struct credentials {
	struct proto_tls *tls;
	struct proto_wrap *wrap;
	struct remote_wrap *remote_wraps;	/* of <connection> blocks */
	struct crl *crl;			/* NULL without crl-verify or capath */
	/* Without auth-gen-token-secret it is random, and outlasts reloads. */
	struct proto_token_key token_key;
};

/* Whether the private key is encrypted, and askpass names no file. */
bool credentials_need_password(const struct config *config);

/*
 * Reports each problem at its option. Free @credentials even if this fails.
 * @password is the private key's, and may be NULL; --check only warns of that.
 */
bool credentials_unlock(struct credentials *credentials,
			const struct config *config, const char *password,
			config_report_fn report);

/* As credentials_unlock(). @cert, unless NULL, is PEM text that takes the place of "cert". */
bool credentials_load_with(struct credentials *credentials, const struct config *config,
			   const char *password, const char *cert, config_report_fn report);

static inline bool credentials_load(struct credentials *credentials,
				    const struct config *config,
				    config_report_fn report)
{
	return credentials_unlock(credentials, config, NULL, report);
}

void credentials_free(struct credentials *credentials);

/* @config is the one that was loaded, or that of one of its remotes. */
const struct proto_wrap *credentials_wrap(const struct credentials *credentials,
					  const struct config *config);

/* Implements --genkey. */
bool credentials_generate(const struct config *config, config_report_fn report);

#endif
