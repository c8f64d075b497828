/* SPDX-License-Identifier: MIT */
/* The checks that run once every option has been read. */
#ifndef OPENVPND_CONFIG_VALIDATE_H
#define OPENVPND_CONFIG_VALIDATE_H

#include "config/parser.h"

/* Chooses the role, runs every check and loads the key material. */
void parser_finish(struct parser *p);

/* Checks the programs, directories and accounts that the options name. */
void check_host(struct parser *p);
/* Checks that clients will understand each of p->push_lines. */
void check_pushes(struct parser *p);

/*
 * Whether "user" is sure to be denied the access() @mode to @path, which is opened after
 * "chroot". It forks, and waits for the child.
 */
bool user_is_denied(const struct config *config, const char *path, int mode);

#endif
