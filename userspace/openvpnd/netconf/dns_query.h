/* SPDX-License-Identifier: MIT */
/*
 * A look-up whose packets leave by the uplink, whatever the tunnel does to the
 * host's routes and resolver. getaddrinfo() cannot be told whom to ask, nor does it
 * show its sockets, so this is done with c-ares.
 */
#ifndef OPENVPND_NETCONF_DNS_QUERY_H
#define OPENVPND_NETCONF_DNS_QUERY_H

#include "netconf/resolve.h"

struct dns_query;

/* It reads the resolver's files, so it is for a thread. NULL if it fails. */
struct dns_query *dns_query_new(void);
/*
 * Asks @servers in turn. @fn gets endpoints without a port, and may free the query.
 * It does not run before this returns, nor at all if this fails.
 */
bool dns_query_start(struct dns_query *query, const struct resolve_spec *spec,
		     const struct name_servers *servers, resolve_fn fn, void *arg);
/* Accepts NULL. */
void dns_query_free(struct dns_query *query);

#endif
