// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "host/log.h"
#include "host/resolve.h"

struct lookup {
	uv_getaddrinfo_t request;
	uint16_t port;
	resolve_fn fn;		/* NULL once cancelled */
	void *arg;
};

static struct addrinfo hints_for(int family)
{
	/* Any one socket type keeps each address from being listed thrice. */
	return (struct addrinfo){ .ai_family = family, .ai_socktype = SOCK_DGRAM };
}

static void lookup_done(uv_getaddrinfo_t *request, int status,
			struct addrinfo *list)
{
	struct lookup *lookup = container_of(request, struct lookup, request);
	struct resolved result = {};

	for (const struct addrinfo *entry = list;
	     entry && result.count < RESOLVE_MAX_ADDRESSES;
	     entry = entry->ai_next) {
		union ovpn_endpoint *endpoint = &result.endpoints[result.count++];

		*endpoint = endpoint_from_sockaddr(entry->ai_addr);
		endpoint_set_port(endpoint, lookup->port);
	}
	uv_freeaddrinfo(list);

	if (lookup->fn)
		lookup->fn(lookup->arg, &result, status ? uv_strerror(status) : NULL);
	free(lookup);
}

struct lookup *resolve_start(uv_loop_t *loop, const char *host, uint16_t port,
			     int family, resolve_fn fn, void *arg)
{
	struct lookup *lookup = malloc(sizeof(*lookup));
	struct addrinfo hints = hints_for(family);

	if (!lookup)
		return NULL;
	*lookup = (struct lookup){ .port = port, .fn = fn, .arg = arg };
	if (uv_getaddrinfo(loop, &lookup->request, lookup_done, host, NULL,
			   &hints)) {
		free(lookup);
		return NULL;
	}
	return lookup;
}

void resolve_cancel(struct lookup *lookup)
{
	if (!lookup)
		return;
	lookup->fn = NULL;
	uv_cancel((uv_req_t *)&lookup->request);
}

bool resolve_local(const struct config *config, union ovpn_endpoint *local)
{
	struct addrinfo hints = hints_for(config->protocol.family);
	struct addrinfo *list;
	int err;

	*local = (union ovpn_endpoint){ .v6 = {} };
	if (!config->local)
		return true;

	err = getaddrinfo(config->local, NULL, &hints, &list);
	if (err) {
		log_error("cannot resolve 'local %s': %s", config->local,
			  gai_strerror(err));
		return false;
	}
	*local = endpoint_from_sockaddr(list->ai_addr);
	freeaddrinfo(list);
	return true;
}
