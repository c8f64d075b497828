/* SPDX-License-Identifier: MIT */
/*
 * Generates the text of new key files, in OpenVPN's formats. Each function returns 0 or
 * -1. The caller wipes @text afterwards.
 */
#ifndef COMMON_GENKEY_H
#define COMMON_GENKEY_H

#include <time.h>

#include "common/errmsg.h"

#define PROTO_KEY_TEXT_SIZE 2048

/* For tls-auth and tls-crypt. */
int proto_genkey_static(char text[PROTO_KEY_TEXT_SIZE], struct errmsg *err);
int proto_genkey_auth_token(char text[PROTO_KEY_TEXT_SIZE],
			    struct errmsg *err);
int proto_genkey_v2_server(char text[PROTO_KEY_TEXT_SIZE],
			   struct errmsg *err);

/*
 * A tls-crypt-v2 client key. @server_key is the text of the server's key file. @metadata
 * is base64, or NULL to store the timestamp @now.
 */
int proto_genkey_v2_client(char text[PROTO_KEY_TEXT_SIZE], const char *server_key,
			   const char *metadata, time_t now,
			   struct errmsg *err);

#endif
