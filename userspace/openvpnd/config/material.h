/* SPDX-License-Identifier: MIT */
/* Options that hold key material, and the loading of their files. */
#ifndef OPENVPND_CONFIG_MATERIAL_H
#define OPENVPND_CONFIG_MATERIAL_H

#include "config/parser.h"

option_setter set_material;
/* As set_material(), but with no file, or "stdin", the content is asked for later. */
option_setter set_optional_material;

/* Reads every file of key material, once all options have been read. */
void load_material(struct parser *p);
/* Reads only the "tls-auth", "tls-crypt" and "tls-crypt-v2" keys of @config. */
void load_control_keys(struct parser *p, struct config *config);
/* Reads @material, a user name and password that @option gave and that is needed later. */
void load_password(struct parser *p, struct material *material, const char *option);

#endif
