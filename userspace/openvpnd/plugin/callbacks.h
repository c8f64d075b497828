/* SPDX-License-Identifier: MIT */
/* The functions that a plugin of version 3 may call. Private to plugin/. */
#ifndef OPENVPND_PLUGIN_CALLBACKS_H
#define OPENVPND_PLUGIN_CALLBACKS_H

#include "plugin/abi.h"

/* PLUGIN_LOG_DEBUG lines are logged from @verb 7 on. */
struct plugin_callbacks *plugin_callbacks_get(unsigned int verb);

#endif
