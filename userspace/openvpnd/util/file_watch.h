/* SPDX-License-Identifier: MIT */
/*
 * Tells when one of a set of files may have changed. It watches their directories with
 * inotify, so a file may also be removed, made again or replaced by a rename. Where inotify
 * refuses, the callback runs every FILE_WATCH_POLL_MS instead.
 */
#ifndef OPENVPND_UTIL_FILE_WATCH_H
#define OPENVPND_UTIL_FILE_WATCH_H

#include "util/event.h"

#define FILE_WATCH_POLL_MS 100

struct file_watch;

/* @fn also runs once at the start, for a change that came just before. NULL means no memory. */
struct file_watch *file_watch_new(uv_loop_t *loop, event_fn fn, void *arg);
/* @path has a slash. */
void file_watch_add(struct file_watch *watch, const char *path);
/* Accepts NULL. The callback may call it. */
void file_watch_free(struct file_watch *watch);

#endif
