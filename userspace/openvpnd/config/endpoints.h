/* SPDX-License-Identifier: MIT */
/* Local addresses, remotes and <connection> blocks. */
#ifndef OPENVPND_CONFIG_ENDPOINTS_H
#define OPENVPND_CONFIG_ENDPOINTS_H

#include "config/parser.h"

option_setter set_connection;

/* Gives each "remote" and "local" its default port and protocol. Needs the role. */
void finish_transport(struct parser *p);
/* Completes the config of each <connection> block. Needs the finished main config. */
void finish_connections(struct parser *p);

#endif
