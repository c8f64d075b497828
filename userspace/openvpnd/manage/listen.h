/* SPDX-License-Identifier: MIT */
/* Opens listening stream sockets. Each function returns the descriptor, or -1. */
#ifndef OPENVPND_MANAGE_LISTEN_H
#define OPENVPND_MANAGE_LISTEN_H

#include <sys/socket.h>
#include <sys/types.h>

/* Logs nothing, and sets errno. */
int listen_at(const struct sockaddr *address, socklen_t len);
/* Logs where the service @what listens, or why it cannot. Blocks while @host is resolved. */
int listen_tcp(const char *what, const char *host, unsigned int port);
/* Logs as listen_tcp() does. Replaces nothing at @path but a socket that nobody listens on. */
int listen_path(const char *what, const char *path, mode_t mode);

#endif
