/* SPDX-License-Identifier: MIT */
/* For SIGHUP: reads the options and the credentials again, in a worker thread. */
#ifndef OPENVPND_MAIN_RELOAD_H
#define OPENVPND_MAIN_RELOAD_H

#include "credentials/credentials.h"
#include "util/event.h"

struct reload {
	/* Set by the caller. */
	int argc;
	char *const *argv;
	const char *external_cert;	/* PEM text, if it is not in a file */
	char *key_password;	/* or NULL */
	event_fn done;
	void *arg;

	bool busy;
	/* The result, for ->done() to take or discard. @config is NULL after a failure. */
	struct config *config;
	struct credentials credentials;
};

/* Errors and warnings are logged before ->done(), which may run before this returns. */
void reload_start(struct reload *reload, uv_loop_t *loop);
/* Frees @reload->config and @reload->credentials. */
void reload_discard(struct reload *reload);

/* Returns false, and logs why, if @new_config changes an option that needs a restart. */
bool reload_is_possible(const struct config *running, const struct config *new_config);

#endif
