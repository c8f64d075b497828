/* SPDX-License-Identifier: MIT */
/*
 * The process that stays root, outside the chroot, once the daemon has given
 * up its privileges. It takes no path from the daemon: its files are fixed when
 * it starts. Where there is no keeper, or for another file, the daemon does the
 * same work itself.
 *
 * The calls that do work block, and may be made from any thread.
 */
#ifndef OPENVPND_PRIVSEP_PRIVSEP_H
#define OPENVPND_PRIVSEP_PRIVSEP_H

#include <stdbool.h>
#include <sys/types.h>

#include "privsep/dns.h"

/*
 * These name its files, and do nothing once it has started. A relative path
 * goes on meaning the file that it means now.
 */
void privsep_allow_input(const char *path);
void privsep_allow_output(const char *path, mode_t mode);
/* The device whose name servers privsep_set_dns() sets. */
void privsep_allow_device(const char *name);
/* The absolute path that an input had when it was entrusted, or NULL. The caller frees it. */
char *keeper_input_path(const char *name);

/* Logs why it fails. If the daemon dies, the keeper restores DNS and ends. */
bool privsep_start(void);
/*
 * -1 without a keeper. Its socket, which hangs up (UV_DISCONNECT) once the keeper
 * has died, or has left a call unanswered for too long.
 */
int privsep_descriptor(void);
/* Waits for it to end. */
void privsep_stop(void);

/* Opens for reading. Returns a descriptor or -errno. */
int privsep_open(const char *path);
/* As path_replace_file(). */
int privsep_replace(const char *path, mode_t mode, const void *data, size_t len);
/* Unlinks an output. Returns 0 or -errno. */
int privsep_remove(const char *path);
/* As dns_set(). */
enum dns_result privsep_set_dns(const struct dns_settings *settings);

#endif
