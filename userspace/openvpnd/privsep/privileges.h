/* SPDX-License-Identifier: MIT */
/* "user", "group" and "chroot". Both calls log why they fail. */
#ifndef OPENVPND_PRIVSEP_PRIVILEGES_H
#define OPENVPND_PRIVSEP_PRIVILEGES_H

#include <sys/types.h>

#include "config/config.h"

struct privileges {
	const struct config *config;
	uid_t uid;	/* -1 leaves either as it is */
	gid_t gid;
	bool dropped;
};

/* At start-up, before any file is written, the log included. @config must last. */
bool privileges_prepare(struct privileges *privileges, const struct config *config);
/* Starts the keeper, and keeps only CAP_NET_ADMIN. Later calls do nothing. */
bool privileges_drop(struct privileges *privileges);

#endif
