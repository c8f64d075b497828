// SPDX-License-Identifier: MIT
/* Runs c-ares on the event loop, and routes each of its sockets by the uplink. */

/* Debian 12's c-ares lacks what replaces ares_set_socket_functions() from 1.34 on. */
#define CARES_NO_DEPRECATED

#include <ares.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utlist.h>

#include "common/macros.h"
#include "netconf/dns_query.h"

/* For each name server, so that a dead one does not hold up the others for long. */
#define TIMEOUT_MS	1500
#define TRIES		2

struct query_socket {
	struct query_socket *prev, *next;
	struct dns_query *query;
	int fd;
	struct watch *watch;
	struct network_flow flow;
};

struct dns_query {
	ares_channel channel;
	uv_loop_t *loop;
	struct network *network;
	struct name_servers servers;
	struct query_socket *sockets;
	struct timer *timer;

	bool done;
	int status;
	struct resolved result;
	resolve_fn fn;
	void *arg;
};

static struct query_socket *find_socket(const struct dns_query *query, int fd)
{
	struct query_socket *sock;

	DL_SEARCH_SCALAR(query->sockets, sock, fd, fd);
	return sock;
}

/* Only the timer calls @query->fn, which may free the channel: c-ares callbacks must not. */
static void schedule(struct dns_query *query)
{
	struct timeval wait = {}, longest = { .tv_sec = 1 }, next;

	if (!query->done)
		wait = *ares_timeout(query->channel, &longest, &next);
	timer_start(query->timer, wait.tv_sec * MSEC_PER_SEC + wait.tv_usec / 1000 + 1);
}

static void on_timer(void *arg)
{
	struct dns_query *query = arg;
	const struct resolved result = query->result;

	if (query->done) {
		query->fn(query->arg, &result,
			  result.count ? NULL : ares_strerror(query->status ?: ARES_ENODATA));
		return;
	}
	ares_process_fd(query->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
	schedule(query);
}

static void on_ready(void *arg)
{
	const struct query_socket *sock = arg;
	struct dns_query *query = sock->query;

	ares_process_fd(query->channel, sock->fd, sock->fd);
	schedule(query);
}

static void on_socket_state(void *arg, ares_socket_t fd, int readable, int writable)
{
	struct query_socket *sock = find_socket(arg, fd);

	if (sock)
		watch_set(sock->watch, (readable ? UV_READABLE : 0) | (writable ? UV_WRITABLE : 0));
}

static ares_socket_t open_socket(int family, int type, int protocol, void *arg)
{
	struct query_socket *sock = calloc(1, sizeof(*sock));
	int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
	struct dns_query *query = arg;

	if (sock && fd >= 0)
		sock->watch = watch_new(query->loop, fd, 0, on_ready, sock);
	if (!sock || !sock->watch) {
		if (fd >= 0)
			close(fd);
		free(sock);
		return ARES_SOCKET_BAD;
	}
	sock->query = query;
	sock->fd = fd;
	sock->flow.ip_protocol = type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
	DL_APPEND(query->sockets, sock);
	return fd;
}

static int close_socket(ares_socket_t fd, void *arg)
{
	struct dns_query *query = arg;
	struct query_socket *sock = find_socket(query, fd);

	if (sock) {
		network_end_flow(query->network, &sock->flow);
		watch_free(sock->watch);
		DL_DELETE(query->sockets, sock);
		free(sock);
	}
	return close(fd);
}

static int connect_socket(ares_socket_t fd, const struct sockaddr *address,
			  ares_socklen_t address_len, void *arg)
{
	union ovpn_endpoint server = endpoint_from_sockaddr(address), local = { .v6 = {} };
	struct dns_query *query = arg;
	struct query_socket *sock = find_socket(query, fd);
	socklen_t len = address_len;

	sock->flow.dst = ip_of_endpoint(&server);
	/* c-ares does not know on which link a link-local server is. */
	for (size_t i = 0; i < query->servers.count; i++) {
		const union ovpn_endpoint *known = &query->servers.endpoints[i];
		const struct ovpn_ip ip = ip_of_endpoint(known);

		if (ip.family == AF_INET6 && ip_equal(&ip, &sock->flow.dst))
			server.v6.sin6_scope_id = known->v6.sin6_scope_id;
	}

	local.sa.sa_family = address->sa_family;
	if (bind(fd, &local.sa, len) || getsockname(fd, &local.sa, &len))
		return -1;
	sock->flow.source_port = ntohs(local.v4.sin_port);
	network_begin_flow(query->network, &sock->flow, fd);
	return connect(fd, &server.sa, address_len);
}

static ares_ssize_t receive(ares_socket_t fd, void *buffer, size_t size, int flags,
			    struct sockaddr *from, ares_socklen_t *len, void *arg __always_unused)
{
	return recvfrom(fd, buffer, size, flags, from, len);
}

static ares_ssize_t transmit(ares_socket_t fd, const struct iovec *parts, int count,
			     void *arg __always_unused)
{
	return writev(fd, parts, count);
}

static const struct ares_socket_functions socket_functions = {
	open_socket, close_socket, connect_socket, receive, transmit
};

static void on_answer(void *arg, int status, int timeouts __always_unused,
		      struct ares_addrinfo *answer)
{
	struct dns_query *query = arg;
	struct resolved *result = &query->result;

	for (const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL;
	     node && result->count < RESOLVE_MAX_ADDRESSES; node = node->ai_next)
		result->endpoints[result->count++] = endpoint_from_sockaddr(node->ai_addr);
	if (answer)
		ares_freeaddrinfo(answer);
	query->status = status;
	query->done = true;
}

struct dns_query *dns_query_new(void)
{
	struct dns_query *query = calloc(1, sizeof(*query));
	struct ares_options options = {
		.timeout = TIMEOUT_MS,
		.tries = TRIES,
		.sock_state_cb = on_socket_state,
		.sock_state_cb_data = query,
	};

	if (!query || ares_init_options(&query->channel, &options,
					ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NOROTATE |
					ARES_OPT_SOCK_STATE_CB)) {
		free(query);
		return NULL;
	}
	ares_set_socket_functions(query->channel, &socket_functions, query);
	return query;
}

bool dns_query_start(struct dns_query *query, const struct resolve_spec *spec,
		     const struct name_servers *servers, resolve_fn fn, void *arg)
{
	/* Sorting would go by the routes that the tunnel has made. */
	const struct ares_addrinfo_hints hints = {
		.ai_flags = ARES_AI_NOSORT,
		.ai_family = spec->family,
		.ai_socktype = SOCK_DGRAM,
	};
	char list[NAME_SERVERS_MAX * sizeof(struct ip_text)];
	size_t len = 0;

	for (size_t i = 0; i < servers->count; i++) {
		const struct ovpn_ip ip = ip_of_endpoint(&servers->endpoints[i]);

		len += snprintf(list + len, sizeof(list) - len, "%s%s", i ? "," : "",
				ip_text(&ip).s);
	}
	query->loop = spec->loop;
	query->network = spec->network;
	query->servers = *servers;
	query->fn = fn;
	query->arg = arg;
	query->timer = timer_new(spec->loop, on_timer, query);
	if (!len || !query->timer || ares_set_servers_csv(query->channel, list))
		return false;
	ares_getaddrinfo(query->channel, spec->host, NULL, &hints, on_answer, query);
	schedule(query);
	return true;
}

void dns_query_free(struct dns_query *query)
{
	if (!query)
		return;
	ares_destroy(query->channel);
	timer_free(query->timer);
	free(query);
}
