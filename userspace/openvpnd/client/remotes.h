/* SPDX-License-Identifier: MIT */
/* Chooses which "remote" to try next, and how long to wait before it. */
#ifndef OPENVPND_CLIENT_REMOTES_H
#define OPENVPND_CLIENT_REMOTES_H

#include "config/config.h"

struct remotes {
	const struct config *config;
	const struct remote *order[CONFIG_MAX_REMOTES];
	/* For each entry of @order, the address of its last established connection. */
	union ovpn_endpoint last_good[CONFIG_MAX_REMOTES];
	unsigned int position;
	unsigned int failures;	/* in a row; a remote's addresses count as one */
};

void remotes_init(struct remotes *remotes, const struct config *config);
/* NULL if the config has no "remote". The other calls, except remotes_init(), need one. */
const struct remote *remotes_current(const struct remotes *remotes);
void remotes_advance(struct remotes *remotes);

/* Seconds to wait before the next attempt. */
unsigned int remotes_pause(const struct remotes *remotes);
/* Whether connect-retry-max has been reached. */
bool remotes_exhausted(const struct remotes *remotes);

#endif
