/* SPDX-License-Identifier: MIT */
/* Blocking writes, for any thread or process. They return 0 or -errno. */
#ifndef COMMON_IO_H
#define COMMON_IO_H

#include <stdbool.h>
#include <sys/types.h>

bool io_is_same_file(int one, int other);
int io_write_all(int fd, const void *data, size_t len);
/* As O_TRUNC. Unless @any, a file that has a second name is -EMLINK. */
int io_truncate(int fd, bool any);

/*
 * A reader sees the old content or the new, even after a crash, unless @path is
 * one that renaming cannot replace. An existing file keeps its mode and owner.
 */
int io_replace_file(const char *path, mode_t mode, const void *data, size_t len);
/*
 * The same in @folder. Unless it may @follow links, a symbolic one is -ELOOP, and
 * a hard one that renaming cannot replace is -EMLINK.
 */
int io_replace_at(int folder, const char *name, bool follow, mode_t mode,
		  const void *data, size_t len);

#endif
