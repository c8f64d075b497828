/* SPDX-License-Identifier: MIT */
/* PUSH_REPLY and PUSH_UPDATE, split into as many messages as they need and joined again. */
#ifndef OPENVPND_PROTO_PUSH_H
#define OPENVPND_PROTO_PUSH_H

#include "proto/session.h"

#define PROTO_MAX_PUSH_OPTION	255	/* characters in an option that we push */
#define PROTO_MAX_PUSH_OPTIONS	16384	/* options that we push or accept */
#define PROTO_MAX_PUSH_BYTES	(4 << 20)	/* total size of the options that we accept */

/* NULL if @option can be pushed, else what is wrong with it. */
const char *proto_push_check(const char *option);

/* The control channel is reliable: reply once, however many PUSH_REQUESTs arrive. */
int proto_push_send(struct proto_session *session, const char *const *options,
		    size_t count, uint64_t now, struct errmsg *cause);
/* Only for a client that has had its PUSH_REPLY, and announces IV_PROTO_PUSH_UPDATE. */
int proto_push_send_update(struct proto_session *session, const char *const *options,
			   size_t count, uint64_t now, struct errmsg *cause);

/* The options that a client has received. Initialise with zeroes. */
struct proto_pull {
	char **options;		/* each a line in the syntax of a config file */
	size_t count;
	size_t bytes;
};

/*
 * Takes a PUSH_REPLY or a PUSH_UPDATE. Returns 1 when that is whole, 0 if more is
 * to come and -1 on failure. A server may reply again later, which is not a new
 * configuration.
 */
int proto_pull_add(struct proto_pull *pull, const char *message,
		   struct errmsg *cause);
/* Adds a copy of one option, which is @len characters long. */
int proto_pull_append(struct proto_pull *pull, const char *option, size_t len,
		      struct errmsg *cause);
void proto_pull_clear(struct proto_pull *pull);

static inline const char *const *proto_pull_options(const struct proto_pull *pull)
{
	return (const char *const *)pull->options;
}

#endif
