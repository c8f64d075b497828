/* SPDX-License-Identifier: MIT */
#ifndef OPENVPND_CREDENTIALS_CREDENTIALS_H
#define OPENVPND_CREDENTIALS_CREDENTIALS_H

#include "config/config.h"
#include "proto/token.h"

struct crl;
struct remote_wrap;

/*
 * The config's key material, in the form that sessions use. Connections and
 * gates keep alive what they use of it, so a reload may free it at any time.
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

/* Does all that --genkey asks. */
bool credentials_generate(const struct config *config, config_report_fn report);

#endif
