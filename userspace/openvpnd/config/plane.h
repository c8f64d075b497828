/* SPDX-License-Identifier: MIT */
/* Which data plane a config needs. */
#ifndef OPENVPND_CONFIG_PLANE_H
#define OPENVPND_CONFIG_PLANE_H

#include "config/config.h"

struct tun_reason {
	const char *option;
	const char *text;	/* a clause that names @option */
	bool (*applies)(const struct config *config);
};

/* Why the module cannot run @config, or NULL if it can. "disable-dco" is no such reason. */
const struct tun_reason *config_tun_reason(const struct config *config);

/* For --check: says which data plane @config gets, and why. */
void config_print_plane(const struct config *config, FILE *out);

#endif
