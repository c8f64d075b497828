/* SPDX-License-Identifier: MIT */
/*
 * Looks up a path safely as root when "user" may write to some of its directories, and so
 * could put a link there or rename what is there. Any thread or process may call these
 * functions.
 */
#ifndef OPENVPND_UTIL_PATH_H
#define OPENVPND_UTIL_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* Where a path leads, once its symbolic links have been followed. */
struct path_target {
	int dir;			/* opened with O_PATH; the caller closes it */
	char name[NAME_MAX + 1];	/* in @dir; the file need not exist */
	bool proc_link;			/* such as /proc/self/fd/1, left for the kernel to follow */
	bool changeable;		/* the user could have made the path lead here */
	bool output;			/* from path_resolve_output() */
};

/* Sets the ids of "user". Call it before any thread starts; until then every path is trusted. */
void path_distrust(uid_t uid, gid_t gid);

/* Returns 0 or -errno; -ELOOP for a symbolic link that the user may have made. */
int path_resolve(const char *path, struct path_target *target);
/*
 * As path_resolve(), for a file to write or delete: also refuses a link the user may have
 * renamed.
 */
int path_resolve_output(const char *path, struct path_target *target);

/* Returns a descriptor or -errno. */
int path_open(const struct path_target *target, int flags, mode_t mode);
/* As path_open(), with only the file system rights of the user. */
int path_open_as_user(const struct path_target *target, int flags);

/* As io_replace_file(), but it follows no link that the user may have named. */
int path_replace_file(const char *path, mode_t mode, const void *data, size_t len);

/* As strerror(-@err), but explains the -ELOOP and -EMLINK of a refused link. */
const char *path_strerror(int err);

#endif
