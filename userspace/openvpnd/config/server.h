/* SPDX-License-Identifier: MIT */
/* Expands the options that stand for several others on a server. */
#ifndef OPENVPND_CONFIG_SERVER_H
#define OPENVPND_CONFIG_SERVER_H

#include "config/parser.h"

/* Expands "server", "server-ipv6", "tcp-nodelay" and "keepalive". */
void finish_server(struct parser *p);
void expand_keepalive(struct parser *p);
/* Removes the pushed options that begin with @prefix. */
void remove_pushes(struct config *config, const char *prefix);

#endif
