/* SPDX-License-Identifier: MIT */
/* The option "plugin". Nothing here loads a plugin, since that would run its code. */
#ifndef OPENVPND_CONFIG_PLUGINS_H
#define OPENVPND_CONFIG_PLUGINS_H

#include "config/parser.h"

void set_plugin(struct parser *p, char *const *args);
void set_exporter(struct parser *p, char *const *args);
/* Finds the file of each plugin, and puts its path in argv[0]. */
void find_plugins(struct parser *p);

#endif
