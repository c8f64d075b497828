/* SPDX-License-Identifier: MIT */
/* The id that tells one client's blocks (see network.h) from another's, across restarts. */
#ifndef OPENVPND_NETCONF_OWNER_H
#define OPENVPND_NETCONF_OWNER_H

#include "config/config.h"

/* A hash of the config file's absolute path, or without a file of the remotes. Never 0. */
uint32_t owner_id(const struct config *config);

#endif
