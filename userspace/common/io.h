/* SPDX-License-Identifier: MIT */
/* Blocking writes, for any thread or process. They return 0 or -errno. */
#ifndef COMMON_IO_H
#define COMMON_IO_H

#include <stdbool.h>
#include <sys/types.h>

bool io_is_same_file(int one, int other);
int io_write_all(int fd, const void *data, size_t len);
/* Truncates as O_TRUNC does. A file with several hard links is -EMLINK, unless @allow_links. */
int io_truncate(int fd, bool allow_links);

/*
 * Replaces the content of @path. A reader sees the old content or the new, even after a
 * crash, unless renaming cannot replace @path and it is overwritten instead. An existing
 * file keeps its mode and owner.
 */
int io_replace_file(const char *path, mode_t mode, const void *data, size_t len);
/*
 * As io_replace_file(), for @name in the directory @dir. Without @follow, a symbolic link
 * is -ELOOP, and a hard-linked file that renaming cannot replace is -EMLINK.
 */
int io_replace_at(int dir, const char *name, bool follow, mode_t mode,
		  const void *data, size_t len);

#endif
