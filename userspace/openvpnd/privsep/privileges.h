/* SPDX-License-Identifier: MIT */
/* Drops privileges as "user", "group" and "chroot" ask. The functions log why they fail. */
#ifndef OPENVPND_PRIVSEP_PRIVILEGES_H
#define OPENVPND_PRIVSEP_PRIVILEGES_H

#include <sys/types.h>

#include "config/config.h"

struct privileges {
	const struct config *config;
	uid_t uid;	/* -1 leaves @uid or @gid unchanged */
	gid_t gid;
	bool dropped;
};

/*
 * Looks up the user and group. Call it before any file is written, the log included.
 * @config must outlive @privileges.
 */
bool privileges_prepare(struct privileges *privileges, const struct config *config);
/*
 * Starts the privileged helper, changes root and user, and keeps only CAP_NET_ADMIN. Does
 * nothing if none of the options is given, or when called again.
 */
bool privileges_drop(struct privileges *privileges);
/* For a child of the daemon: only changes the user and the group, and logs nothing. */
bool privileges_change_identity(const struct privileges *privileges);

#endif
