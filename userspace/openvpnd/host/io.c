// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/io.h"

int io_write_all(int fd, const void *data, size_t len)
{
	const char *rest = data;

	while (len) {
		ssize_t written = write(fd, rest, len);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return -errno;
		rest += written;
		len -= written;
	}
	return 0;
}

static int overwrite(const char *path, int flags, const void *data, size_t len)
{
	int fd = open(path, flags | O_WRONLY | O_TRUNC | O_NONBLOCK | O_NOCTTY |
			    O_CLOEXEC);
	int err;

	if (fd < 0)
		return -errno;
	err = io_write_all(fd, data, len);
	close(fd);
	return err;
}

static int rename_over(const char *path, const struct stat *like,
		       const void *data, size_t len)
{
	char draft[PATH_MAX];
	int fd, err;

	if (snprintf(draft, sizeof(draft), "%s.XXXXXX", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return -errno;

	err = io_write_all(fd, data, len);
	if (!err && (fchown(fd, like->st_uid, like->st_gid) ||
		     fchmod(fd, like->st_mode & 0777) || fdatasync(fd) ||
		     rename(draft, path)))
		err = -errno;
	close(fd);
	if (err)
		unlink(draft);
	return err;
}

static int replace(const char *path, int flags, mode_t mode, const void *data,
		   size_t len)
{
	struct stat old;
	int err;

	if (lstat(path, &old)) {
		old = (struct stat){ .st_uid = -1, .st_gid = -1, .st_mode = mode };
		return rename_over(path, &old, data, len);
	}
	if (!S_ISREG(old.st_mode))
		return overwrite(path, flags, data, len);

	/* A mount point, or a file in a directory that is not ours. */
	err = rename_over(path, &old, data, len);
	if (err == -EBUSY || err == -EACCES || err == -EPERM || err == -EROFS)
		return overwrite(path, flags, data, len);
	return err;
}

int io_replace_file(const char *path, mode_t mode, const void *data, size_t len)
{
	return replace(path, 0, mode, data, len);
}

int io_replace_no_link(const char *path, mode_t mode, const void *data, size_t len)
{
	return replace(path, O_NOFOLLOW, mode, data, len);
}
