// SPDX-License-Identifier: MIT
/* Tests what the daemon will be allowed to open once it runs as "user". */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/parser.h"
#include "config/validate.h"

/* Runs in a child process. Returns the errno of access(), or else 0. */
static int try_as_user(const struct config *config, uid_t uid, gid_t gid,
		       const char *path, int mode)
{
	if (config->chroot && (chroot(config->chroot) || chdir("/")))
		return 0;
	if (setgroups(0, NULL) || setgid(gid) || setuid(uid))
		return 0;
	return access(path, mode) ? errno : 0;
}

/* Asks the kernel rather than reading modes, so that ACLs and symbolic links count. */
bool user_is_denied(const struct config *config, const char *path, int mode)
{
	const struct passwd *user = config->user ? getpwnam(config->user) : NULL;
	const struct group *group = config->group ? getgrnam(config->group) : NULL;
	int status;
	pid_t pid;

	if (!user)
		return false;
	pid = fork();
	if (!pid)
		_exit(try_as_user(config, user->pw_uid, group ? group->gr_gid : user->pw_gid,
				  path, mode));
	return pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid &&
	       WIFEXITED(status) && WEXITSTATUS(status) == EACCES;
}
