/* SPDX-License-Identifier: MIT */
/*
 * Looking up a path as root when "user" may write to some of its folders, and so
 * could put a link there, or rename what is there. For any thread or process.
 */
#ifndef OPENVPND_UTIL_PATH_H
#define OPENVPND_UTIL_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* Where a path leads, once its symbolic links have been followed. */
struct path_target {
	int folder;		/* opened with O_PATH; the caller closes it */
	char name[NAME_MAX + 1];	/* there need not be such a file */
	bool proc_link;		/* such as /proc/self/fd/1, left for the kernel to follow */
	bool changeable;	/* the user could have made the path lead here */
	bool output;
};

/* Names the user, before there is a thread. Until then nobody is distrusted. */
void path_distrust(uid_t uid, gid_t gid);

/* Returns 0 or -errno; -ELOOP for a symbolic link that the user may have made. */
int path_resolve(const char *path, struct path_target *target);
/* For a file to write or delete. It also refuses a link that the user may have renamed. */
int path_resolve_output(const char *path, struct path_target *target);

/* These return a descriptor or -errno. The second has only the user's rights. */
int path_open(const struct path_target *target, int flags, mode_t mode);
int path_open_as_user(const struct path_target *target, int flags);

/* As io_replace_file(), but it follows no link that the user may have named. */
int path_replace_file(const char *path, mode_t mode, const void *data, size_t len);

/* As strerror(-@err), but in words that fit what is refused here. */
const char *path_strerror(int err);

#endif
