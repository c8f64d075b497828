/* SPDX-License-Identifier: MIT */
#ifndef OPENVPND_CONNECTION_CREDENTIALS_H
#define OPENVPND_CONNECTION_CREDENTIALS_H

#include "config/config.h"

/* The config's key material, in the form that sessions use. */
struct credentials {
	struct proto_tls *tls;
	struct proto_wrap *wrap;
};

/* Reports each problem at its option. Free @credentials even if this fails. */
bool credentials_load(struct credentials *credentials,
		      const struct config *config, config_report_fn report);
void credentials_free(struct credentials *credentials);

#endif
