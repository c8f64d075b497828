// SPDX-License-Identifier: MIT
/* Creates files under a temporary name, and renames them without replacing any. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"

#include "core/newfile.h"

int newfile_exists(struct ctl *ctl, const char *path)
{
	return ctl_fail(ctl, -EEXIST, "%s exists, and will not be overwritten",
			path);
}

/* For file systems without RENAME_NOREPLACE, like NFS. Only an empty directory is replaced. */
static int rename_without_flags(const char *from, const char *to)
{
	struct stat source;

	if (!lstat(from, &source) && S_ISDIR(source.st_mode))
		return rename(from, to);
	return link(from, to) ?: unlink(from);
}

int newfile_rename(struct ctl *ctl, const char *from, const char *to)
{
	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) ||
	    (errno == EINVAL && !rename_without_flags(from, to)))
		return 0;
	return errno == EEXIST ? newfile_exists(ctl, to) : ctl_fail_errno(ctl, to);
}

int newfile_write(struct ctl *ctl, const char *path, mode_t mode,
		  const void *data, size_t len)
{
	char temp[PATH_MAX];
	int fd, err;

	if (snprintf(temp, sizeof(temp), "%s.XXXXXX", path) >= PATH_MAX)
		return ctl_fail(ctl, -ENAMETOOLONG, "the path is too long");
	fd = mkostemp(temp, O_CLOEXEC);
	if (fd < 0)
		return ctl_fail_errno(ctl, path);

	if (io_write_all(fd, data, len) || fchmod(fd, mode) || fsync(fd))
		err = ctl_fail_errno(ctl, path);
	else
		err = newfile_rename(ctl, temp, path);
	close(fd);
	if (err)
		unlink(temp);
	return err;
}

bool is_stdio(const char *path)
{
	return !strcmp(path, "-");
}

sigset_t block_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	return before;
}
