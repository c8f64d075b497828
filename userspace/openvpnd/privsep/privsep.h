/* SPDX-License-Identifier: MIT */
/*
 * Privilege separation. The privileged helper (ovpn-keeper in ps and "the keeper" in the
 * log) is a child process that stays root, outside the chroot, once the daemon has dropped
 * its privileges. It accepts no path from the daemon: its allowlist of files is fixed when
 * it starts. Without a helper, or for a file that is not on the allowlist, the daemon does
 * the same work itself.
 *
 * privsep_open(), privsep_replace(), privsep_remove() and privsep_set_dns() block, and any
 * thread may call them.
 */
#ifndef OPENVPND_PRIVSEP_PRIVSEP_H
#define OPENVPND_PRIVSEP_PRIVSEP_H

#include <stdbool.h>
#include <sys/types.h>

#include "privsep/dns.h"

/*
 * Add a file to the allowlist, unless the helper has started. A relative path is taken
 * from the current directory, and keeps that meaning after "chroot".
 */
void privsep_allow_input(const char *path);
void privsep_allow_output(const char *path, mode_t mode);
/* The device whose name servers privsep_set_dns() sets. */
void privsep_allow_device(const char *name);
/* The absolute path of an input on the allowlist, or NULL. The caller frees it. */
char *privsep_input_path(const char *name);

/* Forks the helper, and logs any failure. If the daemon dies, the helper restores DNS and exits. */
bool privsep_start(void);
/*
 * The socket to the helper, or -1 if there is no helper. It hangs up (UV_DISCONNECT) once
 * the helper has died, or has left a request unanswered for too long.
 */
int privsep_descriptor(void);
/* Tells the helper to exit, and waits for it unless a request has timed out. */
void privsep_stop(void);

/* In a new helper: names it, ignores the daemon's signals, and closes all but @socket and stdio. */
void privsep_detach(int socket, const char *name);

/* Opens for reading. Returns a descriptor or -errno. */
int privsep_open(const char *path);
/* As path_replace_file(). */
int privsep_replace(const char *path, mode_t mode, const void *data, size_t len);
/* Unlinks an output. Returns 0 or -errno. */
int privsep_remove(const char *path);
/* As dns_set(). */
enum dns_result privsep_set_dns(const struct dns_settings *settings);

#endif
