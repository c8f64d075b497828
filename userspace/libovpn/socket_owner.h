/* SPDX-License-Identifier: MIT */
/* Finds the user that owns a TCP socket, through the kernel's sock_diag. */
#ifndef LIBOVPN_SOCKET_OWNER_H
#define LIBOVPN_SOCKET_OWNER_H

#include <sys/types.h>

#include "libovpn/types.h"

/*
 * Finds the socket of this network namespace that is connected from @local to @remote.
 * Returns 0 or -errno. -ENOENT: no process has such a socket open.
 */
int ovpn_tcp_socket_owner(const union ovpn_endpoint *local,
			  const union ovpn_endpoint *remote, uid_t *uid);

#endif /* LIBOVPN_SOCKET_OWNER_H */
