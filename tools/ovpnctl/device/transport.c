// SPDX-License-Identifier: MIT
/* Opens the UDP or TCP socket for `peer add`. */
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "core/text.h"
#include "device/transport.h"

#define DEFAULT_WAIT_SECONDS	60
#define RETRY_MS		100

static int set_int(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int fail_at(struct ctl *ctl, const char *what,
		   const union ovpn_endpoint *where)
{
	int err = errno;

	return ctl_fail(ctl, -err, "%s %s: %s", what, text_endpoint(where).s,
			strerror(err));
}

/* Turns [::] into 0.0.0.0. Returns false for any other address. */
static bool narrow_to_ipv4(union ovpn_endpoint *local)
{
	if (local->sa.sa_family != AF_INET6 ||
	    !IN6_IS_ADDR_UNSPECIFIED(&local->v6.sin6_addr))
		return false;

	local->v4 = (struct sockaddr_in) {
		.sin_family = AF_INET,
		.sin_port = local->v6.sin6_port,
	};
	return true;
}

static int configure(struct ctl *ctl, const struct args *args, int fd, int type,
		     const union ovpn_endpoint *local)
{
	const char *device = args->of[P_BIND_DEV].text;

	if (local->sa.sa_family == AF_INET6 &&
	    set_int(fd, SOL_IPV6, IPV6_V6ONLY, 0))
		return ctl_fail_errno(ctl, "IPV6_V6ONLY");
	if (type == SOCK_STREAM && (set_int(fd, SOL_SOCKET, SO_REUSEADDR, 1) ||
				    set_int(fd, SOL_TCP, TCP_NODELAY, 1)))
		return ctl_fail_errno(ctl, "TCP options");
	if (args_has(args, P_MARK) &&
	    set_int(fd, SOL_SOCKET, SO_MARK, (int)args->of[P_MARK].number))
		return ctl_fail_errno(ctl, "mark");
	if (device &&
	    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, strlen(device)))
		return ctl_fail_errno(ctl, device);
	if (bind(fd, &local->sa, ovpn_endpoint_len(local)))
		return fail_at(ctl, "bind to", local);
	return 0;
}

/* Returns the descriptor. */
static int open_bound(struct ctl *ctl, const struct args *args, int type,
		      union ovpn_endpoint local)
{
	int fd = socket(local.sa.sa_family, type | SOCK_CLOEXEC, 0), err;

	if (fd < 0 && errno == EAFNOSUPPORT && narrow_to_ipv4(&local))
		fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return ctl_fail_errno(ctl, "socket");

	err = configure(ctl, args, fd, type, &local);
	if (err)
		close(fd);
	return err ?: fd;
}

static union ovpn_endpoint local_endpoint(const struct args *args)
{
	if (args_has(args, P_LOCAL))
		return args->of[P_LOCAL].endpoint;
	return (union ovpn_endpoint) {
		.v6.sin6_family = args->of[P_REMOTE].endpoint.sa.sa_family,
	};
}

static int check_shared_mark(struct ctl *ctl, const struct args *args, int fd)
{
	socklen_t len = sizeof(uint32_t);
	uint32_t mark;

	if (getsockopt(fd, SOL_SOCKET, SO_MARK, &mark, &len))
		return ctl_fail_errno(ctl, "mark");
	if (args_has(args, P_MARK) && mark != args->of[P_MARK].number)
		return ctl_fail(ctl, -EADDRINUSE,
				"other peers use this port with mark %u", mark);
	return 0;
}

static int open_udp(struct ctl *ctl, const struct args *args,
		    struct sock_share *share)
{
	union ovpn_endpoint local = local_endpoint(args);
	int err;

	if (local.v4.sin_port) {
		err = sock_share_open(ctl, share, &local,
				      args->of[P_BIND_DEV].text);
		if (err)
			return err;
		if (share->socket >= 0)
			return check_shared_mark(ctl, args, share->socket);
	}

	share->socket = open_bound(ctl, args, SOCK_DGRAM, local);
	return share->socket < 0 ? share->socket : 0;
}

static int wait_ms(const struct args *args)
{
	return 1000 * (int)(args->of[P_WAIT].number ?: DEFAULT_WAIT_SECONDS);
}

static int accept_tcp(struct ctl *ctl, const struct args *args,
		      struct sock_share *share)
{
	const union ovpn_endpoint *local = &args->of[P_LISTEN].endpoint;
	struct pollfd listener = {
		.fd = open_bound(ctl, args, SOCK_STREAM, *local),
		.events = POLLIN,
	};
	int ready, err = 0;

	if (listener.fd < 0)
		return listener.fd;

	ready = listen(listener.fd, 1) ?: poll(&listener, 1, wait_ms(args));
	if (ready > 0)
		share->socket = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC);

	if (!ready)
		err = ctl_fail(ctl, -ETIMEDOUT,
			       "nobody connected to %s within %d s",
			       text_endpoint(local).s, wait_ms(args) / 1000);
	else if (share->socket < 0)
		err = fail_at(ctl, "listen on", local);
	close(listener.fd);
	return err;
}

/* The socket's send timeout bounds connect(). */
static int connect_within(int fd, const union ovpn_endpoint *remote, int64_t ms)
{
	struct timeval limit = { ms / 1000, ms % 1000 * 1000 }, none = { 0 };

	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)))
		return -1;
	if (!connect(fd, &remote->sa, ovpn_endpoint_len(remote)))
		return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &none,
				  sizeof(none));
	if (errno == EINPROGRESS)
		errno = ETIMEDOUT;
	return -1;
}

static int connect_tcp(struct ctl *ctl, const struct args *args,
		       struct sock_share *share)
{
	const union ovpn_endpoint *remote = &args->of[P_REMOTE].endpoint;
	union ovpn_endpoint local = local_endpoint(args);
	int64_t left = wait_ms(args), deadline = ctl_now() + left;

	if (remote->sa.sa_family == AF_INET)
		narrow_to_ipv4(&local);
	if (remote->sa.sa_family != local.sa.sa_family)
		return ctl_usage(ctl, "local and remote must both be IPv4 or both IPv6");

	for (;;) {
		int fd = open_bound(ctl, args, SOCK_STREAM, local), err;

		if (fd < 0)
			return fd;
		if (!connect_within(fd, remote, left)) {
			share->socket = fd;
			return 0;
		}

		err = fail_at(ctl, "connect to", remote);
		close(fd);
		left = deadline - ctl_now() - RETRY_MS;
		if (err != -ECONNREFUSED || !args_has(args, P_WAIT) ||
		    left <= 0)
			return err;
		poll(NULL, 0, RETRY_MS);
	}
}

int transport_open(struct ctl *ctl, const struct args *args,
		   struct sock_share *share)
{
	if (args->of[P_TRANSPORT].number == TRANSPORT_UDP)
		return open_udp(ctl, args, share);
	if (args_has(args, P_LISTEN))
		return accept_tcp(ctl, args, share);
	return connect_tcp(ctl, args, share);
}
