/* SPDX-License-Identifier: MIT */
/*
 * A look-up whose packets leave by the uplink, whatever the tunnel does to the
 * host's routes and resolver. It uses c-ares, since getaddrinfo() neither takes a list
 * of name servers nor exposes its sockets.
 */
#ifndef OPENVPND_NETCONF_DNS_QUERY_H
#define OPENVPND_NETCONF_DNS_QUERY_H

#include "netconf/resolve.h"

struct dns_query;

/* It reads the resolver's files, so call it from a worker thread. NULL if it fails. */
struct dns_query *dns_query_new(void);
/*
 * Asks @servers in turn. @fn gets endpoints without a port, and may free the query.
 * @fn never runs before dns_query_start() returns, nor after it has returned false.
 */
bool dns_query_start(struct dns_query *query, const struct resolve_spec *spec,
		     const struct name_servers *servers, resolve_fn fn, void *arg);
/* Accepts NULL. */
void dns_query_free(struct dns_query *query);

#endif
