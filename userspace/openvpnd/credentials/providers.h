/* SPDX-License-Identifier: MIT */
/* The option "providers". */
#ifndef OPENVPND_CREDENTIALS_PROVIDERS_H
#define OPENVPND_CREDENTIALS_PROVIDERS_H

#include "config/config.h"

/*
 * Loads OpenSSL's providers for the life of the process, in addition to the default one.
 * Call it once, before any key is loaded. Reports a provider that cannot be loaded.
 */
bool providers_load(const struct config *config, config_report_fn report);

#endif
