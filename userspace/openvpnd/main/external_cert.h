/* SPDX-License-Identifier: MIT */
/* Gets our certificate at start-up, from a PKCS#11 token or from a management client. */
#ifndef OPENVPND_MAIN_EXTERNAL_CERT_H
#define OPENVPND_MAIN_EXTERNAL_CERT_H

#include "runtime/daemon.h"

struct external_cert {
	struct daemon *daemon;
	event_fn done;
	void *arg;
	char *pem;	/* the result, for the owner to free; NULL after an error was logged */
};

/* Whether the certificate is not in a file. */
static inline bool external_cert_is_needed(const struct config *config)
{
	return config_uses_pkcs11(config) || config->management_external_cert;
}

/* ->done() may run before this returns. */
void external_cert_fetch(struct external_cert *cert);

#endif
