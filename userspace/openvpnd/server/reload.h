/* SPDX-License-Identifier: MIT */
/* SIGHUP: puts a new config in force while the clients stay connected. */
#ifndef OPENVPND_SERVER_RELOAD_H
#define OPENVPND_SERVER_RELOAD_H

#include "config/config.h"

/* The server's ->reload() and ->reloaded(): see struct role. */
bool server_reload(void *state, const struct config *fresh);
void server_reloaded(void *state);

#endif
