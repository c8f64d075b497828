/* SPDX-License-Identifier: MIT */
/* The checks of the options in options_keys.c. */
#ifndef OPENVPND_CONFIG_KEYS_H
#define OPENVPND_CONFIG_KEYS_H

#include "config/parser.h"

/* Reports their conflicts. Returns whether they take the place of "cert" and "key". */
bool check_external_key(struct parser *p);

#endif
