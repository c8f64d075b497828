/* SPDX-License-Identifier: MIT */
/* Keeps the routes to the subnets behind a client in line with its iroute options. */
#ifndef OPENVPND_SERVER_IROUTE_H
#define OPENVPND_SERVER_IROUTE_H

#include "config/config.h"
#include "util/sequence.h"

/* A step, for a new config: finds the iroutes that it still lists. */
enum step_result iroutes_keep_listed(void *owner);
/* A step: drops the others, or all once the client is down. */
enum step_result iroutes_drop(void *owner);
/* A step: adds the iroutes of the config that the client does not have yet. */
enum step_result iroutes_add(void *owner);
bool iroute_is_listed(const struct prefix_item *list, const struct ip_prefix *prefix);

#endif
