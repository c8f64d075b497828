/* SPDX-License-Identifier: MIT */
/*
 * An OpenVPN 2.7 client forgets its redirect-gateway when an update has "route" or
 * "route-ipv6", and all its traffic then leaves outside the tunnel. So the server remembers
 * each client's redirect-gateway and redirect-private, and ends such updates with them.
 */
#ifndef OPENVPND_SERVER_REDIRECTS_H
#define OPENVPND_SERVER_REDIRECTS_H

#include "proto/push.h"

/* Applies the options of a PUSH_REPLY or a PUSH_UPDATE to @redirects, which starts empty. */
int redirects_note(struct proto_pull *redirects, const char *const *options, size_t count,
		   struct errmsg *cause);
/* Whether one of them has the flag ipv6. */
bool redirects_have_ipv6(const struct proto_pull *redirects);

/*
 * Returns the options to send in place of @update, which redirects_note() has seen, or NULL
 * without memory. It changes @count. The caller frees the array, but not the strings.
 */
const char **redirects_complete(const struct proto_pull *redirects, const char *const *update,
				size_t *count);

#endif
