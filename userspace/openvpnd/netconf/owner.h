/* SPDX-License-Identifier: MIT */
/* What tells one client's blocks from another's, from one run to the next. */
#ifndef OPENVPND_NETCONF_OWNER_H
#define OPENVPND_NETCONF_OWNER_H

#include "config/config.h"

/* A hash of the config file's absolute path, or without a file of the remotes. Never 0. */
uint32_t tunnel_owner(const struct config *config);

#endif
