// SPDX-License-Identifier: MIT
/* Writes whole buffers, and replaces files atomically where the file system allows it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"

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

bool io_is_same_file(int one, int other)
{
	struct stat a, b;

	return !fstat(one, &a) && !fstat(other, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static int overwrite(int dir, const char *name, bool follow, const void *data, size_t len)
{
	int fd = openat(dir, name, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
				   (follow ? 0 : O_NOFOLLOW));
	int err;

	if (fd < 0)
		return -errno;
	err = io_truncate(fd, follow) ?: io_write_all(fd, data, len);
	close(fd);
	return err;
}

int io_truncate(int fd, bool allow_links)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	if (!allow_links && status.st_nlink > 1)
		return -EMLINK;
	return S_ISREG(status.st_mode) && ftruncate(fd, 0) ? -errno : 0;
}

/* As mkostemp(), but relative to the directory descriptor @dir. */
static int create_temp(int dir, const char *name, char temp[PATH_MAX])
{
	unsigned int number;
	int fd;

	do {
		if (getrandom(&number, sizeof(number), GRND_INSECURE) < 0)
			return -errno;
		if (snprintf(temp, PATH_MAX, "%s.%06x", name, number & 0xffffff) >= PATH_MAX)
			return -ENAMETOOLONG;
		fd = openat(dir, temp, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	} while (fd < 0 && errno == EEXIST);
	return fd < 0 ? -errno : fd;
}

static int rename_over(int dir, const char *name, const struct stat *attrs,
		       const void *data, size_t len)
{
	char temp[PATH_MAX];
	int fd = create_temp(dir, name, temp), err;

	if (fd < 0)
		return fd;

	/* Set the mode before the owner: changing the mode of another's file takes CAP_FOWNER. */
	err = io_write_all(fd, data, len);
	if (!err && (fchown(fd, -1, attrs->st_gid) || fchmod(fd, attrs->st_mode & 0777) ||
		     fchown(fd, attrs->st_uid, -1) || fdatasync(fd) ||
		     renameat(dir, temp, dir, name)))
		err = -errno;
	close(fd);
	if (err)
		unlinkat(dir, temp, 0);
	return err;
}

int io_replace_at(int dir, const char *name, bool follow, mode_t mode,
		  const void *data, size_t len)
{
	struct stat old;
	int err;

	if (fstatat(dir, name, &old, AT_SYMLINK_NOFOLLOW)) {
		old = (struct stat){ .st_uid = -1, .st_gid = -1, .st_mode = mode };
		return rename_over(dir, name, &old, data, len);
	}
	if (!S_ISREG(old.st_mode))
		return overwrite(dir, name, follow, data, len);

	/* Renaming fails for a mount point, or in a directory that is not writable. */
	err = rename_over(dir, name, &old, data, len);
	if (err == -EBUSY || err == -EACCES || err == -EPERM || err == -EROFS)
		return overwrite(dir, name, follow, data, len);
	return err;
}

int io_replace_file(const char *path, mode_t mode, const void *data, size_t len)
{
	return io_replace_at(AT_FDCWD, path, true, mode, data, len);
}
