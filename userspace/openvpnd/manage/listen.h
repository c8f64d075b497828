/* SPDX-License-Identifier: MIT */
/* Each of these returns a listening socket, or -1. */
#ifndef OPENVPND_MANAGE_LISTEN_H
#define OPENVPND_MANAGE_LISTEN_H

#include <sys/socket.h>
#include <sys/types.h>

/* Sets errno. The others log where @what is offered, or why it is not. */
int listen_at(const struct sockaddr *address, socklen_t len);
/* It blocks while a name is looked up. */
int listen_tcp(const char *what, const char *host, unsigned int port);
/* Of what is at @path, only a dead socket is replaced. */
int listen_path(const char *what, const char *path, mode_t mode);

#endif
