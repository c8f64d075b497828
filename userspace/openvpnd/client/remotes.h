/* SPDX-License-Identifier: MIT */
/* Which remote to try next, and when. */
#ifndef OPENVPND_CLIENT_REMOTES_H
#define OPENVPND_CLIENT_REMOTES_H

#include "config/config.h"

struct remotes {
	const struct config *config;
	const struct remote *order[CONFIG_MAX_REMOTES];
	/* For each of them, the address that last worked. */
	union ovpn_endpoint worked[CONFIG_MAX_REMOTES];
	unsigned int position;
	unsigned int failures;	/* in a row; a remote's addresses count as one */
};

void remotes_init(struct remotes *remotes, const struct config *config);
/* NULL if there is none, which leaves nothing to call but this. */
const struct remote *remotes_current(const struct remotes *remotes);
void remotes_advance(struct remotes *remotes);

unsigned int remotes_failed_rounds(const struct remotes *remotes);
/* Seconds to wait before the next attempt. */
unsigned int remotes_pause(const struct remotes *remotes);
/* Whether connect-retry-max has been reached. */
bool remotes_exhausted(const struct remotes *remotes);

#endif
