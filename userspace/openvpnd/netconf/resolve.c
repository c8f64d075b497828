// SPDX-License-Identifier: MIT
/* Resolves host names, with getaddrinfo() or by asking the uplink's name servers. */
#include <stdlib.h>
#include <string.h>

#include "netconf/dns_query.h"
#include "util/job.h"
#include "util/log.h"

struct lookup {
	uv_getaddrinfo_t request;
	bool in_getaddrinfo;	/* @request is under way */
	bool in_thread;		/* a worker thread is writing @listed and @query */
	struct name_servers listed;
	struct dns_query *query;
	struct resolve_spec spec;
	resolve_fn fn;		/* NULL once cancelled */
	void *arg;
	char host[];
};

static struct addrinfo hints_for(int family)
{
	/* Any one socket type keeps each address from being listed thrice. */
	return (struct addrinfo){ .ai_family = family, .ai_socktype = SOCK_DGRAM };
}

static void lookup_free(struct lookup *lookup)
{
	dns_query_free(lookup->query);
	free(lookup);
}

static void finish(struct lookup *lookup, struct resolved *result, const char *problem)
{
	for (size_t i = 0; i < result->count; i++)
		endpoint_set_port(&result->endpoints[i], lookup->spec.port);
	if (lookup->fn)
		lookup->fn(lookup->arg, result, problem);
	lookup_free(lookup);
}

static void on_getaddrinfo(uv_getaddrinfo_t *request, int status, struct addrinfo *list)
{
	struct resolved result = {};

	for (const struct addrinfo *entry = list;
	     entry && result.count < RESOLVE_MAX_ADDRESSES;
	     entry = entry->ai_next)
		result.endpoints[result.count++] = endpoint_from_sockaddr(entry->ai_addr);
	uv_freeaddrinfo(list);
	finish(container_of(request, struct lookup, request), &result,
	       status ? uv_strerror(status) : NULL);
}

static bool start_getaddrinfo(struct lookup *lookup)
{
	struct addrinfo hints = hints_for(lookup->spec.family);

	dns_query_free(lookup->query);
	lookup->query = NULL;
	lookup->in_getaddrinfo = !uv_getaddrinfo(lookup->spec.loop, &lookup->request,
						 on_getaddrinfo, lookup->host, NULL, &hints);
	return lookup->in_getaddrinfo;
}

static void fall_back_to_system(struct lookup *lookup)
{
	if (!start_getaddrinfo(lookup))
		finish(lookup, &(struct resolved){}, "the look-up cannot be started");
}

/* Puts reachable addresses first, as getaddrinfo() does, and among them @first_family. */
static struct resolved sort_addresses(const struct resolve_spec *spec, const struct resolved *found)
{
	int ranks[RESOLVE_MAX_ADDRESSES];
	struct resolved result = {};
	struct ovpn_route uplink;

	for (size_t i = 0; i < found->count; i++) {
		const struct ovpn_ip ip = ip_of_endpoint(&found->endpoints[i]);

		ranks[i] = 2 * !network_find_transport_uplink(spec->network, &ip, &uplink) +
			   (ip.family != spec->first_family);
	}
	for (int rank = 0; rank < 4; rank++)
		for (size_t i = 0; i < found->count; i++)
			if (ranks[i] == rank)
				result.endpoints[result.count++] = found->endpoints[i];
	return result;
}

static void on_uplink_answer(void *arg, const struct resolved *found, const char *problem)
{
	struct lookup *lookup = arg;
	struct resolved result;

	/* The system may know the name from another source than DNS. */
	if (problem) {
		log_detail("the uplink's name servers do not resolve %s: %s",
			   lookup->host, problem);
		fall_back_to_system(lookup);
		return;
	}
	dns_query_free(lookup->query);
	lookup->query = NULL;
	result = sort_addresses(&lookup->spec, found);
	finish(lookup, &result, NULL);
}

static bool is_loopback(const union ovpn_endpoint *server)
{
	if (server->sa.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&server->v6.sin6_addr);
	return ntohl(server->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static void add_gateway(struct name_servers *servers, struct network *network, int family)
{
	struct ovpn_route uplink;
	union ovpn_endpoint gateway = { .v6 = {} };

	if (!network_find_uplink(network, &(struct ovpn_ip){ .family = family }, 0, &uplink) ||
	    !uplink.gateway.family)
		return;
	gateway.sa.sa_family = uplink.gateway.family;
	if (uplink.gateway.family == AF_INET) {
		gateway.v4.sin_addr = uplink.gateway.v4;
	} else {
		gateway.v6.sin6_addr = uplink.gateway.v6;
		gateway.v6.sin6_scope_id = uplink.ifindex;
	}
	name_servers_add(servers, &gateway);
}

/*
 * A local stub resolver comes after the uplink's name servers, since the tunnel's routes
 * catch the stub's own queries. If no file lists a server for the uplink, the default
 * gateways and the tunnel's name servers are tried too.
 */
static struct name_servers choose_servers(const struct lookup *lookup)
{
	const struct resolve_spec *spec = &lookup->spec;
	const struct name_servers *listed = &lookup->listed;
	struct name_servers servers = {};
	bool knows_uplink;

	for (size_t i = 0; i < listed->count; i++)
		if (!is_loopback(&listed->endpoints[i]) &&
		    !name_servers_contain(&spec->tunnel_servers, &listed->endpoints[i]))
			name_servers_add(&servers, &listed->endpoints[i]);
	knows_uplink = servers.count;
	for (size_t i = 0; i < spec->host_servers->count; i++)
		if (!is_loopback(&spec->host_servers->endpoints[i]))
			name_servers_add(&servers, &spec->host_servers->endpoints[i]);
	for (size_t i = 0; i < listed->count; i++)
		if (is_loopback(&listed->endpoints[i]))
			name_servers_add(&servers, &listed->endpoints[i]);
	if (knows_uplink)
		return servers;

	for (size_t i = 0; i < spec->host_servers->count; i++)
		name_servers_add(&servers, &spec->host_servers->endpoints[i]);
	add_gateway(&servers, spec->network, AF_INET);
	add_gateway(&servers, spec->network, AF_INET6);
	for (size_t i = 0; i < spec->tunnel_servers.count; i++)
		name_servers_add(&servers, &spec->tunnel_servers.endpoints[i]);
	return servers;
}

static void read_files(void *arg)
{
	struct lookup *lookup = arg;

	name_servers_read(&lookup->listed);
	if (lookup->spec.by_uplink)
		lookup->query = dns_query_new();
}

static void on_files_read(void *arg)
{
	struct lookup *lookup = arg;
	struct name_servers servers;

	lookup->in_thread = false;
	if (!lookup->fn) {
		lookup_free(lookup);
		return;
	}
	if (!lookup->spec.dns_changed)
		*lookup->spec.host_servers = lookup->listed;
	if (lookup->query) {
		servers = choose_servers(lookup);
		if (dns_query_start(lookup->query, &lookup->spec, &servers,
				    on_uplink_answer, lookup))
			return;
	}
	fall_back_to_system(lookup);
}

bool resolve_is_name(const char *host)
{
	struct in_addr address;

	return !inet_aton(host, &address) && !strchr(host, ':');
}

struct lookup *resolve_start(const struct resolve_spec *spec, resolve_fn fn, void *arg)
{
	size_t size = strlen(spec->host) + 1;
	struct lookup *lookup = calloc(1, sizeof(*lookup) + size);

	if (!lookup)
		return NULL;
	lookup->spec = *spec;
	lookup->spec.host = memcpy(lookup->host, spec->host, size);
	lookup->fn = fn;
	lookup->arg = arg;
	lookup->in_thread = spec->network && resolve_is_name(spec->host);
	if (lookup->in_thread ? job_start(spec->loop, read_files, on_files_read, lookup) :
				start_getaddrinfo(lookup))
		return lookup;
	free(lookup);
	return NULL;
}

void resolve_cancel(struct lookup *lookup)
{
	if (!lookup)
		return;
	lookup->fn = NULL;
	if (lookup->in_getaddrinfo)
		uv_cancel((uv_req_t *)&lookup->request);
	else if (!lookup->in_thread)
		lookup_free(lookup);
}

bool resolve_local(const char *host, int family, union ovpn_endpoint *local)
{
	struct addrinfo hints = hints_for(family);
	struct addrinfo *list;
	int err;

	*local = (union ovpn_endpoint){ .v6 = {} };
	if (!host)
		return true;

	err = getaddrinfo(host, NULL, &hints, &list);
	if (err) {
		log_error("cannot resolve 'local %s': %s", host, gai_strerror(err));
		return false;
	}
	*local = endpoint_from_sockaddr(list->ai_addr);
	freeaddrinfo(list);
	return true;
}
