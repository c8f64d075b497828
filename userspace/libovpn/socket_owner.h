/* SPDX-License-Identifier: MIT */
/* Whose a TCP socket is, from the kernel's sock_diag. */
#ifndef LIBOVPN_SOCKET_OWNER_H
#define LIBOVPN_SOCKET_OWNER_H

#include <sys/types.h>

#include "libovpn/types.h"

/*
 * Finds the socket of this network namespace that is connected from @local to
 * @remote. Returns 0 or -errno, and -ENOENT if no process has such a one open.
 */
int ovpn_tcp_socket_owner(const union ovpn_endpoint *local,
			  const union ovpn_endpoint *remote, uid_t *uid);

#endif /* LIBOVPN_SOCKET_OWNER_H */
