/* SPDX-License-Identifier: MIT */
/* What the parser needs to know about per-client options. */
#ifndef OPENVPND_CONFIG_CCD_H
#define OPENVPND_CONFIG_CCD_H

#include "config/parser.h"

/* For --check: warns of the errors in each file of the "client-config-dir" @directory. */
void check_client_files(struct parser *p, const char *directory);
/* Whether an error in this per-client @line must refuse the client. */
bool line_controls_access(const char *line);

#endif
