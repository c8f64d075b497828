// SPDX-License-Identifier: MIT
/* Applies "chroot", "user" and "group", after starting the privileged helper. */
#include <cap-ng.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "privsep/privileges.h"
#include "privsep/privsep.h"
#include "util/log.h"
#include "util/path.h"

bool privileges_prepare(struct privileges *privileges, const struct config *config)
{
	const struct passwd *user = config->user ? getpwnam(config->user) : NULL;
	const struct group *group = config->group ? getgrnam(config->group) : NULL;

	if (config->user && !user) {
		log_error("there is no user '%s'; create it, or change 'user'",
			  config->user);
		return false;
	}
	if (config->group && !group) {
		log_error("there is no group '%s'; create it, or change 'group'",
			  config->group);
		return false;
	}

	*privileges = (struct privileges){ config, .uid = -1, .gid = -1 };
	if (user) {
		privileges->uid = user->pw_uid;
		privileges->gid = user->pw_gid;
	}
	if (group)
		privileges->gid = group->gr_gid;
	if (user)
		path_distrust(privileges->uid, privileges->gid);
	return true;
}

/*
 * Capabilities belong to a thread. The event loop's thread, which calls this, keeps
 * CAP_NET_ADMIN; the worker threads lose all of theirs with the change of user.
 */
bool privileges_change_identity(const struct privileges *privileges)
{
	if (privileges->uid == (uid_t)-1 && privileges->gid == (gid_t)-1)
		return true;
	capng_clear(CAPNG_SELECT_CAPS);
	capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_NET_ADMIN);
	return !capng_change_id((int)privileges->uid, (int)privileges->gid, CAPNG_DROP_SUPP_GRP);
}

static bool change_identity(const struct privileges *privileges)
{
	if (!privileges_change_identity(privileges)) {
		log_error("cannot change to the 'user' and 'group': %m; start as root, or with CAP_SETUID, CAP_SETGID and CAP_SETPCAP");
		return false;
	}
	log_event("running as user %u and group %u, with only CAP_NET_ADMIN", getuid(),
		  getgid());
	return true;
}

bool privileges_drop(struct privileges *privileges)
{
	const struct config *config = privileges->config;

	if (!config || privileges->dropped ||
	    !(config->user || config->group || config->chroot))
		return true;
	privileges->dropped = true;
	if (!privsep_start())
		return false;

	if (config->chroot) {
		if (chroot(config->chroot) || chdir("/")) {
			log_error("cannot chroot to '%s': %m", config->chroot);
			return false;
		}
		log_event("confined to %s", config->chroot);
	}
	return !(config->user || config->group) || change_identity(privileges);
}
