/* SPDX-License-Identifier: MIT */
/* Blocking writes, for any thread or process. They return 0 or -errno. */
#ifndef OPENVPND_HOST_IO_H
#define OPENVPND_HOST_IO_H

#include <sys/types.h>

int io_write_all(int fd, const void *data, size_t len);

/*
 * A reader sees the old content or the new, even after a crash, unless @path is
 * one that renaming cannot replace. An existing file keeps its mode and owner.
 */
int io_replace_file(const char *path, mode_t mode, const void *data, size_t len);
/* The same, but a symbolic link is -ELOOP. */
int io_replace_no_link(const char *path, mode_t mode, const void *data, size_t len);

#endif
