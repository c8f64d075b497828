/* SPDX-License-Identifier: MIT */
#ifndef OPENVPND_HOST_RESOLVE_H
#define OPENVPND_HOST_RESOLVE_H

#include <uv.h>

#include "config/config.h"

#define RESOLVE_MAX_ADDRESSES 16

struct resolved {
	size_t count;
	union ovpn_endpoint endpoints[RESOLVE_MAX_ADDRESSES];
};

/* With a @problem, @result is empty. */
typedef void (*resolve_fn)(void *arg, const struct resolved *result,
			   const char *problem);

struct lookup;

/* The look-up is gone once @fn runs, which is never before this returns. */
struct lookup *resolve_start(uv_loop_t *loop, const char *host, uint16_t port,
			     int family, resolve_fn fn, void *arg);
/* Accepts NULL. */
void resolve_cancel(struct lookup *lookup);

/*
 * The address of "local", with no family if there is none. It blocks, so it is
 * for start-up only, and logs why it fails.
 */
bool resolve_local(const struct config *config, union ovpn_endpoint *local);

#endif
