/* SPDX-License-Identifier: MIT */
/* What the files of the proxy handshake share. */
#ifndef OPENVPND_PROTO_PROXY_PRIVATE_H
#define OPENVPND_PROTO_PROXY_PRIVATE_H

#include "common/macros.h"
#include "proto/proxy.h"

#define proxy_fail(handshake, ...) \
	((handshake)->status = PROXY_FAILED, errmsg_set(&(handshake)->cause, __VA_ARGS__))

/* Each writes its messages to @w, and sets the handshake's ->output and ->parse(). */
void proxy_http_start(struct proxy_handshake *handshake, const struct proxy_request *request,
		      struct writer *w);
void proxy_socks_start(struct proxy_handshake *handshake, const struct proxy_request *request,
		       struct writer *w);

/* Appends the strings up to NULL. */
void write_texts(struct writer *w, ...) __attribute__((sentinel));

/*
 * Parses the @value of a Proxy-Authenticate header. Replaces @best with any challenge that
 * we can answer and that has a better scheme. Appends the names of the others to @others.
 */
void proxy_auth_parse(const char *value, struct proxy_challenge *best, struct writer *others);
/* Writes the value of Proxy-Authorization for CONNECT to @uri. False if OpenSSL fails. */
bool proxy_auth_write(struct writer *w, const struct proxy_request *request, const char *uri);

#endif
