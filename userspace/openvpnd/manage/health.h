/* SPDX-License-Identifier: MIT */
/* What "GET /health" tells a load balancer. */
#ifndef OPENVPND_MANAGE_HEALTH_H
#define OPENVPND_MANAGE_HEALTH_H

#include "runtime/daemon.h"

/* Returns NULL if the daemon can take traffic, or else a line with one word that says why not. */
const char *health_problem(const struct daemon *daemon);

#endif
