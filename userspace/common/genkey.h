/* SPDX-License-Identifier: MIT */
/*
 * The text of new key files, in OpenVPN's formats. Each returns 0 or -1; wipe
 * @text afterwards. Of this directory they need only key_file.c, wrapped_key.c
 * and cause.c.
 */
#ifndef COMMON_GENKEY_H
#define COMMON_GENKEY_H

#include <time.h>

#include "common/errmsg.h"

#define PROTO_KEY_TEXT_SIZE 2048

/* For tls-auth and tls-crypt. */
int proto_genkey_static(char text[PROTO_KEY_TEXT_SIZE], struct errmsg *cause);
int proto_genkey_auth_token(char text[PROTO_KEY_TEXT_SIZE],
			    struct errmsg *cause);
int proto_genkey_v2_server(char text[PROTO_KEY_TEXT_SIZE],
			   struct errmsg *cause);

/* @server_key is the text of that file. @metadata is base64, or NULL for @now. */
int proto_genkey_v2_client(char text[PROTO_KEY_TEXT_SIZE], const char *server_key,
			   const char *metadata, time_t now,
			   struct errmsg *cause);

#endif
