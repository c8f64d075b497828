/* SPDX-License-Identifier: MIT */
/* Making files without replacing any, and without leaving half of one. */
#ifndef OVPNCTL_CORE_NEWFILE_H
#define OVPNCTL_CORE_NEWFILE_H

#include <signal.h>
#include <sys/types.h>

#include "core/ctl.h"

#define MODE_SECRET	0600
#define MODE_PUBLIC	0644
#define MODE_DIRECTORY	0755

/* The file appears whole, with exactly @mode, or not at all. */
int newfile_write(struct ctl *ctl, const char *path, mode_t mode,
		  const void *data, size_t len);
/* Renames a file or a directory, unless something is at @to. */
int newfile_rename(struct ctl *ctl, const char *from, const char *to);
/* Fails, saying that @path is in the way. */
int newfile_exists(struct ctl *ctl, const char *path);

/* Whether @path is "-", which stands for standard input or output. */
bool is_stdio(const char *path);
/* Blocks every signal, for steps that must not be left half done. Returns the old mask. */
sigset_t block_signals(void);

#endif /* OVPNCTL_CORE_NEWFILE_H */
