/* SPDX-License-Identifier: MIT */
/* The checks of the proxy options, and what those mean for the data plane. */
#ifndef OPENVPND_CONFIG_PROXY_H
#define OPENVPND_CONFIG_PROXY_H

#include "config/config.h"

struct parser;

/* Completes and checks the proxy of each remote. Needs the finished <connection> blocks. */
void finish_proxies(struct parser *p);

#endif
