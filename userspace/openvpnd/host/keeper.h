/* SPDX-License-Identifier: MIT */
/*
 * The process that stays root, outside the chroot, once the daemon has given
 * up its privileges. It takes no path from the daemon: its files are fixed when
 * it starts. Where there is no keeper, or for another file, the daemon does the
 * same work itself.
 *
 * The calls that do work block, and may be made from any thread.
 */
#ifndef OPENVPND_HOST_KEEPER_H
#define OPENVPND_HOST_KEEPER_H

#include <stdbool.h>
#include <sys/types.h>

/* These name its files, and do nothing once it has started. */
void keeper_entrust_input(const char *path);
void keeper_entrust_output(const char *path, mode_t mode);

/* Opens for reading. Returns a descriptor or -errno. */
int keeper_open(const char *path);
/* As io_replace_file(). */
int keeper_replace(const char *path, mode_t mode, const void *data, size_t len);

#endif
