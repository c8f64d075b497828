/* SPDX-License-Identifier: MIT */
/* The host: the process that loads one plugin and calls it. Private to plugin/. */
#ifndef OPENVPND_PLUGIN_HOST_H
#define OPENVPND_PLUGIN_HOST_H

#include "plugin/message.h"

/*
 * Opens the plugin that @setup names, and answers the daemon on @socket until either
 * ends. With @drop_root, it gives up root before it reads the first message.
 */
void plugin_host_serve(int socket, const struct plugin_message *setup, bool drop_root);

#endif
